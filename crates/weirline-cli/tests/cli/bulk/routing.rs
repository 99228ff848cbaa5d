//! Ids, actions, `when` and stale children.

use serde_json::json;

use super::engine::Engine;
use super::{RUN, folder, lines};
use crate::support::{Folder, Ran};

#[test]
fn each_file_gets_what_its_when_matches_and_the_rest_is_discarded() {
    let file = "action_field: op
outputs:
  - jsonl: { path: a.jsonl }
    when: { equals: { id: a } }
  - csv: { path: b.csv }
    when: { matches: { id: '[ab]' }, action: add }";
    let delete = "{\"id\":\"d\",\"op\":\"delete\"}\n";
    let folder = Folder::new(file).with("in.jsonl", lines("a b c") + delete);
    folder.run(RUN).exits(0).says("4 read = 3 delivered + 1 discarded + 0 rejected");
    assert_eq!(folder.read("a.jsonl"), lines("a") + delete);
    assert_eq!(Vec::from_iter(folder.read("b.csv").lines()), ["id", "a", "b"]);
}

#[test]
fn a_document_is_delivered_only_if_every_output_accepts_it() {
    let (one, other) = (Engine::start(), Engine::start());
    (one.state().once, other.state().once) = (vec![("a", 400)], vec![("a", 400), ("b", 400)]);
    let outputs = [&one, &other].map(|it| format!("opensearch: {{ url: '{}', index: i }}", it.url));
    let folder = Folder::new(&format!("outputs: [{}]", outputs.join(", ")));
    let folder = folder.with("in.jsonl", lines("a b c"));
    folder.run(RUN).exits(3).says("3 read = 1 delivered + 0 discarded + 2 rejected");
    assert_eq!(folder.json_lines("p.rejects.jsonl").len(), 2);
}

#[test]
fn a_document_keeps_its_last_id_if_a_stage_drops_the_field() {
    let input = r#"{"id":"a","u":"x","l":[1]}
{"id":"b","u":"y","l":[2]}
{"id":"a","u":"x","l":[3]}
{"id":"b","u":"y","op":"delete"}"#;
    for (stages, id) in [
        ("keep: { fields: [l] }", "a"),
        ("rename: { from: id, to: ID }", "a"),
        ("copy: { from: u, to: id }, remove: { fields: [id] }", "x"),
        ("keep: { fields: [l] }, split: { from: l }", "a#0"),
        ("split: { from: l }, keep: { fields: [l] }", "a#0"),
    ] {
        let engine = Engine::start();
        let top = format!("action_field: op\nstages: [{stages}]");
        folder(&top, &engine.url, "", input).run(RUN).exits(0);
        assert_eq!(engine.ids(), id, "{stages}");
        let stored = engine.state().stored[id].clone();
        assert!(stored["l"] == json!([3]) || stored["l"] == 3, "{stages}: {stored}");
    }
}

#[test]
fn a_file_gets_no_delete_that_has_lost_its_id() {
    for when in ["", ", when: { exists: op }"] {
        let outputs = format!("outputs: [{{ jsonl: {{ path: o.jsonl }}{when} }}]");
        let file = format!("action_field: op\nstages: [keep: {{ fields: [op] }}]\n{outputs}");
        let folder = Folder::new(&file).with("in.jsonl", r#"{"id":"a","op":"delete"}"#);
        folder.run(RUN).exits(3).says("a delete needs an id");
    }
}

#[test]
fn an_unknown_action_and_a_delete_with_no_id_are_rejected() {
    let engine = Engine::start();
    let input =
        "{\"id\":\"a\",\"op\":\"remove\"}\n{\"op\":\"delete\"}\n{\"id\":\"c\",\"op\":\"\"}\n";
    let folder = folder("action_field: op", &engine.url, "", input);
    folder.run(RUN).exits(3).says("the action `op` is \"remove\"");
    assert!(folder.read("p.rejects.jsonl").contains("a delete needs an id"));
    assert_eq!(engine.batches(), ["c"]);
}

#[test]
fn a_stage_can_set_the_action() {
    let engine = Engine::start();
    let top = "action_field: op\nstages: [{ set: { fields: { op: delete } }, when: { equals: { op: D } } }]";
    let input = lines("a b") + "{\"id\":\"a\",\"op\":\"D\"}\n";
    folder(top, &engine.url, "", &input).run(RUN).exits(0);
    assert_eq!(engine.ids(), "b");
}

#[test]
fn a_delete_passes_a_stage_that_fails_on_it_unless_that_could_set_its_id() {
    let input = "{\"id\":\"a\",\"op\":\"delete\",\"t\":\"\",\"n\":\"x\"}\n";
    for (to, status, batches) in [("n", 0, 1), ("id", 3, 0)] {
        let engine = Engine::start();
        let top = format!(
            "action_field: op\nstages: [date: {{ from: n, to: {to}, format: '%Y-%m-%d' }}]"
        );
        folder(&top, &engine.url, "", input).run(RUN).exits(status);
        assert_eq!(engine.batches().len(), batches);
    }
}

#[test]
fn the_engines_own_id_field_leaves_the_body_only_if_it_is_the_id() {
    let (engine, input) = (Engine::start(), "{\"_id\":7,\"t\":1}\n");
    folder("", &engine.url, "", input).run(RUN).exits(3).says("`id_field: _id`");
    folder("id_field: _id", &engine.url, "", input).run(RUN).exits(0);
    assert_eq!(engine.state().stored["7"], json!({ "t": 1 }));
}

#[test]
fn the_example_of_the_manual_runs() {
    let page = include_str!("../../../../../docs/delivery.md");
    let file = page.split("```").nth(1).unwrap().strip_prefix("yaml").unwrap();
    let engine = Engine::behind(false, |request, _, pass| match &*request.method {
        "HEAD" => Some((404, String::new())),
        "PUT" => Some((200, "{}".into())),
        _ => pass(),
    });
    let input = "{\"sku\":1,\"status\":\"live\"}\n{\"sku\":2,\"status\":\"draft\"}\n";
    let folder = Folder::new(&file.replace("http://localhost:9200", &engine.url));
    let folder = folder.with("in.jsonl", input).with("products.json", r#"{"dynamic":true}"#);
    Ran::of(folder.command(RUN).env("SEARCH_PASSWORD", "secret")).exits(0).says("2 delivered");
    assert_eq!(engine.state().requests[1].body, r#"{"mappings":{"dynamic":true}}"#);
    assert_eq!(engine.ids(), "1");
    assert_eq!(folder.json_lines("drafts.jsonl"), [json!({ "sku": 2, "status": "draft" })]);
}

/// Runs versions of one document. `ids` gives those in the index, sorted and with `|` between them.
pub fn shrink(url: &str, index: &str, settings: &str, id: &str, ids: impl Fn() -> String) {
    let file = format!(
        "action_field: op
stages:
  - split: {{ from: parts, to: qty }}
  - {{ discard: {{}}, when: {{ equals: {{ qty: 0 }} }} }}
  - {{ date: {{ from: day, format: '%Y-%m-%d' }} }}
outputs: [opensearch: {{ url: '{url}', index: {index}, {settings} }}]"
    );
    let run = |versions: &[serde_json::Value], status, expected: &str| {
        let line = |version: &serde_json::Value| {
            let mut version = version.clone();
            version.as_object_mut().unwrap().entry("id").or_insert(id.into());
            format!("{version}\n")
        };
        let folder =
            Folder::new(&file).with("in.jsonl", String::from_iter(versions.iter().map(line)));
        folder.run(RUN).exits(status);
        assert_eq!(
            ids().replace(&format!("{id} x"), "x").replace(id, "d").replace('|', " "),
            expected,
            "{versions:?}"
        );
        folder
    };
    let (five, two) = (json!({ "parts": [1, 2, 3, 4, 5] }), json!({ "parts": [1, 2] }));
    // Its words include those of the id, and it must never be touched.
    let neighbour = json!({ "id": format!("{id} x"), "parts": [1] });
    run(&[neighbour, five.clone()], 0, "x#0 d#0 d#1 d#2 d#3 d#4");
    run(&[json!({ "parts": [1], "day": "never" })], 3, "x#0 d#0 d#1 d#2 d#3 d#4");
    let refused = run(&[json!({ "parts": [1, "many"] })], 3, "x#0 d#0 d#1 d#2 d#3 d#4");
    assert!(
        refused.json_lines("p.rejects.jsonl")[0]["original"].as_str().unwrap().contains("parts")
    );
    run(&[json!({ "parts": [0, 1, 0, 1] })], 0, "x#0 d#1 d#3");
    run(&[five.clone(), two.clone()], 0, "x#0 d#0 d#1");
    run(&[json!({ "parts": [0, 0] })], 0, "x#0");
    run(&[five, json!({ "parts": [] })], 0, "d x#0");
    run(&[two], 0, "x#0 d#0 d#1");
    run(&[json!({ "op": "delete" })], 0, "x#0");
}

#[test]
fn stale_children_go_and_stay_if_the_new_version_fails() {
    let engine = Engine::start();
    shrink(&engine.url, "i", "", "Doc", || {
        Vec::from_iter(engine.state().stored.keys().cloned()).join("|")
    });
}

#[test]
fn children_can_be_found_whatever_stages_do_to_their_parent_id() {
    let engine = Engine::start();
    let top = "stages: [split: { from: n }, remove: { fields: [parent_id] }]";
    folder(top, &engine.url, "", "{\"id\":1,\"n\":[1,2]}\n{\"id\":1,\"n\":[1]}\n")
        .run(RUN)
        .exits(0);
    assert_eq!(engine.ids(), "1#0");
    let own =
        folder("stages: [split: { from: n }]", &engine.url, "", "{\"id\":2,\"parent_id\":1}\n");
    own.run(RUN).exits(3).says("`parent_id_field`");
}

#[test]
fn a_delete_that_a_when_keeps_out_removes_no_children() {
    let engine = Engine::start();
    let output = format!("opensearch: {{ url: '{}', index: i }}", engine.url);
    let top = "action_field: op\nstages: [split: { from: n }]";
    let input = "{\"id\":1,\"n\":[1]}\n{\"id\":1,\"op\":\"delete\"}\n";
    let file = format!("{top}\noutputs: [{{ {output}, when: {{ action: add }} }}]");
    Folder::new(&file).with("in.jsonl", input).run(RUN).exits(0).says("1 delivered + 1 discarded");
    assert_eq!(engine.ids(), "1#0");
    let twice = Folder::new(&format!("{top}\noutputs: [{output}, {output}]"));
    twice.with("in.jsonl", input).run(RUN).exits(1).says("two outputs write to");
}
