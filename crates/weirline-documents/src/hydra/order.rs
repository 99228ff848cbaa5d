//! Hydra's stages have no order but what their queries imply.

use super::Stage;

/// The stages in an order in which each can run, and otherwise as they were given.
pub(super) fn sort(mut waiting: Vec<Stage>) -> Result<Vec<Stage>, String> {
    let mut sorted = Vec::new();
    while !waiting.is_empty() {
        let others = |at: usize| waiting[..at].iter().chain(&waiting[at + 1..]);
        let ready = (0..waiting.len()).filter(|&at| blocker(&waiting[at], &waiting).is_none());
        // What Hydra leaves to chance is settled so that the most stages get to run.
        let next = ready.min_by_key(|&at| {
            let stage = &waiting[at];
            let shuts_out = others(at).any(|other| other.names(stage, false));
            let feeds = |other: &Stage| other.local.names_any(&stage.query.reads);
            let lacks_field = others(at).any(|other| feeds(other) && !other.names(stage, true));
            (stage.is_output, shuts_out, lacks_field)
        });
        let next = next.ok_or_else(|| cycle(&waiting))?;
        sorted.push(waiting.remove(next));
    }
    Ok(sorted)
}

fn blocker<'a>(stage: &Stage, waiting: &'a [Stage]) -> Option<&'a Stage> {
    waiting.iter().find(|other| stage.names(other, true))
}

/// Every stage here waits for another, so following them comes round.
fn cycle(waiting: &[Stage]) -> String {
    let mut names: Vec<&str> = Vec::new();
    for stage in std::iter::successors(waiting.first(), |stage| blocker(stage, waiting)) {
        let seen = names.iter().position(|name| *name == stage.name);
        names.push(&stage.name);
        if let Some(start) = seen {
            names.drain(..start);
            break;
        }
    }
    format!(
        "the `touched` queries form a cycle, so these stages never run: `{}`; remove one of those \
         conditions",
        names.join("` waits for `")
    )
}
