use crate::{SECRET, load, try_load};

fn first_line(yaml: &str) -> String {
    let message = try_load(yaml).expect_err(yaml).to_string();
    message.lines().next().unwrap().trim_start_matches("test.yaml:").to_owned()
}

/// The first line of the message for each file, as one text to pin.
fn report(files: impl IntoIterator<Item = String>) -> String {
    let cases = files.into_iter().map(|yaml| format!("{yaml:?}\n  {}\n", first_line(&yaml)));
    // Which kinds there are depends on the features.
    let kinds = Vec::from_iter(weirline_documents::Registry::standard().kinds()).join("`, `");
    cases.collect::<String>().replace(&kinds, "EVERY KIND")
}

#[test]
fn an_error_shows_the_place_the_line_and_a_hint() {
    let error = try_load("name: x\nstages:\n  - copy: { form: a, to: b }\n").unwrap_err();
    assert_eq!(error.place(), Some((3, 13)));
    assert_eq!(
        error.to_string(),
        "test.yaml:3:13: unknown key `form`; did you mean `from`?
 3 |   - copy: { form: a, to: b }
   |             ^"
    );
}

#[test]
fn mistakes_in_a_stage() {
    let stages = [
        "regx: {}",
        "translate: {}",
        "discard",
        "when: { exists: a }",
        "{ discard: {}, wehn: { exists: a } }",
        "{ copy: , from: a }",
        "{ discard: {}, set: {} }",
        "discard: { when: { exists: a } }",
        "discard: true",
        "{ discard: {}, on_error: ignore }",
        "{ discard: {}, when: }",
        "{ discard: {}, when: { equals: {} } }",
        "{ discard: {}, when: { equals: , exists: a } }",
        "{ discard: {}, when: lang == xx }",
        "{ discard: {}, when: { any: [not: { all: [equal: { a: 1 }] }] } }",
        "{ discard: {}, when: { not: { matches: { a: [b] } } } }",
        "{ discard: {}, when: { exists: [] } }",
        "{ discard: {}, when: { touched: discard } }",
        "copy: { from: a }",
        "copy: { from: a, to: [b] }",
        "copy: { from: a..b, to: b }",
        "copy: { from: a, from: b }",
        "set: { fields: [a] }",
        "remove: { fields: internal }",
        "hash: { from: a, algorithm: SHA-256 }",
        "hash: { from: a, algorithm: [md5] }",
        "regex: { from: a, pattern: 'a(b' }",
        "regex: { from: a, pattern: 'a(?=b)' }",
        r"regex: { from: a, pattern: '(a)\1' }",
        "regex: { from: a, pattern: '(a{9999}){9999}' }",
        r#"regex: { from: a, pattern: "\d" }"#,
        "date: { from: a, zone: Europe/Berlim }",
        "date: { from: a, zone: UTC+2 }",
        "date: { from: a, format: '%b %d %H:%M:%S' }",
        "date: { from: a, format: '%F', year: 2024 }",
        "date: { from: a, format: '%b %d', year: last }",
        "date: { from: a, format: dd/MM/yyyy }",
        "date: { from: a, format: ['%F', '%F %I:%M'] }",
        "date: { from: a, format: '%F %T %Z' }",
        "set: { fields: { a: '${UNSET}' } }",
        "set: { fields: { a: '${OPEN' } }",
        "set: { fields: { a: ${TOKEN} } }",
    ];
    insta::assert_snapshot!(report(stages.map(|stage| format!("stages:\n- {stage}"))));
}

#[test]
fn mistakes_in_the_file() {
    let files = [
        "",
        "# only a comment",
        "- discard: {}",
        "stage: []",
        "stages: { discard: {} }",
        "stages:\n\t- discard: {}",
        "stages: [{ id: a, discard: {} }, { id: a, discard: {} }]",
        "name: [a]",
        "name: ${TOKEN}",
        "name: !!str a",
        "name: a\n---\nname: b",
        "outputs: [json: { path: a }]",
        "outputs: [jsonl]",
        "outputs: [jsonl: { paht: a }]",
        "inputs: [jsonl: { path: [a] }]",
        "inputs: [jsonl: a.jsonl]",
    ];
    insta::assert_snapshot!(report(files.map(str::to_owned)));
}

#[test]
fn a_value_from_the_environment_is_never_shown() {
    for stage in [
        "regex: { from: a, pattern: '${BROKEN}' }",
        "copy: { from: '${BROKEN}', to: b }",
        "hash: { from: a, algorithm: '${TOKEN}' }",
        "remove: { fields: '${TOKEN}' }",
        "date: { from: a, format: ['${TOKEN} %b %d'] }",
        "'${TOKEN}': {}",
        "{ discard: {}, when: { touched: '${TOKEN}' } }",
    ] {
        let error = try_load(&format!("stages: [{stage}]")).unwrap_err();
        let shown = format!("{error} {error:?}");
        assert!(
            !shown.contains(SECRET) && first_line(&format!("stages: [{stage}]")).contains("${")
        );
    }
    let file = load("outputs: [jsonl: { path: '${TOKEN}/out' }]");
    assert!(!format!("{file:?}").contains(SECRET));
    assert_eq!(file.redact(&format!("cannot write {SECRET}/out")), "cannot write ${TOKEN}/out");
}

#[test]
fn a_file_that_swells_or_nests_without_end_is_refused() {
    let mut swelling = "a0: &a0 [x, x]\n".to_owned();
    for level in 1..40 {
        swelling += &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
    }
    assert!(first_line(&swelling).ends_with("more than a million values; use fewer"));
    assert!(first_line(&"- ".repeat(10_000)).contains("nested deeper than 64 levels"));
}

#[test]
fn a_file_saved_on_windows_loads() {
    assert_eq!(load("\u{FEFF}name: news\r\nstages:\r\n  - discard:\r\n").name(), "news");
    assert_eq!(load("stages:").name(), "test");
}

#[test]
fn a_table_that_cannot_show_a_delete_is_refused() {
    let file = |output: &str| crate::try_load(&format!("action_field: op\noutputs: [{output}]"));
    let error = file("csv: { path: o.csv, columns: [id] }").err().unwrap().to_string();
    assert!(error.contains("list `op` in its `columns`"), "{error}");
    assert!(file("csv: { path: o.csv, columns: [id, op] }").is_ok());
    assert!(file("{ csv: { path: o.csv, columns: [id] }, when: { action: add } }").is_ok());
}
