//! The `opensearch` and `elasticsearch` outputs, and what all outputs that are services share.

mod access;
mod engine;
mod faults;
mod real;
mod routing;
mod server;

use crate::support::Folder;

/// A pipeline with these top-level keys, and one output to the index `i` with these settings.
fn folder(top: &str, url: &str, settings: &str, input: &str) -> Folder {
    let output = format!("opensearch: {{ url: '{url}', index: i, {settings} }}");
    Folder::new(&format!("name: test\n{top}\noutputs:\n  - {output}\n")).with("in.jsonl", input)
}

fn lines(ids: &str) -> String {
    ids.split(' ').map(|id| format!("{{\"id\":\"{id}\"}}\n")).collect()
}

const RUN: &str = "run p.yaml in.jsonl";
