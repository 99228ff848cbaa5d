//! The `stages` list of a pipeline file.

use std::collections::HashSet;

use super::error::{Mistake, closest, unknown};
use super::node::{Content, Node, needs_parameters};
use super::read_name;
use super::wrappers::{read_retry, read_timeout};
use crate::pipeline::StageSpec;
use crate::{Query, Registry};

/// The keys that may stand beside a stage's kind.
pub(super) const SETTINGS: [&str; 5] = ["id", "when", "on_error", "retry", "timeout"];
/// A pipeline's description lists, for each stage, all stages before it.
const MOST_STAGES: usize = 1000;
/// Each gets a segment of its own, with all later stages.
const MOST_FANNING_OUT: usize = 32;

pub(super) fn read(
    items: &[Node],
    id_field: &str,
    registry: &Registry,
) -> Result<Vec<StageSpec>, Mistake> {
    if let Some(item) = items.get(MOST_STAGES) {
        return Err(item.blame(format!(
            "a pipeline may have {MOST_STAGES} stages; put several fields in one, or use `map`"
        )));
    }
    let mut taken = HashSet::new();
    for node in items.iter().filter_map(|item| item.get("id")) {
        let id = read_name(node)?;
        if let Some(id) = taken.replace(id) {
            return Err(node.blame(format!("two stages have the id `{id}`; rename one")));
        }
    }

    let mut stages: Vec<StageSpec> = Vec::new();
    for item in items {
        let (kind, parameters) = kind_of(item, registry)?;
        let run = registry.build(kind, parameters).unwrap_or_else(|| Err(no_kind(item, registry)));
        let (run, needs) = run.map_err(|mistake| misplaced_setting(mistake, kind, parameters))?;
        let id = match item.get("id") {
            Some(id) => read_name(id)?,
            None => free_id(kind, &mut taken),
        };
        stages.push(StageSpec {
            when: item.get("when").map(|when| read_query(when, &stages)).transpose()?,
            on_error: item.get("on_error").map(Node::read).transpose()?.unwrap_or_default(),
            retry: item.get("retry").map(read_retry).transpose()?,
            timeout: item.get("timeout").map(read_timeout).transpose()?,
            secrets: item.all_secrets(),
            may_set_id: mentions(parameters, id_field),
            is_station: false,
            kind: kind.to_owned(),
            id,
            needs,
            run,
        });
    }
    let mut fanning = items.iter().zip(&stages).filter(|(_, stage)| stage.needs.fans_out);
    if let Some((item, _)) = fanning.nth(MOST_FANNING_OUT) {
        return Err(item.blame(format!(
            "a pipeline may have {MOST_FANNING_OUT} stages that make children; `merge` their lists first"
        )));
    }
    Ok(stages)
}

/// The one key that names a kind, with its parameters.
fn kind_of<'a>(item: &'a Node, registry: &Registry) -> Result<(&'a str, &'a Node), Mistake> {
    let is_kind = |name: &str| registry.kinds().any(|kind| kind == name);
    if matches!(item.content, Content::Scalar { .. }) && is_kind(item.text()) {
        return Err(item.blame(needs_parameters(item.text())));
    }
    let entries = item.entries()?.iter().filter(|(key, _)| !SETTINGS.contains(&key.text()));
    let (kinds, others): (Vec<_>, Vec<_>) = entries.partition(|(key, _)| is_kind(key.text()));
    match (kinds.as_slice(), others.first()) {
        ([(kind, parameters)], None) => Ok((kind.text(), parameters)),
        ([], None) => Err(no_kind(item, registry)),
        ([], Some((key, _))) => Err(key.blame(match closest(key.text(), SETTINGS.into_iter()) {
            Some(_) => unknown("key", key.text(), &SETTINGS),
            None => unknown("stage", key.text(), &registry.kinds().collect::<Vec<_>>()),
        })),
        ([(kind, _)], Some((key, _))) => {
            let mut message = unknown("key", key.text(), &SETTINGS);
            if closest(key.text(), SETTINGS.into_iter()).is_none() {
                message += &format!(", or indent it under `{}` if it is a parameter", kind.text());
            }
            Err(key.blame(message))
        }
        ([(first, _), (second, _), ..], _) => Err(second.blame(format!(
            "this stage is already a `{}`; start a new one with `- {}`",
            first.text(),
            second.text()
        ))),
    }
}

/// Rewords a mistake that comes of indenting a setting as if it were a parameter.
fn misplaced_setting(mistake: Mistake, kind: &str, parameters: &Node) -> Mistake {
    let mut keys = parameters.entries().unwrap_or_default().iter().map(|(key, _)| key);
    match keys.find(|key| SETTINGS.contains(&key.text()) && mistake.place == Some(key.place)) {
        Some(key) => key.blame(format!(
            "`{}` is not a parameter; put it beside `{kind}`, with the same indentation",
            key.text()
        )),
        None => mistake,
    }
}

fn no_kind(item: &Node, registry: &Registry) -> Mistake {
    let kinds = registry.kinds().collect::<Vec<_>>().join("`, `");
    item.blame(format!("this stage has no kind; add one of `{kinds}`, or remove a stray `-`"))
}

/// `set`, or else `set-2`, `set-3` and so on.
fn free_id(kind: &str, taken: &mut HashSet<String>) -> String {
    let (mut id, mut number) = (kind.to_owned(), 1);
    while !taken.insert(id.clone()) {
        number += 1;
        id = format!("{kind}-{number}");
    }
    id
}

pub(super) fn read_query(node: &Node, earlier: &[StageSpec]) -> Result<Query, Mistake> {
    let query: Query = node.read()?;
    let ids: Vec<&str> = earlier.iter().map(|stage| stage.id.as_str()).collect();
    if let Some(id) = query.stages().find(|id| !ids.contains(id)) {
        let place = find_text(node, id).unwrap_or(node);
        return Err(place.blame(unknown("earlier stage", id, &ids)));
    }
    Ok(query)
}

/// Whether any text in `node` has `field` as a word, as a script or a template may.
fn mentions(node: &Node, field: &str) -> bool {
    let words = |text: &str| {
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        Vec::from_iter(words.filter(|word| !word.is_empty()).map(str::to_owned))
    };
    words(field).last().is_some_and(|key| words(node.text()).contains(key))
        || node.children().any(|child| mentions(child, field))
}

fn find_text<'a>(node: &'a Node, text: &str) -> Option<&'a Node> {
    match node.text() == text {
        true => Some(node),
        false => node.children().find_map(|child| find_text(child, text)),
    }
}
