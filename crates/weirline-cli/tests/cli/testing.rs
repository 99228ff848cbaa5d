//! `weirline test`.

use std::io::ErrorKind;
use std::net::TcpListener;

use insta::assert_snapshot;

use crate::support::{Folder, Ran};

pub const MANUAL: &str = include_str!("../../../../docs/testing.md");

/// The fenced block of the manual that starts with this text.
pub fn block(start: &str) -> &'static str {
    let mut blocks =
        MANUAL.split("```").skip(1).step_by(2).map(|it| it.split_once('\n').unwrap().1);
    blocks.find(|block| block.starts_with(start)).unwrap()
}

#[test]
fn of_two_cases_one_fails_with_its_field_and_both_values() {
    let folder = Folder::new(
        "name: greeting
inputs: [absent.jsonl]
stages:
  - trim: { from: t }
  - lowercase: { from: t }
outputs: [out.jsonl]
tests:
  - { name: small letters, input: { id: a, t: ' Hi ' }, expect: { fields: { t: hi } } }
  - { name: capitals, input: { id: a, t: ' Hi ' }, expect: { fields: { t: HI } } }
",
    );
    assert_snapshot!(folder.run("test p.yaml").exits(3).stdout);
    assert_eq!(folder.names(), ["p.yaml"]);
}

#[test]
fn each_kind_of_expectation_can_fail() {
    let long = "a".repeat(500);
    let folder = Folder::new(&format!(
        "name: kinds
stages:
  - {{ id: drafts, discard: {{}}, when: {{ exists: draft }} }}
  - date: {{ from: at }}
  - split: {{ from: parts }}
tests:
  - {{ name: subset, input: {{ a: {{ b: 1.0, c: 2 }} }}, expect: {{ fields: {{ a.b: 1, a.c: '2', d: null }} }} }}
  - {{ name: absent, input: {{ a: null }}, expect: {{ absent: [a, b] }} }}
  - {{ name: whole, input: {{ a: 1.0, b: 2 }}, expect: {{ document: {{ a: 1, c: 3 }} }} }}
  - {{ name: long, input: {{ a: {long}b{long} }}, expect: {{ fields: {{ a: {long}c }} }} }}
  - {{ name: not delivered, input: {{ draft: 1 }}, expect: {{ absent: a }} }}
  - {{ name: not discarded, input: {{}}, expect: {{ discarded: true }} }}
  - {{ name: a delete, input: {{ draft: 1 }}, action: delete, expect: {{ discarded: true }} }}
  - {{ name: other stage, input: {{ draft: 1 }}, expect: {{ discarded: {{ by: date }} }} }}
  - {{ name: other rejecter, input: {{ at: [[]] }}, expect: {{ rejected: {{ by: split }} }} }}
  - {{ name: other cause, input: {{}}, stand_in: {{ date: {{ fail: late }} }}, expect: {{ rejected: {{ cause: early }} }} }}
  - {{ name: count, input: {{ parts: [1, 2] }}, expect: {{ children: 3 }} }}
  - {{ name: child, input: {{ id: a, parts: [1, 2] }}, expect: {{ children: [{{}}, {{ fields: {{ parts: 3 }} }}] }} }}
  - {{ name: no file, input: {{ at: x }}, attach: gone.pdf, expect: {{ rejected: true }} }}
"
    ));
    assert_snapshot!(folder.run("test p.yaml").exits(3).stdout);
}

#[test]
fn stand_ins_obey_the_stage_settings_and_nothing_is_contacted() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let folder = Folder::new(&format!(
        "name: outside
stages:
  - {{ id: page, fetch: {{ url: 'http://{}/' }}, on_error: skip, retry: 50, when: {{ exists: url }} }}
  - extract: {{}}
  - {{ id: enrich, remote: {{}}, when: {{ exists: rich }} }}
tests:
  - {{ name: attaches, input: {{ url: 1 }}, stand_in: {{ page: {{ attach: {{ text: Hello }} }} }}, expect: {{ fields: {{ text: Hello }} }} }}
  - {{ name: comes with a file, input: {{}}, attach: note.txt, expect: {{ fields: {{ text: Noted }} }} }}
  - {{ name: is skipped, input: {{ url: 1 }}, stand_in: {{ page: {{ fail: '503' }} }}, expect: {{ document: {{ url: 1 }} }} }}
  - {{ name: is passed over, input: {{}}, stand_in: {{ page: {{ set: {{ a: 1 }} }} }}, expect: {{ absent: a }} }}
  - {{ name: edits, input: {{ rich: 1 }}, stand_in: {{ enrich: {{ set: {{ a.b: 1 }}, remove: rich }} }}, expect: {{ document: {{ a: {{ b: 1 }} }} }} }}
  - {{ name: discards, input: {{ rich: 1 }}, stand_in: {{ enrich: {{ discard: true }} }}, expect: {{ discarded: {{ by: enrich }} }} }}
  - {{ name: lacks one for fetch, input: {{ url: 1 }}, expect: {{ fields: {{ url: 1 }} }} }}
  - {{ name: lacks one for remote, input: {{ rich: 1 }}, expect: {{ rejected: true }} }}
",
        listener.local_addr().unwrap()
    ));
    assert_snapshot!(folder.with("note.txt", "Noted").run("test p.yaml").exits(3).stdout);
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn check_places_the_mistakes_of_a_test() {
    let mistakes = [
        "input: {}",
        "input: {}, expect: {}",
        "input: {}, expect: { fields: {} }",
        "input: [1], expect: { absent: a }",
        "input: {}, expect: { feilds: { a: 1 } }",
        "input: {}, expect: { discarded: false }",
        "input: {}, expect: { discarded: true, absent: a }",
        "input: {}, expect: { rejected: { by: dropp } }",
        "input: {}, expect: { rejected: { caus: x } }",
        "input: {}, expect: { children: 0 }",
        "input: {}, expect: { absent: a }, stand_in: { dorp: {} }",
        "input: {}, expect: { absent: a }, stand_in: { drop: { fail: x, discard: true } }",
        "input: {}, expect: { absent: a } }\n  - { name: a, input: {}, expect: { absent: a }",
    ];
    let said = mistakes.map(|test| {
        let file =
            format!("stages: [{{ id: drop, discard: {{}} }}]\ntests:\n  - {{ name: a, {test} }}\n");
        Folder::new(&file).run("check p.yaml").exits(1).stderr
    });
    assert_snapshot!(said.concat());
}

#[test]
fn a_file_without_tests_does_not_pass() {
    for file in ["stages: []", "tests: []"] {
        Folder::new(file).run("test p.yaml").exits(1).says("p.yaml has no tests");
    }
}

#[test]
fn only_the_variables_of_stages_are_needed_and_none_is_shown() {
    let folder = Folder::new(
        "stages: [set: { fields: { key: '${WEIRLINE_KEY}' } }]
outputs: ['${WEIRLINE_UNSET}.jsonl']
tests: [{ name: a, input: {}, expect: { fields: { key: other } } }]
",
    );
    let folder = folder.with("old.yaml", "stages: []").with("in.jsonl", "{}");
    let secret = format!("plum\"7\\{}", "kettle".repeat(40));
    for command in
        ["test p.yaml", "diff old.yaml p.yaml in.jsonl", "diff p.yaml old.yaml in.jsonl --json"]
    {
        folder.run(command).exits(1).says("p.yaml:1:32: the environment variable `WEIRLINE_KEY`");
        let ran = Ran::of(folder.command(command).env("WEIRLINE_KEY", &secret));
        assert!(ran.stdout.contains("\"${WEIRLINE_KEY}\""), "{}{}", ran.stdout, ran.stderr);
        assert!(!ran.stdout.contains("plum") && !ran.stderr.contains("plum"));
    }
}

#[test]
fn the_manual_and_the_example_give_what_they_show() {
    let ran = Folder::new(block("name: pages")).run("test p.yaml").exits(3);
    assert_eq!(block("$ weirline test").split_once('\n').unwrap().1, ran.stdout);
    let news = Folder::new(include_str!("../../../../examples/news/pipeline.yaml"));
    assert!(news.run("test p.yaml").exits(0).stdout.ends_with("4 passed + 0 failed\n"));
}

#[test]
fn absent_looks_into_a_list_of_objects() {
    let tests = "tests: [{ name: t, input: { to: [{ name: A }, { email: x }] }, expect: { absent: to.email } }]";
    let failed = Folder::new(tests).run("test p.yaml").exits(3).stdout;
    assert!(failed.contains("field `to.email`") && failed.contains("found     \"x\""), "{failed}");
    Folder::new(&format!("stages: [remove: {{ fields: [to.email] }}]\n{tests}"))
        .run("test p.yaml")
        .exits(0);
}
