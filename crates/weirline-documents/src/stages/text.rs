//! Stages that tidy and cut text.

use schemars::JsonSchema;
use serde::Deserialize;

use super::each::{each_text, for_texts, present};
use crate::json::List;
use crate::{Editor, FieldPath, Outcome, ParameterError, Pattern, Stage, StageError, Value};

fn changed(text: &str, made: &str) -> Result<Option<Value<'static>>, StageError> {
    Ok((made != text).then(|| Value::text(made)))
}

/// Removes white space, as Unicode defines it, from both ends of a text.
///
/// ```yaml
/// stages:
///   - trim: { from: tags }
///   - trim: { from: title, collapse: true }
/// ```
/// ```jsonl
/// {"tags":[" a ","b\u00a0"],"title":" Down\n  the weir "}
/// ```
/// ```jsonl
/// {"tags":["a","b"],"title":"Down the weir"}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Trim {
    /// The field to read.
    from: FieldPath,
    /// The field to set; by default, `from`.
    to: Option<FieldPath>,
    /// Also turn each run of white space inside into one space; by default, `false`.
    #[serde(default)]
    collapse: bool,
}

impl Stage for Trim {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        each_text(document, &self.from, self.to.as_ref(), |text| match self.collapse {
            true => changed(text, &collapse(text.trim())),
            false => changed(text, text.trim()),
        })
    }
}

/// Copies long stretches whole, since most white space is one space already.
fn collapse(text: &str) -> String {
    let (bytes, mut out) = (text.as_bytes(), String::with_capacity(text.len()));
    // Every white space outside ASCII starts with one of these bytes.
    let may_be_space = |byte: u8| byte <= b' ' || matches!(byte, 0xC2 | 0xE1..=0xE3);
    let (mut copied, mut at) = (0, 0);
    while let Some(pair) = bytes.get(at..at + 2) {
        if !(may_be_space(pair[0]) & ((pair[0] != b' ') | may_be_space(pair[1]))) {
            at += 1;
            continue;
        }
        let end = text.len() - text[at..].trim_start().len();
        if end > at {
            out.extend([&text[copied..at], " "]);
            copied = end;
        }
        at = end.max(at + 1);
    }
    out + &text[copied..]
}

/// Unicode's rules are slow, so they see only the words that need them. No rule looks past a space.
fn recase(text: &str, ascii: fn(&str) -> String, unicode: fn(&str) -> String) -> String {
    let mostly = ascii(text);
    if text.is_ascii() {
        return mostly;
    }
    let (bytes, mut out, mut done) = (text.as_bytes(), String::with_capacity(text.len()), 0);
    while let Some(ascii_bytes) = bytes[done..].iter().position(|byte| !byte.is_ascii()) {
        let at = done + ascii_bytes;
        let start = memchr::memrchr(b' ', &bytes[done..at]).map_or(done, |space| done + space);
        // Takes the next words too while they may need it, which spares other scripts many calls.
        let ends = |pair: &[u8]| pair[0] == b' ' && pair[1].is_ascii();
        let end = bytes[at..].windows(2).position(ends).map_or(text.len(), |length| at + length);
        out.push_str(&mostly[done..start]);
        out.push_str(&unicode(&text[start..end]));
        done = end;
    }
    out + &mostly[done..]
}

/// Writes a text in lower case, by Unicode's rules and the same in every locale.
///
/// ```yaml
/// stages:
///   - lowercase: { from: tags }
/// ```
/// ```jsonl
/// {"tags":["Weir","ÅLAND"]}
/// ```
/// ```jsonl
/// {"tags":["weir","åland"]}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Lowercase {
    /// The field to read.
    from: FieldPath,
    /// The field to set; by default, `from`.
    to: Option<FieldPath>,
}

impl Stage for Lowercase {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        each_text(document, &self.from, self.to.as_ref(), |text| {
            changed(text, &recase(text, str::to_ascii_lowercase, str::to_lowercase))
        })
    }
}

/// Writes a text in upper case, by Unicode's rules and the same in every locale.
///
/// ```yaml
/// stages:
///   - uppercase: { from: street, to: label }
/// ```
/// ```jsonl
/// {"street":"Wehrstraße"}
/// ```
/// ```jsonl
/// {"street":"Wehrstraße","label":"WEHRSTRASSE"}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Uppercase {
    /// The field to read.
    from: FieldPath,
    /// The field to set; by default, `from`.
    to: Option<FieldPath>,
}

impl Stage for Uppercase {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        each_text(document, &self.from, self.to.as_ref(), |text| {
            changed(text, &recase(text, str::to_ascii_uppercase, str::to_uppercase))
        })
    }
}

/// Cuts a text into a list of texts. From a list of texts comes one list of all the parts.
///
/// ```yaml
/// stages:
///   - split_text: { from: tags, separator: ',' }
///   - split_text: { from: path, pattern: '[/;]', keep_empty: true }
/// ```
/// ```jsonl
/// {"tags":"weirs, locks,","path":"a//b;c"}
/// ```
/// ```jsonl
/// {"tags":["weirs","locks"],"path":["a","","b","c"]}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SplitText {
    /// The field to read.
    from: FieldPath,
    /// The field to set; by default, `from`.
    to: Option<FieldPath>,
    /// The text to cut at; by default, any white space.
    separator: Option<String>,
    /// A pattern to cut at, in place of `separator`; by default, none.
    pattern: Option<Pattern>,
    /// Remove white space from the ends of each part; by default, `true`.
    trim: Option<bool>,
    /// Keep empty parts, for when a part's position counts; by default, `false`.
    #[serde(default)]
    keep_empty: bool,
}

impl Stage for SplitText {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        let message = match (self.separator.as_deref(), &self.pattern) {
            (Some(_), Some(_)) => "give `separator` or `pattern`, not both",
            (Some(""), _) => "the separator is empty; leave it out to cut at white space",
            _ => return Ok(()),
        };
        Err(ParameterError::new("separator", message))
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let Some(value) = present(document, &self.from)? else { return Ok(Outcome::Missing) };
        let mut list = List::with_capacity(value.json().len() * 3 / 2);
        let mut push = |part: &str| {
            let part = if self.trim == Some(false) { part } else { part.trim() };
            if self.keep_empty || !part.is_empty() {
                list.push_text(part);
            }
        };
        for_texts(&value, &self.from, |text| {
            let mut start = 0;
            let mut cut =
                |at: usize, end: usize| push(&text[std::mem::replace(&mut start, end)..at]);
            match (&self.separator, &self.pattern) {
                (Some(separator), _) => memchr::memmem::find_iter(text.as_bytes(), separator)
                    .for_each(|at| cut(at, at + separator.len())),
                (_, Some(pattern)) => {
                    pattern.each_match(text, true, |found| cut(found.span.start, found.span.end));
                }
                _ => text
                    .match_indices(char::is_whitespace)
                    .for_each(|(at, it)| cut(at, at + it.len())),
            }
            push(&text[start..]);
        })?;
        document.set(self.to.as_ref().unwrap_or(&self.from), list.finish())?;
        Ok(Outcome::Done)
    }
}
