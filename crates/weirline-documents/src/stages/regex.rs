//! The `regex` stage.

use schemars::JsonSchema;
use serde::Deserialize;

use super::each::{each_text, for_texts, present, text_of};
use crate::json::List;
use crate::parameters::Found;
use crate::{Editor, FieldPath, Outcome, ParameterError, Pattern, Stage, StageError, Value};

/// Extracts parts of a text or, with `replace`, replaces them.
///
/// What a match gives is its first group that takes part or, if the pattern has no groups, all of
/// it. From a list of texts comes one list of all that was found. If nothing is found, nothing
/// changes.
///
/// In `result` and `replace`, `$1` or `$name` is a group, `$0` the whole match and `$$` a dollar
/// sign. Before a letter or a digit write `$${1}`, since `${1}` would be an environment variable.
///
/// Patterns have the [syntax of Rust's `regex`](https://docs.rs/regex/latest/regex/#syntax), and a
/// search takes linear time. Look-around and backreferences are refused when the file is loaded.
///
/// ```yaml
/// stages:
///   - regex: { from: note, to: year, pattern: 'in (\d{4})' }
///   - regex: { from: note, to: tickets, pattern: '([A-Z]+)-(\d+)', result: '$1/$2', all: true }
///   - regex: { from: note, pattern: '\d', replace: '#' }
/// ```
/// ```jsonl
/// {"note":"built in 1897, see OPS-7 and DEV-12"}
/// {"note":"undated"}
/// ```
/// ```jsonl
/// {"note":"built in ####, see OPS-# and DEV-##","year":"1897","tickets":["OPS/7","DEV/12"]}
/// {"note":"undated"}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Regex {
    /// The field to read.
    from: FieldPath,
    /// The field to set; by default, `from`.
    to: Option<FieldPath>,
    /// What to look for.
    pattern: Pattern,
    /// Every match, not only the first; extracting then gives a list. By default, `true` with
    /// `replace` and otherwise `false`.
    all: Option<bool>,
    /// What to extract from a match, such as `$2-$1`; by default, its first group.
    result: Option<String>,
    /// What to put in place of a match, keeping the text around it; by default, the stage extracts.
    replace: Option<String>,
    #[serde(skip)]
    parts: Vec<Part>,
}

enum Part {
    Text(String),
    Group(usize),
}

impl Stage for Regex {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        let (parameter, text) = match (&self.result, &self.replace) {
            (None, None) => return Ok(()),
            (Some(text), None) => ("result", text),
            (None, Some(text)) => ("replace", text),
            _ => return Err(ParameterError::new("result", "give `result` or `replace`, not both")),
        };
        if text.split('\\').skip(1).any(|rest| rest.starts_with(|c| matches!(c, '1'..='9')))
            && !text.contains('$')
        {
            return Err(ParameterError::new(
                parameter,
                "a backslash names no group here; write `$1` for `\\1`",
            ));
        }
        self.parts =
            parse(text, &self.pattern).map_err(|why| ParameterError::new(parameter, why))?;
        Ok(())
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let (from, to) = (&self.from, self.to.as_ref());
        if self.replace.is_some() {
            return each_text(document, from, to, |text| Ok(self.replace(text)));
        }
        let Some(value) = present(document, from)? else { return Ok(Outcome::Missing) };
        let made = if self.all == Some(true) || value.is_list() {
            let mut list = List::with_capacity(64);
            for_texts(&value, from, |text| self.extract(text, |found| list.push_text(found)))?;
            (!list.is_empty()).then(|| list.finish())
        } else {
            let mut made = None;
            self.extract(&text_of(&value, from)?, |found| made = Some(Value::text(found)));
            made
        };
        if let Some(made) = made {
            document.set(to.unwrap_or(from), made)?;
        }
        Ok(Outcome::Done)
    }
}

impl Regex {
    #[inline]
    fn extract(&self, text: &str, mut give: impl FnMut(&str)) {
        let mut result = String::new();
        self.pattern.each_match(text, self.all.unwrap_or(false), |found| {
            if self.result.is_some() {
                result.clear();
                self.expand(found, &mut result);
                give(&result);
            } else if let Some(part) = found.first_group() {
                give(part);
            }
        });
    }

    fn replace(&self, text: &str) -> Option<Value<'static>> {
        let (mut out, mut end) = (String::new(), None);
        self.pattern.each_match(text, self.all.unwrap_or(true), |found| {
            out.reserve(if end.is_none() { text.len() } else { 0 });
            out.push_str(&text[end.unwrap_or(0)..found.span.start]);
            self.expand(found, &mut out);
            end = Some(found.span.end);
        });
        out.push_str(&text[end?..]);
        Some(Value::text(&out))
    }

    fn expand(&self, found: &Found<'_, '_>, out: &mut String) {
        out.extend(self.parts.iter().map(|part| match part {
            Part::Text(text) => text,
            Part::Group(index) => found.group(*index).unwrap_or_default(),
        }));
    }
}

fn parse(mut rest: &str, pattern: &Pattern) -> Result<Vec<Part>, String> {
    let mut parts = Vec::new();
    while let Some((before, after)) = rest.split_once('$') {
        parts.push(Part::Text(before.to_owned()));
        if let Some(after) = after.strip_prefix('$') {
            parts.push(Part::Text("$".to_owned()));
            rest = after;
            continue;
        }
        let is_number = after.starts_with(|c: char| c.is_ascii_digit());
        let ends = |c: char| {
            if is_number { !c.is_ascii_digit() } else { !c.is_alphanumeric() && c != '_' }
        };
        let name;
        (name, rest) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            Some(braced) => braced,
            None => after.split_at(after.find(ends).unwrap_or(after.len())),
        };
        parts.push(Part::Group(pattern.group_index(name).ok_or_else(|| {
            format!("`${name}` is no group of the pattern; write `$$` for a dollar sign")
        })?));
    }
    parts.push(Part::Text(rest.to_owned()));
    parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
    Ok(parts)
}
