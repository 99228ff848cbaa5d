//! A test, as the pipeline file gives it. The doc comments are the text of its JSON Schema.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::{Deserialize, Deserializer};

use crate::{Action, Attachment, Document, FieldPath, OneOrMany, Value};

pub(super) type Fields = IndexMap<FieldPath, Value<'static>>;

/// One document, and what the stages must make of it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Test")]
pub(crate) struct Case {
    /// Its name in the report.
    pub name: String,
    /// The document.
    pub input: Object,
    /// The document's action; by default, what a run would give it.
    pub action: Option<Action>,
    /// A file that comes with the document.
    pub attach: Option<File>,
    /// By the id of a stage, what happens in its place.
    #[serde(default)]
    pub stand_in: IndexMap<String, StandIn>,
    /// What must become of the document.
    pub expect: Expect,
}

/// What happens in place of a stage. With no key, the document goes on as it is.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StandIn {
    /// Fields to set, by path.
    pub set: Fields,
    /// Fields to remove.
    pub remove: Option<OneOrMany<FieldPath>>,
    /// A file to attach.
    pub attach: Option<File>,
    /// Fail with this cause.
    pub fail: Option<String>,
    /// Discard the document.
    pub discard: bool,
}

/// What must become of a document.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Expect {
    /// It is delivered with these values, by path. Other fields may be there too.
    pub fields: Fields,
    /// It is delivered without these fields.
    pub absent: Option<OneOrMany<FieldPath>>,
    /// It is delivered with exactly these fields.
    pub document: Option<Object>,
    /// It is delivered as children: their number, or what is expected of each.
    pub children: Option<Children>,
    /// It is discarded.
    pub discarded: Option<Flag<Discarded>>,
    /// It is rejected.
    pub rejected: Option<Flag<Rejected>>,
}

/// What is expected of a child.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Child {
    /// It has these values, by path. Other fields may be there too.
    pub fields: Fields,
    /// It lacks these fields.
    pub absent: Option<OneOrMany<FieldPath>>,
    /// It has exactly these fields.
    pub document: Option<Object>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Discarded {
    /// The id of the stage; by default, any.
    pub by: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rejected {
    /// The id of the stage; by default, any.
    pub by: Option<String>,
    /// A part of the cause; by default, any.
    pub cause: Option<String>,
}

/// A whole document.
#[derive(JsonSchema)]
pub(crate) struct Object(#[schemars(with = "IndexMap<String, Value>")] pub Document);

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = Object;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_str<E: de::Error>(self, json: &str) -> Result<Object, E> {
                let refuse = |_| E::custom("expected a document; write it as `{ key: value }`");
                Document::parse(json.as_bytes()).map(Object).map_err(refuse)
            }
        }

        deserializer.deserialize_newtype_struct(crate::json::RAW_JSON, Visitor)
    }
}

/// The path of a file, or its content.
#[derive(Clone, JsonSchema)]
#[schemars(untagged, rename = "TestFile")]
pub(crate) enum File {
    Path(PathBuf),
    Written(Written),
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Written {
    /// The file's content.
    text: String,
    /// The file's name; by default, `file`.
    name: Option<String>,
    /// Its `Content-Type`; by default, none.
    content_type: Option<String>,
}

impl File {
    pub fn attachment(&self) -> Attachment {
        match self.clone() {
            Self::Path(path) => Attachment::file(path),
            Self::Written(Written { text, name, content_type }) => {
                Attachment::bytes(name.as_deref().unwrap_or("file"), content_type, text.into())
            }
        }
    }
}

// Serde's untagged enums would lose the place of a mistake, so these three are read by hand.

impl<'de> Deserialize<'de> for File {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = File;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("the path of a file, or `{ text: ... }`")
            }

            fn visit_str<E: de::Error>(self, path: &str) -> Result<File, E> {
                Ok(File::Path(path.into()))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<File, A::Error> {
                Written::deserialize(MapAccessDeserializer::new(map)).map(File::Written)
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}

#[derive(JsonSchema)]
#[schemars(untagged)]
pub(crate) enum Children {
    Count(u64),
    Each(Vec<Child>),
}

impl Children {
    pub fn count(&self) -> u64 {
        match self {
            Self::Count(count) => *count,
            Self::Each(each) => each.len() as u64,
        }
    }
}

impl<'de> Deserialize<'de> for Children {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Children;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a number, or a list with an item for each child")
            }

            fn visit_u64<E: de::Error>(self, count: u64) -> Result<Children, E> {
                Ok(Children::Count(count))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Children, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items)).map(Children::Each)
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}

/// `true`, or details.
pub(crate) struct Flag<T>(pub T);

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Flag<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de> + Default> de::Visitor<'de> for Visitor<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("`true` or `{ by: STAGE }`")
            }

            fn visit_bool<E: de::Error>(self, flag: bool) -> Result<T, E> {
                let refusal = "`false` does not say what is to happen; expect `fields` instead";
                flag.then(T::default).ok_or_else(|| E::custom(refusal))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(Visitor(PhantomData)).map(Self)
    }
}

impl<T: JsonSchema> JsonSchema for Flag<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Expect{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "const": true }, T::json_schema(generator)] })
    }
}
