//! A bad document costs only itself, is kept whole, and can be run again.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use weirline_documents::run::MAX_LINE_BYTES;

use crate::support::{A, DATES, Folder, PASS_THROUGH, numbered, output_of};

const C: &str = "{\"id\":\"c\"}\n";

fn original(reject: &Value) -> Vec<u8> {
    match reject["original"].as_str() {
        Some(text) => text.into(),
        None => BASE64_STANDARD.decode(reject["original_base64"].as_str().unwrap()).unwrap(),
    }
}

/// Runs `line` between two good ones, and then its reject. Gives the cause.
fn cause_of_rejecting(line: &[u8], line_end: &str) -> String {
    let input = [A.as_bytes(), line, line_end.as_bytes(), C.as_bytes()].concat();
    let folder = Folder::new(PASS_THROUGH).with("in.jsonl", input);
    let ran = folder.run("run p.yaml in.jsonl -o out.jsonl").exits(3).says("out.rejects.jsonl");
    ran.says("3 read = 2 delivered + 0 discarded + 1 rejected");
    assert_eq!(folder.read("out.jsonl"), [A, C].concat());

    let [reject] = &folder.json_lines("out.rejects.jsonl")[..] else { panic!("not one reject") };
    assert_eq!((&reject["file"], &reject["line"]), (&"in.jsonl".into(), &2.into()));
    assert!(original(reject) == line);

    if line.len() <= MAX_LINE_BYTES {
        folder.run("run p.yaml out.rejects.jsonl --rejects again.jsonl").exits(3);
        assert_eq!(folder.read("again.jsonl"), folder.read("out.rejects.jsonl"));
    }
    reject["cause"].as_str().unwrap().into()
}

#[test]
fn a_broken_line_costs_only_itself_and_is_kept_byte_for_byte() {
    let deep = "{\"a\":".repeat(100_000);
    let lines: [&[u8]; 6] = [
        br#"{"id":"b","t":"#,
        b"{\"id\":\"b\",\"t\":\"\xff\"}",
        b"\0\0\x1b\r \"",
        b"42",
        br#"{"id":"b"}{"id":"b"}"#,
        deep.as_bytes(),
    ];
    for line in lines {
        assert!(!cause_of_rejecting(line, "\n").is_empty());
    }
}

#[test]
fn a_line_past_the_size_limit_is_kept_too() {
    let line = format!("{{\"t\":\"{}\"}}", "x".repeat(MAX_LINE_BYTES + (1 << 20)));
    assert!(cause_of_rejecting(line.as_bytes(), "\r\n").contains("limit of 128 MiB"));
}

#[test]
fn rejects_run_again_as_the_documents_that_they_were() {
    let input = "{\"t\":\"2025-07-01 12:00:00\"}\n{\"t\":\"01.07.2025 12:00:00\",\"p\":19.90}\n\
                 {\"t\":\"soon\"}\n";
    let pipeline =
        DATES.replace("stages:\n", "stages:\n  - set: { fields: { first_run: true } }\n");
    let folder = Folder::new(&pipeline)
        .with("in.jsonl", input)
        .with("fixed.yaml", DATES.replace("%Y-%m-%d", "%d.%m.%Y"));
    folder.run("run p.yaml in.jsonl").exits(3).says("in.jsonl, line 2, stage when");

    let ran = folder.run("run fixed.yaml p.rejects.jsonl").exits(3);
    assert_eq!(ran.stdout, "{\"t\":\"2025-07-01T12:00:00Z\",\"p\":19.90}\n");
    let [left] = &folder.json_lines("fixed.rejects.jsonl")[..] else { panic!("not one reject") };
    assert_eq!((&left["file"], &left["line"]), (&"in.jsonl".into(), &3.into()));
    assert_eq!((&left["stage"], &left["original"]), (&"when".into(), &"{\"t\":\"soon\"}".into()));
}

#[test]
fn a_damaged_reject_is_never_delivered_as_a_document() {
    let damaged = "{\"weirline_reject\":1,\"file\":\"f\",\"line\":1}\n\
                   {\"weirline_reject\":1,\"file\":\"f\",\"line\":1,\"original\":\"{\\n}\"}\n";
    let folder = Folder::new(PASS_THROUGH).with("in.jsonl", damaged);
    for input in ["in.jsonl", "p.rejects.jsonl"] {
        let ran = folder.run(&format!("run p.yaml {input}")).exits(3).says("2 rejected");
        assert_eq!(ran.says("damaged").stdout, "");
    }
}

#[test]
fn rejects_are_in_order_with_the_right_lines_across_blocks() {
    let input = numbered(30_000).replace("999,", "999");
    let folder = Folder::new(PASS_THROUGH).with("in.jsonl", input);
    folder.run("run p.yaml in.jsonl --rejects r.jsonl").exits(3).says("29970 delivered");
    let lines: Vec<_> = folder.json_lines("r.jsonl").iter().map(|it| it["line"].clone()).collect();
    assert_eq!(lines, (1..=30).map(|n| n * 1000).collect::<Vec<_>>());
}

#[test]
fn a_rejects_file_is_made_only_when_needed() {
    let folder = Folder::new(PASS_THROUGH).with("in.jsonl", A);
    folder.run("run p.yaml in.jsonl").exits(0);
    folder.run("run p.yaml in.jsonl --rejects r.jsonl").exits(0);
    assert_eq!(folder.names(), ["in.jsonl", "p.yaml"]);
}

#[test]
fn an_earlier_runs_rejects_are_never_overwritten() {
    let folder = Folder::new(PASS_THROUGH).with("1.jsonl", "one").with("2.jsonl", "two");
    folder.run("run p.yaml 1.jsonl").exits(3).says("p.rejects.jsonl");
    let first = folder.read("p.rejects.jsonl");

    folder.run("run p.yaml 2.jsonl").exits(3).says("p.rejects-2.jsonl");
    folder.run("run p.yaml 2.jsonl --rejects p.rejects.jsonl").exits(1).says("already exists");
    folder.run("run p.yaml 2.jsonl -o p.rejects.jsonl").exits(1).says("earlier run's rejects");
    assert_eq!(folder.read("p.rejects.jsonl"), first);
    assert_eq!(folder.json_lines("p.rejects-2.jsonl")[0]["original"], "two");
}

#[test]
fn the_default_name_avoids_the_runs_own_outputs() {
    let outputs = "outputs:\n  - jsonl: { path: o.jsonl }\n  - jsonl: { path: o.rejects.jsonl }\n";
    let folder = Folder::new(&[PASS_THROUGH, outputs].concat()).with("in.jsonl", [A, "x"].concat());
    folder.run("run p.yaml in.jsonl").exits(3).says("o.rejects-2.jsonl");
    assert_eq!(folder.read("o.rejects.jsonl"), A);
}

#[test]
fn running_rejects_never_replaces_what_their_run_delivered() {
    let folder = Folder::new(DATES).with("in.jsonl", format!("{A}{{\"t\":\"soon\"}}\n"));
    folder.run("run p.yaml in.jsonl -o out.jsonl").exits(3);
    folder.run("run p.yaml out.rejects.jsonl -o out.jsonl").exits(1).says("write to another file");
    assert_eq!(folder.read("out.jsonl"), A);
}

#[test]
fn a_reject_whose_keys_were_sorted_is_still_one() {
    let sorted = r#"{"cause":"c","file":"f","line":1,"original":"{\"id\":\"a\"}","stage":null,"weirline_reject":1}"#;
    assert_eq!(output_of(PASS_THROUGH, sorted), A);
}

#[test]
fn data_in_place_of_the_pipeline_file_is_named_as_such() {
    let folder = Folder::new(PASS_THROUGH).with("in.jsonl", A);
    folder.run("run in.jsonl p.yaml").exits(1).says("give the pipeline file first");
}
