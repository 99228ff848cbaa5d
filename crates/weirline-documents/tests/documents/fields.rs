//! The field stages, where their examples in the reference do not reach.

use crate::{run, try_load};

/// Each row is a stage, a line, and what comes out or, after `!`, a part of the cause.
fn check(rows: &str) {
    for row in rows.lines().map(str::trim).filter(|row| !row.is_empty()) {
        let [stage, line, expected] = row.split("  =>  ").collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let got = run(stage, line);
        match expected.strip_prefix('!') {
            Some(cause) => {
                assert!(got.starts_with("rejected") && got.contains(cause), "{row}\n{got}")
            }
            None => assert_eq!(got, expected, "{row}"),
        }
    }
}

#[test]
fn set_copy_and_rename_mind_what_is_there() {
    check(
        r#"
        set: { fields: { a: 1 }, if_present: fail }  =>  {"a":0}  =>  !`a` already has a value
        set: { fields: { a: 1 }, if_present: keep }  =>  {"a":""}  =>  {"a":1}
        set: { fields: { a: '{{b}}' }, if_present: keep }  =>  {"a":false}  =>  {"a":false}
        set: { fields: { a: [2, 3] }, if_present: add }  =>  {"a":1.0}  =>  {"a":[1.0,2,3]}
        set: { fields: { a: { b: ['{{t}}!', 1.50] } } }  =>  {"t":"\"{{t}}"}  =>  {"t":"\"{{t}}","a":{"b":["\"{{t}}!",1.50]}}
        set: { fields: { a: '{{{{t}}', b: '{{{t}}}' } }  =>  {"t":1}  =>  {"t":1,"a":"{{t}}","b":"{1}"}
        set: { fields: { a: '{{t}}' } }  =>  {"t":null}  =>  !needs `t`, which is missing
        set: { fields: { a: '{{t}}' } }  =>  {"t":[1]}  =>  !`t` is a list
        copy: { from: a, to: b }  =>  {"a":null}  =>  {"a":null,"b":null}
        copy: { from: [a, b], to: c }  =>  {"a":null,"b":0}  =>  {"a":null,"b":0,"c":0}
        rename: { from: a, to: b }  =>  {"a":1,"b":2}  =>  !`b` already has a value
        rename: { from: a, to: b, if_present: keep }  =>  {"a":1,"b":2}  =>  {"a":1,"b":2}
        rename: { from: a, to: a.b }  =>  {"a":{"b":1}}  =>  {"a":{"b":{"b":1}}}
        rename: { from: a.b, to: a, if_present: overwrite }  =>  {"a":{"b":1}}  =>  {"a":1}
    "#,
    );
}

#[test]
fn a_path_into_a_list_is_followed_or_refused() {
    check(
        r#"
        remove: { fields: [a.e] }  =>  {"a":[{"e":1,"n":1.0,"\u0065":2},[{"e":1}],"e",null]}  =>  {"a":[{"n":1.0},[{}],"e",null]}
        remove: { fields: [x.a.b.e] }  =>  {"x":{"a":[{"b":[{"e":1}]},{"b":{"e":1}}]}}  =>  {"x":{"a":[{"b":[{}]},{"b":{}}]}}
        remove: { fields: [a.e] }  =>  {"a":[ {"n": 1} ]}  =>  {"a":[ {"n": 1} ]}
        keep: { fields: [a.n, b.n, c, c.x] }  =>  {"a":[{"e":1,"n":{"z":1}},"e"],"b":"e","c":{"y":1},"d":1,"d":2}  =>  {"a":[{"n":{"z":1}}],"c":{"y":1}}
        copy: { from: a.e, to: b }  =>  {"a":[{"e":1}]}  =>  !`a` is a list
        hash: { from: a.e }  =>  {"a":[{"e":1}]}  =>  !`a` is a list
        hash: { from: a.e }  =>  {"a":[]}  =>  {"a":[]}
    "#,
    );
}

#[test]
fn a_pattern_matches_whole_names_also_of_new_fields() {
    check(
        r#"
        remove: { pattern: 'id|x"y' }  =>  {"id":1,"video":2,"x\"y":3}  =>  {"video":2}
        set: { fields: { t1.x: 1, u: 2 } }, remove: { pattern: ['t\d'] }  =>  {"t0":1}  =>  {"u":2}
        remove: { fields: [a1] }, set: { fields: { a2: 5, a3: 3 } }, merge: { pattern: 'a\d', to: m }  =>  {"a1":1,"a2":2}  =>  {"a2":5,"a3":3,"m":[5,3]}
    "#,
    );
}

#[test]
fn text_stages_apply_to_each_item() {
    check(
        r#"
        regex: { from: t, pattern: '\d' }  =>  {"t":["a12","x",null,3]}  =>  {"t":["1","3"]}
        regex: { from: t, pattern: '(?<n>\d)', replace: '$$$n$1x', all: false }  =>  {"t":["a12","x"]}  =>  {"t":["a$11x2","x"]}
        regex: { from: t, pattern: '', replace: '-' }  =>  {"t":"åb"}  =>  {"t":"-å-b-"}
        regex: { from: t, to: u, pattern: 'x', replace: '' }  =>  {"t":"a"}  =>  {"t":"a","u":"a"}
        date: { from: t }  =>  {"t":["2025-01-01",null]}  =>  {"t":["2025-01-01T00:00:00Z",null]}
        trim: { from: t, collapse: true }  =>  {"t":"a ©\u2003 b\tc\u0001 – d"}  =>  {"t":"a © b c\u0001 – d"}
        split_text: { from: t }  =>  {"t":["a\n b","","c"]}  =>  {"t":["a","b","c"]}
        map: { from: t, values: { a: 1 }, required: true }  =>  {"t":["a","b"]}  =>  !`b` in `t` is not in the map
        merge: { from: [a, b], to: a, zip: true }  =>  {"a":[1,2],"b":[null,"x"]}  =>  {"a":[[1,null],[2,"x"]],"b":[null,"x"]}
        merge: { from: [a, b], to: c, zip: true }  =>  {"a":[1,2],"b":[1]}  =>  !equally long
        parse_json: { from: t }  =>  {"t":["[1e400,\n\" a \"]",""]}  =>  {"t":[[1e400," a "],null]}
        parse_json: { from: t }  =>  {"t":"{} x"}  =>  !`t` is not JSON
    "#,
    );
    let deep = format!(r#"{{"t":"{}{}"}}"#, "[".repeat(256), "]".repeat(256));
    assert!(run("parse_json: { from: t }", &deep).contains("nested deeper"));
}

#[test]
fn several_fields_hash_alike_only_if_they_are_alike() {
    let digest = |line| run("hash: { from: [a, b], to: h }, keep: { fields: [h] }", line);
    let lines = [
        r#"{"a":"ab","b":"c"}"#,
        r#"{"a":"a","b":"bc"}"#,
        r#"{"a":"1"}"#,
        r#"{"b":"1"}"#,
        r#"{"a":1}"#,
    ];
    assert_eq!(std::collections::HashSet::from(lines.map(digest)).len(), lines.len());
    assert_eq!(
        digest(r#"{"a":{"y":[1, "\u0061"],"x":2}}"#),
        digest(r#"{"a":{"x":2,"y":[1,"a"]}}"#)
    );
}

#[test]
fn convert_never_loses_or_guesses() {
    check(
        r#"
        convert: { from: t, type: number }  =>  {"t":[" +1.50","-.5","1E400",0.10]}  =>  {"t":[1.50,-0.5,1E400,0.10]}
        convert: { from: t, type: number }  =>  {"t":"1.234,5"}  =>  !`decimal` and `thousands`
        convert: { from: t, type: number }  =>  {"t":"1,234"}  =>  !not a number
        convert: { from: t, type: number }  =>  {"t":"NaN"}  =>  !not a number
        convert: { from: t, type: number }  =>  {"t":true}  =>  !not a number
        convert: { from: t, type: number, decimal: ',' }  =>  {"t":"1.234"}  =>  !not a number
        convert: { from: t, type: number, decimal: ',', thousands: '.' }  =>  {"t":["1.234",1.234]}  =>  {"t":[1234,1.234]}
        convert: { from: t, type: number, thousands: ',' }  =>  {"t":"1,5"}  =>  !not a number
        convert: { from: t, type: number, thousands: ',' }  =>  {"t":"0,500"}  =>  !not a number
        convert: { from: t, type: number, thousands: ' ' }  =>  {"t":"1\u202f234 567"}  =>  {"t":1234567}
        convert: { from: t, type: integer }  =>  {"t":"007"}  =>  !leading zeros
        convert: { from: t, type: integer, drop_zeros: true }  =>  {"t":["007","00"]}  =>  {"t":[7,0]}
        convert: { from: t, type: integer }  =>  {"t":["12.0",1.5e3,"-100e-2"]}  =>  {"t":[12,1500,-1]}
        convert: { from: t, type: integer }  =>  {"t":"1.5"}  =>  !not a whole number
        convert: { from: t, type: integer }  =>  {"t":"1.000"}  =>  !may be in thousands
        convert: { from: t, type: integer }  =>  {"t":1e999999999}  =>  !exponent over 1000
        convert: { from: t, type: boolean }  =>  {"t":2}  =>  !not a boolean
        convert: { from: t, type: text }  =>  {"t":[19.90,true," "]}  =>  {"t":["19.90","true"," "]}
    "#,
    );
}

#[test]
fn parameters_that_cannot_work_refuse_the_file() {
    for (stage, cause) in [
        ("set: { fields: { a: '{{b' } }", "not closed"),
        ("set: { fields: { a: '{{b | upper}}' } }", "no filters"),
        ("regex: { from: a, pattern: '(a)', replace: '$2' }", "`$2` is no group"),
        ("hash: { from: [a, b] }", "add `to`"),
        ("keep: {}", "nothing to keep"),
        ("remove: { pattern: 'a)(b' }", "cannot be used"),
        ("convert: { from: a, type: number, thousands: '.' }", "cannot part thousands"),
    ] {
        let error = try_load(&format!("stages: [{stage}]")).unwrap_err().to_string();
        assert!(error.contains(cause), "{stage}: {error}");
    }
}

#[test]
fn case_changes_by_unicode_in_mixed_text() {
    let text = "AΣ ΟΔΟΣ ΣΑ The İ AΣ.b straße Ǆ END Å";
    for (stage, expected) in
        [("lowercase", text.to_lowercase()), ("uppercase", text.to_uppercase())]
    {
        let line = run(&format!("{stage}: {{ from: t }}"), &format!(r#"{{"t":"{text}"}}"#));
        assert_eq!(line, format!(r#"{{"t":"{expected}"}}"#));
    }
}

#[test]
fn map_reads_a_file_as_it_was_saved_or_names_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("codes.csv");
    let stage = format!("map: {{ from: c, file: '{}', key: code, value: name }}", path.display());
    let utf16 = "\u{FEFF}code\tname\r\n007\tÅ\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    for saved in [
        "code,name\n007,Å\n007,Å".into(),
        "\u{FEFF}Codes;\r\n\r\ncode;name\r\n7;B\r\n;\r\n007;\"Å\"\r\n".into(),
        Vec::from_iter(utf16),
    ] {
        std::fs::write(&path, saved).unwrap();
        assert_eq!(run(&stage, r#"{"c":"007"}"#), r#"{"c":"Å"}"#);
    }
    for (saved, cause) in [
        (&b"code,name\n1,a\n1,b\n"[..], "codes.csv:3: an earlier row gives `1` another value"),
        (b"Code,name\n1,a\n", "unknown column `code`"),
        (b"code,name\n1,\xC5\n", "`encoding`"),
        (b"code,name\n", "no rows"),
    ] {
        std::fs::write(&path, saved).unwrap();
        let error = try_load(&format!("stages: [{stage}]")).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
