//! What users of like products have lost documents to.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use reqwest::Method;
use serde_json::{Value, json};
use weirline_documents::{Editor, FieldPath, Outcome, Registry, Stage, StageError};

use crate::stand_in;
use crate::support::*;

fn ids(lines: &[Value]) -> Vec<&str> {
    lines.iter().map(|it| it["id"].as_str().unwrap()).collect()
}

fn letters(server: &Server) -> Vec<Value> {
    server.post("dead/search", "").ok()["letters"].as_array().unwrap().clone()
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Fragile {}

impl Stage for Fragile {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        assert!(document.get(&FieldPath::key("id")).unwrap().json() != "\"b\"", "poison");
        Ok(Outcome::Done)
    }
}

#[test]
fn a_document_that_makes_a_stage_panic_is_a_dead_letter() {
    let mut folder = Server::prepare("");
    let out = folder.path("out.jsonl");
    folder.write(
        "p.yaml",
        format!("name: test\nstages: [fragile: {{}}]\noutputs: [{}]", out.display()),
    );
    let mut settings = weirline_server::Settings::default();
    (settings.pipelines, settings.data) =
        (vec![folder.path("p.yaml")], weirline_server::Data::Folder(folder.path("data")));
    settings.listen.set_port(0);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let registry = Registry::standard().with::<Fragile>("fragile");
    let server = runtime.block_on(weirline_server::Server::start(settings, registry)).unwrap();
    folder.address = server.address().to_string();

    folder.send(documents(["a", "b", "c"]));
    assert_eq!((folder.settled(), ids(&folder.output())), ([2, 0, 1], vec!["a", "c"]));
    let letter = &letters(&folder)[0];
    assert!(letter["stage"] == "fragile" && letter["cause"].as_str().unwrap().contains("poison"));
    runtime.block_on(server.stop());
}

#[test]
fn a_document_that_kills_its_worker_dies_alone_after_three_attempts_over_restarts() {
    let mut server = Server::start(&pipeline("[{ id: w, remote: {} }]"));
    server.send(documents(["a", "b", "c"]));
    server.waiting(3);
    let mut deaths = 0;
    while server.stats()["pending"] != 0 {
        let leased = server.claim("w", json!({ "most": 9, "wait_ms": 100, "lease_ms": 1000 }));
        if ids(&leased).contains(&"b") {
            deaths += 1;
            server.restart();
        } else {
            leased.iter().for_each(|it| drop(server.answer("w", it, json!({ "verdict": "done" }))));
        }
    }
    assert_eq!((deaths, server.settled()), (3, [2, 0, 1]));
    let letter = &letters(&server)[0];
    assert_eq!((&letter["id"], &letter["stage"]), (&json!("b"), &json!("w")));
    server.send(documents(["d"]));
    assert_eq!(server.claim_one("w")["id"], "d");
}

#[test]
fn a_document_that_kills_the_server_is_found_and_set_aside() {
    let victim = Arc::new(AtomicU32::new(0));
    let known = Arc::clone(&victim);
    let service = stand_in::Server::start(move |request| {
        if request.head.starts_with("GET /b ") {
            signal(
                wait_for("the server", || Some(known.swap(0, SeqCst)).filter(|id| *id != 0)),
                "KILL",
            );
        }
        (200, "ok".into())
    });
    let mut server = Server::start(&pipeline(&format!(
        "[fetch: {{ url: '{}/{{{{id}}}}', to: t }}]",
        service.url
    )));
    server.send(documents(["a", "b", "c"]));
    victim.store(server.process_id(), SeqCst);
    let mut deaths = 0;
    wait_for("a dead letter", || {
        if server.has_exited() {
            deaths += 1;
            server.restart();
            victim.store(server.process_id(), SeqCst);
        }
        let stats = server.request(Method::GET, "stats").send().and_then(|it| it.text()).ok()?;
        stats.contains("\"pending\":0").then_some(())
    });
    assert_eq!((deaths, server.settled(), ids(&server.output())), (4, [2, 0, 1], vec!["a", "c"]));
    assert_eq!(letters(&server)[0]["stage"], "server");
}

#[test]
fn kills_while_the_output_is_down_cost_nothing() {
    let is_up = Arc::new(AtomicBool::new(false));
    let (up, taken) = (Arc::clone(&is_up), Arc::new(std::sync::Mutex::new(Vec::new())));
    let got = Arc::clone(&taken);
    let sink = stand_in::Server::start(move |request| match up.load(SeqCst) {
        true => (200, {
            got.lock().unwrap().extend(serde_json::from_str::<Vec<Value>>(&request.body).unwrap());
            String::new()
        }),
        false => (503, String::new()),
    });
    let mut server =
        Server::start(&format!("name: test\noutputs: [http: {{ url: '{}' }}]", sink.url));
    server.send(documents(1..=1000));
    for _ in 0..5 {
        wait_for("the outage", || {
            server.stats()["problem"].as_str().map(|it| assert!(it.contains("503"), "{it}"))
        });
        let further = server.request(Method::POST, "documents").body(documents(["x"; 2000]));
        let sending = std::thread::spawn(move || further.send());
        server.restart();
        drop(sending.join());
    }
    is_up.store(true, SeqCst);
    assert_eq!(server.settled()[1..], [0, 0]);
    let taken = taken.lock().unwrap();
    let taken = std::collections::HashSet::<&str>::from_iter(ids(&taken));
    assert!((1..=1000).all(|id| taken.contains(&*id.to_string())));
    wait_for("the end of the problem", || server.stats()["problem"].is_null().then_some(()));
}

#[test]
fn each_document_is_processed_wholly_by_one_version() {
    let file = |v: u32| {
        pipeline(&format!(
            "[set: {{ fields: {{ v: {v} }} }}, {{ id: w, remote: {{ v: {v} }} }}, set: {{ fields: {{ again: {v} }} }}]"
        ))
    };
    let mut server = Server::start(&file(1));
    server.send(documents(0..40));
    server.waiting(40);
    assert_eq!(server.post("versions", json!({ "text": file(2) })).ok()["version"], 2);
    server.send(documents(40..100));
    let refused = server.post("versions", json!({ "text": file(3).replace("fields", "feelds") }));
    refused.refused(422, "did you mean `fields`?\",\"line\":2,\"column\":17");
    server.restart();
    server.waiting(100);
    for leased in server.claim("w", json!({ "most": 100 })) {
        let own = &server.get(&format!("workers/w/parameters?version={}", leased["version"])).ok()
            ["parameters"]["v"];
        server.answer(
            "w",
            &leased,
            json!({ "verdict": "done", "edits": [{ "field": "w", "value": own }] }),
        );
    }
    assert_eq!(server.settled(), [100, 0, 0]);
    let mut output = server.output();
    output.sort_by_key(|it| it["id"].as_str().unwrap().parse::<u32>().unwrap());
    let expected = (0..100).map(|id| (id.to_string(), if id < 40 { 1 } else { 2 }));
    assert_eq!(
        output,
        Vec::from_iter(expected.map(|(id, v)| json!({ "id": id, "v": v, "w": v, "again": v })))
    );
}

/// A limit on the size of files stands in for a full disk: both make a write fail.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_acknowledges_nothing_and_loses_nothing() {
    use rustix::process::{Pid, Resource, getrlimit, prlimit};

    for restarts in [false, true] {
        let mut server = Server::prepare(&pipeline("[]"));
        server.prelude = "ulimit -S -f 8000".into();
        server.restart();
        server.post("pause", "").ok();
        server.send(documents(0..50));
        let large = json!({ "id": "large", "t": "x".repeat(10 << 20) });
        server.post("documents", &large).refused(503, "may be full");
        assert_eq!(server.stats()["received"], 50);
        if restarts {
            server.prelude.clear();
            server.restart();
        } else {
            let process = Pid::from_raw(server.process_id() as i32).unwrap();
            prlimit(Some(process), Resource::Fsize, getrlimit(Resource::Fsize)).unwrap();
        }
        server.post("resume", "").ok();
        server.send(&large);
        assert_eq!((server.settled(), server.output().len()), ([51, 0, 0], 51));
    }
}

#[test]
fn an_output_that_cannot_be_written_keeps_its_documents_until_it_can() {
    let server = Server::start(&pipeline("[]"));
    std::fs::remove_file(server.path("out.jsonl")).unwrap();
    std::fs::create_dir(server.path("out.jsonl")).unwrap();
    server.send(documents(["a"]));
    wait_for("the problem", || {
        server.stats()["problem"].as_str().map(|it| assert!(it.contains("out.jsonl"), "{it}"))
    });
    std::fs::remove_dir(server.path("out.jsonl")).unwrap();
    assert_eq!((server.settled(), ids(&server.output())), ([1, 0, 0], vec!["a"]));
}

fn dates(format: &str) -> String {
    pipeline(&format!("[date: {{ from: t, format: '{format}' }}]"))
}

#[test]
fn a_replay_delivers_what_is_mended_and_keeps_the_rest_once() {
    let server = Server::start(&dates("%Y-%m-%d"));
    server.send("{\"id\":\"a\",\"t\":\"02/01/2025\"}\n{\"id\":\"b\",\"t\":\"soon\"}");
    assert_eq!(server.settled(), [0, 0, 2]);
    assert_eq!(server.get("dead/groups").ok()["groups"][0]["letters"], 2);
    server.post("versions", json!({ "text": dates("%d/%m/%Y") })).ok();
    for replayed in [2, 1] {
        assert_eq!(server.post("dead/replay", json!({ "all": true })).ok()["handled"], replayed);
        assert_eq!(server.settled(), [1, 0, 1]);
    }
    assert_eq!(server.output(), [json!({ "id": "a", "t": "2025-01-02T00:00:00Z" })]);
    let left = letters(&server);
    assert!(
        left.len() == 1
            && left[0]["id"] == "b"
            && left[0]["cause"].as_str().unwrap().contains("%d/%m/%Y")
    );
    let letter = server.get(&format!("dead/{}", left[0]["sequence"])).ok();
    assert_eq!(
        (&letter["original"]["t"], &letter["trace"]["stages"][0]["outcome"]),
        (&json!("soon"), &json!("failed"))
    );
}

#[test]
fn a_dead_letter_never_blocks_or_undoes_a_later_version() {
    let server = Server::start(&dates("%Y-%m-%d"));
    server.send("{\"id\":\"a\",\"t\":\"02/01/2025\"}\n{\"id\":\"a\"}");
    assert_eq!(server.settled(), [1, 0, 1]);
    server.post("versions", json!({ "text": dates("%d/%m/%Y") })).ok();
    let replayed = server.post("dead/replay", json!({ "all": true })).ok();
    assert_eq!(replayed, json!({ "handled": 0, "superseded": 1, "next": null }));
    server.post("dead/remove", "").refused(400, "no dead letters are selected");
    server.post("dead/remove", json!({ "id": "a" })).ok();
    assert_eq!((server.settled(), server.output().len()), ([1, 1, 0], 1));
}

#[test]
fn dead_letters_are_searched_in_pages() {
    let server = Server::start(&dates("%Y-%m-%d"));
    server.send(String::from_iter(
        (0..2500).map(|n| format!("{{\"id\":\"d{n}\",\"t\":\"x{n}\",\"odd\":{}}}\n", n % 2)),
    ));
    server.settled();
    let count = |mut selection: Value| {
        let mut count = 0;
        loop {
            let page = server.post("dead/search", &selection).ok();
            count += page["letters"].as_array().unwrap().len();
            let Some(next) = page["next"].as_i64() else { return count };
            selection["after"] = next.into();
        }
    };
    let group = &server.get("dead/groups").ok()["groups"][0]["group"];
    for (selection, expected) in [
        (json!({ "most": 1000 }), 2500),
        (json!({ "group": group, "most": 999 }), 2500),
        (json!({ "stage": "other" }), 0),
        (json!({ "id": "d7" }), 1),
        (json!({ "text": "X2499" }), 1),
        (json!({ "query": { "equals": { "odd": 1 } }, "most": 400 }), 1250),
    ] {
        assert_eq!(count(selection.clone()), expected, "{selection}");
    }
}

#[test]
fn a_document_keeps_its_last_id_if_a_stage_drops_the_field() {
    let (keep, worker) = ("keep: { fields: [l] }", "{ id: w, remote: {} }");
    for (stages, expected) in [
        (keep.to_owned(), &["a"][..]),
        (format!("{keep}, {worker}"), &["a"]),
        (format!("copy: {{ from: u, to: id }}, {keep}, {worker}"), &["x"]),
        (format!("split: {{ from: l }}, {keep}, {worker}"), &["a#0", "a#1"]),
    ] {
        let sink = stand_in::Server::start(|_| (200, String::new()));
        let output = format!("http: {{ url: '{}' }}", sink.url);
        let server = Server::start(&format!("name: test\nstages: [{stages}]\noutputs: [{output}]"));
        server.send(json!({ "id": "a", "u": "x", "l": [1, 2] }));
        if stages.contains(worker) {
            for _ in expected {
                server.answer("w", &server.claim_one("w"), json!({ "verdict": "done" }));
            }
        }
        assert_eq!(server.settled(), [1, 0, 0]);
        let changes: Vec<Value> = serde_json::from_str(&sink.requests()[0].body).unwrap();
        assert_eq!(Vec::from_iter(ids(&changes)), expected, "{stages}");
    }
}
