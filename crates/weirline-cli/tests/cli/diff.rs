//! `weirline diff`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Folder, numbered};
use crate::testing::block;

fn folder(old: &str, new: &str, input: &str) -> Folder {
    Folder::new(old).with("new.yaml", new).with("in.jsonl", input)
}

fn report(old: &str, new: &str, input: &str) -> Value {
    let ran = folder(old, new, input).run("diff p.yaml new.yaml in.jsonl --json").exits(0);
    serde_json::from_str(&ran.stdout).unwrap()
}

#[test]
fn it_names_fates_fields_and_stages_and_writes_nothing() {
    let old = "stages:
  - set: { fields: { legacy: true } }
  - set: { fields: { site: a } }
  - lowercase: { from: t }
  - copy: { from: t, to: meta.title }
  - { id: enrich, remote: {} }
outputs: [out.jsonl]";
    let new = "stages:
  - { id: drafts, discard: {}, when: { exists: draft } }
  - set: { fields: { site: a } }
  - lowercase: { from: t }
    when: { not: { exists: raw } }
  - copy: { from: t, to: meta.title }
  - { id: enrich, remote: {} }
outputs: [out.jsonl]";
    let input =
        "{\"id\":1,\"t\":\"Hi\",\"raw\":1}\n{\"id\":2,\"draft\":1}\n{broken\n{\"t\":\"Ho\"}\n";
    let folder = folder(old, new, input);
    assert_snapshot!(folder.run("diff p.yaml new.yaml in.jsonl").exits(0).stdout);
    assert_snapshot!("json", folder.run("diff p.yaml new.yaml in.jsonl --json").exits(0).stdout);
    assert_eq!(folder.names(), ["in.jsonl", "new.yaml", "p.yaml"]);
}

#[test]
fn children_are_compared_with_their_like() {
    let old = "stages: [split: { from: n }]";
    let new = "stages:
  - split: { from: n }
  - { id: no-ones, discard: {}, when: { equals: { n: 1 } } }
  - { id: mark, set: { fields: { big: true } }, when: { equals: { n: 3 } } }
  - { id: broken, set: { fields: { n.a: 1 } }, when: { equals: { n: 9 } } }";
    let input = r#"{"id":"a","n":[1,2,3,3]}
{"id":"b","n":[2,2]}
{"id":"c","n":[1]}
{"id":"d","n":[2,9]}"#;
    assert_snapshot!(folder(old, new, input).run("diff p.yaml new.yaml in.jsonl").exits(0).stdout);
}

#[test]
fn a_new_order_is_a_change_only_where_values_differ() {
    let (a, b) = ("set: { fields: { a: 1, c: 1 } }", "set: { fields: { b: 1, c: 2 } }");
    let report = report(&format!("stages: [{a}, {b}]"), &format!("stages: [{b}, {a}]"), "{}");
    assert_eq!(report["fields"].as_array().unwrap().len(), 1);
    assert_eq!(report["fields"][0]["name"], "c");
    assert_eq!(
        report["fields"][0]["through"],
        json!([{ "stage": "set-2", "change": "moved", "documents": 1 }])
    );
}

#[test]
fn a_large_input_gives_exact_counts_and_its_first_examples() {
    let new = "stages: [{ remove: { fields: [pad] }, when: { matches: { n: '000$' } } }]";
    let report = report("stages: []", new, &numbered(20_000));
    assert_eq!((&report["documents"], &report["changed"]), (&json!(20_000), &json!(19)));
    let examples = report["fields"][0]["examples"].as_array().unwrap();
    assert_eq!(Vec::from_iter(examples.iter().map(|it| &it["line"])), [1001, 2001, 3001]);
}

#[test]
fn another_action_is_a_change() {
    let report = report("stages: []", "action_field: op", r#"{"id":1,"op":"delete"}"#);
    let example = &report["fates"][0]["examples"][0];
    assert_eq!((&example["old"], &example["new"]), (&json!("add"), &json!("delete")));
}

#[test]
fn json_holds_a_value_as_it_is_whatever_its_white_space() {
    let report =
        report("stages: []", "stages: [keep: { fields: [id] }]", "{\"a\":[1,\t\"\u{85}\"]}");
    assert_eq!(report["fields"][0]["examples"][0]["old"], json!([1, "\u{85}"]));
}

#[test]
fn only_so_many_fields_are_listed() {
    let input = String::from_iter((0..1000).map(|n| format!("{{\"k{n}\":1}}\n")));
    let report = report("stages: []", "stages: [keep: { fields: [id] }]", &input);
    assert_eq!(report["fields"].as_array().unwrap().len(), 100);
    assert_eq!(report["fields"][99]["name"], "k99");
    assert_eq!((&report["changed"], &report["unlisted_changes"]), (&json!(1000), &json!(900)));
}

#[test]
fn it_reads_any_input_and_fails_on_one_that_is_missing() {
    let folder = folder("stages: []", "stages: [trim: { from: t }]", "")
        .with("in.csv", "id;t\n1;\" a\"\n2;b\n");
    let ran = folder.run("diff p.yaml new.yaml in.csv in.jsonl").exits(0);
    assert!(ran.stdout.starts_with("1 of 2 documents changes\n"), "{}", ran.stdout);
    folder.run("diff p.yaml new.yaml gone.csv").exits(1).says("gone.csv");
}

#[test]
fn the_manual_shows_a_real_report() {
    let old = include_str!("../../../../examples/news/pipeline.yaml");
    let new = old.replace("Europe/Stockholm", "Europe/London");
    let articles = include_str!("../../../../examples/news/articles.jsonl");
    let folder = folder(old, &new, "").with("articles.jsonl", articles);
    let ran = folder.run("diff p.yaml new.yaml articles.jsonl").exits(0);
    assert_eq!(block("$ weirline diff").split_once('\n').unwrap().1, ran.stdout);
}

#[test]
fn another_id_is_a_change() {
    let input = "{\"id\":\"a\",\"sku\":\"p\"}\n{\"id\":7,\"sku\":\"7\"}\n";
    let report = report("stages: []", "id_field: sku", input);
    let example = &report["fates"][0]["examples"][0];
    assert_eq!(
        (&report["changed"], &report["fates"][0]["name"]),
        (&json!(1), &json!("another id"))
    );
    assert_eq!((&example["old"], &example["new"]), (&json!("a"), &json!("p")));
}

#[test]
fn the_when_of_an_output_counts_and_its_login_is_not_needed() {
    let outputs = |live: &str| {
        format!(
            "outputs:
  - opensearch: {{ url: '${{UNSET_URL}}', index: live, password: '${{UNSET_PASSWORD}}' }}
    when: {{ matches: {{ n: '[{live}]' }} }}
  - {{ jsonl: {{ path: even.jsonl }}, when: {{ equals: {{ n: 2 }} }} }}"
        )
    };
    let narrowed = report(&outputs("123"), &outputs("1"), "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n");
    let fates = &narrowed["fates"];
    assert_eq!([&fates[0]["name"], &fates[1]["name"]], ["other outputs", "delivered -> discarded"]);
    let example = &fates[0]["examples"][0];
    assert_eq!([&example["old"], &example["new"]], ["even.jsonl, live", "even.jsonl"]);
    assert_eq!([&narrowed["changed"], &narrowed["new"]["discarded"]], [2, 1]);
    assert_eq!(report("outputs: [a.jsonl]", "outputs: [b.jsonl]", "{}")["changed"], 0);
}
