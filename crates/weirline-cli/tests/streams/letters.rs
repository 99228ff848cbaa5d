//! The dead letters of a stream.

use crate::nats::Nats;
use crate::support::Scene;

const STRICT: &str = "[{ id: number, convert: { from: size, type: integer } }]";

fn line(id: &str, n: u64, size: &str) -> String {
    format!("{{\"id\":\"{id}\",\"n\":{n},\"size\":\"{size}\"}}\n")
}

#[test]
#[ignore = "needs NATS"]
fn a_replay_reaches_only_its_pipeline_and_undoes_no_later_version() {
    let nats = Nats::start(1, &[]);
    let scene = Scene::new(&nats);
    scene.pipeline("p", STRICT);
    scene.pipeline("other", "[]");
    let sent = [line("a", 1, "x"), line("b", 2, "x"), line("b", 3, "7"), line("c", 4, "x")];
    scene.send(1, &sent.concat());
    let ran = scene.run("run p.yaml --until-empty", 3);
    assert!(ran.contains("1 delivered + 0 discarded + 3 dead"), "{ran}");
    let (_, hint) = ran.trim_end_matches(['`', '\n']).rsplit_once("`weirline ").unwrap();
    assert!(hint.ends_with(" in/p") && scene.run(hint, 0).contains("3 dead letters"), "{hint}");
    scene.send(1, &line("c", 5, "7"));

    let listed = scene.run("dead list in", 0);
    assert!(listed.contains("p  a  number:") && listed.contains("b (superseded)"), "{listed}");
    assert!(scene.run("dead list in/other", 1).contains("no pipeline `other` has read"));
    assert!(scene.run("dead list in/p", 0).contains("3 dead letters"));
    let shown = scene.run("dead show in --id a", 0);
    assert!(shown.contains(sent[0].trim()) && shown.contains("\n  number: "), "{shown}");
    assert!(shown.contains("pipeline p"), "{shown}");
    assert!(scene.run("dead replay in", 0).contains("1 dead letter replayed, 2 skipped"));
    scene.pipeline("p", "[]");
    scene.run("run p.yaml --until-empty", 0);
    assert_eq!(scene.numbers("p.jsonl"), [3, 5, 1]);
    scene.run("run other.yaml --until-empty", 0);
    assert_eq!(scene.numbers("other.jsonl"), [1, 2, 3, 4, 5]);
    assert!(scene.run("dead list in/other", 0).contains("0 dead letters"));
    assert!(scene.run("dead remove in --all", 0).contains("2 dead letters removed"));
    assert_eq!(nats.messages("in_dead"), 0);
}

#[test]
#[ignore = "needs NATS"]
fn what_is_no_document_or_fills_a_message_is_kept_whole() {
    let nats = Nats::start(1, &[]);
    let scene = Scene::new(&nats);
    scene.pipeline("p", STRICT);
    scene.send(1, "");
    let large = line("large", 1, &"x".repeat((1 << 20) - 200));
    for payload in [b"not json", &b"\xFF\xFE"[..], b"", b"{\n \"n\": 2\n}", large.as_bytes()] {
        assert!(nats.request("in.0", payload)["seq"].is_u64());
    }
    scene.run("run p.yaml --until-empty", 3);
    assert_eq!(scene.numbers("p.jsonl"), [2]);
    assert!(scene.run("dead list in --stage input", 0).contains("3 dead letters"));
    assert!(scene.run("dead show in --all --json", 0).contains(large.trim()));
    scene.run("dead replay in", 0);
    scene.pipeline("p", "[]");
    scene.run("run p.yaml --until-empty", 3);
    assert_eq!(scene.numbers("p.jsonl"), [2, 1]);
    assert!(scene.run("dead list in", 0).contains("3 dead letters"));
}

#[test]
#[ignore = "needs NATS"]
fn a_replay_that_a_later_version_got_ahead_of_is_dropped() {
    let nats = Nats::start(1, &[]);
    let scene = Scene::new(&nats);
    scene.pipeline("p", "[]");
    scene.send(1, &[line("other", 1, "7"), line("a", 2, "7")].concat());
    let mut checked_to_first = async_nats::HeaderMap::new();
    checked_to_first.insert("Weirline-Replay", "1 p");
    for replay in [line("a", 3, "7"), line("b", 4, "7")] {
        nats.request_with("in.0", checked_to_first.clone(), replay.into());
    }
    assert!(scene.run("run p.yaml --until-empty", 0).contains("1 discarded"));
    assert_eq!(scene.numbers("p.jsonl"), [1, 2, 4]);
}
