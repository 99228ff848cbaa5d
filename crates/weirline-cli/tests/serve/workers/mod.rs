//! The Rust worker against a real server.

mod python;
mod stages;
mod stopping;
mod wire;

use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};
use weirline_client::{Connection, Error, RemotePipeline, Stopper, Worker};
use weirline_documents::{Document, Fate, PipelineFile, Registry};

use self::stages::{Gate, Obedient, Patient};
use crate::support::{Server, documents, pipeline, wait_for};

const REMOTE: &str = "[{ id: w, remote: {} }]";

fn remote(server: &Server) -> RemotePipeline {
    Connection::new(&server.url(), None).unwrap().pipeline("test")
}

fn obedient(server: &Server, name: &str) -> Worker {
    Worker::new::<Obedient>(remote(server), name).ignoring_signals()
}

/// A worker on a thread, which is stopped when it is dropped.
struct Working(Stopper, Option<JoinHandle<Result<(), Error>>>);

impl Working {
    fn start(worker: Worker) -> Self {
        Self(worker.stopper(), Some(thread::spawn(|| worker.run())))
    }

    fn stop(self) {
        self.0.stop();
        self.join();
    }

    fn join(mut self) {
        self.1.take().unwrap().join().unwrap().unwrap();
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// A document for each order, which is its id too.
fn orders(orders: &[&str]) -> String {
    orders.iter().map(|order| format!("{}\n", json!({ "id": order, "do": order }))).collect()
}

fn cause_of(server: &Server, id: &str) -> String {
    let found = server.post("dead/search", json!({ "id": id })).ok();
    found["letters"][0]["cause"].as_str().unwrap_or_else(|| panic!("{id} is not dead")).into()
}

fn trace_of(server: &Server, id: &str) -> Value {
    server.get(&format!("history?id={id}")).ok()["versions"][0]["trace"].clone()
}

fn leased(server: &Server) -> u64 {
    server.stats()["stages"][0]["leased"].as_u64().unwrap()
}

fn sorted(lines: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(lines.lines());
    lines.sort_unstable();
    lines
}

#[test]
fn a_stage_gives_the_same_bytes_as_a_worker_and_in_a_pipeline() {
    let parameters = "{ stamp: [123456789012345678901234567890, 1.50, '007'] }";
    let input = String::from_iter((0..3000).map(|n| {
        format!(
            "{{\"id\":{n}, \"n\":1.0e2,\"draft\":1,\"title\":\"a \\u00e5 {n}\",\"count\":null}}\n"
        )
    }));
    let registry = Registry::standard().with::<Obedient>("obedient");
    let file = PipelineFile::parse(&format!("stages: [obedient: {parameters}]"), "p", &registry);
    let (file, mut expected) = (file.unwrap(), Vec::new());
    for line in input.lines() {
        let fate = file.pipeline().process(Document::parse(line.as_bytes()).unwrap());
        let Fate::Kept(processed) = fate else { panic!("{line}") };
        processed.write(&mut expected);
        expected.push(b'\n');
    }

    let server = Server::start(&pipeline(&format!("[{{ id: w, remote: {parameters} }}]")));
    let _worker = Working::start(obedient(&server, "w"));
    server.send(input);
    assert_eq!(server.settled(), [3000, 0, 0]);
    assert!(sorted(&server.read("out.jsonl")) == sorted(str::from_utf8(&expected).unwrap()));
    assert_eq!(trace_of(&server, "7")["stages"][0]["reads"], json!(["do", "title"]));
}

#[test]
fn mistakes_stop_a_worker_at_its_start() {
    let server = Server::start(&pipeline(
        "[{ id: deep, remote: { stageClass: a.B, limits: { en: [1, two] } } },
          { id: unknown, remote: { limit: {} } },
          { id: empty, remote: { limits: { en: [] } } },
          { id: fan, remote: { fans_out: true } }]",
    ));
    for (worker, words) in [
        (obedient(&server, "deep"), "`parameters.limits.en[1]`: expected a whole number"),
        (obedient(&server, "unknown"), "did you mean `limits`?"),
        (obedient(&server, "empty"), "`parameters.limits`: a list is empty"),
        (obedient(&server, "fan"), "a worker cannot make children"),
        (obedient(&server, "nobody"), "nobody"),
        (obedient(&server, "fan").query("{ equal: { a: 1 } }"), "did you mean `equals`?"),
    ] {
        let error = worker.run().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn each_document_gets_the_parameters_of_its_version() {
    let file = |parameters| pipeline(&format!("[{{ id: w, remote: {parameters} }}]"));
    let server = Server::start(&file("{ stamp: 1 }"));
    for (at, next) in ["{ limits: { en: plum } }", "{ stamp: 3 }"].into_iter().enumerate() {
        server.send(documents([at + 1]));
        server.waiting(at as u64 + 1);
        server.post("versions", json!({ "text": file(next) })).ok();
    }
    server.send(documents([3]));
    let _worker = Working::start(obedient(&server, "w"));
    assert_eq!(server.settled(), [2, 0, 1]);
    let expected = [r#"{"id":"1","stamp":1}"#, r#"{"id":"3","stamp":3}"#];
    assert_eq!(sorted(&server.read("out.jsonl")), expected);
    let cause = cause_of(&server, "2");
    assert!(cause.contains("parameters.limits.en") && !cause.contains("plum"), "{cause}");
}

#[test]
fn failures_and_panics_cost_only_their_own_document() {
    let server = Server::start(&pipeline(REMOTE));
    server.send(orders(&["panic", "fail", "last", "spoil", "discard", "time"]) + &documents(0..50));
    let worker = Working::start(obedient(&server, "w"));
    assert_eq!(server.settled(), [51, 1, 4]);
    assert!(cause_of(&server, "panic").contains("the stage panicked: as ordered"));
    assert!(cause_of(&server, "spoil").contains("not a field path"));
    assert!(cause_of(&server, "fail").contains("3 attempts"), "{}", cause_of(&server, "fail"));
    assert!(!cause_of(&server, "last").contains("attempts"));
    assert!(server.read("out.jsonl").contains(r#""has_time":true"#));
    worker.stop();
}

#[test]
fn files_go_from_a_folder_through_a_blocking_and_an_async_worker() {
    let stages = "[set: { fields: { do: shout } }, { id: w, remote: {} }, { id: p, remote: {} }]";
    let server = Server::start(&pipeline(stages));
    std::fs::create_dir(server.path("in")).unwrap();
    server.write("in/å \"b\".txt", "quiet");
    assert!(server.run("send test in").status.success());
    let _first = Working::start(obedient(&server, "w"));
    let second = Worker::new_async::<Patient>(remote(&server), "p").ignoring_signals();
    let stopper = second.stopper();
    let second = thread::spawn(|| wire::block_on(second.run_async()));
    assert_eq!(server.settled(), [1, 0, 0]);
    assert_eq!(server.output()[0]["files"], json!({ "å \"b\".txt": "quiet", "loud.txt": "QUIET" }));
    stopper.stop();
    second.join().unwrap().unwrap();
}

#[test]
fn the_needs_of_an_async_stage_are_honoured() {
    let server = Server::start(&pipeline("[{ id: w, remote: {}, retry: 0 }]"));
    server.send(orders(&["wait"]) + &documents(0..40));
    let worker = Worker::new_async::<Patient>(remote(&server), "w").ignoring_signals();
    let _worker = Working::start(worker);
    assert_eq!(server.settled(), [40, 0, 1]);
    assert!(cause_of(&server, "wait").contains("timed out after 1s"));
}

#[test]
fn a_lease_is_extended_until_the_timeout() {
    let (server, gate) =
        (Server::start(&pipeline("[{ id: w, remote: {}, retry: 0 }]")), Gate("stuck"));
    server.send(orders(&[gate.0]) + &documents(0..5));
    let worker = obedient(&server, "w").concurrency(1).lease(Duration::from_millis(1500));
    let _worker = Working::start(worker.timeout(Duration::from_secs(4)));
    assert_eq!(server.settled(), [5, 0, 1]);
    assert!(cause_of(&server, gate.0).contains("timed out after 4s"));
}

#[test]
fn a_slow_document_keeps_no_others_from_another_worker() {
    let (server, gate) = (Server::start(&pipeline(REMOTE)), Gate("slow"));
    server.send(documents(0..300) + &orders(&[gate.0]) + &documents(300..600));
    let _slow = Working::start(obedient(&server, "w").concurrency(1));
    wait_for("the slow call", || (gate.arrivals() == 1).then_some(()));
    let _other = Working::start(obedient(&server, "w"));
    wait_for("all others", || (server.stats()["delivered"] == 600).then_some(()));
    assert_eq!(gate.arrivals(), 1);
    drop(gate);
    assert_eq!(server.settled(), [601, 0, 0]);
}

#[test]
fn a_document_that_was_tried_before_runs_alone() {
    let (server, gate) = (Server::start(&pipeline(REMOTE)), Gate("suspect"));
    server.send(orders(&[gate.0]));
    server.answer("w", &server.claim_one("w"), json!({ "verdict": "fail", "cause": "once" }));
    server.send(documents(0..20));
    server.waiting(21);
    let _worker = Working::start(obedient(&server, "w").concurrency(8));
    wait_for("the second attempt", || (gate.arrivals() == 1).then_some(()));
    server.send(documents(["later"]));
    wait_for("the later one", || (server.stats()["unstarted"] == 0).then_some(()));
    assert_eq!(leased(&server), 1);
    assert_eq!(
        server.claim("w", json!({ "most": 1000, "lease_ms": 100 })).pop().unwrap()["id"],
        "later"
    );
    drop(gate);
    assert_eq!(server.settled(), [22, 0, 0]);
}

#[test]
fn workers_of_an_imported_pool_take_turns_by_query() {
    let server = Server::prepare("");
    server.write("first.json", "{ stageClass: a.B, numberOfThreads: 2, query: {}, stamp: 1.50 }");
    let imported = server.run("import-hydra --pool --name test first.json").stdout;
    server.write("p.yaml", [&imported[..], b"outputs: [out.jsonl]\n"].concat());
    let server = server.started();
    let _last =
        Working::start(obedient(&server, "last").query("exists: stamp").marking_processed());
    server.send(documents(["a"]));
    server.waiting(1);
    let _first = Working::start(obedient(&server, "first"));
    assert_eq!(server.settled(), [1, 0, 0]);
    assert_eq!(server.read("out.jsonl"), "{\"id\":\"a\",\"stamp\":1.50}\n");
}
