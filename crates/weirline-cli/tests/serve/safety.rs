//! Who may do what, and what a server never gives away.

use std::io::{Read, Write};
use std::net::TcpStream;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

const TOKENS: [(&str, &str); 3] = [
    ("SEND", "send-0123456789abcdef"),
    ("WORK", "work-0123456789abcdef"),
    ("ADMIN", "admin-0123456789abcdef"),
];

/// The method and the path of each operation in the server's own description.
fn operations(server: &Server) -> Vec<(Method, String)> {
    let description = server.get("/openapi.json").ok();
    let paths = description["paths"].as_object().unwrap().iter();
    let all = paths
        .flat_map(|(path, methods)| methods.as_object().unwrap().keys().map(move |it| (it, path)));
    let filled = |path: &str| {
        ["{lease}", "{sequence}", "{version}"]
            .iter()
            .fold(path.to_owned(), |it, name| it.replace(name, "1"))
    };
    all.map(|(method, path)| {
        (
            method.to_uppercase().parse().unwrap(),
            filled(path).replace("{name}", "test").replace("{worker}", "w"),
        )
    })
    .collect()
}

#[test]
fn each_token_opens_only_its_own_requests() {
    let server = Server::prepare(&pipeline("[{ id: w, remote: {} }]"));
    let server = TOKENS
        .iter()
        .fold(server, |it, (role, token)| {
            it.with_variable(&format!("WEIRLINE_{role}_TOKEN"), token)
        })
        .started();
    let operations = operations(&server);
    assert!(operations.len() > 20);
    for (method, path) in operations {
        let is_open = |token: &str| {
            let reply = Reply::to(server.request(method.clone(), &path).bearer_auth(token));
            assert!(
                !reply.text.contains("no such request") && !reply.text.contains("0123456789abcdef"),
                "{path}"
            );
            !matches!(reply.status, 401 | 403)
        };
        let expected = match &*path {
            "/health" => [true; 4],
            _ if path.ends_with("/stats") || ["/metrics", "/v1/pipelines"].contains(&&*path) => {
                [false, true, true, true]
            }
            _ if path.ends_with("/documents") => [false, true, false, true],
            _ if path.contains("/workers/") || path.contains("/leases/") => {
                [false, false, true, true]
            }
            _ => [false, false, false, true],
        };
        assert_eq!(
            ["wrong", TOKENS[0].1, TOKENS[1].1, TOKENS[2].1].map(is_open),
            expected,
            "{method} {path}"
        );
    }
    assert!(!server.log().contains("0123456789abcdef"));
}

#[test]
fn it_does_not_start_open_to_other_machines_or_with_weak_tokens() {
    let refusal = |server: Server| { server }.try_start().unwrap_err();
    let plain = || Server::prepare(&pipeline("[]"));
    assert!(refusal(plain().with_arguments("--listen 0.0.0.0:0")).contains("needs a token"));
    assert!(refusal(plain().with_variable("WEIRLINE_ADMIN_TOKEN", "")).contains("at least 16"));
    let same = plain()
        .with_variable("WEIRLINE_ADMIN_TOKEN", TOKENS[0].1)
        .with_variable("WEIRLINE_SEND_TOKEN", TOKENS[0].1);
    assert!(refusal(same).contains("are the same"));
}

#[test]
fn a_web_page_can_make_no_request() {
    let server = Server::start(&pipeline("[]"));
    for (method, path) in operations(&server) {
        for (name, value) in [
            ("origin", "https://site.example"),
            ("origin", "null"),
            ("origin", "http://127.0.0.1:1"),
            ("sec-fetch-site", "same-site"),
            ("host", "rebound.example:7340"),
        ] {
            let reply =
                Reply::to(server.request(method.clone(), &path).header(name, value).body("{}"));
            assert_eq!(reply.status, 403, "{path} with {name}: {value}");
        }
    }
    let own = server.request(Method::POST, "documents").header("origin", server.url());
    assert_eq!((Reply::to(own.body("{}")).status, server.settled()), (200, [1, 0, 0]));
}

#[test]
fn a_pipeline_from_the_api_reaches_only_what_the_operator_allowed() {
    let server =
        Server::prepare(&pipeline("[]")).with_arguments("--allow-env OPEN --allow-dir open");
    std::fs::create_dir(server.path("open")).unwrap();
    let server =
        server.with_variable("OPEN", "yes").with_variable("CLOSED", "plum-7-kettle").started();
    server.write("table.csv", "a,b\n1,plum-7-kettle\n");
    let setting = |name: &str| pipeline(&format!("[set: {{ fields: {{ v: '${{{name}}}' }} }}]"));
    for (text, flag) in [
        (setting("CLOSED"), "--allow-env"),
        ("name: test\noutputs: [other.jsonl]".into(), "--allow-dir"),
        ("name: test\noutputs: [open/../other.jsonl]".into(), "--allow-dir"),
        (pipeline("[map: { from: a, file: table.csv }]"), "--allow-dir"),
    ] {
        for request in ["versions", "check"] {
            server.post(request, json!({ "text": text })).refused(422, flag);
        }
        server.post("try", json!({ "text": text, "document": {} })).refused(422, flag);
    }
    assert!(!server.path("other.jsonl").exists());
    server
        .post("versions", json!({ "text": setting("OPEN").replace("out.jsonl", "open/new.jsonl") }))
        .ok();
    server.send("{}");
    server.settled();
    assert_eq!(server.read("open/new.jsonl"), "{\"v\":\"yes\"}\n");
}

#[test]
fn secrets_are_not_served_and_an_edited_file_keeps_them() {
    let sink = crate::stand_in::Server::start(|request| (400, request.head.clone()));
    let file = format!(
        "name: test\nstages:\n  - set: {{ fields: {{ key: '${{KEY}}' }} }}\n  - {{ id: w, remote: {{ key: '${{KEY}}' }}, when: {{ exists: x }} }}\n\
         outputs:\n  - http: {{ url: '{}', username: me, password: plum-7-kettle }}\n",
        sink.url
    );
    let mut server = Server::prepare(&file).with_variable("KEY", "fig-9-teapot").started();
    let shown = server.get("versions/1").ok()["text"].as_str().unwrap().to_owned();
    assert_eq!(
        server.post("versions", json!({ "text": format!("{shown}# edited\n") })).ok()["version"],
        2
    );
    server.send(documents(["a"]));
    assert_eq!(server.settled(), [0, 0, 1]);
    let login = "bWU6cGx1bS03LWtldHRsZQ==";
    assert!(sink.requests()[0].head.contains(login));

    let mut all = ["versions/2", "history?id=a", "dead/groups", "stats", "/metrics"]
        .map(|it| server.get(it).text)
        .concat();
    all += &server.get("workers/w/parameters").refused(403, "--share-env KEY").text;
    all += &(server.post("dead/search", "").text
        + &server.post("try", json!({ "document": {} })).text
        + &server.log());
    assert!(
        ["plum-7-kettle", "fig-9-teapot", login].iter().all(|secret| !all.contains(secret)),
        "{all}"
    );
    server = server.with_arguments("--share-env KEY").started();
    assert_eq!(server.get("workers/w/parameters").ok()["parameters"]["key"], "fig-9-teapot");
}

fn connect(server: &Server, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&server.address).unwrap();
    stream.write_all(sent.as_bytes()).unwrap();
    stream
}

fn reply(mut stream: TcpStream) -> String {
    let mut text = String::new();
    drop(stream.read_to_string(&mut text));
    text
}

#[test]
fn large_bodies_are_refused_at_once_and_stalled_clients_are_dropped() {
    let server = Server::start(&pipeline("[]"));
    let head = |length: u64| {
        format!(
            "POST /v1/pipelines/test/documents HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n"
        )
    };
    assert!(reply(connect(&server, &head(1 << 40))).starts_with("HTTP/1.1 413"));
    server.post("documents", "1\n".repeat(1_000_001)).refused(413, "1000000 lines");
    let (in_head, in_body) =
        (connect(&server, "POST /v1"), connect(&server, &(head(100) + "{}\n")));
    server.send("{}");
    assert!(reply(in_body).starts_with("HTTP/1.1 408"));
    assert!(!reply(in_head).contains(" 200 "));
    assert_eq!(server.settled(), [1, 0, 0]);
}

#[test]
fn the_metrics_agree_with_the_stats_and_every_schema_is_described() {
    let server =
        Server::start(&pipeline("[{ id: 'a\"b', discard: {}, when: { equals: { id: b } } }]"));
    server.send(documents(["a", "b", "c"]));
    assert_eq!(server.settled(), [2, 1, 0]);
    let metrics = server.get("/metrics").text;
    for series in [
        "weirline_documents_received_total{pipeline=\"test\"} 3",
        "weirline_documents_delivered_total{pipeline=\"test\"} 2",
        "weirline_stage_runs_total{pipeline=\"test\",stage=\"a\\\"b\",outcome=\"success\"} 1",
    ] {
        assert!(metrics.contains(series), "{metrics}");
    }
    let text = server.get("/openapi.json").text;
    let description: Value = serde_json::from_str(&text).unwrap();
    let references =
        Vec::from_iter(text.split("\"$ref\":\"#").skip(1).filter_map(|it| it.split('"').next()));
    assert!(references.len() > 30 && references.iter().all(|it| description.pointer(it).is_some()));
}
