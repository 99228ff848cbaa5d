//! Hydra's recorded requests, mutated, to a real server.

use percent_encoding::{CONTROLS, utf8_percent_encode};
use serde_json::{Value, json};

use super::fuzz_text;
use crate::hydra_client::{Java, start};

#[test]
fn requests() {
    // A seed is a request's target, a line break, and its body.
    let seeds = Vec::from_iter(include_str!("../hydra-wire.jsonl").lines().map(|line| {
        let recorded: Value = serde_json::from_str(line).unwrap();
        let [target, body] = ["target", "body"].map(|key| recorded[key].as_str().unwrap());
        format!("{}\n{body}", &target[1..])
    }));
    let (server, mut java) = start("[pool: { workers: { enrich: {} } }]");
    let words = r#"& = % %ff %00 + stage= partial=1 "_id": "contents": "metadata": "touched":{"#;
    fuzz_text(&Vec::from_iter(seeds.iter().map(String::as_str)), words, |request| {
        let id = java.insert(json!({ "title": "t" }));
        let request = (1..6).fold(request.to_owned(), |request, at| {
            request.replace(&format!("DOCID{at}"), id.as_str().unwrap())
        });
        let (target, body) = request.split_once('\n').unwrap_or((&request, ""));
        // Else it would not get past the HTTP library.
        const NOT_HTTP: &percent_encoding::AsciiSet =
            &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'#');
        let method = if body.is_empty() { "GET" } else { "POST" };
        let line = format!("{method} /{}", utf8_percent_encode(target, NOT_HTTP));
        let reply = java.exchange(&line, &format!("Host: {}\r\n", java.address), body);
        assert!(reply.status < 500, "{}", reply.text);
        if reply.status >= 400 {
            java = Java::of(&server);
        }
        java.send("last", "processedDocument", &id, json!({}));
        reply.status == 200
    });
    assert!(!server.log().contains("panicked"), "{}", server.log());
}
