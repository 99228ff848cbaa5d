//! `weirline trace`.

use std::io::ErrorKind;
use std::net::TcpListener;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Folder, Ran};

const NEWS: &str = "
stages:
  - id: drafts
    discard: {}
    when: { any: [equals: { status: draft }, not: { exists: title }] }
  - trim: { from: title }
  - rename: { from: writer, to: author.name }
  - id: label
    set: { fields: { site: news, label: '{{site}}: {{title}}', author.lang: '{{lang:-en}}' } }
  - lowercase: { from: section }
  - id: late
    set: { fields: { first: 1, second: '{{nowhere}}' } }
    on_error: skip
    retry: { times: 1, backoff: 1ms }
  - date: { from: published, format: '%d/%m/%Y' }
  - remove: { fields: [title] }
";
const ARTICLES: &str = r#"{"id":"a","title":" Weir opens ","writer":"Ann","published":"01/07/2025","price":19.90}
{"id":"b","title":"Draft","status":"draft"}

{"id":7,"title":"Soon","published":"soon"}
{"id":
"#;
const BOOKS: &str = "
stages:
  - split: { from: pages, to: page }
  - chunk: { from: page, size: 12, overlap: 0, position: n }
  - uppercase: { from: page, to: loud }
";
const BOOK: &str = r#"{"id":"b","pages":["One fish. Two fish.","b","c","d","e"]}"#;

fn news() -> Folder {
    Folder::new(NEWS).with("in.jsonl", ARTICLES)
}

/// What it prints, without the times.
#[track_caller]
fn shown(folder: &Folder, options: &str) -> String {
    let text = folder.run(&format!("trace p.yaml {options}")).exits(0).stdout;
    let mask = |line: &str| match line.rsplit_once("  [") {
        Some((start, time)) if time.ends_with("s]") => format!("{start}  [TIME]\n"),
        _ => format!("{line}\n"),
    };
    text.lines().map(mask).collect()
}

#[test]
fn shows_the_document_after_each_stage_and_contacts_no_output() {
    let sink = TcpListener::bind("127.0.0.1:0").unwrap();
    sink.set_nonblocking(true).unwrap();
    let pipeline = format!(
        "stages: [trim: {{ from: t }}, lowercase: {{ from: t }}]\noutputs:\n  - opensearch: \
         {{ url: 'http://{}', index: news }}\n  - jsonl: {{ path: out.jsonl }}\n",
        sink.local_addr().unwrap()
    );
    let folder = Folder::new(&pipeline).with("in.jsonl", r#"{"id":"a","t":" Hi "}"#);
    assert_snapshot!(shown(&folder, "in.jsonl"));
    assert_eq!(sink.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(folder.names(), ["in.jsonl", "p.yaml"]);
}

#[test]
fn says_why_a_stage_skipped_discarded_or_failed() {
    let folder = news();
    let all =
        ["", "--id b", "--id 7", "--line 5"].map(|it| shown(&folder, &format!("in.jsonl {it}")));
    assert_snapshot!(all.join("----\n"));
}

#[test]
fn follows_a_field_back() {
    let folder = news();
    let fields = ["label", "author", "author.name", "title", "price", "lable", "name", "first"];
    let all = fields.map(|field| shown(&folder, &format!("in.jsonl --field {field}")));
    assert_snapshot!(all.join("----\n"));
}

#[test]
fn shows_children_and_follows_a_field_through_them() {
    let folder = Folder::new(BOOKS).with("in.jsonl", BOOK);
    let options =
        ["", "--id b#0#1", "--id b#0#1 --field loud", "--field parent_id", "--field pages"];
    assert_snapshot!(options.map(|it| shown(&folder, &format!("in.jsonl {it}"))).join("----\n"));
}

#[test]
fn follows_a_field_to_a_file() {
    let folder = Folder::new("stages: [attach: { from: name, folder: . }, extract: {}]")
        .with("note.txt", "Hello")
        .with("in.csv", "id;name\nx;none.txt\ny;note.txt\n");
    let attached = shown(&folder, "in.csv --id y --field text");
    let folder = folder.with("p.yaml", "stages: [extract: {}]");
    assert_snapshot!(attached + &shown(&folder, "*.txt --field text"));
}

#[test]
fn ends_with_the_bytes_that_a_run_writes() {
    let folder = news();
    let written = folder.run("run p.yaml in.jsonl").exits(3).stdout;
    let json = folder.run("trace p.yaml in.jsonl --json").exits(0).stdout;
    assert!(json.ends_with(&format!("\"output\":{}}}\n", written.trim_end())), "{json}");
    let trace: Value = serde_json::from_str(&json).unwrap();
    let edit = json!({"field": "title", "before": " Weir opens ", "value": "Weir opens"});
    assert_eq!(trace["stages"][1]["edits"], json!([edit]));
}

#[test]
fn finds_an_id_that_a_stage_sets_and_says_when_there_is_none() {
    let folder = Folder::new("stages: [set: { fields: { id: 'n-{{n}}' } }]")
        .with("in.jsonl", "{\"n\":1}\n\n{\"n\":2}\n")
        .with("empty.jsonl", "");
    assert!(shown(&folder, "in.jsonl --id n-2").starts_with("in.jsonl, line 3\n"));
    folder.run("trace p.yaml in.jsonl --id n-3").exits(1).says("has or gets the id `n-3`");
    folder.run("trace p.yaml in.jsonl --line 2").exits(1).says("try --line 1 or 3");
    folder.run("trace p.yaml empty.jsonl").exits(1).says("holds no document");
    folder.run("trace p.yaml in.jsonl --line 1 --id a").exits(2);
}

#[test]
fn hides_secrets_shortens_values_and_disarms_control_characters() {
    let pipeline = "stages:\n- set: { fields: { key: 'is ${KEY}' } }\n- trim: { from: long }\n\
                    - date: { from: key }\n";
    let line = json!({"\u{1b}[2J": "\u{9b}\u{202e}", "long": "x".repeat(500) + " "});
    let folder = Folder::new(pipeline).with("in.jsonl", line.to_string());
    for options in ["", "--json", "--field key", "--field key --json"] {
        let mut command = folder.command(&format!("trace p.yaml in.jsonl {options}"));
        let text = Ran::of(command.env("KEY", "plum\"7-kettle")).exits(0).stdout;
        assert!(text.contains("is ${KEY}") && !text.contains("kettle"), "{text}");
        if options.is_empty() {
            assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{text}");
            assert!(text.contains("- long: …xxxxxxxxxxxxxxxxxxxx \" (503 characters)"), "{text}");
        }
    }
}

#[test]
fn hides_a_secret_that_a_cause_cuts_short_and_leaves_words_alone() {
    let pipeline =
        "stages: [set: { fields: { lang: '${L}', key: '${KEY}' } }, date: { from: key }]";
    let folder = Folder::new(pipeline).with("in.jsonl", r#"{"content":"Often"}"#);
    let mut command = folder.command("trace p.yaml in.jsonl");
    let text = Ran::of(command.env("L", "en").env("KEY", "plum-".repeat(30))).exits(0).stdout;
    assert!(text.contains("content: \"Often\"") && text.contains("lang: \"${L}\""), "{text}");
    assert!(text.contains("rejected by date") && !text.contains("plum"), "{text}");
}

#[test]
fn shows_a_stage_that_outlasts_its_timeout_once() {
    let pipeline = "stages:\n- script: { source: 'loop {}' }\n  timeout: 1ms\n  on_error: discard\n  \
                    retry: { times: 2, backoff: 1ms }\n- trim: { from: a }\n";
    let folder = Folder::new(pipeline).with("in.jsonl", "{}");
    let json = folder.run("trace p.yaml in.jsonl --json").exits(0).stdout;
    let trace: Value = serde_json::from_str(&json).unwrap();
    let [step] = &trace["stages"].as_array().unwrap()[..] else { panic!("{json}") };
    assert_eq!(
        json!([step["outcome"], step["attempts"], trace["fate"]]),
        json!(["failed", 3, "discarded"])
    );
}

#[test]
fn says_when_a_field_lies_in_a_list() {
    let folder = Folder::new("stages: []").with("in.jsonl", r#"{"l":[{"j":2}],"title":"a"}"#);
    assert!(shown(&folder, "in.jsonl --field l.j").ends_with("the list `l`; try --field l\n"));
    assert!(shown(&folder, "in.jsonl --field title.x").ends_with("no stage set it\n"));
}

#[test]
fn colours_only_where_asked() {
    let folder = news();
    let is_coloured = |variables: &[(&str, &str)]| {
        let mut command = folder.command("trace p.yaml in.jsonl");
        Ran::of(command.env_clear().envs(variables.iter().copied())).stdout.contains('\u{1b}')
    };
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
    assert!(!is_coloured(&[]));
}

#[test]
fn the_manual_shows_what_is_printed() {
    let manual = include_str!("../../../../docs/trace.md");
    let blocks = |kind: &'static str| {
        manual.split("```").filter_map(move |block| block.strip_prefix(kind)?.strip_prefix('\n'))
    };
    let folder = Folder::new(blocks("yaml").next().unwrap())
        .with("in.jsonl", blocks("jsonl").next().unwrap())
        .with("wrong.yaml", blocks("yaml").nth(1).unwrap());
    let untimed = |text: &str| {
        Vec::from_iter(text.lines().map(|line| line.split("  [").next().unwrap().to_owned()))
    };
    assert_eq!(blocks("console").count(), 3);
    for block in blocks("console") {
        let (command, printed) = block.split_once('\n').unwrap();
        let ran = folder.run(command.strip_prefix("$ weirline ").unwrap()).exits(0);
        assert_eq!(untimed(&(ran.stderr + &ran.stdout)), untimed(printed));
    }
}
