//! `weirline move-store`.

use reqwest::Method;
use serde_json::{Value, json};

use super::database::Database;
use crate::support::*;

fn setting(v: u32) -> String {
    pipeline(&format!("[{{ id: w, remote: {{}}, timeout: 10m }}, set: {{ fields: {{ v: {v} }} }}]"))
}

/// Gives what it said if it refuses.
fn move_store(server: &Server, database: &Database) -> Result<(), String> {
    let ran = server.run(&format!("move-store weirline-data {}", database.url));
    let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    assert!(!said.contains(database.url.password().unwrap()), "{said}");
    if ran.status.success() { Ok(()) } else { Err(said) }
}

fn views(server: &Server) -> Value {
    let mut stats = server.stats();
    stats["workers"][0]["seen_at"].take();
    let histories = ["done", "dead", "leased", "waiting", "7"].map(|id| format!("history?id={id}"));
    json!([
        stats,
        server.post("dead/search", "{}").ok(),
        histories.map(|it| server.get(&it).ok()),
        (["recent", "dead/groups", "versions", "versions/1"].map(|it| server.get(it).ok())),
    ])
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_store_is_moved_whole_and_goes_on_where_it_was() {
    let (database, done) = (Database::new(), json!({ "verdict": "done" }));
    let mut server = Server::start(&setting(1));
    for (id, verdict) in [("done", "done"), ("dead", "fail")] {
        server.send(documents([id]));
        let answer = json!({ "verdict": verdict, "cause": "ü\u{0}'", "lasting": true });
        assert!(server.answer("w", &server.claim_one("w"), answer).is_null());
        server.settled();
    }
    let form = "--b\r\nContent-Disposition: form-data; name=\"document\"\r\n\r\n{\"id\":\"leased\"}\r\n\
                --b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"n\"\r\n\r\na\0b\r\n--b--\r\n";
    let request = server.request(Method::POST, "documents");
    Reply::to(request.header("content-type", "multipart/form-data; boundary=b").body(form)).ok();
    let leased = server.claim_one("w");
    server.send(documents(["waiting", "leased"]));
    wait_for("their start", || (server.stats()["unstarted"] == 0).then_some(()));
    server.post("versions", json!({ "text": setting(2) })).ok();
    server.post("pause", "").ok();
    (0..3).for_each(|round| drop(server.send(documents(round * 400..round * 400 + 400))));
    let before = views(&server);
    server.kill();

    move_store(&server, &database).unwrap();
    let refusal = server.try_start().unwrap_err();
    assert!(refusal.contains("moved"), "{refusal}");
    let server = server.with_arguments(&format!("--data {}", database.url)).started();
    assert_eq!(views(&server), before);
    let file = format!("leases/{}/file?name=n", leased["lease"].as_str().unwrap());
    assert_eq!(server.get(&file).text, "a\0b");
    assert!(server.answer("w", &leased, done).is_null());
    server.send(documents(["new"]));
    server.post("dead/replay", json!({ "all": true })).ok();
    server.post("resume", "").ok();
    wait_for("an empty backlog", || {
        let leased = server.claim("w", json!({ "most": 500, "wait_ms": 50 }));
        let answers = leased.iter().map(|it| json!({ "lease": it["lease"], "verdict": "done" }));
        server.post("workers/w/answers", json!({ "answers": Vec::from_iter(answers) })).ok();
        (server.stats()["pending"] == 0).then_some(())
    });
    assert_eq!((server.settled(), server.output().len()), ([1206, 0, 0], 1206));
    let output = server.output();
    let of =
        |id| Value::from_iter(output.iter().filter(|it| it["id"] == id).map(|it| it["v"].clone()));
    let values = ["done", "dead", "waiting", "7", "new"].map(of);
    assert_eq!(json!(values), json!([[1], [2], [1], [2], [2]]));
    assert_eq!(of("leased").as_array().map(|it| (it.len(), &it[0])), Some((2, &json!(1))));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_running_source_and_a_target_in_use_are_refused_and_left_as_they_were() {
    let database = Database::new();
    let mut source = Server::start(&pipeline("[]"));
    source.send(documents(["a", "b"]));
    source.settled();
    let refusal = move_store(&source, &database).unwrap_err();
    assert!(refusal.contains("another server"), "{refusal}");
    source.terminate();

    let mut target = database.server(&pipeline("[]")).started();
    target.send(documents(["c"]));
    target.settled();
    target.terminate();
    let refusal = move_store(&source, &database).unwrap_err();
    assert!(refusal.contains("empty"), "{refusal}");
    assert_eq!([source.started().settled(), target.started().settled()], [[2, 0, 0], [1, 0, 0]]);
}
