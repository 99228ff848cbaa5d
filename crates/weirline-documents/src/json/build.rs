//! Makes JSON text out of parts that are valid already.

use std::fmt::Write;

use super::string::{is_plain, next_special, string};
use super::{Value, items, members, unquote};

/// A list that grows item by item.
pub(crate) struct List(String);

impl List {
    pub fn with_capacity(bytes: usize) -> Self {
        let mut json = String::with_capacity(bytes + 2);
        json.push('[');
        Self(json)
    }

    #[inline]
    pub fn push(&mut self, valid_json: &str) {
        self.next().push_str(valid_json);
    }

    #[inline]
    pub fn push_text(&mut self, text: &str) {
        push_quoted(self.next(), text);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.len() == 1
    }

    pub fn finish(mut self) -> Value<'static> {
        self.0.push(']');
        Value::owned(self.0)
    }

    #[inline]
    fn next(&mut self) -> &mut String {
        if !self.is_empty() {
            self.0.push(',');
        }
        &mut self.0
    }
}

/// Appends `text` as a JSON string.
#[inline]
pub(crate) fn push_quoted(out: &mut String, text: &str) {
    out.push('"');
    match text.len() <= 16 && is_plain(text.as_bytes()) {
        true => out.push_str(text),
        false => push_escaped(out, text),
    }
    out.push('"');
}

fn push_escaped(out: &mut String, text: &str) {
    let mut at = 0;
    loop {
        let special = next_special(text.as_bytes(), at);
        out.push_str(&text[at..special]);
        let Some(&byte) = text.as_bytes().get(special) else { break };
        match byte {
            b'"' => out.push_str("\\\""),
            b'\\' => out.push_str("\\\\"),
            b'\n' => out.push_str("\\n"),
            b'\r' => out.push_str("\\r"),
            b'\t' => out.push_str("\\t"),
            0x08 => out.push_str("\\b"),
            0x0C => out.push_str("\\f"),
            _ => _ = write!(out, "\\u{byte:04x}"),
        }
        at = special + 1;
    }
}

/// Appends `json` without white space, with keys sorted and one spelling for each text.
pub(crate) fn push_canonical(out: &mut String, json: &str) {
    match json.as_bytes().first() {
        Some(b'"') if json.contains('\\') => push_quoted(out, &unquote(json)),
        Some(b'[') => {
            out.push('[');
            for (index, item) in items(json).enumerate() {
                out.push_str(if index > 0 { "," } else { "" });
                push_canonical(out, item);
            }
            out.push(']');
        }
        Some(b'{') => {
            let mut sorted = std::collections::BTreeMap::new();
            sorted.extend(members(json).map(|it| (unquote(it.quoted_key(json)), it.value(json))));
            out.push('{');
            for (index, (key, value)) in sorted.iter().enumerate() {
                out.push_str(if index > 0 { "," } else { "" });
                push_quoted(out, key);
                out.push(':');
                push_canonical(out, value);
            }
            out.push('}');
        }
        _ => out.push_str(json),
    }
}

/// `json` in pieces: each string with its quotes, and the runs between them.
pub(crate) fn pieces(mut json: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = match json.as_bytes().first()? {
            b'"' => string(json.as_bytes(), 0).ok()?.0,
            _ => json.bytes().position(|byte| byte == b'"').unwrap_or(json.len()),
        };
        let piece;
        (piece, json) = json.split_at(end);
        Some(piece)
    })
}
