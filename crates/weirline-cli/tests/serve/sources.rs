//! Recent documents, single versions of an id, and where a field's value came from.

use serde_json::{Value, json};

use crate::support::*;

const STAGES: &str =
    "[{ id: c, copy: { from: a, to: b } }, { discard: {}, when: { exists: drop } },
    { convert: { from: n, type: integer } }, { split: { from: items } },
    { id: w, remote: {}, when: { exists: waits } }]";

#[test]
fn recent_gives_the_last_fifty_in_the_order_of_their_ends() {
    let server = Server::start(&pipeline(STAGES));
    assert_eq!(server.get("recent").ok(), json!({ "documents": [] }));
    server.send(r#"{"id":"slow","waits":true}"#);
    server.send(documents(0..60));
    wait_for("delivery", || (server.stats()["delivered"] == 60).then_some(()));
    server.send(r#"[{"id":"dead","n":"x"},{"id":"dropped","drop":true}]"#);
    wait_for("the letter", || (server.stats()["dead"] == 1).then_some(()));
    // Times are in milliseconds.
    std::thread::sleep(std::time::Duration::from_millis(2));
    server.answer("w", &server.claim_one("w"), json!({ "verdict": "done" }));
    server.settled();

    let recent = server.get("recent").ok();
    let all = recent["documents"].as_array().unwrap();
    let told = Vec::from_iter(all.iter().map(|it| json!([it["id"], it["state"]])));
    let newest =
        [["slow", "delivered"], ["dropped", "discarded"], ["dead", "dead"], ["59", "delivered"]];
    assert_eq!((all.len(), json!(told[..4])), (50, json!(newest)));
}

#[test]
fn history_gives_one_version_however_old_and_can_be_brief() {
    let server = Server::start(&pipeline(STAGES));
    server.send(r#"{"id":"a","waits":true}"#);
    let first = server.get("history?id=a").ok()["versions"][0]["sequence"].clone();
    server.answer("w", &server.claim_one("w"), json!({ "verdict": "done" }));
    server.settled();
    server.send(documents(["a"; 30]));
    server.settled();

    let history = server.get(&format!("history?id=a&sequence={first}")).ok();
    let [only] = &history["versions"].as_array().unwrap()[..] else { panic!("{history}") };
    assert_eq!((&only["original"]["waits"], &only["state"]), (&json!(true), &json!("delivered")));
    let brief = server.get("history?id=a&brief=true").ok();
    assert_eq!(brief["versions"].as_array().unwrap().len(), 20);
    let newest = &brief["versions"][0];
    assert_eq!([&newest["original"], &newest["trace"]], [&Value::Null; 2]);
    let again =
        server.get(&format!("history?id=a&brief=true&sequence={}", newest["sequence"])).ok();
    assert_eq!(again["versions"], json!([newest]));
    for other in [
        format!("b&sequence={first}"),
        format!("a&sequence={}", i64::MAX),
        format!("a&sequence={}", i64::MIN),
    ] {
        server.get(&format!("history?id={other}")).refused(404, "with sequence number");
    }
    server.get("history?id=a&sequence=x").refused(400, "sequence");
}

#[test]
fn a_field_is_followed_in_every_state_as_trace_does() {
    let server = Server::start(&pipeline(STAGES));
    server.send(r#"[{"id":"delivered","a":1},{"id":"dead","a":1,"n":"x"},{"id":"waiting","a":1,"waits":1}]"#);
    wait_for("the first leg", || (server.stats()["pending"] == 1).then_some(()));
    server.waiting(1);
    server.post("pause", "").ok();
    server.send(r#"{"id":"queued","a":1}"#);

    server.write("local.yaml", "stages: [{ id: c, copy: { from: a, to: b } }]");
    server.write("in.jsonl", r#"{"a":1}"#);
    let traced = server.run("trace local.yaml in.jsonl --field b --json").stdout;
    let expected: Value = serde_json::from_slice(&traced).unwrap();
    let source = |state: &str, field: &str| {
        let version = &server.get(&format!("history?id={state}")).ok()["versions"][0];
        assert_eq!(version["state"], state);
        server.get(&format!("source?id={state}&sequence={}&field={field}", version["sequence"]))
    };
    for state in ["delivered", "dead", "waiting"] {
        assert_eq!(source(state, "b").ok(), expected, "{state}");
    }
    assert_eq!(source("queued", "a").ok()["links"][0]["source"], "input");
    source("dead", "a..b").refused(400, "`field`");
    let tried = server.post("try", json!({ "document": { "a": 1 }, "field": "b" }));
    assert_eq!(tried.ok(), expected);
}

#[test]
fn a_field_is_followed_in_a_child() {
    let (server, document) =
        (Server::start(&pipeline(STAGES)), json!({ "id": "p", "items": ["x", "y"] }));
    server.send(&document);
    server.settled();
    let value =
        |query: &str| server.get(&format!("source?field=items&{query}")).ok()["value"].clone();
    assert_eq!(["id=p", "id=p&child=p%231", "id=p%231"].map(value), ["x", "y", "y"]);
    server.get("source?field=items&id=p&child=q").refused(404, "no child `q`");
    let tried =
        server.post("try", json!({ "document": document, "field": "items", "child": "p#1" }));
    assert_eq!(tried.ok()["value"], "y");
    server.post("try", json!({ "document": document, "child": "p#1" })).refused(400, "`field`");
}
