//! Hydra's protocol: its recorded requests, leases and marks.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::hydra_client::{Java, POOL, SAVE, SAVE_ALL, files, start};
use crate::support::{Server, documents, wait_for};

/// The recording has requests of Hydra's Java client, each with a reply that the client accepted.
#[test]
fn the_recorded_requests_get_replies_that_the_java_client_accepts() {
    let main = "
name: main
stages:
  - pool:
      workers:
        enrich:
          stageClass: com.findwise.hydra.stage.SetStaticFieldStage
          query: { exists: { title: true } }
          numberOfThreads: 2
          processingTimeout: 5000
          fieldValueMap: { source: wire }
";
    let server = Server::prepare(main).with_arguments("--hydra-listen 0").started();
    let (mut java, mut ids) = (Java::of(&server), Vec::<String>::new());
    for line in include_str!("hydra-wire.jsonl").lines() {
        let with_ids = |line: String, (id, at)| line.replace(&format!("DOCID{at}"), id);
        let line = ids.iter().map(String::as_str).zip(1..).fold(line.to_owned(), with_ids);
        let recorded: Value = serde_json::from_str(&line).unwrap();
        let [name, method, target, body] =
            ["name", "method", "target", "body"].map(|key| recorded[key].as_str().unwrap());
        let header = |(name, value): (&String, &Value)| match &**name {
            "Content-Length" => String::new(),
            "Host" => format!("Host: {}\r\n", java.address),
            _ => format!("{name}: {}\r\n", value.as_str().unwrap()),
        };
        let headers: String = recorded["headers"].as_object().unwrap().iter().map(header).collect();
        let reply = java.exchange(&format!("{method} {target}"), &headers, body);

        let accepted = &recorded["accepted_reply"];
        let status =
            if accepted["status"] == 204 { json!(200) } else { accepted["status"].clone() };
        assert_eq!(reply.status, status, "{name}: {}", reply.text);
        let expected = serde_json::from_str(accepted["body"].as_str().unwrap());
        let keys: &[&str] = match (&expected, target.split('?').next().unwrap()) {
            (Ok(Value::Object(_)), "/getDocument") => &["_id", "_action", "contents"],
            (Ok(Value::Object(_)), "/documentFile") => {
                &["fileName", "mimetype", "encoding", "stream"]
            }
            _ => &[],
        };
        let Ok(expected) = expected else { continue };
        let got = reply.ok();
        let set = |list: &Value| {
            list.as_array().map(|it| BTreeSet::from_iter(it.iter().map(Value::to_string)))
        };
        match keys {
            [] if name.starts_with("insert") => ids.push(got["_id"].as_str().unwrap().into()),
            [] if expected.is_array() => assert_eq!(set(&got), set(&expected), "{name}"),
            [] => assert_eq!(got, expected, "{name}"),
            _ => keys.iter().for_each(|key| assert_eq!(got.get(key), expected.get(key), "{name}")),
        }
    }
    let stats = wait_for("the end", || {
        Some(server.get("/v1/pipelines/main/stats").ok()).filter(|it| it["pending"] == 0)
    });
    let counts = ["received", "delivered", "discarded", "dead"].map(|name| stats[name].clone());
    assert_eq!(counts, [5, 2, 1, 2]);
}

#[test]
fn a_lapsed_lease_gives_a_new_id_and_the_old_one_changes_nothing() {
    let (server, mut java) = start("[pool: { leases: { slow: 100ms } }]");
    let old = java.insert(json!({ "id": "a" }));
    assert_eq!(java.poll("slow", json!({})).unwrap()["_id"], old);
    let new = wait_for("a new offer", || java.poll("other", json!({})))["_id"].take();
    assert_ne!(new, old);
    let marks = ["processed", "discarded", "failed", "pending", "release"];
    for path in
        marks.map(|it| format!("{it}Document")).into_iter().chain([SAVE.into(), SAVE_ALL.into()])
    {
        assert_eq!(java.send("slow", &path, &old, json!({ "late": true })), 404, "{path}");
    }
    let upload = r#"{"fileName":"a","stream":""}"#;
    assert_eq!(java.request(&format!("POST {}", files(&old, "")), upload).status, 404);
    assert_eq!(java.request(&format!("GET {}", files(&new, "")), "").ok(), json!([]));
    assert_eq!(java.send("other", "processedDocument", &new, json!({ "n": 1 })), 200);
    assert_eq!(
        (server.settled(), server.output()),
        ([1, 0, 0], vec![json!({ "id": "a", "n": 1 })])
    );
}

#[test]
fn a_java_stage_runs_between_native_ones() {
    let (server, mut java) =
        start("[set: { fields: { a: 1 } }, { id: java, remote: {} }, copy: { from: b, to: c }]");
    let id = java.insert(json!({ "id": "a" }));
    // A feeder's second write must not send it on.
    assert_eq!(java.send("feed", SAVE, &id, json!({ "more": 1 })), 200);
    java.post("other", "getDocument", "{}").refused(404, "it has `java`");
    let polled = java.poll("java", json!({ "touched": { "feed": true, "set": true } })).unwrap();
    assert_eq!(polled["contents"], json!({ "id": "a", "a": 1, "more": 1 }));
    assert_eq!(java.send("java", &SAVE.replace("=0", "=1"), &id, json!({ "more": null })), 200);
    assert_eq!(java.send("java", SAVE, &id, json!({ "b": 2 })), 200);
    assert_eq!(java.send("java", SAVE, &id, json!({ "b": 3 })), 404);
    assert_eq!(server.settled(), [1, 0, 0]);
    assert_eq!(server.output(), [json!({ "id": "a", "a": 1, "b": 2, "c": 2 })]);
}

#[test]
fn what_was_acknowledged_survives_a_kill() {
    let (mut server, mut java) = start(POOL);
    let id = java.insert(json!({ "id": "a" }));
    let upload = r#"{"fileName":"å+.txt","stream":"aGk="}"#;
    java.request(&format!("POST {}", files(&id, "")), upload).ok();
    java.poll("first", json!({})).unwrap();
    assert_eq!(java.send("first", SAVE, &id, json!({ "n": 1 })), 200);
    java.poll("second", json!({})).unwrap();
    server.restart();

    let mut java = Java::of(&server);
    let file = java.request(&format!("GET {}", files(&id, "&filename=%C3%A5+.txt")), "").ok();
    assert_eq!((&file["stream"], &file["encoding"]), (&json!("aGk="), &json!("UTF-8")));
    assert!(file["uploadDate"].as_str().is_some_and(|it| it.len() == 28 && it.ends_with("+0000")));
    assert_eq!(java.send("second", SAVE, &id, json!({ "m": 2 })), 200);
    assert_eq!(java.poll("first", json!({})), None);
    assert_eq!(java.send("third", "processedDocument", &id, json!({})), 200);
    server.restart();
    assert_eq!(server.settled(), [1, 0, 0]);
    assert_eq!(server.output().pop(), Some(json!({ "id": "a", "n": 1, "m": 2 })));
}

#[test]
fn a_failure_is_final_and_its_cause_is_the_head_of_the_stack_trace() {
    let (server, mut java) = start(POOL);
    let id = java.insert(json!({ "id": "a" }));
    java.poll("index", json!({})).unwrap();
    let trace = "a.Outer: no\n\tat a.B.c(B.java:1)\nCaused by: a.Inner: full\n\tat a.D\n";
    let failed = json!({ "_id": id, "metadata": { "error": { "index": trace } } });
    java.post("index", "failedDocument", failed).ok();
    assert_eq!(server.settled(), [0, 0, 1]);
    let cause = &server.post("dead/search", "").ok()["letters"][0]["cause"];
    assert_eq!(cause, "`index`: a.Outer: no; caused by a.Inner: full");
}

#[test]
fn a_lease_follows_the_file_or_the_processing_timeout_and_is_long_while_pending() {
    let (server, mut java) = start(
        "[pool: { leases: { a: 10m }, workers: { a: &t { processingTimeout: 90000 }, b: *t } }]",
    );
    let id = java.insert(json!({ "id": "a" }));
    let minutes_left = |name: &str| {
        let stats = server.stats();
        let own =
            stats["workers"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        (own["first_lease_ends_at"].as_i64().unwrap() - own["seen_at"].as_i64().unwrap() + 10_000)
            / 60_000
    };
    for (stage, minutes) in [("a", 10), ("b", 2), ("c", 1)] {
        java.poll(stage, json!({})).unwrap();
        assert_eq!(minutes_left(stage), minutes);
        assert_eq!(java.send(stage, "releaseDocument", &id, json!({})), 200);
    }
    assert_eq!(java.send("d", "pendingDocument", &id, json!({})), 200);
    assert_eq!(java.send("d", SAVE, &id, json!({ "n": 1 })), 200);
    assert_eq!((minutes_left("d"), java.poll("e", json!({}))), (60, None));
}

#[test]
fn versions_of_one_id_are_polled_in_order() {
    let (server, mut java) = start(POOL);
    let ids = [1, 2].map(|n| java.insert(json!({ "id": "a", "n": n })));
    assert_eq!(java.send("feed", SAVE, &ids[1], json!({ "m": 1 })), 200);
    assert_eq!(java.send("feed", "failedDocument", &ids[1], json!({})), 409);
    for id in &ids {
        assert_eq!(&wait_for("its turn", || java.poll("out", json!({})))["_id"], id);
        assert_eq!(java.poll("other", json!({})), None);
        assert_eq!(java.send("out", "processedDocument", id, json!({})), 200);
    }
    assert_eq!(server.settled(), [2, 0, 0]);
    assert_eq!(server.output()[1], json!({ "id": "a", "n": 2, "m": 1 }));
}

#[test]
fn a_poll_that_loses_a_document_to_another_stage_gets_the_next() {
    let (server, _) = start(POOL);
    server.send(documents(0..200));
    server.waiting(200);
    std::thread::scope(|scope| {
        for stage in ["a", "b", "c", "d"] {
            let mut java = Java::of(&server);
            scope.spawn(move || assert!((0..50).all(|_| java.poll(stage, json!({})).is_some())));
        }
    });
}

#[test]
fn an_insert_into_a_paused_pipeline_gets_an_id_that_works_after_the_pause() {
    let (server, mut java) = start(POOL);
    server.post("pause", "").ok();
    let list = format!("GET {}", files(&java.insert(json!({})), ""));
    java.request(&list, "").refused(503, "paused");
    server.post("resume", "").ok();
    assert_eq!(java.request(&list, "").ok(), json!([]));
}
