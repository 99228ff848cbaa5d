//! Why a field has its value, as a tree.

use weirline_documents::trace::{Chain, Ending, Journey, Link, Source, Trace};

use super::stages;
use super::values::{BOLD, DIM, GREEN, Page, RED, YELLOW, short};

/// Deeper links stay at this indentation, or a long chain would leave the screen.
const DEEPEST: usize = 20;

pub(super) fn show(trace: &Trace, descent: &[&Journey], is_guess: bool, chain: &Chain) -> String {
    if trace.input.is_none() {
        return stages::show(trace, descent);
    }
    let (mut page, own) = (Page::default(), descent[descent.len() - 1]);
    page.heading(trace, own.id.as_ref());
    if is_guess {
        page.put(DIM, "this is the first child; choose another with --id").end();
    }
    let ended = [own, &trace.journey].into_iter();
    ended.filter(|it| !matches!(it.fate, Ending::Kept | Ending::Split)).take(1).for_each(|it| {
        stages::ending(&mut page, it);
    });
    page.end();

    let is_around = |outer: &&String| chain.field.to_string().starts_with(&format!("{outer}."));
    if let Some(outer) = chain.suggestion.as_ref().filter(is_around) {
        let hint = format!("a path does not reach into the list `{outer}`; try --field {outer}");
        page.put(YELLOW, hint).end();
        return page.0;
    }
    if chain.links.iter().all(|link| link.source == Source::Missing) {
        page.put(
            YELLOW,
            format_args!("`{}` is not in the input, and no stage set it", chain.field),
        );
        if let Some(meant) = &chain.suggestion {
            page.plain(format_args!("; did you mean `{meant}`?"));
        }
        page.end();
        return page.0;
    }
    // An object whose fields have different sources gets a line for the whole.
    let mut roots = chain.links.iter().filter(|link| link.depth == 0);
    let has_parts = roots.any(|link| link.name != chain.field.to_string());
    if let Some(value) = chain.value.as_ref().filter(|_| has_parts) {
        page.put(BOLD, &chain.field).plain(format_args!(": {}", short(value))).end();
    }
    for (at, own) in chain.links.iter().enumerate() {
        let has_sources = chain.links.get(at + 1).is_some_and(|next| next.depth > own.depth);
        page.indent((own.depth + usize::from(has_parts)).min(DEEPEST));
        link(&mut page, own, has_sources);
    }
    page.0
}

fn link(page: &mut Page, link: &Link, has_sources: bool) {
    page.plain(if link.source == Source::File { "the file " } else { "" }).put(BOLD, &link.name);
    if let Some(value) = &link.value {
        page.plain(format_args!(": {}", short(value)));
    }
    let (style, how) = match (link.source, &link.stage) {
        (Source::Missing, _) => (DIM, "missing".to_owned()),
        (_, None) => (DIM, "from the input".to_owned()),
        (Source::Removed, Some(stage)) => (RED, format!("removed by {stage}")),
        (Source::File, Some(stage)) => (GREEN, format!("attached by {stage}")),
        (_, Some(stage)) => (GREEN, format!("set by {stage}")),
    };
    let sources = match link.source {
        _ if link.repeated => ", from the same as above",
        Source::Removed if has_sources => "; until then",
        _ if has_sources => ", which read",
        Source::Set => ", which read no field for it",
        _ => "",
    };
    page.plain("  ").put(style, format_args!("<- {how}{sources}")).end();
}
