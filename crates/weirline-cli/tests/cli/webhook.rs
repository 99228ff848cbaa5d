//! The `http` output.

use crate::stand_in::Server;
use crate::support::{A, Folder};

fn folder(server: &Server, settings: &str, input: &str) -> Folder {
    let output = format!("http: {{ url: '{}/hook/plum-7-path?v=1', {settings} }}", server.url);
    Folder::new(&format!("action_field: op\noutputs:\n- {output}")).with("in", input)
}

#[test]
fn changes_are_posted_as_an_array_or_as_lines() {
    let server = Server::start(|_| (204, String::new()));
    let input = "{\"id\":\"a\",\"p\":19.90}\n{\"id\":7,\"op\":\"delete\"}\n";
    let add = r#"{"id":"a","action":"add","document":{"id":"a","p":19.90}}"#;
    let delete = r#"{"id":"7","action":"delete"}"#;
    for (settings, header, body) in [
        ("token: t", "authorization: Bearer t\r", format!("[{add},{delete}]")),
        ("headers: { X-Team: a }", "x-team: a\r", format!("[{add},{delete}]")),
        ("format: jsonl", "content-type: application/x-ndjson\r", format!("{add}\n{delete}\n")),
    ] {
        folder(&server, settings, input).run("run p.yaml in").exits(0);
        let [request] = &server.requests()[..] else { panic!("one request was expected") };
        assert!(request.head.starts_with("POST /hook/plum-7-path?v=1 "), "{request:?}");
        assert!(request.head.contains(header), "{request:?}");
        assert_eq!(request.body, body);
    }
}

#[test]
fn an_outage_is_waited_out_and_a_refused_batch_is_halved() {
    let mut is_down = true;
    let server = Server::start(move |request| match request.body.contains("bad") {
        _ if std::mem::take(&mut is_down) => (503, String::new()),
        true => (422, "no such colour".into()),
        false => (200, String::new()),
    });
    let folder = folder(&server, "", "{\"id\":\"a\"}\n{\"id\":\"bad\"}\n{\"id\":\"c\"}\n");
    folder.run("run p.yaml in").exits(3).says("2 delivered").says("no such colour");
    assert_eq!(folder.json_lines("p.rejects.jsonl")[0]["line"], 2);
}

#[test]
fn a_wrong_login_stops_the_run_and_no_secret_is_shown() {
    let server = Server::start(|request| (401, request.head.clone()));
    let folder = folder(&server, "headers: { X-Key: Key plum-7-kettle }", A);
    let ran = folder.run("run p.yaml in -vv").exits(1).says("401");
    assert!(!ran.stderr.contains("plum"), "{}", ran.stderr);
    assert_eq!(folder.names(), ["in", "p.yaml"]);
}
