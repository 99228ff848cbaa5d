//! The warnings of `weirline check`.

use crate::support::{Folder, Ran};

fn check(stages: &str) -> Ran {
    let folder = Folder::new(&format!(
        "stages:\n- {}\n",
        stages.replace("; ", "\n- ").replace(" & ", "\n  ")
    ));
    Ran::of(folder.command("check p.yaml").env("FIELD", "a")).exits(0)
}

#[test]
fn names_the_place_and_the_stage_to_blame() {
    let ran = check(
        "set: { fields: { site: a } }; remove: { fields: [draft] }; rename: { from: body, to: text }; \
         trim: { from: body } & when: { not: { equals: { draft.state: new } } }; \
         keep: { fields: [text, site] }; set: { fields: { site: '{{url}}' } }; discard: {}; \
         trim: { from: text }",
    );
    insta::assert_snapshot!(ran.stderr + &ran.stdout);
}

#[test]
fn warns_of_what_is_surely_wrong() {
    for stages in [
        "remove: { pattern: 'tmp_.*' }; hash: { from: [b, tmp_a], to: c }",
        "keep: { fields: [a.b] }; trim: { from: a.c }",
        "remove: { fields: [a] }; discard: {} & when: { any: [exists: [b, a]] }",
        "remove: { fields: [a] }; fetch: { url: 'https://example.org/{{a}}' }",
        "copy: { from: x, to: a.b }; trim: { from: c }; set: { fields: { a: 1 } }",
    ] {
        let ran = check(stages);
        assert!(ran.stdout.ends_with(", 1 warning\n"), "{stages}: {}", ran.stderr);
    }
}

#[test]
fn is_silent_on_what_may_be_right() {
    for stages in [
        "remove: { fields: [a] } & when: { exists: b }; trim: { from: a }",
        "rename: { from: a, to: b } & on_error: skip; trim: { from: a }",
        "rename: { from: a, to: b, if_present: keep }; trim: { from: a }",
        "rename: { from: a, to: a.b }; trim: { from: a.b }",
        "remove: { fields: [a.b] }; copy: { from: a, to: c }",
        "remove: { fields: [a] }; copy: { from: b, to: a } & when: { exists: b }; trim: { from: a }",
        "remove: { fields: [a] }; script: { source: 'doc.a = 1' }; trim: { from: a }",
        "remove: { fields: [a] }; set: { fields: { a: 1, b: '{{a}}' } }",
        "remove: { fields: ['${FIELD}'] }; trim: { from: a }",
        "keep: { fields: [a.b], pattern: 'x.*' }; copy: { from: [a, a.b.c, xy], to: d }",
        "keep: { fields: [a] }; split: { from: a, position: n }; hash: { from: [id, parent_id, n], to: h }",
        "keep: { fields: [a] }; extract: {}; html: { from: text, title: t }; trim: { from: t }",
        "set: { fields: { a: default } }; copy: { from: b, to: a }",
        "set: { fields: { a: 1 } }; set: { fields: { a: 2 } } & when: { exists: b }",
        "set: { fields: { a: 1 } }; set: { fields: { a: 2 }, if_present: add }",
        "set: { fields: { a: 1 } }; set: { fields: { a: '{{a}}!' } }",
        "set: { fields: { a: 1 } }; merge: { pattern: 'a.*', to: b }; set: { fields: { a: 2 } }",
        "set: { fields: { id: 1 } }; split: { from: a }; set: { fields: { id: 2 } }",
        "copy: { from: b, to: a }; set: { fields: { a: 2 } }; discard: {} & when: { touched: copy }",
        "date: { from: a }; set: { fields: { a: valid } }",
        "discard: {} & when: { exists: a }; trim: { from: b }",
        "discard: {}; trim: { from: id } & when: { action: delete }",
    ] {
        assert_eq!(check(stages).stderr, "", "{stages}");
    }
}
