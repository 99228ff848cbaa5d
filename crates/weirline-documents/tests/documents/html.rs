//! The `html` stage.

use serde_json::{Value, json};

use crate::{run, try_load};

fn read(parameters: &str, html: impl Into<Value>) -> Value {
    let line = json!({ "h": html.into() }).to_string();
    let out = run(&format!("html: {{ from: h, {parameters} }}"), &line);
    serde_json::from_str(&out).unwrap_or(Value::String(out))
}

#[test]
fn text_is_laid_out_alike_with_and_without_a_selector() {
    for (html, text) in [
        ("<b>Fish</b> &amp;   <i>chi</i>ps\r\n&euro;5&nbsp;å", "Fish & chips €5\u{a0}å"),
        ("one<br>two<p>three</p><p>four</p>five", "one\ntwo\n\nthree\n\nfour\n\nfive"),
        ("a<br><br><br>b", "a\n\nb"),
        ("<UL><LI>a<LI><LI>b</UL>", "a\nb"),
        ("<table><tr><td>a<td>b<tr><td>c<td>d</table>", "a\tb\nc\td"),
        ("a<pre>\n  x\n   y\n</pre>b", "a\n\n  x\n   y\n\nb"),
        ("<style>p{}</style><script>a('</p><b>')</script><!-- c -->seen", "seen"),
        ("a<template><p>no</p></template> 1 < 2", "a 1 < 2"),
        ("\u{b}a\u{1} <b> b</b><p>\u{b}</p>c", "a b\n\nc"),
        ("", ""),
    ] {
        let found = read("to: t, select: [{ css: body, to: s }]", html);
        assert_eq!((&found["t"], &found["s"]), (&json!(text), &json!(text)), "{html}");
    }
    assert_eq!(read("", "<script src='a.js'/><p>seen")["h"], "seen");
}

#[test]
fn title_and_metadata_leave_the_page_alone() {
    let html = "<html lang=sv><svg><title>icon</title></svg><title> A &amp;\n B</title>\
                <META NAME=Tag content=x><meta name=tag content=y><meta property=og:type content=z>";
    let metadata = json!({ "language": "sv", "tag": ["x", "y"], "og:type": "z" });
    assert_eq!(
        read("title: t, metadata: m", html),
        json!({ "h": html, "t": "A & B", "m": metadata })
    );
}

#[test]
fn selectors_take_text_attributes_or_markup() {
    let html = "<div><p>one</p><p class=k>t<i>w</i>o</div><a name=n>A</a><a HREF='?a&amp;b'>B</a>";
    for (selection, expected) in [
        ("css: p", json!("one")),
        ("css: p, pick: last", json!("two")),
        ("css: p, pick: all", json!(["one", "two"])),
        ("css: div, take: line", json!("one two")),
        ("css: .k, take: markup", json!("<p class=\"k\">t<i>w</i>o</p>")),
        ("css: a, attribute: href", json!("?a&b")),
        ("css: p, matching: '(?i)TWO', pick: all", json!(["two"])),
        ("css: h1, pick: all", Value::Null),
    ] {
        assert_eq!(read(&format!("select: [{{ {selection}, to: s }}]"), html)["s"], expected);
    }
}

#[test]
fn a_list_is_read_page_by_page() {
    let found = read("to: t, select: [{ css: b, pick: all, to: s }]", ["<b>1</b>x", "<b>2</b>"]);
    assert_eq!((&found["t"], &found["s"]), (&json!(["1x", "2"]), &json!(["1", "2"])));
    assert!(read("", json!({})).as_str().unwrap().contains("`h` holds an object, not text"));
}

#[test]
fn deep_nesting_has_text_but_no_tree() {
    let html = "<div>".repeat(200_000) + "deep";
    assert_eq!(read("", html.as_str())["h"], "deep");
    let refused = read("select: [{ css: p, to: s }]", html);
    assert!(refused.as_str().unwrap().contains("1024 levels"));
}

#[test]
fn a_bad_selector_is_refused_at_load() {
    let error = try_load(
        "stages: [html: { from: h, select: [{ css: 'a[', to: s }, { css: '>>', to: s }] }]",
    );
    assert!(error.err().unwrap().to_string().contains("not a CSS selector"));
}
