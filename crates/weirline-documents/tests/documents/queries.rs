use weirline_documents::{Action, Document, Fate};

use crate::{load, run};

fn holds(query: &str, line: &str) -> bool {
    run(&format!("{{ discard: {{}}, when: {{ {query} }} }}"), line) == "discarded by discard"
}

#[test]
fn each_operator_holds_where_it_should() {
    let line = r#"{"lang":"\u0065n","n":10,"none":null,"o":{"a":[1,"x"],"b":true}}"#;
    for (query, expected) in [
        ("equals: { lang: en, n: 10 }", true),
        ("equals: { lang: en, n: 11 }", false),
        ("equals: { n: '10' }", false),
        ("equals: { none: null }", true),
        ("equals: { absent: null }", false),
        ("equals: { o: { b: true, a: [1.0, x] } }", true),
        ("equals: { o: { b: true } }", false),
        ("equals: { o.a: [1] }", false),
        ("equals: { o.a: [1, x, 2] }", false),
        ("not_equals: { lang: de, absent: 1 }", true),
        ("not_equals: { lang: de, n: 10 }", false),
        ("exists: [none, o.b]", true),
        ("exists: lang.x", false),
        ("matches: { lang: '^en$', n: '0' }", true),
        ("matches: { o: a }", false),
        ("action: add", true),
        ("action: delete", false),
        ("all: [exists: n, exists: absent]", false),
        ("any: [exists: absent, exists: n]", true),
        ("not: { exists: absent }", true),
        ("exists: n, not: { exists: n }", false),
    ] {
        assert_eq!(holds(query, line), expected, "{query}");
    }
}

#[test]
fn numbers_are_compared_exactly() {
    for (a, b, expected) in [
        ("7305508620784263523", "7305508620784263522", false),
        ("123456789012345678901234567890", "1.2345678901234567890123456789e29", true),
        ("123456789012345678901234567890", "123456789012345678901234567891", false),
        ("100", "1E+2", true),
        ("100", "10.0", false),
        ("0.050", "5e-2", true),
        ("-0.0", "0", true),
        ("0", "0.1", false),
        ("-1", "1", false),
        ("1e999", "2e999", false),
    ] {
        assert_eq!(holds(&format!("equals: {{ n: {a} }}"), &format!("{{\"n\":{b}}}")), expected);
    }
}

#[test]
fn a_query_sees_earlier_edits() {
    let stages = "copy: { from: a, to: b }, { discard: {}, when: { touched: copy, exists: b } }";
    assert_eq!(run(stages, r#"{"a":1}"#), "discarded by discard");
    assert_eq!(run(stages, r#"{"b":1}"#), r#"{"b":1}"#);
}

#[test]
fn only_a_query_that_names_the_action_discards_a_delete() {
    let fate = |query: &str| {
        let delete = Document::parse(b"{}").unwrap().with_action(Action::Delete);
        load(&format!("stages: [{{ discard: {{}}, when: {query} }}]")).pipeline().process(delete)
    };
    assert!(matches!(fate("{ not: { exists: title } }"), Fate::Kept(_)));
    assert!(matches!(fate("{ action: delete }"), Fate::Discarded { .. }));
}
