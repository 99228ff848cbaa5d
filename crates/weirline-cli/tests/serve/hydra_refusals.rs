//! What the listener for Hydra's protocol refuses.

use serde_json::json;

use crate::hydra_client::{Java, POOL, SAVE_ALL, start};
use crate::support::{Server, pipeline};

#[test]
fn a_bad_request_is_refused_and_the_connection_lives_on() {
    let (server, mut java) = start(POOL);
    let deep = format!(r#"{{"contents":{{"a":{}{}}}}}"#, "[".repeat(9999), "]".repeat(9999));
    for body in [
        "{",
        "[]",
        "null",
        r#"{"_action":"MOVE"}"#,
        r#"{"contents":[]}"#,
        r#"{"title":"outside of its contents"}"#,
        &deep,
        r#"{"contents":{"a":"\ud800"}}"#,
        r#"{"_action":"DELETE"}"#,
    ] {
        assert_eq!(java.post("feed", SAVE_ALL, body).status, 400, "{body:.40}");
    }
    for id in [json!("9-0"), json!("new-9"), json!("x"), json!(7), json!({ "_inc": 1 })] {
        assert_eq!(java.send("a", SAVE_ALL, &id, json!({})), 404, "{id}");
    }
    for (line, body, status, words) in [
        ("POST /getDocument", "{}", 400, "`stage` is missing"),
        ("POST /getDocument?stage=%FF", "{}", 400, "not UTF-8"),
        ("POST /getDocument?stage=a", r#"{"exists":{"a":1}}"#, 400, "no query"),
        ("POST /writeDocument?stage=a&partial=2&norelease=0", "{}", 400, "0 or 1"),
        ("POST /processedDocument?stage=a", "{}", 400, "`_id` is missing"),
        (
            "POST /documentFile?stage=a&docid=%221-0%22&filename=a",
            r#"{"stream":"?"}"#,
            400,
            "base64",
        ),
        ("GET /documentFile?stage=a&docid=1-0", "", 400, "keep its quotes"),
        ("GET /getStages?group=main", "", 404, "has `test`"),
        ("GET /getDocument?stage=a", "", 400, "no request"),
        ("POST /v1/pipelines/test/documents", "{}", 400, "--listen"),
    ] {
        java.request(line, body).refused(status, words);
    }
    assert_eq!(server.stats()["received"], 0);
    java.write("POST /getDocument?stage=a HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n");
    java.reply().refused(413, "256 MiB");
}

#[test]
fn web_pages_other_machines_and_unshared_secrets_are_kept_out() {
    let file = pipeline(
        "[{ id: a, remote: { stageClass: A, password: '${PASS}' } }, { id: b, remote: {} }]",
    );
    let prepared =
        |arguments| Server::prepare(&file).with_variable("PASS", "plum").with_arguments(arguments);
    let log = prepared("--hydra-listen 0.0.0.0:0").try_start().unwrap_err();
    assert!(log.contains("--hydra-without-login"), "{log}");

    let server = prepared("--hydra-listen 0").started();
    for headers in
        ["Host: other.example\r\n", "Host: localhost\r\nOrigin: http://other.example\r\n"]
    {
        assert_eq!(Java::of(&server).exchange("GET /", headers, "").status, 403);
    }
    let mut java = Java::of(&server);
    assert_eq!(java.request("GET /getStages?group=test", "").ok(), json!(["a"]));
    java.request("GET /getProperties?stage=a", "").refused(403, "--share-env PASS");
}

#[test]
fn a_client_that_never_finishes_a_request_is_dropped_and_an_idle_stage_is_not() {
    let (server, mut idle) = start(POOL);
    assert_eq!(idle.poll("a", json!({})), None);
    let mut slow = Java::of(&server);
    slow.write("GET / HT");
    assert!(slow.is_closed());
    assert_eq!(idle.poll("a", json!({})), None);
}
