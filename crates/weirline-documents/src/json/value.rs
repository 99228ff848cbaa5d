//! The value of a field.

use std::borrow::Cow;
use std::fmt;

use compact_str::CompactString;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;

use super::push_quoted;
use super::scan::{ParseError, scan_value};
use super::string::is_plain;
use crate::FieldPath;

/// The newtype name by which a [`Value`] asks the pipeline file for its exact JSON text.
pub(crate) const RAW_JSON: &str = "$weirline::Value";

/// A JSON value, held as the text it came as, so that numbers and keys keep their spelling.
///
/// Two values are equal if they mean the same: `1.0` equals `1`, and key order does not count.
#[derive(Clone)]
pub struct Value<'a>(Json<'a>);

/// Always one valid JSON value, with no white space around it.
#[derive(Clone)]
// A tag inside the text's last byte would be written apart from it, which stalls the next move.
#[repr(usize)]
enum Json<'a> {
    Borrowed(&'a str),
    Owned(CompactString),
}

impl<'a> Value<'a> {
    #[inline]
    pub(crate) fn borrowed(valid_json: &'a str) -> Self {
        Self(Json::Borrowed(valid_json))
    }

    #[inline]
    pub(crate) fn owned(valid_json: impl Into<CompactString>) -> Self {
        Self(Json::Owned(valid_json.into()))
    }

    /// A JSON string.
    #[inline]
    pub fn text(text: &str) -> Self {
        Self::owned(quote(text))
    }

    /// The value that `json` spells, with its numbers and keys as they are.
    ///
    /// # Errors
    /// If it is not one JSON value, or nests too deep.
    pub fn from_json(json: &str) -> Result<Self, ParseError> {
        // In valid JSON a line break can only be white space.
        scan_value(json, 1).map(|json| Self::owned(json.replace(['\n', '\r'], " ")))
    }

    /// Any value that serializes to JSON.
    ///
    /// # Errors
    /// If it has no JSON form, like a map whose keys are lists.
    pub fn from_serialize(value: &impl Serialize) -> serde_json::Result<Self> {
        // A `RawValue` may bring line breaks, which in valid JSON can only be white space.
        serde_json::to_string(value).map(|json| Self::owned(json.replace(['\n', '\r'], " ")))
    }

    /// The value as JSON text.
    #[inline]
    pub fn json(&self) -> &str {
        match &self.0 {
            Json::Borrowed(json) => json,
            Json::Owned(json) => json,
        }
    }

    /// The content of a string, or the spelling of a number or boolean; otherwise `None`.
    #[inline(always)]
    pub fn as_text(&self) -> Option<Cow<'_, str>> {
        let json = self.json();
        match json.as_bytes().first()? {
            b'"' => Some(unquote(json)),
            b'{' | b'[' | b'n' => None,
            _ => Some(Cow::Borrowed(json)),
        }
    }

    /// Reads the value as a Rust type.
    ///
    /// # Errors
    /// If it does not fit that type.
    pub fn parse<'de, T: Deserialize<'de>>(&'de self) -> serde_json::Result<T> {
        serde_json::from_str(self.json())
    }

    /// The fields of an object, in order. Any other value has none.
    pub fn fields(&self) -> Vec<(FieldPath, Value<'_>)> {
        let json = self.json();
        let fields = super::members(json).map(|member| {
            (FieldPath::key(&unquote(member.quoted_key(json))), Value::borrowed(member.value(json)))
        });
        fields.collect()
    }

    /// Whether it is `null`.
    #[inline]
    pub fn is_null(&self) -> bool {
        self.json() == "null"
    }

    #[inline]
    pub(crate) fn is_list(&self) -> bool {
        self.json().starts_with('[')
    }

    /// The same value, borrowing nothing.
    #[inline(always)]
    pub fn into_owned(self) -> Value<'static> {
        match self.0 {
            Json::Borrowed(json) => Value::owned(json),
            Json::Owned(json) => Value::owned(json),
        }
    }

    /// What it is, for messages.
    pub(crate) fn kind(&self) -> &'static str {
        match self.json().as_bytes().first() {
            Some(b'"') => "text",
            Some(b'{') => "an object",
            Some(b'[') => "a list",
            Some(b'n') => "null",
            Some(b't' | b'f') => "a boolean",
            _ => "a number",
        }
    }
}

/// `text` as a JSON string.
#[inline]
pub(crate) fn quote(text: &str) -> CompactString {
    let mut json = String::with_capacity(text.len() + text.len() / 16 + 2);
    push_quoted(&mut json, text);
    CompactString::from_string_buffer(json)
}

/// The content of a valid JSON string.
#[inline(always)]
pub(crate) fn unquote(json: &str) -> Cow<'_, str> {
    let content = &json[1..json.len() - 1];
    match is_plain(content.as_bytes()) {
        true => Cow::Borrowed(content),
        false => unescape(json).map_or(Cow::Borrowed(content), Cow::Owned),
    }
}

#[inline(never)]
fn unescape(json: &str) -> Option<String> {
    serde_json::from_str(json).ok()
}

impl<'b> PartialEq<Value<'b>> for Value<'_> {
    #[inline]
    fn eq(&self, other: &Value<'b>) -> bool {
        super::equal::equal(self.json(), other.json())
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.json())
    }
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.parse::<&RawValue>().map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Value<'static> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Value<'static>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("any value")
            }

            // The pipeline file's answer to `RAW_JSON`.
            fn visit_str<E: de::Error>(self, json: &str) -> Result<Self::Value, E> {
                Value::from_serialize(&RawValue::from_string(json.to_owned()).map_err(E::custom)?)
                    .map_err(E::custom)
            }

            fn visit_newtype_struct<D>(self, inner: D) -> Result<Self::Value, D::Error>
            where
                D: Deserializer<'de>,
            {
                Ok(Value::owned(serde_json::Value::deserialize(inner)?.to_string()))
            }
        }

        deserializer.deserialize_newtype_struct(RAW_JSON, Visitor)
    }
}

impl JsonSchema for Value<'_> {
    fn schema_name() -> Cow<'static, str> {
        "Value".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        true.into()
    }
}
