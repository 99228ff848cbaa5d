//! A worker whose server goes away, and one that is stopped.

use std::env;
use std::process::{Command, Stdio};

use super::*;
use crate::support::signal;

#[test]
fn an_answer_outlives_a_restart_of_the_server() {
    let (mut server, gate) = (Server::start(&pipeline(REMOTE)), Gate("restart"));
    server.send(orders(&[gate.0]));
    let worker = Working::start(obedient(&server, "w").lease(Duration::from_secs(600)));
    wait_for("the call", || (gate.arrivals() == 1).then_some(()));
    server.kill();
    drop(gate);
    server.restart();
    server.send(documents(0..10));
    assert_eq!(server.settled(), [11, 0, 0]);
    assert_eq!(Gate("restart").arrivals(), 1);
    server.kill();
    worker.stop();
}

#[test]
fn a_stop_answers_for_what_is_begun_and_releases_the_rest() {
    let (server, gate) = (Server::start(&pipeline(REMOTE)), Gate("stop"));
    server.send(documents(0..100) + &orders(&[gate.0]) + &documents(100..200));
    server.waiting(201);
    let worker = Working::start(obedient(&server, "w").concurrency(1));
    wait_for("the call", || (gate.arrivals() == 1).then_some(()));
    worker.0.stop();
    wait_for("the release", || (leased(&server) == 1).then_some(()));
    drop(gate);
    worker.join();
    assert_eq!(leased(&server), 0);
    let rest = server.claim("w", json!({ "most": 1000 }));
    assert!(!rest.is_empty() && rest.iter().all(|it| it["attempt"] == 1 && it["id"] != "stop"));
    wait_for("its answers", || (server.stats()["delivered"] == 201 - rest.len()).then_some(()));
}

/// It starts itself again as the worker, since signals are for a whole process.
#[test]
fn sigterm_stops_a_worker_cleanly() {
    const ROLE: &str = "WEIRLINE_TEST_IS_WORKER";
    if env::var_os(ROLE).is_some() {
        return Worker::new::<Obedient>(RemotePipeline::from_env("test").unwrap(), "w")
            .run()
            .unwrap();
    }
    let server = Server::start(&pipeline(REMOTE));
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .arg("sigterm_stops_a_worker_cleanly")
        .env(ROLE, "1")
        .env("WEIRLINE_SERVER", server.url());
    let mut worker = command.stdout(Stdio::null()).spawn().unwrap();
    server.send(documents(0..10));
    let settled = server.settled();
    signal(worker.id(), "TERM");
    assert_eq!((worker.wait().unwrap().code(), settled), (Some(0), [10, 0, 0]));
}
