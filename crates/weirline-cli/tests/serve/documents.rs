//! Documents on their way from a request to the outputs.

use serde_json::json;

use crate::support::*;

#[test]
fn a_document_passes_a_remote_stage_between_local_ones() {
    let server = Server::start(&pipeline(
        "[trim: { from: t }, { id: w, remote: {} }, uppercase: { from: u }]",
    ));
    server.send(r#"{"id":"a","t":" x ","n":1.50}"#);
    let leased = server.claim_one("w");
    assert_eq!(leased["document"]["t"], "x");
    let done =
        json!({ "verdict": "done", "reads": ["t"], "edits": [{ "field": "u", "value": "y" }] });
    assert!(server.answer("w", &leased, done).is_null());
    assert_eq!(server.settled(), [1, 0, 0]);
    assert_eq!(server.read("out.jsonl"), "{\"id\":\"a\",\"t\":\"x\",\"n\":1.50,\"u\":\"Y\"}\n");

    let version = &server.get("history?id=a").ok()["versions"][0];
    let stages = version["trace"]["stages"].as_array().unwrap();
    let edits = stages
        .iter()
        .map(|it| json!([it["stage"], it["edits"][0]["before"], it["edits"][0]["value"]]));
    assert_eq!(
        json!(Vec::from_iter(edits)),
        json!([["trim", " x ", "x"], ["w", null, "y"], ["uppercase", "y", "Y"]])
    );
    assert_eq!((&version["state"], &stages[1]["reads"]), (&json!("delivered"), &json!(["t"])));
}
