//! Pipeline files in the server, and the store that holds them.

use serde_json::json;

use crate::support::*;

fn setting(value: u32) -> String {
    pipeline(&format!("[set: {{ fields: {{ v: {value} }} }}]"))
}

/// What the running version sets.
fn value(server: &Server) -> u64 {
    server.send(documents(["a"]));
    server.settled();
    server.output().pop().unwrap()["v"].as_u64().unwrap()
}

#[test]
fn a_version_is_applied_and_rolled_back_and_the_file_wins_only_when_it_changes() {
    let mut server = Server::start(&setting(1));
    server.post("rollback", "").refused(404, "it has 1 to 1");
    server.post("versions", json!({ "text": setting(2), "based_on": 1 })).ok();
    server.post("versions", json!({ "text": setting(3), "based_on": 1 })).refused(409, "meanwhile");
    assert_eq!(server.post("versions", json!({ "text": setting(2) })).ok()["changed"], false);
    server.restart();
    assert_eq!(value(&server), 2);
    assert_eq!(server.post("rollback", "").ok()["version"], 3);
    assert_eq!(value(&server), 1);
    server.write("p.yaml", setting(4));
    server.restart();
    assert_eq!(value(&server), 4);
    let versions = server.get("versions").ok();
    let sources = versions["versions"].as_array().unwrap().iter().map(|it| it["source"].clone());
    assert_eq!(Vec::from_iter(sources), ["file", "rollback to 1", "api", "file"]);
    server.post("check", json!({ "text": "name: other" })).refused(422, "change its `name`");
}

#[test]
fn versions_that_change_under_load_deliver_each_document_once_and_in_order() {
    let server = Server::start(&setting(0));
    for round in 1..=20 {
        server.send(documents(round * 1000..round * 1000 + 300));
        server.post("versions", json!({ "text": setting(round) })).ok();
    }
    assert_eq!(server.settled(), [6000, 0, 0]);
    let ids = Vec::from_iter(
        server.output().iter().map(|it| it["id"].as_str().unwrap().parse::<u32>().unwrap()),
    );
    assert!(ids.len() == 6000 && ids.is_sorted());
}

#[test]
fn a_version_that_mends_an_output_takes_over_its_backlog() {
    let refusing = crate::stand_in::Server::start(|_| (503, String::new()));
    let file = format!("name: test\noutputs: [http: {{ url: '{}' }}]", refusing.url);
    let server = Server::prepare(&file).with_arguments("--allow-dir .").started();
    server.send(documents(["a"]));
    wait_for("the outage", || server.stats()["problem"].as_str().map(drop));
    server.post("versions", json!({ "text": pipeline("[]") })).ok();
    assert_eq!((server.settled(), server.output().len()), ([1, 0, 0], 1));
}

#[test]
fn what_an_old_version_cannot_finish_is_a_dead_letter_for_the_newest() {
    let file = pipeline("[{ id: w, remote: {} }, set: { fields: { v: '${OLD}' } }]");
    let mut server = Server::prepare(&file).with_variable("OLD", "x").started();
    server.send(documents(["a"]));
    let leased = server.claim_one("w");
    server.write("p.yaml", setting(2));
    server.environment.clear();
    server.restart();
    server.answer("w", &leased, json!({ "verdict": "done" }));
    assert_eq!(server.settled(), [0, 0, 1]);
    server.post("dead/replay", json!({ "text": "no longer loads" })).ok();
    assert_eq!(
        (server.settled(), server.output()),
        ([1, 0, 0], vec![json!({ "id": "a", "v": 2 })])
    );
}

#[test]
fn a_trial_passes_over_workers_and_touches_no_output() {
    let server = Server::start(&setting(1));
    let text = pipeline("[trim: { from: t }, { id: w, remote: {} }, uppercase: { from: t }]");
    let trace = server.post("try", json!({ "text": text, "document": { "t": " a " } })).ok();
    assert_eq!(
        (&trace["output"], &trace["stages"][1]["kind"]),
        (&json!({ "t": "A" }), &json!("remote"))
    );
    assert_eq!(server.post("try", json!({ "document": {} })).ok()["output"], json!({ "v": 1 }));
    server.post("try", json!({ "document": [] })).refused(400, "`document`");
    assert_eq!((server.settled(), server.read("out.jsonl")), ([0, 0, 0], String::new()));
}

#[test]
fn a_second_server_on_the_folder_is_refused() {
    let server = Server::start(&setting(1));
    let second = server.run("serve p.yaml --listen 0");
    assert_eq!(second.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&second.stderr)
            .contains("another server is using the store in weirline-data")
    );
    assert_eq!(value(&server), 1);
}

#[test]
fn mistakes_are_found_before_it_listens() {
    for (file, words) in [
        ("stages: [trim: { form: a }]", "p.yaml:1:18: unknown key `form`"),
        ("outputs: [out.jsonl.gz]", "p.yaml:1:11:"),
        ("outputs: [missing/out.jsonl]", "cannot write missing/out.jsonl"),
        ("stages: [{ id: w, remote: {}, timeout: 1ms }]", "a lease lasts from 100 ms"),
        ("name: a/b", "cannot be part of a URL"),
    ] {
        let log = Server::prepare(file).try_start().unwrap_err();
        assert!(log.contains(words), "{log}");
    }
}

#[test]
fn a_password_in_a_script_is_not_served_and_outlasts_an_edit() {
    let code = r#"let password = "plum"; doc.v = password.len() + "http://me:kettle@h".len();"#;
    let server = Server::start(&pipeline(&format!("[script: {{ source: '{code}' }}]")));
    let shown = server.get("versions/1").ok()["text"].as_str().unwrap().to_owned();
    assert!(!shown.contains("plum") && !shown.contains("kettle"), "{shown}");
    let applied = server.post("versions", json!({ "text": shown + "# edited\n" })).ok();
    assert_eq!((&applied["version"], value(&server)), (&json!(2), 22));
}

#[test]
fn a_file_with_a_byte_order_mark_is_served_and_applied() {
    let marked = |value| format!("\u{feff}{}", setting(value));
    let mut server = Server::start(&marked(1));
    assert_eq!(value(&server), 1);
    server.post("versions", json!({ "text": marked(2) })).ok();
    server.restart();
    assert_eq!(value(&server), 2);
}
