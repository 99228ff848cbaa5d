use weirline_documents::{Document, Fate};

use crate::{fate, load, try_load};

fn file(source: &str) -> String {
    format!(
        "stages:\n  - script:\n      source: |\n        {}\n",
        source.replace('\n', "\n        ")
    )
}

fn run(source: &str, line: &str) -> String {
    fate(&load(&file(source)), line)
}

#[test]
fn what_a_script_leaves_alone_keeps_its_spelling() {
    let line =
        r#"{"big":123456789012345678901234567890,"o":{"z":1.50,"a":[1e3,null]},"s":"\u00e5"}"#;
    assert_eq!(run("for key in doc.keys() { doc[key] = doc[key]; }", line), line);
    assert_eq!(
        run("doc.o.b = doc.remove(\"big\"); doc.s = doc.o.z;", line),
        r#"{"o":{"z":1.50,"a":[1e3,null],"b":123456789012345678901234567890},"s":1.50}"#
    );
    assert!(run("doc.big += 1", line).starts_with("rejected"));
}

#[test]
fn only_changes_are_edits_and_reads_are_recorded() {
    let file = load(&file("doc.a = 1; doc.b = doc.c + 1; doc.gone = ();"));
    let document = Document::parse(br#"{"a":1,"c":2,"d":3}"#).unwrap();
    let Fate::Kept(kept) = file.pipeline().process(document) else { panic!() };
    let edits = kept.edits().next().unwrap();
    assert_eq!(Vec::from_iter(edits.edits().iter().map(|it| it.path().to_string())), ["b"]);
    assert_eq!(Vec::from_iter(edits.reads().iter().map(ToString::to_string)), ["c"]);
}

#[test]
fn fields_are_set_changed_in_place_and_removed() {
    for (source, output) in [
        ("doc.l = \"a-b\"; doc.l.replace(\"-\", \"\");", r#"{"l":"ab","n":null}"#),
        ("doc.l.push(2); doc.remove(\"n\");", r#"{"l":[1,2]}"#),
        ("doc.tag = 5; doc.t = doc.tag; doc.tag = \"x\";", r#"{"l":[1],"n":null,"tag":"x","t":5}"#),
        ("if \"y\" !in doc { doc.x = doc.n; doc.y = 0; }", r#"{"l":[1],"n":null,"x":null,"y":0}"#),
        (
            "doc.set_null(\"l\"); doc[\"a.b\"] = parse_json(\"[2.5]\");",
            r#"{"l":null,"n":null,"a.b":[2.5]}"#,
        ),
    ] {
        assert_eq!(run(source, r#"{"l":[1],"n":null}"#), output, "{source}");
    }
}

#[test]
fn a_script_discards_or_fails() {
    assert_eq!(run("try { discard() } catch { }", "{}"), "discarded by script");
    assert_eq!(run("\nthrow \"no\";", "{}"), "rejected by script: no (line 2 of the script)");
    assert!(run("doc = #{}", "{}").contains("replaces `doc`"));
    assert!(run("doc.x = 0.0 / 0.0", "{}").contains("cannot set `x`"));
}

#[test]
fn mistakes_are_found_at_load_with_their_line() {
    for (source, message) in [
        ("let x = ;", "in line 2 of the script"),
        ("doc.a = dok.b;", "dok"),
        ("doc.a = doc.b.to_lowr();", "did you mean `to_lower`"),
        ("doc.a = doc.b.regex_find(\"(\");", "the pattern cannot be used"),
        ("print(1);", "cannot `print`"),
        ("import \"other\" as other;", "import"),
        ("eval(\"1\");", "eval"),
    ] {
        let error = try_load(&file(&format!("doc.ok = 1;\n{source}"))).unwrap_err();
        assert!(error.to_string().lines().next().unwrap().contains(message), "{error}");
        assert_eq!(error.place().unwrap().0, 5, "{error}");
    }
}

#[test]
fn a_script_is_stopped_at_its_limits() {
    for source in ["loop { try { loop {} } catch {} }", "Fn(\"sleep\").call(1000)"] {
        let endless = load(&(file(source) + "    timeout: 20ms\n"));
        assert!(fate(&endless, "{}").starts_with("rejected"));
    }
    let squared = "let s = \"x\"; s.pad(100000, \"x\"); s.replace(\"x\", s);";
    assert!(run(squared, "{}").contains("limit of size"));
    assert!(run("fn f(n) { f(n + 1) } f(0)", "{}").contains("too deeply"));
    assert!(run("let s = \"x\"; loop { s += s; }", "{}").contains("limit of size"));
    assert!(run("let l = []; for _n in 0..300 { l = [l]; } doc.l = l;", "{}").contains("nested"));
}

#[test]
fn the_examples_of_the_manual_give_the_values_it_shows() {
    let rows = include_str!("../../../../docs/scripts.md").lines().filter_map(|row| {
        let (call, rest) = row.strip_prefix("| `")?.split_once("` | `")?;
        Some((call, rest.split_once('`')?.0))
    });
    let run = |(call, value)| {
        assert_eq!(run(&format!("doc.v = {call};"), "{}"), format!(r#"{{"v":{value}}}"#));
    };
    assert!(rows.map(run).count() > 10);
}

#[test]
fn slips_that_would_lose_or_misjudge_a_value_fail() {
    let line = r#"{"t":" a ","l":[2,1],"p":"25"}"#;
    for (source, cause) in [
        ("doc.t = doc.t.trim();", "`t` would be replaced by nothing"),
        ("doc.l = doc.l.sort();", "`l` would be replaced by nothing"),
        ("doc.t = doc.titel;", "`t` would be replaced by nothing"),
        (r#"doc.t = doc.titel + " x";"#, "a missing field cannot be joined"),
        ("if doc.p > 10 { discard(); }", "`>` is given text and a number"),
        ("if 25.0 == doc.p { discard(); }", "`==` is given text and a number"),
    ] {
        let fate = run(source, line);
        assert!(fate.starts_with("rejected") && fate.contains(cause), "{source}: {fate}");
    }
    assert_eq!(run("doc.fresh = doc.none; if doc.t == 0 { discard(); }", line), line);
}

#[test]
fn json_as_text_keeps_its_digits_and_its_order() {
    let object = r#"{"z":19.90,"a":0.12345678901234567890123}"#;
    let [parsed, text] = [object.into(), serde_json::to_string(object).unwrap()]
        .map(|value: String| format!(r#"{{"o":{value}}}"#));
    assert_eq!(run("doc.o = parse_json(doc.o);", &text), parsed);
    assert_eq!(run("doc.o = doc.o.to_json();", &parsed), text);
}
