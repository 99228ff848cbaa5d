//! Verbosity, and standard error as JSON.

use serde_json::Value;

use crate::support::{Folder, Ran};

const PIPELINE: &str = "name: p\nstages:\n  - discard: {}\n    when: { equals: { a: 2 } }\n";

fn folder() -> Folder {
    let folder = Folder::new(PIPELINE).with("good.jsonl", "{\"a\":1}\n{\"a\":2}\n");
    folder.with("bad.jsonl", "{\"a\":1}\n{\n")
}

fn lines(ran: &Ran) -> Vec<Value> {
    ran.stderr.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[test]
fn the_summary_is_json_lines() {
    let ran =
        folder().run("run p.yaml good.jsonl bad.jsonl --rejects r --log-format json").exits(3);
    let [stage, run, rejects] = &lines(&ran)[..] else { panic!("{}", ran.stderr) };
    assert!(stage["step"] == "discard" && stage["discarded"] == 1 && stage["seconds"].is_null());
    assert!(run["pipeline"] == "p" && run["read"] == 4 && run["delivered"] == 2);
    assert!(rejects["level"] == "warn" && rejects["rejects"] == "r");
    assert_eq!(ran.stdout, "{\"a\":1}\n{\"a\":1}\n");
}

#[test]
fn every_error_is_one_json_line() {
    let folder = folder().with("wrong.yaml", "name: p\nstages:\n  - nonesuch: {}\n");
    for (arguments, status, text) in [
        ("--log-format json run p.yaml nowhere.jsonl", 1, "nowhere.jsonl"),
        ("check wrong.yaml -q --log-format json", 1, "nonesuch"),
        ("run --nonesuch --log-format json", 2, "--nonesuch"),
        ("run --log-format=json", 2, "PIPELINE"),
    ] {
        let ran = folder.run(arguments).exits(status).says(text);
        assert!(matches!(&lines(&ran)[..], [line] if line["level"] == "error"), "{}", ran.stderr);
    }
}

#[test]
fn a_quiet_run_speaks_only_of_trouble() {
    assert_eq!(folder().run("run p.yaml good.jsonl -q").exits(0).stderr, "");
    assert_eq!(folder().run("run p.yaml good.jsonl -q --log-format json").exits(0).stderr, "");
    folder().run("run p.yaml bad.jsonl -q").exits(3).says("1 rejected").says("rejects are in");
}

#[test]
fn a_verbose_run_times_its_stages() {
    let ran = folder().run("run p.yaml good.jsonl -v").exits(0);
    ran.says("  stage    ran  changed  missing  discarded  failed  went on")
        .says("  discard    1        0        0          1       0        0");
    let ran = folder().run("run p.yaml good.jsonl -v --log-format json").exits(0);
    assert!(lines(&ran)[0]["seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn the_highest_verbosity_names_each_document_that_is_not_delivered() {
    let ran = folder().run("run p.yaml good.jsonl bad.jsonl -vv --log-format json").exits(3);
    let has = |message: &str, file: &str| {
        lines(&ran).iter().any(|l| l["message"] == message && l["file"] == file && l["line"] == 2)
    };
    assert!(has("discarded", "good.jsonl") && has("rejected", "bad.jsonl"), "{}", ran.stderr);
    folder().run("run p.yaml good.jsonl -vv").exits(0).says("DEBUG discarded");
}
