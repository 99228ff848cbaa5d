//! A trace as a diff for each stage.

use weirline_documents::Value;
use weirline_documents::trace::{Ending, Journey, Step, StepEdit, StepOutcome, Trace, WhenTest};

use super::values::{BOLD, DIM, GREEN, Page, RED, YELLOW, short, short_pair};

/// So many children are shown in full, beside the first that was rejected.
const CHILDREN_SHOWN: usize = 3;
/// So many fields of a document or edits of a stage are shown.
const FIELDS_SHOWN: usize = 50;

/// `descent` leads to the child that was asked for, if any.
pub(super) fn show(trace: &Trace, descent: &[&Journey]) -> String {
    let mut page = Page::default();
    page.heading(trace, trace.journey.id.as_ref());
    match &trace.input {
        Some(input) => {
            fields(&mut page, input, 1);
            page.end();
            journey(&mut page, &trace.journey, &descent[1..], 0);
        }
        None => {
            let cause = trace.cause.as_deref().unwrap_or_default();
            page.put(RED, format_args!("rejected before the first stage: {cause}")).end();
        }
    }
    page.0
}

fn fields(page: &mut Page, document: &Value<'_>, depth: usize) {
    let fields = document.fields();
    for (field, value) in fields.iter().take(FIELDS_SHOWN) {
        page.indent(depth).plain(format_args!("{field}: {}", short(value))).end();
    }
    more(page, fields.len(), "fields", depth);
}

fn more(page: &mut Page, count: usize, what: &str, depth: usize) {
    if count > FIELDS_SHOWN {
        let rest = count - FIELDS_SHOWN;
        page.indent(depth).put(DIM, format_args!("and {rest} more {what}; --json has all")).end();
    }
}

fn journey(page: &mut Page, own: &Journey, chosen: &[&Journey], depth: usize) {
    for (at, step) in own.stages.iter().enumerate() {
        let goes_on = at + 1 < own.stages.len() || own.fate == Ending::Kept;
        stage(page, step, own.children.len(), goes_on, depth);
    }
    let rejected = own.children.iter().position(has_reject);
    let mut shown = 0;
    for (at, child) in own.children.iter().enumerate() {
        let is_shown = match chosen.first() {
            Some(chosen) => std::ptr::eq(*chosen, child),
            None => at < CHILDREN_SHOWN || Some(at) == rejected,
        };
        if is_shown {
            shown += 1;
            page.end();
            let id = child.id.as_ref().map(short).unwrap_or_default();
            let title = format!("child {} of {}, id {id}", at + 1, own.children.len());
            page.indent(depth + 1).put(BOLD, title).end();
            journey(page, child, chosen.get(1..).unwrap_or_default(), depth + 1);
        }
    }
    if depth == 0 || !own.children.is_empty() {
        page.end();
    }
    ending(page.indent(depth), own);
    if shown < own.children.len() {
        let hidden = own.children.len() - shown;
        let hint = format!("{hidden} not shown; choose one with --id");
        page.indent(depth + 1).put(DIM, hint).end();
    }
    if let Some(output) = own.output.as_ref().filter(|_| depth == 0 || chosen.is_empty()) {
        fields(page, output, depth + 1);
    }
}

fn has_reject(journey: &Journey) -> bool {
    journey.fate == Ending::Rejected || journey.children.iter().any(has_reject)
}

/// The line that says what became of a document.
pub(super) fn ending(page: &mut Page, own: &Journey) {
    let stage = own.stages.last().map_or("", |step| &step.stage);
    let count = |fate| own.children.iter().filter(|child| child.fate == fate).count();
    let fates = [
        (count(Ending::Kept), "kept"),
        (count(Ending::Split), "split again"),
        (count(Ending::Discarded), "discarded"),
        (count(Ending::Rejected), "rejected"),
    ];
    let fates = fates.iter().filter(|(count, _)| *count > 0);
    let fates = Vec::from_iter(fates.map(|(count, fate)| format!("{count} {fate}"))).join(", ");
    match own.fate {
        Ending::Kept => page.put(GREEN.bold(), "kept"),
        Ending::Waiting => page.put(BOLD, "waiting for a worker"),
        Ending::Discarded => page.put(YELLOW.bold(), format_args!("discarded by {stage}")),
        Ending::Split => page.put(BOLD, format_args!("split by {stage}: {fates}")),
        Ending::Rejected if own.children.is_empty() => {
            page.put(RED.bold(), format_args!("rejected by {stage}"))
        }
        Ending::Rejected => {
            page.put(RED.bold(), format_args!("rejected with all its children ({fates})"))
        }
    }
    .end();
}

fn stage(page: &mut Page, step: &Step, children: usize, goes_on: bool, depth: usize) {
    page.indent(depth).put(BOLD, &step.stage);
    if !step.stage.starts_with(&step.kind) {
        page.plain(format_args!(" ({})", step.kind));
    }
    page.plain(": ");
    match step.outcome {
        StepOutcome::Changed => page.plain("changed"),
        StepOutcome::Unchanged => page.put(DIM, "no change"),
        StepOutcome::Skipped => page.put(YELLOW, "skipped, as its `when` does not hold"),
        StepOutcome::Missing => page.put(YELLOW, missing(step)),
        StepOutcome::Discarded => page.put(YELLOW, "discarded the document"),
        StepOutcome::Failed => page.put(RED, "failed"),
        StepOutcome::Split if children == 1 => page.plain("made 1 child"),
        StepOutcome::Split => page.plain(format_args!("made {children} children")),
        StepOutcome::Made => page.plain("made it"),
    };
    if let Some(attempts) = step.attempts {
        page.plain(format_args!(" at attempt {attempts}"));
    }
    if step.outcome != StepOutcome::Made {
        page.put(DIM, format_args!("  [{}]", duration(step.ns)));
    }
    page.end();

    let depth = depth + 1;
    step.unmet.iter().for_each(|test| page.indent(depth).plain(reason(test, false)).end());
    step.met.iter().for_each(|test| page.indent(depth).plain(reason(test, true)).end());
    if let Some(cause) = &step.cause {
        page.indent(depth).put(RED, cause).end();
        if goes_on {
            page.indent(depth).plain("the document goes on without this stage").end();
        }
        if !step.edits.is_empty() {
            page.indent(depth).plain("its edits until then are undone:").end();
        }
    }
    // A `null` only holds the place of the field that each child sets.
    let is_shown = |edit: &&StepEdit| match step.outcome {
        StepOutcome::Split => !edit.value.as_ref().is_some_and(Value::is_null),
        outcome => outcome != StepOutcome::Unchanged,
    };
    let edits = Vec::from_iter(step.edits.iter().filter(is_shown));
    for edit in edits.iter().take(FIELDS_SHOWN) {
        let before = edit.before.as_ref().filter(|_| step.outcome != StepOutcome::Made);
        let [old, new] = match (before, &edit.value) {
            (Some(old), Some(new)) => short_pair(old, new).map(Some),
            (old, new) => [old.map(short), new.as_ref().map(short)],
        };
        for (style, sign, value) in [(RED, '-', old), (GREEN, '+', new)] {
            let Some(value) = value else { continue };
            page.indent(depth).put(style, format_args!("{sign} {}: {value}", edit.field)).end();
        }
    }
    more(page, edits.len(), "edits", depth);
    for name in &step.attached {
        page.indent(depth).put(GREEN, format_args!("+ the attached file {name}")).end();
    }
}

fn missing(step: &Step) -> String {
    // A stage also looks at the objects around a field that it does not find.
    let names = Vec::from_iter(step.reads.iter().map(ToString::to_string));
    let is_around = |name: &String| names.iter().any(|it| it.starts_with(&format!("{name}.")));
    let names = Vec::from_iter(names.iter().filter(|name| !is_around(name)).cloned());
    match names.len() {
        0 => "skipped, as it found nothing to read".to_owned(),
        1 => format!("skipped, as `{}` is missing or empty", names[0]),
        _ => format!("skipped, as `{}` are missing or empty", names.join("`, `")),
    }
}

fn reason(test: &WhenTest, holds: bool) -> String {
    let value = test.value.as_ref().map(|it| format!(" {}", short(it))).unwrap_or_default();
    let found = test.found.as_ref().map_or("missing".to_owned(), short);
    let fact = match &test.field {
        Some(field) => format!("`{field}` is {found}"),
        None if test.test == "action" => format!("the action is {found}"),
        None if test.not == holds => "it did not change the document".to_owned(),
        None => "it changed the document".to_owned(),
    };
    let (not, verb) = (if test.not { "not " } else { "" }, if holds { "holds" } else { "fails" });
    format!("`{not}{}{value}` {verb}: {fact}", test.test)
}

fn duration(ns: u64) -> String {
    match ns as f64 {
        ns if ns < 1e6 => format!("{:.1} µs", ns / 1e3),
        ns if ns < 1e9 => format!("{:.1} ms", ns / 1e6),
        ns => format!("{:.2} s", ns / 1e9),
    }
}
