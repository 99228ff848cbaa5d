//! `weirline init`.

use std::fs;

use serde_json::{Value, json};

use crate::support::Folder;
use crate::testing::block;

/// The file that `init` writes, which must pass `check` and `test`, and what a run of it delivers.
#[track_caller]
fn started(folder: &Folder, sample: &str) -> (String, Vec<Value>) {
    folder.run(&format!("init {sample}")).exits(0).says("wrote pipeline.yaml");
    assert_eq!(folder.run("check pipeline.yaml").exits(0).stderr, "");
    folder.run("test pipeline.yaml").exits(0);
    folder.run("run pipeline.yaml -o out.jsonl").exits(0);
    (folder.read("pipeline.yaml"), folder.json_lines("out.jsonl"))
}

#[test]
fn the_manual_shows_a_real_starter() {
    let folder = Folder::new("").with("orders.csv", block("Order ID"));
    let (yaml, documents) = started(&folder, "orders.csv");
    assert_eq!(yaml, block("# `weirline stages`"));
    assert_eq!(documents[1]["placed"], "2026-02-14T00:00:00Z");
}

#[test]
fn what_is_ambiguous_or_a_code_stays_as_it_is() {
    let csv = "name;customer_id;day;weight;zip;agent;short;compact
a;1;01/02/2026;1.250;12345;007;01/02/26;12E4
b;2;03/03/2026;2.500;54321;12;25/02/26;13E4
";
    let folder = Folder::new("").with("in.csv", csv);
    folder.run("init in.csv -o -").exits(0).says("does not tell the day from the month in day");
    let (yaml, documents) = started(&folder, "in.csv");
    assert!(
        yaml.contains("# - date: { from: day, format: '%m/%d/%Y' }") && !yaml.contains("id_field"),
        "{yaml}"
    );
    let plain = Folder::new("stages: []").with("in.csv", csv);
    plain.run("run p.yaml in.csv -o out.jsonl").exits(0);
    assert_eq!(documents, plain.json_lines("out.jsonl"));
}

#[test]
fn blanks_decimal_commas_and_nested_fields_are_met() {
    let folder = Folder::new("")
        .with("in.csv", "at;price\n12/31/2025 1:05 PM;1,5\n;20\n01/02/2026 11:00 AM;\n");
    let (_, documents) = started(&folder, "in.csv");
    assert_eq!(documents[0], json!({ "at": "2025-12-31T13:05:00Z", "price": 1.5 }));

    let input =
        r#"[{"id":7,"n":"12","meta":{"at":"2026-01-01T01:00+01:00"}},{"id":8,"meta":{"at":null}}]"#;
    let (_, documents) = started(&Folder::new("").with("in.json", input), "in.json");
    assert_eq!(
        documents[0],
        json!({ "id": 7, "n": "12", "meta": { "at": "2026-01-01T00:00:00Z" } })
    );
}

#[test]
fn no_stage_reads_through_what_may_be_a_list() {
    let input = r#"[{"by":{"at":"2026-01-01"}},{"by":[{"at":"2026-01-02"}]}]"#;
    let (_, documents) = started(&Folder::new("").with("in.json", input), "in.json");
    assert_eq!(json!(documents), serde_json::from_str::<Value>(input).unwrap());
}

#[test]
fn thousands_are_read_where_the_sample_shows_them() {
    let csv =
        "a;b;c;d;e\n1,219.5;1.219,5;1\u{a0}219,5;555 123 456;1,250\n2,000;-2.000;2;555 000 111;3\n";
    let folder = Folder::new("").with("in.csv", csv);
    folder.run("init in.csv -o -").exits(0).says("decimals from thousands in e,");
    let (_, documents) = started(&folder, "in.csv");
    assert_eq!(
        documents[0],
        json!({ "a": 1219.5, "b": 1219.5, "c": 1219.5, "d": "555 123 456", "e": "1,250" })
    );
    assert_eq!((&documents[1]["a"], &documents[1]["b"]), (&json!(2000), &json!(-2000)));
}

#[test]
fn any_text_of_the_sample_stays_text() {
    let odd = [
        "${HOME}",
        "$${A}",
        "${",
        "{{x}}",
        "a.b",
        "a\\",
        "<<",
        "*a",
        "# a",
        "a: b",
        "it's",
        "\"",
        "null",
        "007",
        "~",
        "a\nb",
        "\u{1b}[2J",
        "\u{85}",
        "\u{2028}",
        "- ",
        "",
        "😀",
        "Null",
    ];
    for text in odd {
        let id = format!("{text}x");
        for (value, expected) in [("2026-01-01", "2026-01-01T00:00:00Z"), (text, text)] {
            let input = json!({ "id": id, text: value }).to_string();
            let (yaml, documents) =
                started(&Folder::new("").with("${A}'.jsonl", input), "${A}'.jsonl");
            let expected = if text.is_empty() { value } else { expected };
            assert_eq!(documents, [json!({ "id": id, text: expected })], "{yaml}");
        }
    }
}

#[test]
fn a_folder_is_extracted_and_chunked() {
    let folder = Folder::new("");
    fs::create_dir(folder.path("docs")).unwrap();
    let (_, documents) = started(&folder.with("docs/a.html", "<p>Hello</p>"), "docs");
    assert_eq!((&documents[0]["id"], &documents[0]["text"]), (&json!("a.html#0"), &json!("Hello")));
}

#[test]
fn it_works_without_a_sample_and_never_overwrites() {
    let folder = Folder::new("mine");
    let (yaml, _) = started(&folder, "");
    folder.run("init").exits(1).says("pipeline.yaml exists");
    folder.run("init -o p.yaml").exits(1).says("p.yaml exists");
    assert_eq!((folder.read("pipeline.yaml"), folder.read("p.yaml")), (yaml, "mine".into()));
}

#[test]
fn a_sample_without_documents_leaves_no_file() {
    let folder = Folder::new("").with("empty.jsonl", "").with("bad.jsonl", "{oops\n");
    folder.run("init empty.jsonl").exits(1).says("holds no documents");
    folder.run("init bad.jsonl").exits(1).says("bad.jsonl:1");
    folder.run("init gone.csv").exits(1).says("gone.csv");
    assert!(!folder.path("pipeline.yaml").exists());
}

#[test]
fn a_sample_in_another_encoding_is_told_as_that() {
    let folder = Folder::new("").with("old.csv", b"id,name\na,\xc5sa\n");
    folder.run("init old.csv").exits(1).says("error: old.csv:2: the row is not valid text");
}
