use weirline_documents::{
    Document, Editor, Fate, FieldPath, Outcome, PipelineFile, Registry, Stage, StageError,
};

use crate::{SECRET, fate, load, run};

#[test]
fn a_pattern_that_makes_backtracking_explode_just_does_not_match() {
    let line = format!(r#"{{"t":"{}!"}}"#, "a".repeat(5000));
    assert_eq!(run(r"regex: { from: t, to: u, pattern: '^(\w+\s?)+$' }", &line), line);
}

#[test]
fn regex_reads_and_writes_text_with_escapes() {
    let regex = |pattern: &str| {
        run(&format!("regex: {{ from: t, pattern: '{pattern}' }}"), r#"{"t":"a\/\"\u00e9\"\nb"}"#)
    };
    assert_eq!(regex(r"/(.*\n)"), r#"{"t":"\"é\"\n"}"#);
    assert_eq!(regex("(x)|(b)"), r#"{"t":"b"}"#);
    assert_eq!(regex("é"), r#"{"t":"é"}"#);
}

#[test]
fn hash_digests_the_text_and_not_its_spelling() {
    for (algorithm, start, digits) in [
        (", algorithm: md5", "900150983cd24fb0", 32),
        (", algorithm: sha1", "a9993e364706816a", 40),
        ("", "ba7816bf8f01cfea", 64),
        (", algorithm: sha384", "cb00753f45a35e8b", 96),
        (", algorithm: sha512", "ddaf35a193617aba", 128),
    ] {
        let line = run(&format!("hash: {{ from: t{algorithm} }}"), r#"{"t":"a\u0062c"}"#);
        assert!(line[6..].starts_with(start) && line.len() == digits + 8, "{line}");
    }
}

#[test]
fn a_text_stage_passes_over_null_and_fails_on_an_object() {
    assert_eq!(run("hash: { from: t }", r#"{"t":null}"#), r#"{"t":null}"#);
    assert_eq!(
        run("hash: { from: t }", r#"{"t":["a",{}]}"#),
        "rejected by hash: `t` holds an object, not text; name a field with text or a list of texts"
    );
}

#[test]
fn a_failed_stage_leaves_no_edits() {
    let stage =
        |on_error| format!("{{ set: {{ fields: {{ x: 1, a.b: 2 }} }}, on_error: {on_error} }}");
    assert_eq!(run(&stage("skip"), r#"{"a":1}"#), r#"{"a":1}"#);
    assert_eq!(run(&stage("discard"), r#"{"a":1}"#), "discarded by set");
}

#[test]
fn counts_add_up_over_threads() {
    let file = load(
        "stages:
          - { discard: {}, when: { exists: drop } }
          - { date: { from: a }, on_error: skip }
          - { date: { from: b }, on_error: discard }
          - { date: { from: c }, id: strict }",
    );
    let lines = [r#"{"drop":1}"#, r#"{"a":"?","c":"2025-01-01"}"#, r#"{"b":"?"}"#, r#"{"c":"?"}"#];
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| lines.map(|line| fate(&file, line)));
        }
    });
    let counts = file.pipeline().stage_counts();
    let counts = counts.iter().map(|c| {
        (&*c.id, &*c.kind, [c.ran, c.changed, c.missing, c.discarded, c.failed, c.skipped])
    });
    assert_eq!(
        counts.collect::<Vec<_>>(),
        [
            ("discard", "discard", [3, 0, 0, 3, 0, 0]),
            ("date", "date", [9, 0, 6, 0, 0, 3]),
            ("date-2", "date", [9, 0, 6, 3, 0, 0]),
            ("strict", "date", [6, 3, 0, 0, 3, 0]),
        ]
    );
}

#[test]
fn variables_reach_stages_and_stay_out_of_causes() {
    assert_eq!(
        run("set: { fields: { a: 'Bearer ${TOKEN}', b: '$${TOKEN}' } }", "{}"),
        format!(r#"{{"a":"Bearer {SECRET}","b":"${{TOKEN}}"}}"#)
    );
    let cause = run("date: { from: t, format: '${TOKEN} %F' }", r#"{"t":"x"}"#);
    assert!(cause.contains("`${TOKEN} %F`") && !cause.contains(SECRET), "{cause}");
}

#[test]
fn anchors_and_merges_work() {
    let stages = "copy: &same { from: a, to: b }, copy: { <<: *same, to: c }";
    assert_eq!(run(stages, r#"{"a":1}"#), r#"{"a":1,"b":1,"c":1}"#);
}

/// Panics on a document that has the field.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Fragile {
    field: FieldPath,
}

impl Stage for Fragile {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        assert!(document.get(&self.field).is_none(), "it broke");
        Ok(Outcome::Done)
    }
}

fn with_fragile(yaml: &str) -> Result<PipelineFile, weirline_documents::LoadError> {
    PipelineFile::parse(yaml, "own.yaml", &Registry::standard().with::<Fragile>("fragile"))
}

#[test]
fn a_panic_in_a_stage_costs_one_document() {
    let file = with_fragile("stages: [fragile: { field: a }]").unwrap();
    assert_eq!(fate(&file, r#"{"a":1}"#), "rejected by fragile: panicked: it broke");
    assert_eq!(fate(&file, "{}"), "{}");
}

#[test]
fn edits_serialize_as_the_history_of_the_fields() {
    let file = load("stages: [copy: { from: a, to: b.c }, remove: { fields: [a] }]");
    let fate = file.pipeline().process(Document::parse(br#"{"a":1.50}"#).unwrap());
    let Fate::Kept(document) = fate else { panic!("{fate:?}") };
    assert_eq!(
        serde_json::to_string(&document.edits().collect::<Vec<_>>()).unwrap(),
        concat!(
            r#"[{"stage":"copy","reads":["a"],"edits":[{"path":"b.c","value":1.50}]},"#,
            r#"{"stage":"remove","reads":[],"edits":[{"path":"a"}]}]"#
        )
    );
}

#[test]
fn a_stage_of_ones_own_refuses_unknown_keys_unasked() {
    let error = with_fragile("stages: [fragile: { field: a, filed: b }]").unwrap_err();
    assert!(error.to_string().starts_with("own.yaml:1:31: unknown key `filed`; did you mean"));
}

#[test]
fn every_stage_and_parameter_is_described_in_its_schema() {
    let registry = Registry::standard();
    assert!(registry.kinds().any(|kind| kind == "set"));
    for kind in registry.kinds() {
        let schema = registry.schema(kind, &mut Default::default()).unwrap().to_value();
        assert!(schema["description"].is_string(), "{kind}");
        for (name, parameter) in schema["properties"].as_object().into_iter().flatten() {
            assert!(parameter["description"].is_string(), "{kind}.{name}");
        }
    }
}

#[test]
fn a_secret_that_one_stage_set_is_hidden_in_the_cause_of_another() {
    let fate = run("set: { fields: { k: '${TOKEN}' } }, date: { from: k }", "{}");
    assert!(fate.contains("${TOKEN}") && !fate.contains(crate::SECRET), "{fate}");
}
