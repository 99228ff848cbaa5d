//! Writes YAML in which all text stays text.

use std::fmt::Write;

use super::json::{Json, Object};
use crate::file::quoting::{escaped, is_printable, literally, scalar};

const WIDTH: usize = 100;

pub(super) fn comment(out: &mut String, indent: usize, text: &str) {
    let text = text.replace(|it| !is_printable(it), " ");
    let mut words = text.split(' ').peekable();
    while let Some(first) = words.next() {
        let mut line = format!("{:indent$}# {first}", "");
        while let Some(word) = words.next_if(|word| line.len() + word.len() < WIDTH) {
            line.extend([" ", word]);
        }
        let _ = writeln!(out, "{line}");
    }
}

/// An item of the list of stages.
pub(super) fn stage(out: &mut String, stage: &Object) {
    let mut text = String::new();
    block(&mut text, 4, stage);
    out.extend(["  - ", text.trim_start()]);
}

fn block(out: &mut String, indent: usize, entries: &Object) {
    for (key, value) in entries {
        let _ = write!(out, "{:indent$}{}:", "", scalar(key));
        let (line, inner) = (flow(value), indent + 2);
        let fits = indent + key.len() + line.len() + 2 <= WIDTH && !line.contains(r"\n");
        match value {
            Json::Text(text) if is_block(text) => {
                out.push_str(" |\n");
                for line in literally(text).lines() {
                    let _ =
                        writeln!(out, "{:1$}{line}", "", if line.is_empty() { 0 } else { inner });
                }
            }
            Json::Object(entries) if !fits && !entries.is_empty() => {
                out.push('\n');
                block(out, inner, entries);
            }
            Json::List(items) if !fits && !items.is_empty() => {
                out.push('\n');
                items.iter().for_each(|it| _ = writeln!(out, "{:inner$}- {}", "", flow(it)));
            }
            _ => _ = writeln!(out, " {line}"),
        }
    }
}

/// Whether a `|` block gives exactly this text.
fn is_block(text: &str) -> bool {
    text.ends_with('\n')
        && !text.ends_with("\n\n")
        && !text.starts_with([' ', '\n'])
        && text.chars().all(|it| it == '\n' || is_printable(it))
}

fn flow(value: &Json) -> String {
    match value {
        Json::Null => "null".into(),
        Json::Bool(flag) => flag.to_string(),
        Json::Number(number) => number.clone(),
        Json::Text(text) => scalar(text),
        Json::Variables(text) => escaped(text),
        Json::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(flow)).join(", ")),
        Json::Object(entries) if entries.is_empty() => "{}".into(),
        Json::Object(entries) => {
            let entries = entries.iter().map(|(key, it)| format!("{}: {}", scalar(key), flow(it)));
            format!("{{ {} }}", Vec::from_iter(entries).join(", "))
        }
    }
}
