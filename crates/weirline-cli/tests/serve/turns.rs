//! The order of an id that a document gets from a worker, or after one.

use serde_json::{Value, json};

use crate::support::*;

pub const AFTER: &str = "[{ id: w, remote: {} }, copy: { from: url, to: id }]";

pub fn the_last_version_is_answered_first(server: Server, edits: Value) {
    let server = server.started();
    server.send(String::from_iter((0..40).map(|n| format!("{{\"url\":\"u\",\"n\":{n}}}\n"))));
    server.waiting(40);
    let leased = server.claim("w", json!({ "most": 40 }));
    // The first ten need wait for nothing.
    for at in (11..40).rev().chain(0..10) {
        server.answer("w", &leased[at], json!({ "verdict": "done", "edits": edits }));
    }
    wait_for("the first ten", || (server.stats()["delivered"].as_u64() >= Some(10)).then_some(()));
    server.answer("w", &leased[10], json!({ "verdict": "fail", "lasting": true }));
    assert_eq!(server.settled(), [39, 0, 1]);
    let numbers = Vec::from_iter(server.output().iter().map(|it| it["n"].as_u64().unwrap()));
    assert_eq!(numbers, Vec::from_iter((0..40).filter(|n| *n != 10)));
}

#[test]
fn an_id_that_a_stage_gives_after_a_worker_keeps_its_order() {
    the_last_version_is_answered_first(Server::prepare(&pipeline(AFTER)), json!([]));
}

#[test]
fn an_id_that_a_worker_gives_keeps_its_order() {
    let server = Server::prepare(&pipeline("[{ id: w, remote: {} }]"));
    the_last_version_is_answered_first(server, json!([{ "field": "id", "value": "u" }]));
}

#[test]
fn it_holds_past_a_second_worker_with_children_and_held_versions() {
    let stages = "[{ id: w, remote: {} }, copy: { from: url, to: id }, split: { from: l }, \
                  { id: x, remote: {} }]";
    let server = Server::start(&pipeline(stages));
    let line = |(n, id)| format!("{}\n", json!({ "id": id, "url": "u", "l": [1, 2], "n": n }));
    server.send(String::from_iter(["a", "a", "b", "c"].into_iter().enumerate().map(line)));
    server.waiting(4);
    wait_for("the end", || {
        for worker in ["w", "x"] {
            for leased in server.claim(worker, json!({ "most": 99 })).iter().rev() {
                server.answer(worker, leased, json!({ "verdict": "done" }));
            }
        }
        (server.stats()["pending"] == 0).then_some(())
    });
    let numbers = Vec::from_iter(server.output().iter().map(|it| it["n"].as_u64().unwrap()));
    assert_eq!(numbers, [0, 0, 1, 1, 2, 2, 3, 3]);
}
