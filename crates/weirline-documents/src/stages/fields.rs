//! Stages that put whole values in fields.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::each::{present, spread};
use crate::json::{List, pieces, push_quoted, unquote};
use crate::{
    Editor, Escaping, FieldPath, OneOrMany, Outcome, ParameterError, Stage, StageError, Template,
    Value,
};

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum IfPresent {
    #[default]
    Overwrite,
    Keep,
    Add,
    Fail,
}

impl IfPresent {
    /// Sets `to`. `value` is only made if it is needed.
    #[inline(always)]
    fn put<'v>(
        self,
        document: &mut Editor<'_>,
        to: &FieldPath,
        value: impl FnOnce(&mut Editor<'_>) -> Result<Value<'v>, StageError>,
    ) -> Result<(), StageError> {
        let old = match self {
            Self::Overwrite => None,
            _ => present(document, to)?.filter(has_content),
        };
        let value = match (self, &old) {
            (Self::Keep, Some(_)) => return Ok(()),
            (Self::Fail, Some(_)) => {
                return Err(format!(
                    "`{to}` already has a value; choose another field, or say what to do with \
                     `if_present: overwrite`, `keep` or `add`"
                )
                .into());
            }
            (Self::Add, _) => {
                let (new, mut list) = (value(document)?, List::with_capacity(64));
                old.iter().flat_map(spread).chain(spread(&new)).for_each(|it| list.push(it.json()));
                list.finish()
            }
            _ => value(document)?,
        };
        document.set(to, value)
    }
}

/// An export writes an absent value as `null` or as an empty cell.
fn has_content(value: &Value<'_>) -> bool {
    !matches!(value.json(), "null" | "\"\"")
}

/// Sets fields to values of any type, in the order given.
///
/// Each text in a value is a template: `{{author.name}}` stands for the text of that field, and
/// fails the stage if it is missing or `null`, unless it has a default, as in `{{lang:-en}}`.
/// `{{{{` is a literal `{{`.
///
/// ```yaml
/// stages:
///   - set: { fields: { source: feed, author.checked: true, label: '{{title}} ({{year:-undated}})' } }
///   - set: { fields: { lang: en }, if_present: keep }
///   - set: { fields: { tags: news }, if_present: add }
/// ```
/// ```jsonl
/// {"title":"Weirs","year":1897,"lang":"sv","tags":["water"]}
/// {"title":"Locks"}
/// ```
/// ```jsonl
/// {"title":"Weirs","year":1897,"lang":"sv","tags":["water","news"],"source":"feed","author":{"checked":true},"label":"Weirs (1897)"}
/// {"title":"Locks","source":"feed","author":{"checked":true},"label":"Locks (undated)","lang":"en","tags":["news"]}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Set {
    /// Each field with its value.
    #[schemars(with = "IndexMap<FieldPath, Value<'static>>")]
    fields: IndexMap<FieldPath, Source>,
    /// If a field has a value other than `null` or `""`: `overwrite` it (the default), `keep` it,
    /// or `fail`. With `add` the field always becomes a list: its items, then the new value's.
    #[serde(default)]
    if_present: IfPresent,
}

/// A value, cut at the texts in it that name fields.
enum Source {
    Fixed(Value<'static>),
    Filled { parts: Vec<(String, Template)>, end: String },
}

impl<'de> Deserialize<'de> for Source {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let (mut parts, mut end) = (Vec::new(), String::new());
        for piece in pieces(value.json()) {
            if !(piece.starts_with('"') && piece.contains("{{")) {
                end.push_str(piece);
                continue;
            }
            let template: Template = unquote(piece).parse().map_err(de::Error::custom)?;
            match template.fixed() {
                Some(text) => push_quoted(&mut end, text),
                None => parts.push((std::mem::take(&mut end), template)),
            }
        }
        Ok(if parts.is_empty() {
            Self::Fixed(Value::owned(end))
        } else {
            Self::Filled { parts, end }
        })
    }
}

impl Source {
    #[inline]
    fn value(&self, document: &mut Editor<'_>) -> Result<Value<'_>, StageError> {
        let (parts, end) = match self {
            Self::Fixed(value) => return Ok(Value::borrowed(value.json())),
            Self::Filled { parts, end } => (parts, end),
        };
        let mut json = String::new();
        for (before, template) in parts {
            let text = template.render(document, Escaping::Text)?;
            json.reserve(before.len() + text.len() + 2);
            json.push_str(before);
            push_quoted(&mut json, &text);
        }
        Ok(Value::owned(json + end))
    }
}

impl Stage for Set {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        for (path, source) in &self.fields {
            document.next_field();
            self.if_present.put(document, path, |document| source.value(document))?;
        }
        Ok(Outcome::Done)
    }
}

/// Copies the value of a field, whatever its type, to another.
///
/// ```yaml
/// stages:
///   - copy: { from: author.name, to: byline }
///   - copy: { from: [headline, title, id], to: label }
/// ```
/// ```jsonl
/// {"id":7,"headline":"","title":"Weirs","author":{"name":"A"}}
/// ```
/// ```jsonl
/// {"id":7,"headline":"","title":"Weirs","author":{"name":"A"},"byline":"A","label":"Weirs"}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Copy {
    /// The field to read. Of a list of several, the first that is not missing, `null` or `""`.
    from: OneOrMany<FieldPath>,
    /// The field to set.
    to: FieldPath,
    /// If `to` has a value: `overwrite` (the default), `keep`, `add` or `fail`, as for `set`.
    #[serde(default)]
    if_present: IfPresent,
}

impl Stage for Copy {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let takes_any = self.from.len() == 1 && self.if_present != IfPresent::Add;
        for from in self.from.iter() {
            if let Some(value) = document.read(from)?.filter(|it| takes_any || has_content(it)) {
                self.if_present.put(document, &self.to, |_| Ok(value))?;
                return Ok(Outcome::Done);
            }
        }
        Ok(Outcome::Missing)
    }
}

/// Moves the value of a field, whatever its type, to another.
///
/// ```yaml
/// stages:
///   - rename: { from: Author Name, to: author.name }
/// ```
/// ```jsonl
/// {"Author Name":"A","price":19.90}
/// ```
/// ```jsonl
/// {"price":19.90,"author":{"name":"A"}}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rename {
    /// The field to read and remove.
    from: FieldPath,
    /// The field to set.
    to: FieldPath,
    /// If `to` has a value: `fail` (the default, since it would be lost), `overwrite`, `add`, or
    /// `keep`, which leaves both fields as they are.
    if_present: Option<IfPresent>,
}

impl Stage for Rename {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        match self.from == self.to {
            true => Err(ParameterError::new("to", "`to` is the same as `from`; give the new name")),
            false => Ok(()),
        }
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let Some(value) = document.read(&self.from)? else { return Ok(Outcome::Missing) };
        // A field that moves into itself, as `a` to `a.b`, takes what was there along.
        let if_present = match self.to.parents().any(|parent| parent == self.from) {
            true => IfPresent::Overwrite,
            false => self.if_present.unwrap_or(IfPresent::Fail),
        };
        if_present.put(document, &self.to, |document| {
            document.remove(&self.from);
            Ok(value)
        })?;
        Ok(Outcome::Done)
    }
}
