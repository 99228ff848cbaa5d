//! Hydra's protocol never rewrites a value.

use serde_json::json;

use crate::hydra_client::{SAVE, SAVE_ALL, start};

const LINE: &str = r#"{"id":"a","big":18446744073709551617,"one":1.0,"a.b":"<x>","none":null,"at":"2014-03-01T10:00:00+0100 or so","in":{"z":1e3,"list":[2.50]},"n":1}"#;

/// What is delivered after a stage has polled `LINE` and written these contents.
fn after(path: &str, contents: &str) -> String {
    let (server, mut java) = start("[{ id: java, remote: {} }]");
    server.send(LINE);
    server.waiting(1);
    let query = r#"{"equals":{"big":18446744073709551617,"a.b":"\u003cx\u003e"},"notEquals":{"n":"${PATH}"},"exists":{"none":false}}"#;
    let polled = java.post("java", "getDocument", query);
    assert!(polled.text.contains(LINE), "{}", polled.text);
    let id = polled.ok()["_id"].take();
    java.post("java", path, format!(r#"{{"_id":{id},"contents":{contents}}}"#)).ok();
    assert_eq!(server.settled(), [1, 0, 0]);
    server.read("out.jsonl").trim_end().to_owned()
}

#[test]
fn a_full_write_edits_only_what_the_stage_changed() {
    let echo = r#"{"n":2,"in":{"list":[2.5],"z":1000},"at":"2014-03-01T09:00:00.000+0000","none":null,"a-b":"\u003cx\u003e","one":1,"big":1,"id":"a"}"#;
    assert_eq!(after(SAVE_ALL, echo), LINE.replace(r#""n":1"#, r#""n":2"#));
}

#[test]
fn a_partial_write_sets_its_fields_and_keeps_the_spelling_of_what_it_left_within_them() {
    let written = r#"{"one":1,"a-b":"y","none":null,"in":{"list":[2.5,3],"z":1000},"c.d":1e0}"#;
    let expected = r#"{"id":"a","big":18446744073709551617,"one":1,"a.b":"y","at":"2014-03-01T10:00:00+0100 or so","in":{"z":1e3,"list":[2.50,3]},"n":1,"c.d":1e0}"#;
    assert_eq!(after(SAVE, written), expected);
}

#[test]
fn an_insert_gains_neither_an_id_nor_an_action_and_its_metadata_is_passed_on() {
    let (server, mut java) = start("[pool: {}]");
    let inserted = r#"{"contents":{"z":1.50,"gone":null,"a.b":[null]},"metadata":{"own":1}}"#;
    let id = java.post("feed", SAVE_ALL, inserted).ok()["_id"].take();
    let polled = java.poll("a", json!({})).unwrap();
    assert_eq!((polled.get("_action"), &polled["metadata"]["own"]), (None, &json!(1)));
    java.post("a", SAVE, json!({ "_id": id, "metadata": { "more": 2, "touched": { "x": "" } } }))
        .ok();
    let polled = java.poll("b", json!({ "touched": { "a": true, "x": false } })).unwrap();
    assert_eq!((polled.get("_action"), &polled["metadata"]["more"]), (None, &json!(2)));
    assert_eq!(java.send("b", "processedDocument", &id, json!({})), 200);
    assert_eq!(server.settled(), [1, 0, 0]);
    assert_eq!(server.read("out.jsonl"), "{\"z\":1.50,\"a.b\":[null]}\n");
}

#[test]
fn a_stage_can_discard_a_delete() {
    let (server, mut java) = start("[pool: {}]");
    let inserted = json!({ "_action": "DELETE", "contents": { "id": "a" } });
    let id = java.post("feed", SAVE_ALL, inserted).ok()["_id"].take();
    assert_eq!(java.send("filter", "discardedDocument", &id, json!({})), 200);
    assert_eq!(server.settled(), [0, 1, 0]);
}
