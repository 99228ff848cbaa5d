//! Writes Rhai.

use std::fmt::Write;

use super::json::Json;
use crate::file::quoting::{escaped, is_printable};

/// Names that cannot follow `doc.`.
const KEYWORDS: &str = "as async await break call case catch const continue curry debug default do \
    else eval exit export false fn Fn for global go goto if import in is is_def_fn is_def_var \
    is_shared let loop match module new nil null package print private protected public return \
    shared spawn static super switch sync this thread throw true try type_of until use var void \
    while with yield";

/// Functions for Java's habits. A script gets those that it calls, so each comes before its needs.
const HABITS: [(&str, &str); 6] = [
    (
        "java_base(",
        r#"fn java_base(page) {
    for it in page.select("base[href]") { return it.attributes.href; }
    ""
}"#,
    ),
    (
        "java_link(",
        r##"// A link made absolute, with nothing escaped or added.
fn java_link(base, link) {
    if link == () { return; }
    link.trim();
    if link.regex_matches("^[A-Za-z][A-Za-z0-9+.-]*:") { return link; }
    let at = base.regex_groups("^([A-Za-z]+:)(//[^/?#]*)([^?#]*)([^#]*)");
    if at == () { return; }
    if link.starts_with("//") { return at[1] + link; }
    let own = link.regex_groups("(?s)^([^?#]*)(.*)");
    let path = own[1];
    if path == "" {
        path = if link.starts_with("?") { at[3] } else { at[3] + at[4] };
    } else if !path.starts_with("/") {
        path = (at[3].regex_find(".*/") ?? "/") + path;
    }
    let parts = [];
    for part in path.regex_replace("/([.][.]?)$", "/$1/").split("/") {
        if part == ".." { if parts.len() > 1 { parts.pop(); } } else if part != "." { parts.push(part); }
    }
    at[1] + at[2] + parts.join("/") + own[2]
}"##,
    ),
    (
        "as_list(",
        r#"fn as_list(value) {
    if type_of(value) == "array" { value } else if value == () { [] } else { [value] }
}"#,
    ),
    (
        "java_text(",
        r#"// A value as Java prints it.
fn java_text(value) {
    switch type_of(value) {
        "array" => "[" + value.map(|item| java_text(item)).join(", ") + "]",
        "map" => {
            let entries = [];
            for key in value.keys() { entries.push(key + "=" + java_text(value[key])); }
            "{" + entries.join(", ") + "}"
        }
        "f64" => if type_of(java_number(value)) == "i64" { "" + value.to_int() } else { java_double(value) },
        "()" => "null",
        _ => value.to_string(),
    }
}"#,
    ),
    (
        "java_number(",
        r#"// Hydra reads 1.0 as 1.
fn java_number(value) {
    let is_whole = type_of(value) == "f64" && value == value.floor() && value.abs() < 9.2e18;
    if is_whole { value.to_int() } else { value }
}"#,
    ),
    (
        "java_double(",
        r#"fn java_double(number) {
    if number == 0.0 || number.abs() >= 0.001 && number.abs() < 1e7 { return number.to_string(); }
    let parts = number.to_exponential().split("e");
    parts[0] + (if "." in parts[0] { "E" } else { ".0E" }) + parts[1]
}"#,
    ),
];

/// The lines of a script, which it indents by their braces.
#[derive(Default)]
pub(super) struct Script {
    text: String,
    depth: usize,
}

impl Script {
    /// Adds one line or several.
    pub fn add(&mut self, lines: impl AsRef<str>) -> &mut Self {
        for line in lines.as_ref().lines().map(str::trim_ascii) {
            self.depth = self.depth.saturating_sub(usize::from(line.starts_with('}')));
            let _ = writeln!(self.text, "{:1$}{line}", "", 4 * self.depth);
            self.depth += usize::from(line.ends_with('{'));
        }
        self
    }

    pub fn finish(&mut self) -> String {
        let mut text = std::mem::take(&mut self.text);
        for (call, function) in HABITS {
            if text.contains(call) {
                text.extend(["\n", function, "\n"]);
            }
        }
        text
    }
}

/// A string, raw where that spares backslashes.
pub(super) fn string(text: &str) -> String {
    let is_raw = text.contains('\\') && !text.contains('"') && text.chars().all(is_printable);
    if is_raw { format!("#\"{text}\"#") } else { escaped(text) }
}

pub(super) fn strings(texts: &[&str]) -> String {
    format!("[{}]", Vec::from_iter(texts.iter().map(|text| string(text))).join(", "))
}

/// A top-level field.
pub(super) fn field(name: &str) -> String {
    let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        && !KEYWORDS.split(' ').any(|keyword| keyword == name);
    if is_word { format!("doc.{name}") } else { format!("doc[{}]", string(name)) }
}

pub(super) fn value(json: &Json) -> String {
    match json {
        Json::Null => "()".into(),
        Json::Bool(flag) => flag.to_string(),
        Json::Number(number) if number.parse::<i32>().is_ok() => number.clone(),
        // Rhai's own literals would round some.
        Json::Number(number) => format!("parse_json(\"{number}\")"),
        Json::Text(text) | Json::Variables(text) => string(text),
        Json::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(value)).join(", ")),
        Json::Object(entries) => {
            let entries =
                entries.iter().map(|(key, it)| format!("{}: {}", escaped(key), value(it)));
            format!("#{{ {} }}", Vec::from_iter(entries).join(", "))
        }
    }
}
