//! Slow work, lost messages, kills and outages, with one server.

use crate::nats::Nats;
use crate::service::Service;
use crate::support::{Scene, versions, wait_for};

#[test]
#[ignore = "needs NATS"]
fn slow_work_is_neither_acknowledged_nor_redelivered() {
    let (nats, service) = (Nats::start(1, &[]), Service::holding(0));
    let scene = Scene::new(&nats);
    scene.pipeline("p", &service.stages());
    scene.send(1, &versions(0..3, 3));
    let process = scene.start("run p.yaml");
    wait_for("the request", || service.visits() == 1);
    let (started, info) = (std::time::Instant::now(), || nats.api("CONSUMER.INFO.in.p-0"));
    let deadline = info()["config"]["ack_wait"].as_u64().unwrap();
    wait_for("the deadline to pass", || started.elapsed().as_nanos() as u64 > deadline * 5 / 4);
    let info = info();
    assert!(info["num_ack_pending"] == 3 && info["delivered"]["consumer_seq"] == 3, "{info}");
    process.signal("TERM");
    wait_for("the drain", || process.log().contains("stopping"));
    service.release();
    process.ends_with(0);
    assert_eq!(scene.numbers("p.jsonl"), [0, 1, 2]);
}

#[test]
#[ignore = "needs NATS"]
fn no_message_overtakes_one_that_was_lost_or_held_by_a_killed_process() {
    let (nats, service) = (Nats::start(1, &[]), Service::holding(1));
    let scene = Scene::new(&nats);
    scene.pipeline("p", &service.stages());
    scene.send(1, &versions(0..1, 1));
    let process = scene.start("run p.yaml");
    wait_for("the first", || nats.api("CONSUMER.INFO.in.p-0")["ack_floor"]["stream_seq"] == 1);
    scene.send(1, &versions(1..2, 1));
    wait_for("the second", || service.visits() == 1);
    drop(process);
    service.release();
    scene.send(1, &versions(2..3, 1));
    let process = scene.start("run p.yaml");
    wait_for("both", || scene.numbers("p.jsonl").len() == 3);

    // What another client pulls is, to the process, a response that was lost.
    let mut sent = 3;
    wait_for("a loss", || {
        std::thread::scope(|scope| {
            let other = scope.spawn(|| nats.request("$JS.API.CONSUMER.MSG.NEXT.in.p-0", "1"));
            while !other.is_finished() {
                scene.send(1, &versions(sent..sent + 2, 1));
                sent += 2;
            }
            other.join().unwrap()["n"].is_u64()
        })
    });
    wait_for("all", || scene.numbers("p.jsonl").len() as u64 >= sent);
    assert_eq!(scene.numbers("p.jsonl"), Vec::from_iter(0..sent), "{}", process.log());
}

#[test]
#[ignore = "needs NATS"]
fn a_document_that_keeps_killing_the_process_becomes_a_dead_letter() {
    let (nats, service) = (Nats::start(1, &[]), Service::holding(1));
    let scene = Scene::new(&nats);
    scene.pipeline("p", &service.stages());
    scene.send(1, &versions(0..3, 3));
    for visit in 1..=4 {
        let _process = scene.start("run p.yaml");
        wait_for("the request", || service.visits() == visit);
    }
    scene.run("run p.yaml --until-empty", 3);
    assert_eq!(scene.numbers("p.jsonl"), [0, 2]);
    assert!(scene.run("dead list in", 0).contains("d1  server: "));
    assert_eq!(nats.messages("in_dead"), 1);
}

#[test]
#[ignore = "needs NATS"]
fn an_outage_of_nats_is_waited_out() {
    let mut nats = Nats::start(1, &[]);
    let scene = Scene::new(&nats);
    scene.pipeline("p", "[]");
    scene.send(2, &versions(0..5, 5));
    let process = scene.start("run p.yaml");
    wait_for("the first", || scene.numbers("p.jsonl").len() == 5);
    nats.kill(0);
    wait_for("the lapse", || process.log().contains("trying again"));
    nats.restart(0);
    scene.send(2, &versions(5..6, 5));
    wait_for("the next", || scene.numbers("p.jsonl").contains(&5));
}
