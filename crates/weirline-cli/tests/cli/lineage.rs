//! `weirline run --lineage`.

use serde_json::{Value, json};

use crate::support::{Folder, PASS_THROUGH, Ran, numbered};

fn untimed(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.remove("ns");
            fields.values_mut().for_each(untimed);
        }
        Value::Array(items) => items.iter_mut().for_each(untimed),
        _ => {}
    }
}

#[test]
fn has_a_line_for_every_record_and_no_secret() {
    let pipeline = "
stages:
  - discard: {}
    when: { equals: { lang: xx } }
  - set: { fields: { key: '${KEY}', copy: '{{id}}' } }
  - split: { from: parts }
  - date: { from: parts }
";
    let input = "{\"id\":1}\n{\"id\":2,\"lang\":\"xx\"}\nnot json\n{\"id\":4,\"parts\":[\"2025-01-01\",\"x\"]}\n";
    let folder = Folder::new(pipeline).with("in.jsonl", input);
    let mut command = folder.command("run p.yaml --lineage in.jsonl -o out.csv.gz");
    Ran::of(command.env("KEY", "plum-7-kettle")).exits(3).says("lineage is in out.lineage.jsonl");
    assert!(!folder.read("out.lineage.jsonl").contains("plum"));
    let mut lines = Value::from(folder.json_lines("out.lineage.jsonl"));
    untimed(&mut lines);
    let first = json!({"file": "in.jsonl", "line": 1, "id": 1, "fate": "kept", "stages": [
        {"stage": "discard", "outcome": "skipped",
         "unmet": [{"test": "equals", "field": "lang", "value": "xx"}]},
        {"stage": "set", "outcome": "changed", "reads": ["id"], "edits": [
            {"field": "key", "value": "${KEY}", "from": []},
            {"field": "copy", "value": "1", "from": ["id"]}]},
        {"stage": "split", "outcome": "missing", "reads": ["parts"]},
        {"stage": "date", "outcome": "missing", "reads": ["parts"]}]});
    assert_eq!(lines[0], first);
    let fates =
        |list: &Value| Vec::from_iter(list.as_array().unwrap().iter().map(|it| it["fate"].clone()));
    assert_eq!(fates(&lines), ["kept", "discarded", "rejected", "rejected"]);
    assert_eq!(fates(&lines[3]["children"]), ["kept", "rejected"]);
    assert_eq!(lines[3]["children"][1]["id"], "4#1");
    assert_eq!(lines[3]["children"][1]["stages"][1]["cause"], lines[3]["cause"]);
}

#[test]
fn keeps_the_order_of_the_input_and_leaves_the_output_as_it_is() {
    let folder =
        Folder::new("stages: [copy: { from: n, to: m }]").with("in.jsonl", numbered(20_000));
    let plain = folder.run("run p.yaml in.jsonl").exits(0).stdout;
    assert_eq!(folder.names(), ["in.jsonl", "p.yaml"]);
    assert!(folder.run("run p.yaml in.jsonl --lineage").exits(0).stdout == plain);
    let lines = folder.json_lines("p.lineage.jsonl");
    let values = lines.iter().map(|line| line["stages"][0]["edits"][0]["value"].as_u64().unwrap());
    assert!(values.eq(0..20_000));
}

#[test]
fn follows_the_rules_for_written_files() {
    let earlier = "{\"file\":\"in.jsonl\"}\n";
    let folder = Folder::new(PASS_THROUGH)
        .with("out.lineage.jsonl", earlier)
        .with("cut.jsonl.gz", b"\x1f\x8b\x08");
    folder
        .run("run p.yaml out.lineage.jsonl -o out.jsonl --lineage")
        .exits(1)
        .says("same file as the input");
    folder
        .run("run p.yaml - -o x.jsonl --lineage=x.jsonl")
        .exits(1)
        .says("same file as the output");
    folder.run("run p.yaml cut.jsonl.gz -o out.jsonl --lineage").exits(1);
    folder.run("run p.yaml - --lineage new.jsonl").exits(1).says("write --lineage=FILE");
    assert_eq!(folder.read("out.lineage.jsonl"), earlier);
    assert_eq!(folder.names(), ["cut.jsonl.gz", "out.lineage.jsonl", "p.yaml"]);
    for option in ["--lineage", ""] {
        folder.run(&format!("run p.yaml . -o out.jsonl {option}")).exits(0).says("2 read");
    }
}

#[test]
fn a_compressed_lineage_replaces_that_of_the_last_run() {
    let folder = Folder::new("stages: []").with("in.jsonl", "{\"id\":1}\n");
    for name in ["l.gz", "l.gz", "l.zst", "l.zst"] {
        folder.run(&format!("run p.yaml in.jsonl --lineage={name}")).exits(0);
    }
}
