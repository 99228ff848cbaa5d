//! The rules of Hydra that its recorded cases do not show.

use serde_json::{Value, json};
use weirline_documents::hydra::{Configuration, Imported, import};

use crate::{fate, load};

fn try_import(stages: &[(&str, &str)]) -> Result<Imported, String> {
    let configuration = |&(name, text): &(&str, &str)| Configuration {
        name: name.into(),
        text: text.replace('@', "stageClass: com.findwise.hydra.stage."),
    };
    import(&Vec::from_iter(stages.iter().map(configuration))).map_err(|error| error.to_string())
}

fn run(stages: &[(&str, &str)], line: &str) -> String {
    let imported = try_import(stages).unwrap();
    assert!(!imported.yaml.contains("remote"), "{}", imported.yaml);
    fate(&load(&imported.yaml), line)
}

/// The field `out` after one stage.
fn out(config: &str, input: Value) -> Value {
    let line = run(&[("stage", config)], &input.to_string());
    serde_json::from_str::<Value>(&line).unwrap_or_else(|_| panic!("{config}: {line}"))["out"]
        .take()
}

#[test]
fn json_is_read_as_leniently_as_hydra_reads_it() {
    let config = "\u{FEFF}# note\n{ @SetStaticFieldStage; /* x */ 'fieldValueMap' => { a = TRUE, \
                  b: [007, +1, .5,], c: 1, c: \"\\d\n\\ud83d\\ude42\" } // end\n}";
    assert_eq!(run(&[("s", config)], "{}"), r#"{"a":true,"b":[7,1,0.5,null],"c":"d\n🙂"}"#);
    for wrong in ["{a: 1,}", "{a: }", "{} x", "{a: http://x}", "[]", "", &"{a:".repeat(9999)] {
        assert!(try_import(&[("s", wrong)]).unwrap_err().starts_with("stage `s`: line 1, column"));
    }
}

#[test]
fn text_stays_text() {
    for text in ["${HOME}", "$${a", "{{a}}", "a\"#\\'\n\u{2028}\u{7f} {", "null", "1", "", "a: #b"]
    {
        for policy in ["OVERWRITE", "ADD"] {
            let map = json!({ format!("{text}.x"): text, "if": [text], "tag": { text: text } });
            let config = format!(
                "{{ @SetStaticFieldStage, overwritePolicy: {policy}, fieldValueMap: {map} }}"
            );
            assert_eq!(serde_json::from_str::<Value>(&run(&[("s", &config)], "{}")).unwrap(), map);
        }
    }
}

#[test]
fn a_null_field_is_missing() {
    let copy = "{ @CopyStage, map: { a: b, c: d }, query: { exists: { a: false } } }";
    assert_eq!(run(&[("s", copy)], r#"{"a":null,"b":1,"c":2}"#), r#"{"b":1,"c":2,"d":2}"#);
}

#[test]
fn touched_means_that_a_stage_ran() {
    let first = "{ @RemoveFieldsStage, removeFields: [a], query: { equals: { a: 1 } } }";
    let idle = "{ @CopyStage, map: { absent: x }, query: { touched: { first: true } } }";
    let last =
        "{ @SetStaticFieldStage, fieldValueMap: { z: 1 }, query: { touched: { idle: true } } }";
    let stages = [("last", last), ("idle", idle), ("first", first)];
    assert_eq!(run(&stages, r#"{"a":1}"#), r#"{"z":1}"#);
    assert_eq!(run(&stages, r#"{"a":2}"#), r#"{"a":2}"#);
}

#[test]
fn a_stage_follows_the_one_that_makes_the_field_it_waits_for() {
    let second = "{ @CopyStage, map: { b: c }, query: { exists: { b: true } } }";
    let stages = [("second", second), ("first", "{ @CopyStage, map: { a: b } }")];
    assert_eq!(run(&stages, r#"{"a":1}"#), r#"{"a":1,"b":1,"c":1}"#);
}

#[test]
fn cycles_and_unknown_names_are_told() {
    let after =
        |name| format!("{{ @CopyStage, map: {{a: b}}, query: {{ touched: {{ {name}: true }} }} }}");
    let error = try_import(&[("c", &after("a")), ("a", &after("b")), ("b", &after("a"))]);
    assert!(error.unwrap_err().contains(": `a` waits for `b` waits for `a`;"));
    let imported = try_import(&[("clean", &after("feed")), ("b", &after("claen"))]).unwrap();
    assert!(imported.notes[0].contains("`feed`") && imported.notes[1].contains("mean `clean`?"));
}

#[test]
fn patterns_mean_what_they_mean_in_java() {
    for (pattern, text, matches) in [
        (r"\d+|\s", "1٢\u{a0}3", json!(["1", "3"])),
        (r"(?i)[k-m]å|s", "Kå KÅ S ſ", json!(["Kå", "S"])),
        (r"(?iu)å", "Å", json!(["Å"])),
        (r"(a(?i)b)c", "aBc aBC", json!(["aBc"])),
        (r"\w$", "a\nb\r\n", json!(["b"])),
        (r"(?m)^\w$", "a\r\nb\rc", json!(["a", "b", "c"])),
        (r"\Q1+1\E+", "1+11 11", json!(["1+11"])),
        (r"a++a|b{1,2}+", "aaabb", json!(["bb"])),
        (r"(?<n>.)\k<n>\1", "aabbb", json!(["bbb"])),
        (r"[a-f&&[^c]]+|[]\-~]", "abcd]~", json!(["ab", "d", "]", "~"])),
        (r"[^\W\d]+\b", "ab 12 c", json!(["ab", "c"])),
        (r"\p{Lu}\p{Alpha}\P{IsLatin}", "Åa1 Åå1", json!(["Åa1"])),
        (r"(?x) a \  b # c", "a b", json!(["a b"])),
        (r"(?-s).+", "a\rb", json!(["a", "b"])),
        (r"\<\u00e5\x41\0101\h}", "<åAA }", json!(["<åAA }"])),
        (r"(?<=^|,)[^,]*", "a,,b", json!(["a", "", "b"])),
        (r"b*", "åb", json!(["", "b", ""])),
        (r"(?x)[a - c]+", "abc- d", json!(["abc"])),
        ("(?x)[a #1\n - #2\n c x -]+", "abcx- d", json!(["abcx-"])),
        (r"[a&\v]+", "a&\nb", json!(["a&\n"])),
        (r"(?i)\p{IsLowercase}+", "aÉǅª1", json!(["aÉǅª"])),
        (r"(?i)\p{IsUppercase}+", "aÉǅª1", json!(["aÉǅª"])),
        (r"(?i)\p{javaLowerCase}\P{javaUpperCase}", "aÉ1", json!(["É1"])),
        (r"(?iU)\p{Lower}+", "aÉǅª1", json!(["aÉǅª"])),
        (r"(?i)\p{gc=Lu}+", "aÉǅª1", json!(["aÉǅ"])),
        (r"(?U-u)(?i)é", "éÉ", json!(["é"])),
        (r"(?u)(?-U)(?i)é", "éÉ", json!(["é"])),
        (r"(?iU)é", "éÉ", json!(["é", "É"])),
        (r"(?iu)[\w]", "k\u{212a}ſ", json!(["k"])),
        (r"(?iu)[\W]", "k\u{212a}s", json!(["\u{212a}"])),
        (r"(?iu)[^\da-zа-я]", "K\u{212a}Я1É", json!(["É"])),
        (r"(?iu)i|σ", "Iİı Σς", json!(["I", "İ", "ı", "Σ", "ς"])),
        (r"(?i)[X-c]+", "xzACdé", json!(["xzAC"])),
        (r"\R{2}", "a\r\nb\n\n", json!(["\n\n"])),
        (r"(\R){2}", "a\r\nb\n\n", json!(["\n\n"])),
        (r"a\R?\n", "a\r\n a\n\n", json!(["a\n\n"])),
        (r"a\R\n|b(?:\R)?\n", "a\r\nb\r\n", json!(["a\r\n", "b\r\n"])),
        (r"(?i)<(\w+)>.*</\1>", "<b>é</B>", json!(["<b>é</B>"])),
        (r"(?i)(k)\1", "kx kK", json!(["kK"])),
        (r"(?iu)(é) \1", "é É", json!(["é É"])),
    ] {
        let rule =
            json!({ "inField": "in", "outField": "out", "regex": pattern, "substitute": "$0" });
        let config =
            format!("{{ @RegexStage, concatenateMatches: false, regexConfigs: [{rule}] }}");
        assert_eq!(out(&config, json!({ "in": text })), matches, "{pattern}");
    }
}

#[test]
fn a_pattern_that_would_match_otherwise_stays_remote() {
    for (patterns, cause) in [
        (&["[a&&]", "[&&a]", "[^&&a]", "[a&&&b]", "(?x)[a&& ]"][..], "a set on each side"),
        (&[r"[\v-z]", "(?x)[a& &b]"], "is unclear in a class"),
        (&[r"(?i)(é) \1", r"(?i)(.)\1", r"(?i)(?<n>\S)\k<n>", r"(?i)(\h)\1"], "needs `(?iu)`"),
        (&["a{2,1}", "a{,1}", "a{+1}", "a{1,b}"], "no valid count"),
    ] {
        for pattern in patterns {
            let config = format!("{{ @RemoveFieldsStage, removeFields: [{}] }}", json!(pattern));
            let imported = try_import(&[("s", &config)]).unwrap();
            assert!(imported.yaml.contains("remote"), "{pattern}");
            assert!(imported.notes[0].contains(cause), "{}", imported.notes[0]);
        }
    }
}

#[test]
fn an_anchored_pattern_takes_a_long_text() {
    let config = "{ @DocumentDiscardStage, discardConfigs: [{ field: a, regex: '^.*y$' }] }";
    let line = json!({ "a": "x".repeat(1_100_000) + "y" }).to_string();
    assert_eq!(run(&[("s", config)], &line), "discarded by s");
}

#[test]
fn values_are_printed_and_added_as_in_java() {
    let merge =
        |more| format!("{{ @MergeFieldsStage, outputField: out, fromFields: [b, '.*'] {more} }}");
    let input = json!({ "a": [[1.0, null, []], 1e-7, 12345678.5, 0.001], "b": { "k": "v" } });
    assert_eq!(out(&merge(""), input), "{k=v} [1, null, []] 1.0E-7 1.23456785E7 0.001");
    let input = json!({ "a": [0.5, 0.5, "x", 2] });
    assert_eq!(out(&merge(", additionIfNumbers: true"), input), "1.0 x 2");
}

#[test]
fn selectors_mean_what_they_mean_in_jsoup() {
    let html = "<base href='http://h/a/b'><div id=1 data-x=Å><p class=Big>one<b>two</b></p><p>3</p>\
                <pre>a\n b</pre>c&nbsp;d<br>e</div><a href=../c?d>x</a>";
    for (selector, found) in [
        ("P.big", json!(["onetwo"])),
        ("#1", json!(["onetwo 3 a\n b c\u{a0}d e"])),
        ("div > :gt(0):lt(2)", json!(["3"])),
        ("p[class!=big], a[href^=..]", json!(["3", "x"])),
        ("p:has(b)", json!(["onetwo"])),
        ("p:not(:contains(TWO))", json!(["3"])),
        (":containsOwn(two)", json!(["two"])),
        (r"p:matches(^\d$)", json!(["3"])),
        (r"[href~=\?d]", json!(["x"])),
        ("[^data-] > p + p", json!(["3"])),
        ("div[data-x=å] b", json!(["two"])),
        ("p:contains(one) + p, b", json!(["two", "3"])),
    ] {
        let rule = json!({ "selector": selector, "fieldname": "out" });
        let config =
            format!("{{ @webstages.JsoupSelector, htmlField: h, jSoupConfigs: [{rule}] }}");
        assert_eq!(out(&config, json!({ "h": html })), found, "{selector}");
    }
    let config = "{ @webstages.JsoupAttrSelector, htmlField: h, \
                  jSoupConfigs: [{ selector: a, fieldname: out, attribute: 'abs:href' }] }";
    assert_eq!(out(config, json!({ "h": html })), json!(["http://h/c?d"]));
}

#[test]
fn what_cannot_be_translated_stays_remote_with_its_reason() {
    let config = r"{ @RemoveFieldsStage, removeFields: ['\\p{InGreek}'], processingTimeout: 50 }";
    let imported = try_import(&[("s", config)]).unwrap();
    assert!(imported.yaml.contains(r"removeFields: ['\p{InGreek}']"), "{}", imported.yaml);
    assert!(imported.notes[0].contains("the block `InGreek`"));
    assert_eq!(load(&imported.yaml).pipeline().stage_counts()[1].kind, "remote");
    assert!(try_import(&[("s", "{ @tika.TikaStage, addLanguage: 'no' }")]).is_err());
}

#[test]
fn a_pattern_that_looks_for_a_login_is_no_secret() {
    for pattern in [r"://([^:]+):([^\x40]+)@", r"://\w+:\w+@", "://.*:.*@(?=c)"] {
        let rule =
            json!({ "inField": "in", "outField": "out", "regex": pattern, "substitute": "$0" });
        let class = "com.findwise.hydra.stage.RegexStage";
        let text = json!({ "stageClass": class, "regexConfigs": [rule] }).to_string();
        let imported = import(&[Configuration { name: "stage".into(), text }]).unwrap();
        let line = fate(&load(&imported.yaml), r#"{"in":"ftp://a:b@c"}"#);
        assert!(line.contains(r#""out":"://a:b@""#), "{pattern}: {line}");
    }
}
