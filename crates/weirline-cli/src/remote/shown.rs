//! What a server has of a document, as text or as JSON.

use serde::{Deserialize, Serialize};
use weirline_client::wire::{DocumentVersion, Json};
use weirline_documents::trace::Step;

use crate::{Status, fail, report};

/// So many characters of a value are shown.
const WIDTH: usize = 200;

/// Prints each value on one line.
pub(super) fn print_json<T: Serialize>(values: &[T]) -> Result<(), Status> {
    // Documents keep their white space, which is all that these can be in valid JSON.
    let line = |value| serde_json::to_string(value).map(|it| it.replace(['\n', '\r', '\t'], " "));
    report::print(values.iter().map(line).collect::<Result<Vec<_>, _>>().map_err(fail)?)
}

pub(super) fn time(milliseconds: i64) -> String {
    jiff::Timestamp::from_millisecond(milliseconds)
        .map_or_else(|_| milliseconds.to_string(), |time| format!("{time:.0}"))
}

pub(super) fn version(version: &DocumentVersion) -> Vec<String> {
    let DocumentVersion { sequence, action, state, accepted_at, .. } = version;
    let at = version.stage.as_ref().map(|stage| format!(" at {stage}")).unwrap_or_default();
    let mut about = format!("  {}, accepted {}", word(action), time(*accepted_at));
    about.extend(version.finished_at.map(|at| format!(", finished {}", time(at))));
    about.extend(version.pipeline.iter().map(|name| format!(", pipeline {name}")));
    about.extend(version.pipeline_version.map(|it| format!(", pipeline version {it}")));
    let mut lines = vec![format!("sequence {sequence}: {}{at}", word(state)), about];
    lines.extend(version.cause.iter().map(|cause| format!("  cause: {cause}")));
    lines.push(format!("  sent as: {}", short(version.original.get())));
    version.trace.iter().for_each(|trace| stages(trace, "  ", &mut lines));
    lines
}

fn stages(trace: &Json, indent: &str, lines: &mut Vec<String>) {
    #[derive(Deserialize)]
    struct Journey {
        stages: Vec<Step>,
        #[serde(default)]
        children: Vec<Json>,
    }
    let Ok(journey) = serde_json::from_str::<Journey>(trace.get()) else {
        return lines.push(format!("{indent}--json has its trace"));
    };
    for step in journey.stages {
        let cause = step.cause.map(|cause| format!(": {cause}")).unwrap_or_default();
        lines.push(format!("{indent}{}: {}{cause}", step.stage, word(&step.outcome)));
        lines.extend(step.edits.iter().map(|edit| match &edit.value {
            Some(value) => format!("{indent}  + {}: {}", edit.field, short(value.json())),
            None => format!("{indent}  - {}", edit.field),
        }));
    }
    for (child, number) in journey.children.iter().zip(1..) {
        lines.push(format!("{indent}child {number} of {}", journey.children.len()));
        stages(child, &format!("{indent}  "), lines);
    }
}

/// The API's word for a choice.
fn word(choice: &impl Serialize) -> String {
    serde_json::to_string(choice).unwrap_or_default().trim_matches('"').to_owned()
}

fn short(json: &str) -> String {
    match json.char_indices().nth(WIDTH) {
        Some((end, _)) => format!("{}... (--json has all)", &json[..end]),
        None => json.to_owned(),
    }
}
