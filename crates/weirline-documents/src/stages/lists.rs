//! Stages that put lists together.

use hashbrown::HashSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::each::{for_texts, present, spread, text_of};
use crate::json::{List, push_canonical, quote};
use crate::parameters::NamePattern;
use crate::{Editor, FieldPath, OneOrMany, Outcome, ParameterError, Stage, StageError, Value};

/// Joins the items of a list into one text, leaving out `null`. A single text is a list of one.
///
/// ```yaml
/// stages:
///   - join: { from: tags, separator: ' | ' }
/// ```
/// ```jsonl
/// {"tags":["water",null,19.90]}
/// ```
/// ```jsonl
/// {"tags":"water | 19.90"}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Join {
    /// The field to read.
    from: FieldPath,
    /// The field to set; by default, `from`.
    to: Option<FieldPath>,
    /// What stands between two items; by default, a space.
    separator: Option<String>,
}

impl Stage for Join {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let Some(value) = present(document, &self.from)? else { return Ok(Outcome::Missing) };
        let separator = self.separator.as_deref().unwrap_or(" ");
        let (mut joined, mut next) = (String::with_capacity(value.json().len()), "");
        for_texts(&value, &self.from, |text| {
            joined.extend([next, text]);
            next = separator;
        })?;
        document.set(self.to.as_ref().unwrap_or(&self.from), Value::text(&joined))?;
        Ok(Outcome::Done)
    }
}

/// Gathers several fields into one list or, with a `separator`, one text.
///
/// A list gives its items, and any other value itself. Missing fields, `null` and `""` are left
/// out, except from a `zip`.
///
/// ```yaml
/// stages:
///   - merge: { from: [tags, topic], to: keywords, unique: true }
///   - merge: { pattern: 'text_.*', to: text, separator: '. ' }
///   - merge: { from: [first, last], to: names, zip: true, separator: ' ' }
///   - keep: { fields: [keywords, text, names] }
/// ```
/// ```jsonl
/// {"tags":["a","b"],"topic":"a","text_1":"One","text_2":"Two","first":["A","B"],"last":["X","Y"]}
/// ```
/// ```jsonl
/// {"keywords":["a","b"],"text":"One. Two","names":["A X","B Y"]}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Merge {
    /// The fields to read, in order; by default, none. Name `to` here to keep what it has.
    from: Option<OneOrMany<FieldPath>>,
    /// One or more patterns for the whole name of further top-level fields, which follow in the
    /// document's order; by default, none.
    pattern: Option<OneOrMany<NamePattern>>,
    /// The field to set.
    to: FieldPath,
    /// What stands between two items of the text; by default, they form a list.
    separator: Option<String>,
    /// Make a list of the fields' first items together, then their second, and so on. Lists of
    /// different lengths fail the stage. By default, `false`.
    #[serde(default)]
    zip: bool,
    /// Leave out what came before; by default, `false`.
    #[serde(default)]
    unique: bool,
    /// `separator` as it stands inside a JSON string.
    #[serde(skip)]
    spelled_separator: Option<String>,
}

impl Stage for Merge {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        let quoted = self.separator.as_deref().map(quote);
        self.spelled_separator = quoted.map(|json| json[1..json.len() - 1].to_owned());
        match self.from.is_none() && self.pattern.is_none() {
            true => Err(ParameterError::new("from", "nothing to merge; add `from` or `pattern`")),
            false => Ok(()),
        }
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let named = self.from.as_deref().unwrap_or_default();
        let mut matched = Vec::new();
        if let Some(patterns) = &self.pattern {
            matched = document.fields();
            matched.retain(|it| NamePattern::any_matches(patterns, it) && !named.contains(it));
        }
        let mut fields = Vec::with_capacity(named.len() + matched.len());
        for path in named.iter().chain(&matched) {
            fields.push((path, present(document, path)?));
        }
        if fields.iter().all(|(_, value)| value.is_none()) {
            return Ok(Outcome::Missing);
        }
        let columns = fields.iter().map(|(path, value)| (*path, value.iter().flat_map(spread)));
        let (mut merged, mut seen) = (String::with_capacity(128), self.unique.then(HashSet::new));
        if self.zip {
            let columns =
                Vec::from_iter(columns.map(|(path, items)| (path, Vec::from_iter(items))));
            let mut list = List::with_capacity(128);
            for at in 0..common_length(&columns)? {
                merged.clear();
                let row =
                    columns.iter().map(|(path, items)| (*path, Value::borrowed(items[at].json())));
                self.combine(row, &mut merged)?;
                if is_new(&mut seen, &merged) {
                    list.push(&merged);
                }
            }
            document.set(&self.to, list.finish())?;
        } else {
            let items = columns.flat_map(|(path, items)| items.map(move |item| (path, item)));
            let items = items.filter(|(_, item)| {
                !matches!(item.json(), "null" | "\"\"") && is_new(&mut seen, item.json())
            });
            self.combine(items, &mut merged)?;
            document.set(&self.to, Value::owned(merged))?;
        }
        Ok(Outcome::Done)
    }
}

impl Merge {
    /// Appends the JSON of the items' list or text. Texts are joined as they are spelled.
    fn combine<'a>(
        &self,
        items: impl Iterator<Item = (&'a FieldPath, Value<'a>)>,
        out: &mut String,
    ) -> Result<(), StageError> {
        let mut next = "";
        let Some(separator) = &self.spelled_separator else {
            out.push('[');
            for (_, item) in items {
                out.push_str(std::mem::replace(&mut next, ","));
                out.push_str(item.json());
            }
            out.push(']');
            return Ok(());
        };
        out.push('"');
        for (path, item) in items.filter(|(_, item)| !item.is_null()) {
            out.push_str(std::mem::replace(&mut next, separator));
            match item.json() {
                json if json.starts_with('"') => out.push_str(&json[1..json.len() - 1]),
                _ => out.push_str(&text_of(&item, path)?),
            }
        }
        out.push('"');
        Ok(())
    }
}

fn is_new(seen: &mut Option<HashSet<String>>, json: &str) -> bool {
    let Some(seen) = seen else { return true };
    !seen.contains(json) && {
        let mut canonical = String::with_capacity(json.len());
        push_canonical(&mut canonical, json);
        seen.insert(canonical)
    }
}

fn common_length(columns: &[(&FieldPath, Vec<Value<'_>>)]) -> Result<usize, StageError> {
    let (first, length) = (columns[0].0, columns[0].1.len());
    match columns.iter().find(|(_, items)| items.len() != length) {
        None => Ok(length),
        Some((other, items)) => Err(format!(
            "cannot zip `{first}` of length {length} with `{other}` of length {}; the lists must \
             be equally long",
            items.len()
        )
        .into()),
    }
}
