//! Documents into, through and out of streams.

use crate::nats::Nats;
use crate::support::{Scene, versions, wait_for};

#[test]
#[ignore = "needs NATS"]
fn a_run_goes_on_where_it_stopped_and_keeps_each_id_in_order() {
    let nats = Nats::start(1, &[]);
    let scene = Scene::new(&nats);
    scene.pipeline("p", "[]");
    scene.send(4, &versions(0..3000, 70));
    scene.run("run p.yaml --partitions 0-1,3 --until-empty", 0);
    assert!((1..3000).contains(&scene.numbers("p.jsonl").len()));
    scene.send(4, &versions(3000..3500, 70));
    scene.run("run p.yaml --until-empty", 0);

    let mut numbers = scene.numbers("p.jsonl");
    numbers.sort_by_key(|n| n % 70);
    let mut sent = Vec::from_iter(0..3500);
    sent.sort_by_key(|n| n % 70);
    assert_eq!(numbers, sent);
    let consumer = nats.api("CONSUMER.INFO.in.p-2");
    assert!(consumer["num_pending"] == 0 && consumer["num_ack_pending"] == 0, "{consumer}");
    assert!(scene.run("run p.yaml --until-empty", 0).contains("0 read"));
}

#[test]
#[ignore = "needs NATS"]
fn it_serves_metrics_and_the_page_refuses_a_rival_and_drains() {
    let nats = Nats::start(1, &[]);
    let scene = Scene::new(&nats);
    scene.pipeline("p", "[]");
    scene.send(2, &versions(0..10, 10));
    let process = scene.start("run p.yaml");
    let counted = "weirline_documents_delivered_total{pipeline=\"p\"} 10";
    wait_for("the count", || process.get("/metrics").contains(counted));
    assert_eq!(process.get("/health"), "ready\n");
    assert!(process.get("/pipeline-admin/api/pipeline").contains("\"success\":10"));
    assert!(scene.run("run p.yaml --partitions 1", 1).contains("another process"));
    process.signal("TERM");
    assert!(process.ends_with(0).contains("p: 10 read = 10 delivered"));
}

#[test]
#[ignore = "needs NATS"]
fn the_output_keeps_versions_and_drops_what_is_redelivered() {
    let nats = Nats::start(1, &[]);
    let scene = Scene::new(&nats);
    let stream = |name| format!("[jetstream: {{ url: '{}', stream: {name} }}]", scene.url);
    let [a, b] = ["a", "b"].map(|it| format!("{{\"id\":\"å 1\",\"n\":1,\"text\":\"{it}\"}}\n"));
    let large = format!("{{\"id\":\"large\",\"text\":\"{}\"}}\n", "x".repeat(1 << 20));
    scene.write("aba.jsonl", &[&a, &large, &b, &a].map(String::as_str).concat());
    scene.write("first.yaml", &format!("stages: []\noutputs: {}", stream("mid")));
    assert!(scene.run("run first.yaml aba.jsonl", 3).contains("max_payload"));
    assert_eq!(nats.messages("mid"), 3);

    let second = format!("inputs: {}\nstages: []\noutputs: {}", stream("mid"), stream("in"));
    scene.write("second.yaml", &second);
    scene.run("run second.yaml --until-empty", 0);
    nats.api("STREAM.PURGE.mid_claims");
    (0..8).for_each(|partition| _ = nats.api(&format!("CONSUMER.DELETE.mid.second-{partition}")));
    assert!(scene.run("run second.yaml --until-empty", 0).contains("3 delivered"));
    assert_eq!(nats.messages("in"), 3);

    scene.write("other.yaml", &second);
    scene.run("run other.yaml --until-empty", 0);
    scene.pipeline("p", "[]");
    scene.run("run p.yaml --until-empty", 0);
    let texts = scene.documents("p.jsonl");
    assert_eq!(String::from_iter(texts.iter().map(|it| it["text"].as_str().unwrap())), "abaaba");
}

#[test]
#[ignore = "needs NATS"]
fn children_go_to_their_parents_partition() {
    let nats = Nats::start(1, &[]);
    let scene = Scene::new(&nats);
    let output = format!("jetstream: {{ url: '{}', stream: in, partitions: 10 }}", scene.url);
    scene.write(
        "cut.yaml",
        &format!("stages: [chunk: {{ from: text, size: 20, overlap: 0 }}]\noutputs: [{output}]"),
    );
    scene.write(
        "one.jsonl",
        &format!("{{\"id\":\"123456789\",\"text\":\"{}\"}}", "word ".repeat(50)),
    );
    scene.run("run cut.yaml one.jsonl", 0);
    scene.pipeline("p", "[]");
    scene.run(&format!("run p.yaml --until-empty --partitions {}", 0xCBF4_3926_u32 % 10), 0);
    assert!(nats.messages("in") > 5);
    assert_eq!(scene.documents("p.jsonl").len() as u64, nats.messages("in"));
}

#[test]
#[ignore = "needs NATS"]
fn wrong_settings_are_refused_and_no_password_is_shown() {
    let nats = Nats::start(1, &["--user", "weir", "--pass", "open-sesame"]);
    let mut scene = Scene::new(&nats);
    scene.url = nats.url().replace("//", "//weir:open-barley@");
    scene.pipeline("p", "[]");
    let said = scene.run("run p.yaml -vv", 1);
    assert!(said.contains("refused the login") && !said.contains("barley"), "{said}");

    scene.url = scene.url.replace("barley", "sesame");
    scene.send(2, &versions(0..1, 1));
    assert!(scene.run("send ni sent.jsonl", 0).contains("which nothing reads yet"));
    assert!(scene.run("send in sent.jsonl --partitions 3", 1).contains("has 2 partitions, not 3"));
    scene.pipeline("p", "[]");
    assert!(scene.run("run p.yaml --partitions 2", 1).contains("no partition 2"));
    assert!(scene.run("run p.yaml --listen 0.0.0.0:0", 1).contains("needs a token"));
    assert!(scene.run("run p.yaml --output x.jsonl", 2).contains("leave out"));
    scene.pipeline("p", "[{ id: enrich, remote: {} }]");
    assert!(scene.run("run p.yaml", 1).contains("waits for workers"));
}
