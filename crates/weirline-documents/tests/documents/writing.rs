use crate::run;

#[test]
fn numbers_keys_and_white_space_keep_their_bytes() {
    for line in [
        r#"{"id":"a","n":7305508620784263523,"m":123456789012345678901234567890,"e":1E999}"#,
        r#"{"id":"a","w":5.0,"p":19.90,"r":0.081}"#,
        r#"{"id":"a","doc.lang":"sv","doc":{"lang":"en"}}"#,
        r#" { "a" : 1, "a":2 ,	"\u00e9":"\/\u00e9" }"#.trim_start(),
    ] {
        assert_eq!(run("", line), line);
        assert_eq!(run("remove: { fields: [absent, a.b] }", line), line);
        assert_eq!(run("set: { fields: { k: 4 } }", line).replace(r#","k":4"#, ""), line);
    }
}

#[test]
fn copied_and_set_numbers_keep_their_spelling() {
    assert_eq!(
        run(
            "copy: { from: a, to: b }, set: { fields: { c: [123456789012345678901234567890, 5.0] } }",
            r#"{"a":19.90}"#
        ),
        r#"{"a":19.90,"b":19.90,"c":[123456789012345678901234567890,5.0]}"#
    );
}

#[test]
fn a_dotted_key_and_a_nested_field_are_two_fields() {
    let line = r#"{"doc.lang":"sv","doc":{"lang":"en"}}"#;
    assert_eq!(run(r"remove: { fields: [doc\.lang] }", line), r#"{"doc":{"lang":"en"}}"#);
    assert_eq!(run("remove: { fields: [doc.lang] }", line), r#"{"doc.lang":"sv","doc":{}}"#);
}

#[test]
fn old_keys_keep_their_order_and_new_ones_come_last() {
    let line = r#"{"id":"a","z":1,"b":{"y":2,"c":3}}"#;
    assert_eq!(
        run("set: { fields: { k: 4 } }", line),
        r#"{"id":"a","z":1,"b":{"y":2,"c":3},"k":4}"#
    );
    assert_eq!(
        run("set: { fields: { k: { z: 1, a: 2 }, b.a: 5, b.y: 6, z: 7, d: 8 } }", line),
        r#"{"id":"a","z":7,"b":{"y":6,"c":3,"a":5},"k":{"z":1,"a":2},"d":8}"#
    );
    assert_eq!(
        run("remove: { fields: [id] }, set: { fields: { id: b } }", line),
        r#"{"z":1,"b":{"y":2,"c":3},"id":"b"}"#
    );
}

#[test]
fn white_space_around_an_edit_stays() {
    let line = r#" { "a": 1, "b": { "c": 2 }, "d": 3 } "#;
    let remove = |fields: &str| run(&format!("remove: {{ fields: [{fields}] }}"), line);
    assert_eq!(remove("a"), r#" { "b": { "c": 2 }, "d": 3 } "#);
    assert_eq!(remove("b"), r#" { "a": 1, "d": 3 } "#);
    assert_eq!(remove("a, b, d"), " {  } ");
    assert_eq!(run("set: { fields: { b.c: 9 } }", line), line.replace('2', "9"));
}

#[test]
fn of_duplicate_keys_the_last_is_read_and_all_are_replaced() {
    let line = r#"{"a":1,"b":0,"\u0061":2}"#;
    assert_eq!(run("copy: { from: a, to: b }", line), r#"{"a":1,"b":2,"\u0061":2}"#);
    assert_eq!(run("set: { fields: { a: 3 } }", line), r#"{"a":3,"b":0}"#);
    assert_eq!(run("remove: { fields: [a] }", line), r#"{"b":0}"#);
}

#[test]
fn setting_below_a_value_that_is_no_object_fails_rather_than_lose_it() {
    let set = "set: { fields: { a.b.c: 1 } }";
    assert_eq!(run(set, r#"{"a":null}"#), r#"{"a":{"b":{"c":1}}}"#);
    assert_eq!(
        run(set, r#"{"a":{"b":[]}}"#),
        "rejected by set: cannot set `a.b.c`: `a.b` is a list, not an object; remove it first or \
         choose another field"
    );
}

#[test]
fn a_hundred_stages_edit_five_hundred_fields() {
    let object = |value: fn(usize) -> usize| {
        let fields: Vec<_> = (0..500).map(|n| format!("\"field_{n}\":{}", value(n))).collect();
        format!("{{{}}}", fields.join(","))
    };
    let copy = |n| format!("copy: {{ from: field_{}, to: field_{} }}", n * 4, n * 4 + 4);
    let stages: Vec<_> = (0..100).map(copy).collect();
    let expected = object(|n| if n % 4 == 0 && n <= 400 { 0 } else { n });
    let (stages, line) = (stages.join(","), object(|n| n));
    assert_eq!(run(&stages, &line), expected);

    let nest = |object: &str| format!(r#"{{"a":0,"a":{{"b":{object}}}}}"#);
    let written = run(&stages.replace("field_", "a.b.field_"), &nest(&line));
    assert_eq!(written, nest(&expected).replace(r#""a":0,"#, ""));
}

#[test]
fn a_late_stage_sees_the_edits_of_any_earlier_one_and_the_untouched_fields() {
    let set = |n| format!("copy: {{ from: kept, to: made_{n}.inner }}");
    let read = |n| format!("rename: {{ from: made_{n}.inner, to: moved_{n} }}");
    let stages = Vec::from_iter((0..60).map(set).chain((0..60).map(read)));
    let fields = (0..60).map(|n| format!(r#","made_{n}":{{}}"#));
    let fields = fields.chain((0..60).map(|n| format!(r#","moved_{n}":7"#)));
    let expected = format!(r#"{{"kept":7{}}}"#, String::from_iter(fields));
    assert_eq!(run(&stages.join(","), r#"{"kept":7}"#), expected);
}
