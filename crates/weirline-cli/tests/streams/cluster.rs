//! Three processes on three nodes, delivering to OpenSearch while things die.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use serde_json::Value;

use crate::nats::Nats;
use crate::support::{Scene, http, versions, wait_for};

const IDS: u64 = 300;
const ROUND: u64 = 600;

struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
#[ignore = "needs NATS and OpenSearch"]
fn opensearch_ends_with_each_last_version_after_a_process_and_the_leader_are_killed() {
    let engine = std::env::var("WEIRLINE_OPENSEARCH_URL").expect("start .ci/opensearch");
    let (mut nats, index) = (Nats::start(3, &[]), format!("streams-{}", fastrand::u64(..)));
    let scene = Scene::new(&nats);
    for process in 0..3 {
        let input = format!("jetstream: {{ url: '{}', stream: in }}", scene.url);
        let outputs = format!("{process}.jsonl, opensearch: {{ url: '{engine}', index: {index} }}");
        let text = format!("name: p\ninputs: [{input}]\nstages: []\noutputs: [{outputs}]");
        scene.write(&format!("{process}.yaml"), &text);
    }
    scene.send(6, &versions(0..ROUND, IDS));
    assert_eq!(nats.api("STREAM.INFO.in")["config"]["num_replicas"], 3);
    let start = |it: u32| scene.start(&format!("run {it}.yaml --partitions {it},{}", it + 3));
    let mut processes = Vec::from_iter((0..3).map(start));
    let (sent, is_over) = (AtomicU64::new(ROUND), AtomicBool::new(false));
    let progress = |what| {
        let goal = sent.load(SeqCst);
        let has_passed = |it| scene.numbers(&format!("{it}.jsonl")).iter().any(|n| *n >= goal);
        wait_for(what, || (0..3).all(has_passed));
    };

    std::thread::scope(|scope| {
        let _end = Raise(&is_over);
        scope.spawn(|| {
            while !is_over.load(SeqCst) {
                let first = sent.load(SeqCst);
                scene.send(6, &versions(first..first + ROUND, IDS));
                sent.store(first + ROUND, SeqCst);
                // A load that a debug build on two cores keeps up with.
                std::thread::sleep(std::time::Duration::from_millis(300));
            }
        });
        progress("a start");
        processes[1].signal("KILL");
        processes[1] = start(1);
        progress("the restarted process");
        let leader = nats.api("STREAM.INFO.in")["cluster"]["leader"].as_str().unwrap().parse();
        let leader = leader.unwrap();
        nats.kill(leader);
        processes[2].signal("KILL");
        processes[2] = start(2);
        progress("a new leader");
        nats.restart(leader);
        progress("the restarted node");
    });

    let sent = sent.into_inner();
    wait_for("the last version of each id", || {
        let _ = http().post(format!("{engine}/{index}/_refresh")).send();
        let reply = http().get(format!("{engine}/{index}/_search?size=1000")).send().unwrap();
        let reply: Value = serde_json::from_str(&reply.text().unwrap()).unwrap();
        let hits = reply["hits"]["hits"].as_array().unwrap().iter();
        let mut stored = Vec::from_iter(hits.map(|it| it["_source"]["n"].as_u64().unwrap()));
        stored.sort();
        stored == Vec::from_iter(sent - IDS..sent)
    });
    // Versions protect the index, so the files are what shows the order.
    let mut next = Vec::from_iter(0..IDS);
    for n in (0..3).flat_map(|it| scene.numbers(&format!("{it}.jsonl"))) {
        let due = &mut next[(n % IDS) as usize];
        assert!(n <= *due, "{n} has overtaken {due}");
        *due = (*due).max(n + IDS);
    }
    assert!(next.iter().all(|due| *due >= sent));
    for process in processes {
        process.signal("TERM");
        assert!(process.ends_with(0).contains("+ 0 dead"));
    }
    http().delete(format!("{engine}/{index}")).send().unwrap();
    eprintln!("{sent} versions were sent");
}
