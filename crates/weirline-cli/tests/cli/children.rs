//! A parent is done only when all its children are.

use crate::support::Folder;

const PIPELINE: &str = "name: test
stages:
  - split: { from: at }
  - discard: {}
    when: { equals: { at: never } }
  - date: { from: at }
";

#[test]
fn a_rejected_child_keeps_its_parent_whole_and_the_counts_add_up() {
    let bad = r#"{"id":"b","at":["2025-01-02","soon"]}"#;
    let input = format!(
        "{}\n{bad}\n{}\n",
        r#"{"id":"a","at":["2025-01-01","never"]}"#, r#"{"id":"c","at":["never"]}"#
    );
    let folder = Folder::new(PIPELINE).with("in.jsonl", input);
    folder
        .run("run p.yaml in.jsonl -o out.jsonl")
        .exits(3)
        .says("3 read = 1 delivered + 1 discarded + 1 rejected")
        .says("5 children = 1 delivered + 2 discarded + 2 rejected")
        .says("stage date: child 2 of 2:");
    assert_eq!(
        folder.read("out.jsonl"),
        "{\"id\":\"a#0\",\"at\":\"2025-01-01T00:00:00Z\",\"parent_id\":\"a\"}\n"
    );
    assert_eq!(folder.json_lines("out.rejects.jsonl")[0]["original"], bad);
}
