//! Claims, answers and leases, over the raw API.

use serde_json::{Value, json};

use crate::support::*;

fn ids(leased: &[Value]) -> Vec<&str> {
    leased.iter().map(|it| it["id"].as_str().unwrap()).collect()
}

#[test]
fn a_lease_that_runs_out_is_offered_again_and_a_late_answer_changes_nothing() {
    let server = Server::start(&pipeline("[{ id: w, remote: {} }]"));
    server.send(documents(["a"]));
    let first = server.claim("w", json!({ "wait_ms": 30_000, "lease_ms": 100 })).remove(0);
    let second = server.claim_one("w");
    assert_eq!((&second["id"], &second["attempt"]), (&json!("a"), &json!(2)));
    let set = |value| json!({ "verdict": "done", "edits": [{ "field": "by", "value": value }] });
    assert_eq!(server.answer("w", &first, set(1))["late"], true);
    assert!(server.answer("w", &second, set(2)).is_null());
    assert_eq!(server.answer("w", &second, set(3))["late"], true);
    server.settled();
    assert_eq!(server.output(), [json!({ "id": "a", "by": 2 })]);
}

#[test]
fn a_lease_can_be_extended_and_released_and_outlasts_a_restart() {
    let mut server = Server::start(&pipeline("[{ id: w, remote: {}, timeout: 10m }]"));
    server.send(documents(["a"]));
    let leased = server.claim_one("w");
    assert_eq!(leased["lease_ms"], 600_000);
    let ends =
        |server: &Server| server.stats()["workers"][0]["first_lease_ends_at"].as_i64().unwrap();
    let before = ends(&server);
    server.restart();
    assert!(server.answer("w", &leased, json!({ "verdict": "extend" })).is_null());
    assert!(ends(&server) > before && server.claim("w", json!({})).is_empty());
    server.answer("w", &leased, json!({ "verdict": "release" }));
    assert_eq!(server.claim_one("w")["attempt"], 1);
}

#[test]
fn failures_are_retried_and_then_on_error_decides() {
    for (on_error, counts) in [("reject", [0, 0, 1]), ("skip", [1, 0, 0]), ("discard", [0, 1, 0])] {
        let stages = format!(
            "[{{ id: w, remote: {{}}, on_error: {on_error}, retry: {{ times: 1, backoff: 1ms }} }}]"
        );
        let server = Server::start(&pipeline(&stages));
        server.send(documents(["a"]));
        for _ in 0..2 {
            server.answer(
                "w",
                &server.claim_one("w"),
                json!({ "verdict": "fail", "cause": "no luck" }),
            );
        }
        assert_eq!(server.settled(), counts);
        let trace = &server.get("history?id=a").ok()["versions"][0]["trace"];
        assert_eq!(trace["stages"][0]["cause"], "after 2 attempts: no luck");
    }
}

#[test]
fn a_delete_on_which_a_worker_fails_is_a_dead_letter() {
    let server = Server::start("name: test\nstages: [{ id: index, remote: {} }]");
    server.post("documents?action=delete", documents(["a"])).ok();
    let leased = server.claim_one("index");
    assert_eq!(leased["action"], "delete");
    server.answer("index", &leased, json!({ "verdict": "fail", "lasting": true }));
    assert_eq!(server.settled(), [0, 0, 1]);
}

#[test]
fn the_workers_of_a_pool_take_turns_by_their_queries() {
    let server =
        Server::start(&pipeline("[trim: { from: id }, pool: { workers: { one: { n: 1.50 } } }]"));
    assert!(server.get("workers/one/parameters").text.contains(r#""parameters":{"n":1.50}"#));
    assert_eq!(server.get("workers/two/parameters").ok()["parameters"], json!({}));
    server.send(documents(["a", "b"]));
    server.waiting(2);
    let after_one = json!({ "most": 9, "query": { "touched": ["trim", "one"] } });
    assert!(server.claim("two", after_one.clone()).is_empty());
    let leased = server.claim("one", json!({ "most": 9, "query": { "equals": { "id": "b" } } }));
    assert_eq!(ids(&leased), ["b"]);
    server.answer(
        "one",
        &leased[0],
        json!({ "verdict": "done", "edits": [{ "field": "x.y", "value": 1 }] }),
    );
    assert_eq!(ids(&server.claim("one", json!({ "most": 9 }))), ["a"]);

    let leased = server.claim("two", after_one).remove(0);
    assert_eq!(leased["document"], json!({ "id": "b", "x": { "y": 1 } }));
    let faulty = server.answer(
        "two",
        &leased,
        json!({ "verdict": "processed", "edits": [{ "field": "id.z", "value": 1 }] }),
    );
    assert_eq!(faulty["late"], false);
    server.answer(
        "two",
        &leased,
        json!({ "verdict": "processed", "edits": [{ "field": "x", "removed": true }] }),
    );
    wait_for("b", || (server.stats()["delivered"] == 1).then_some(()));
    let trace = &server.get("history?id=b").ok()["versions"][0]["trace"];
    let stages =
        trace["stages"].as_array().unwrap().iter().map(|it| json!([it["stage"], it["outcome"]]));
    let expected = json!([
        ["trim", "unchanged"],
        ["one", "changed"],
        ["two", "changed"],
        ["pool", "unchanged"]
    ]);
    assert_eq!(
        (json!(Vec::from_iter(stages)), &trace["output"]),
        (expected, &json!({ "id": "b" }))
    );
}

#[test]
fn mistakes_of_a_worker_are_named() {
    let server = Server::start(&pipeline("[{ id: enrich, remote: {} }]"));
    server.post("workers/enrch/claim", "").refused(404, "it has `enrich`");
    server
        .post("workers/enrich/claim", json!({ "query": { "exist": "a" } }))
        .refused(400, "did you mean `exists`");
    server.post("workers/enrich/claim", json!({ "lease_ms": 1 })).refused(400, "from 100");
    server.post("workers/enrich/claim", json!({ "max": 1 })).refused(400, "unknown field `max`");
    server.send(documents(["a"]));
    let leased = server.claim_one("enrich");
    let refused =
        server.answer("enrich", &leased, json!({ "verdict": "done", "edits": [{ "field": "a" }] }));
    assert!(refused["cause"].as_str().unwrap().contains("either `value` or"));
    assert_eq!(server.answer("other", &leased, json!({ "verdict": "done" }))["late"], true);
}

#[test]
fn a_delete_that_a_filter_discards_still_reaches_the_rest_of_its_pool() {
    let server = Server::start("name: test\nstages: [pool: {}]");
    server.post("documents?action=delete", documents(["a"])).ok();
    server.answer("filter", &server.claim_one("filter"), json!({ "verdict": "discard" }));
    server.answer("index", &server.claim_one("index"), json!({ "verdict": "processed" }));
    assert_eq!(server.settled(), [1, 0, 0]);
}

#[test]
fn answers_past_the_limit_are_not_read() {
    let server = Server::start(&pipeline("[{ id: w, remote: {} }]"));
    let post = |answers| server.post("workers/w/answers", json!({ "answers": answers }));
    let answer = json!({ "lease": "none", "verdict": "done" });
    let mut answers = vec![answer.clone(); 10_000];
    assert_eq!(post(answers.clone()).ok()["refused"].as_array().unwrap().len(), 10_000);
    answers.push(answer);
    post(answers.clone()).refused(413, "10000 answers");
    answers.push(json!("no answer, which would be a 400"));
    post(answers).refused(413, "10000 answers");
}
