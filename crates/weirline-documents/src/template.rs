//! Text with places for the values of fields.

use std::borrow::Cow;
use std::str::FromStr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

use crate::json::{is_number, quote};
use crate::parameters::from_text;
use crate::{Editor, FieldPath, StageError, Value};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Text in which `{{author.name}}` stands for that field, checked when the file is loaded.
///
/// `{{lang:-en}}` gives `en` where the field is missing or `null`. `{{{{` is a literal `{{`.
#[derive(Debug, Clone)]
pub struct Template {
    places: Vec<Place>,
    end: String,
}

#[derive(Debug, Clone)]
struct Place {
    /// The fixed text since the place before.
    before: String,
    field: FieldPath,
    default: Option<String>,
    /// Whether it stands between quotes, if the template is JSON.
    in_string: bool,
}

/// How values are written into a [`Template`], so that they stay data. Its own text is left alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Escaping {
    /// As they are.
    Text,
    /// Percent-encoded, as one segment of a URL's path or one value of its query.
    Url,
    /// Percent-encoded, as one value of a form.
    Form,
    /// With entities for the marks of XML and HTML.
    Xml,
    /// Between quotes, as a part of that string; elsewhere, as a whole JSON value of any type.
    Json,
}

impl Template {
    /// The fields that it reads.
    pub(crate) fn fields(&self) -> impl Iterator<Item = &FieldPath> {
        self.places.iter().map(|place| &place.field)
    }

    /// The text, if it names no field.
    pub fn fixed(&self) -> Option<&str> {
        self.places.is_empty().then_some(&self.end)
    }

    /// The fixed text before the first field.
    pub fn prefix(&self) -> &str {
        self.places.first().map_or(&self.end, |place| &place.before)
    }

    /// The text with `sample` for every field, to check its form before there is a document.
    pub fn with_sample(&self, sample: &str) -> String {
        let start = self.places.iter().flat_map(|place| [place.before.as_str(), sample]);
        start.chain([self.end.as_str()]).collect()
    }

    /// The text for one document.
    ///
    /// # Errors
    /// If a field without a default is missing, or is a list or an object where text is needed.
    pub fn render(
        &self,
        document: &mut Editor<'_>,
        escaping: Escaping,
    ) -> Result<String, StageError> {
        let mut out = String::with_capacity(self.end.len() + 48 * self.places.len());
        for place in &self.places {
            out.push_str(&place.before);
            place.fill(document.read(&place.field)?, escaping, &mut out)?;
        }
        out.push_str(&self.end);
        Ok(out)
    }
}

impl Place {
    fn fill(
        &self,
        value: Option<Value<'_>>,
        escaping: Escaping,
        out: &mut String,
    ) -> Result<(), StageError> {
        let field = &self.field;
        let is_whole = escaping == Escaping::Json && !self.in_string;
        let value = value.filter(|it| !it.is_null() || is_whole && self.default.is_none());
        let text = match (&value, self.default.as_deref()) {
            // Already spelled for a JSON string.
            (Some(value), _) if escaping == Escaping::Json && !is_whole && is_string(value) => {
                out.push_str(inside(value.json()));
                return Ok(());
            }
            (Some(value), _) if is_whole => Cow::Borrowed(value.json()),
            (Some(value), _) => value.as_text().ok_or_else(|| {
                format!(
                    "the template needs text, but `{field}` is {}; `join` a list first, or name a \
                     field that holds text",
                    value.kind()
                )
            })?,
            (None, Some(default)) if is_whole && !is_literal(default) => {
                Cow::Owned(quote(default).into())
            }
            (None, Some(default)) => Cow::Borrowed(default),
            (None, None) => {
                return Err(format!(
                    "the template needs `{field}`, which is missing or null; give a default, as in \
                     `{{{{{field}:-none}}}}`, or a `when` beside the stage"
                )
                .into());
            }
        };
        match escaping {
            // No encoding keeps these from meaning "this folder" and "the one above".
            Escaping::Url if matches!(&*text, "." | "..") && !out.contains(['?', '#']) => {
                return Err(
                    format!("`{field}` is `{text}`, which would change the URL's path").into()
                );
            }
            Escaping::Url | Escaping::Form => out.extend(utf8_percent_encode(&text, RESERVED)),
            Escaping::Xml => text.chars().for_each(|character| match character {
                '<' | '>' | '&' | '"' | '\'' => {
                    out.push_str(&format!("&#{};", u32::from(character)))
                }
                _ => out.push(character),
            }),
            Escaping::Json if !is_whole => out.push_str(inside(&quote(&text))),
            Escaping::Json | Escaping::Text => out.push_str(&text),
        }
        Ok(())
    }
}

fn is_string(value: &Value<'_>) -> bool {
    value.json().starts_with('"')
}

fn inside(string: &str) -> &str {
    &string[1..string.len() - 1]
}

fn is_literal(default: &str) -> bool {
    matches!(default, "true" | "false" | "null" | "[]" | "\"\"") || is_number(default)
}

impl FromStr for Template {
    type Err = String;

    fn from_str(mut rest: &str) -> Result<Self, String> {
        let (mut places, mut fixed, mut in_string) = (Vec::new(), String::new(), false);
        while let Some((before, after)) = rest.split_once("{{") {
            fixed.push_str(before);
            if let Some(after) = after.strip_prefix("{{") {
                fixed.push_str("{{");
                rest = after;
                continue;
            }
            let after = after.strip_prefix('{').inspect(|_| fixed.push('{')).unwrap_or(after);
            let closed = after.split_once("}}").filter(|(place, _)| !place.contains("{{"));
            let (place, after) = closed.ok_or(
                "a `{{` is not closed; write `{{field}}`, or `{{{{` for the two braces themselves",
            )?;
            let (field, default) = match place.split_once(":-") {
                Some((field, default)) => (field, Some(default.trim().to_owned())),
                None => (place, None),
            };
            if field.contains('|') {
                return Err("a template has no filters; a default is `{{field:-text}}`".to_owned());
            }
            let field = field.trim().parse::<FieldPath>().map_err(|error| error.to_string())?;
            in_string ^= has_odd_quotes(&fixed);
            places.push(Place { before: std::mem::take(&mut fixed), field, default, in_string });
            rest = after;
        }
        Ok(Self { places, end: fixed + rest })
    }
}

fn has_odd_quotes(json: &str) -> bool {
    let (mut bytes, mut odd) = (json.bytes(), false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => odd = !odd,
            _ => {}
        }
    }
    odd
}

impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, "a template in quotes, such as `'{{author.name}}'`")
    }
}

impl JsonSchema for Template {
    fn schema_name() -> Cow<'static, str> {
        "Template".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "description": "Text in which `{{field}}` or `{{field:-default}}` stands for a field.",
        })
    }
}
