//! Several servers as one service.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::database::Database;
use crate::support::*;

const REMOTE: &str = "[{ id: w, remote: {} }]";

fn start<const N: usize>(database: &Database, file: &str) -> [Server; N] {
    thread::scope(|scope| {
        let starts = [(); N].map(|()| scope.spawn(|| database.server(file).started()));
        starts.map(|it| it.join().unwrap())
    })
}

fn output(servers: &[Server]) -> Vec<Value> {
    servers.iter().flat_map(Server::output).collect()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn five_start_together_on_an_empty_database_and_deliver_each_document_once() {
    let database = Database::new();
    let servers = start::<5>(&database, &pipeline("[]"));
    for round in 0..50 {
        servers[round % 5].send(documents(round * 20..round * 20 + 20));
    }
    for server in &servers {
        assert_eq!(server.settled(), [1000, 0, 0]);
        assert_eq!(server.get("versions").ok()["versions"].as_array().unwrap().len(), 1);
    }
    let lines = output(&servers);
    let mut ids =
        Vec::from_iter(lines.iter().map(|it| it["id"].as_str().unwrap().parse::<u32>().unwrap()));
    ids.sort_unstable();
    assert_eq!(ids, Vec::<u32>::from_iter(0..1000));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn any_server_takes_the_answer_to_another_s_claim_and_all_show_the_same() {
    let database = Database::new();
    let servers = start::<3>(&database, &pipeline(REMOTE));
    let [first, second, third] = &servers;
    first.send(documents(["a", "b", "c"]));
    second.waiting(3);
    let [a, b, c] = [second, third, first].map(|it| it.claim("w", json!({ "most": 1 })).remove(0));
    assert_eq!([&a["id"], &b["id"], &c["id"]], ["a", "b", "c"]);
    let done = json!({ "verdict": "done", "edits": [{ "field": "n", "value": 1 }] });
    assert_eq!(third.answer("w", &a, done.clone()), Value::Null);
    assert_eq!(first.answer("w", &a, done)["late"], true);
    first.answer("w", &b, json!({ "verdict": "fail", "cause": "no", "lasting": true }));
    wait_for("two ends", || (second.stats()["pending"] == 1).then_some(()));
    assert_eq!(output(&servers), [json!({ "id": "a", "n": 1 })]);

    let shown = servers.each_ref().map(|server| {
        let mut stats = server.stats();
        stats["workers"][0]["seen_at"].take();
        let counts = &server.get("/pipeline-admin/api/pipeline/test").ok()["counts"];
        let views = ["recent", "dead/groups", "history?id=a", "history?id=c", "versions"];
        json!([stats, counts["success"], counts["failure"], views.map(|it| server.get(it).ok())])
    });
    assert_eq!([&shown[1], &shown[2]], [&shown[0]; 2]);
    assert_eq!([&shown[0][0]["stages"][0]["leased"], &shown[0][1], &shown[0][2]], [1, 1, 1]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_long_poll_wakes_promptly_for_what_another_server_takes() {
    let database = Database::new();
    let [sent_to, polled] = start(&database, &pipeline(REMOTE));
    let mut delays = Vec::from_iter((0..9).map(|id| {
        thread::scope(|scope| {
            let poll = scope.spawn(|| polled.claim_one("w"));
            // Only makes it likely that the poll is waiting, which the median then relies on.
            thread::sleep(Duration::from_millis(50));
            let started = Instant::now();
            sent_to.send(documents([id]));
            assert_eq!(poll.join().unwrap()["id"], id.to_string());
            started.elapsed()
        })
    }));
    delays.sort_unstable();
    assert!(delays[4] < Duration::from_millis(300), "{delays:?}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_new_version_and_a_pause_reach_every_server() {
    let setting = |v| pipeline(&format!("[set: {{ fields: {{ v: {v} }} }}]"));
    let database = Database::new();
    let [mut first, second, third] = start(&database, &setting(1));
    first.post("versions", json!({ "text": setting(2) })).ok();
    first.post("pause", "").ok();
    first.kill();
    let others = [second, third];
    for (id, server) in others.iter().enumerate() {
        server.send(documents([id]));
        let stats = server.stats();
        assert_eq!((&stats["version"], &stats["paused"]), (&json!(2), &json!(true)));
    }
    // Its file has not changed, so it does not undo the new version.
    first.restart();
    assert_eq!([&first.stats()["version"], &first.stats()["unstarted"]], [2, 2]);
    first.post("resume", "").ok();
    first.terminate();
    assert_eq!(others[0].settled(), [2, 0, 0]);
    let [second, mut third] = others;
    third.terminate();
    second.send(documents(["alone"]));
    second.settled();
    let values = Vec::from_iter(output(&[first, second, third]).iter().map(|it| it["v"].clone()));
    assert_eq!(values, [2, 2, 2]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_that_cannot_load_a_version_leaves_its_documents_to_the_others() {
    let database = Database::new();
    let server = || database.server(&pipeline("[]")).with_arguments("--allow-env MARK");
    let (able, unable) = (server().with_variable("MARK", "x").started(), server().started());
    let text = pipeline("[set: { fields: { mark: '${MARK}' } }]");
    able.post("versions", json!({ "text": text })).ok();
    wait_for("its problem", || unable.stats()["problem"].as_str()?.contains("MARK").then_some(()));
    unable.send(documents(["a"]));
    assert_eq!(unable.settled(), [1, 0, 0]);
    assert_eq!(output(&[able, unable]), [json!({ "id": "a", "mark": "x" })]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_id_that_a_stage_gives_after_a_worker_keeps_its_order() {
    let database = Database::new();
    let server = database.server(&pipeline(crate::turns::AFTER));
    crate::turns::the_last_version_is_answered_first(server, serde_json::json!([]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_backlog_after_an_idle_spell_is_read_by_its_key() {
    let database = Database::new();
    let server = database.server(&pipeline(REMOTE)).started();
    database.ask("ALTER TABLE weirline.entries SET (autovacuum_enabled = off)");
    database.ask("VACUUM ANALYZE weirline.entries");
    server.send(documents(0..1200));
    let rows = "SELECT reltuples >= 1000 FROM pg_class WHERE oid = 'weirline.entries'::regclass";
    wait_for("new statistics", || (database.ask(rows) == "t").then_some(()));
    let plan = database.ask("EXPLAIN SELECT entry FROM weirline.entries WHERE sequence = 1");
    assert!(plan.contains("entries_pkey"), "{plan}");
}
