//! A value of a pipeline file, which serde reads into typed parameters.
//!
//! A stage's type is only known once its kind has been read, and errors must keep their place and
//! numbers their spelling all the same. So the file is first a tree, and each part a deserializer.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Error as _, IntoDeserializer, Unexpected, Visitor};
use serde::forward_to_deserialize_any;

use super::environment::Secrets;
use super::error::{Mistake, Place, unknown};
use crate::json::{RAW_JSON, is_number, quote};

#[derive(Clone)]
pub(crate) struct Node {
    pub(super) place: Place,
    pub(super) content: Content,
    /// What a scalar took from the environment.
    pub(super) secrets: Secrets,
}

#[derive(Clone)]
pub(super) enum Content {
    /// Only a `bare` one, without quotes or `${NAME}`, can be a number, a boolean or null.
    Scalar {
        text: String,
        bare: bool,
    },
    List(Vec<Node>),
    Mapping(Vec<(Node, Node)>),
}

impl Node {
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Mistake> {
        self.placed(T::deserialize(self))
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let entries = self.entries().ok()?;
        entries.iter().find(|(own, _)| own.text() == key).map(|(_, value)| value)
    }

    /// The items of the list at `key`, which may be missing.
    pub fn list(&self, key: &str) -> Result<&[Self], Mistake> {
        self.get(key).map_or(Ok(&[]), Self::items)
    }

    /// A mistake in this value. Messages quote values in many ways, so one about a value from
    /// the environment is replaced whole.
    pub fn blame(&self, message: impl Into<String>) -> Mistake {
        let message = match self.secrets.first_name() {
            Some(name) => format!(
                "the value made from `${{{name}}}` is not valid here; check that variable (its \
                 value is not shown, as it may be a secret)"
            ),
            None => self.all_secrets().redact(&message.into()),
        };
        Mistake::at(self.place, message)
    }

    /// Like `blame`, at a line and a column of the text if it is a block that keeps its lines.
    pub fn blame_within(&self, message: String, within: Option<(usize, usize)>) -> Mistake {
        let mut mistake = self.blame(message);
        if let (Some(place), Some((line, column)), true) =
            (&mut mistake.place, within, self.text().ends_with('\n'))
        {
            // The block's place is that of its first line with text.
            let blank = self.text().lines().take_while(|line| line.trim().is_empty()).count();
            place.line += line.min(self.text().lines().count()).saturating_sub(1 + blank);
            place.column += column.saturating_sub(1);
        }
        mistake
    }

    pub(super) fn all_secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.extend(&self.secrets);
        self.children().for_each(|child| secrets.extend(&child.all_secrets()));
        secrets
    }

    pub(super) fn children(&self) -> impl Iterator<Item = &Self> {
        let (items, entries): (&[Self], &[(Self, Self)]) = match &self.content {
            Content::Scalar { .. } => (&[], &[]),
            Content::List(items) => (items, &[]),
            Content::Mapping(entries) => (&[], entries),
        };
        items.iter().chain(entries.iter().flat_map(|(key, value)| [key, value]))
    }

    /// The entries of a mapping, where nothing at all is an empty one.
    pub(super) fn entries(&self) -> Result<&[(Self, Self)], Mistake> {
        match &self.content {
            Content::Mapping(entries) => Ok(entries),
            _ if self.is_null() => Ok(&[]),
            _ => self.mismatch(&"a map"),
        }
    }

    /// The items of a list, where nothing at all is an empty one.
    pub(super) fn items(&self) -> Result<&[Self], Mistake> {
        match &self.content {
            Content::List(items) => Ok(items),
            _ if self.is_null() => Ok(&[]),
            _ => self.mismatch(&"a list whose items each start with `-`"),
        }
    }

    pub(super) fn check_keys(&self, known: &[&str]) -> Result<(), Mistake> {
        match self.entries()?.iter().find(|(key, _)| !known.contains(&key.text())) {
            Some((key, _)) => Err(key.blame(unknown("key", key.text(), known))),
            None => Ok(()),
        }
    }

    /// The text of a scalar.
    pub(super) fn text(&self) -> &str {
        if let Content::Scalar { text, .. } = &self.content { text } else { "" }
    }

    pub(super) fn is_null(&self) -> bool {
        self.literal() == Some("null")
    }

    /// As JSON, if it is a number, a boolean or null. `no` and `007` are text, as they were typed.
    fn literal(&self) -> Option<&str> {
        let Content::Scalar { text, bare: true } = &self.content else { return None };
        match text.as_str() {
            "" | "~" | "null" | "Null" | "NULL" => Some("null"),
            "true" | "True" | "TRUE" => Some("true"),
            "false" | "False" | "FALSE" => Some("false"),
            text => is_number(text).then_some(text),
        }
    }

    pub(super) fn json(&self) -> String {
        match &self.content {
            Content::Scalar { text, .. } => {
                self.literal().map_or_else(|| quote(text).into(), Into::into)
            }
            Content::List(items) => {
                format!("[{}]", items.iter().map(Self::json).collect::<Vec<_>>().join(","))
            }
            Content::Mapping(entries) => {
                let member =
                    |(key, value): &(Self, Self)| format!("{}:{}", quote(key.text()), value.json());
                format!("{{{}}}", entries.iter().map(member).collect::<Vec<_>>().join(","))
            }
        }
    }

    fn mismatch<T>(&self, expected: &dyn de::Expected) -> Result<T, Mistake> {
        let found = match &self.content {
            _ if self.is_null() => Unexpected::Unit,
            Content::Scalar { text, .. } if self.literal().is_some() => Unexpected::Other(text),
            Content::Scalar { text, .. } => Unexpected::Str(text),
            Content::List(_) => Unexpected::Seq,
            Content::Mapping(_) => Unexpected::Map,
        };
        self.placed(Err(Mistake::invalid_type(found, expected)))
    }

    fn placed<T>(&self, result: Result<T, Mistake>) -> Result<T, Mistake> {
        result.map_err(|mistake| match mistake.place {
            Some(_) => mistake,
            None => self.blame(mistake.message),
        })
    }

    /// Where a number or a boolean is asked for, a variable may supply it.
    fn typed<'de, V: Visitor<'de>>(&'de self, visitor: V) -> Result<V::Value, Mistake> {
        match self.secrets.first_name() {
            Some(_) => self.placed(visit_literal(self.text(), visitor)),
            None => de::Deserializer::deserialize_any(self, visitor),
        }
    }
}

fn visit_literal<'de, V: Visitor<'de>>(json: &str, visitor: V) -> Result<V::Value, Mistake> {
    match (json.parse(), json.parse(), json.parse(), json.parse()) {
        (Ok(flag), ..) => visitor.visit_bool(flag),
        (_, Ok(unsigned), ..) => visitor.visit_u64(unsigned),
        (_, _, Ok(signed), _) => visitor.visit_i64(signed),
        (.., Ok(float)) => visitor.visit_f64(float),
        _ => visitor.visit_unit(),
    }
}

fn access(
    entries: &[(Node, Node)],
) -> MapDeserializer<'_, impl Iterator<Item = (&Node, &Node)>, Mistake> {
    MapDeserializer::new(entries.iter().map(|(key, value)| (key, value)))
}

macro_rules! forward {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &'de Node {
    type Error = Mistake;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        self.placed(match &self.content {
            Content::Scalar { text, .. } => match self.literal() {
                Some(json) => visit_literal(json, visitor),
                None => visitor.visit_str(text),
            },
            Content::List(items) => SeqDeserializer::new(items.iter()).deserialize_any(visitor),
            Content::Mapping(entries) => visitor.visit_map(access(entries)),
        })
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match &self.content {
            Content::Scalar { text, .. } if !self.is_null() => self.placed(visitor.visit_str(text)),
            _ => self.mismatch(&visitor),
        }
    }

    /// A key with nothing after it is more often a slip than a wish for the default.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        self.placed(visitor.visit_some(self))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        self.placed(match name {
            RAW_JSON => visitor.visit_string(self.json()),
            _ => visitor.visit_newtype_struct(self),
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        let Ok(entries) = self.entries() else { return self.mismatch(&visitor) };
        // Checked here, so that it also holds for a struct that does not ask serde for it.
        self.check_keys(fields)?;
        self.placed(visitor.visit_map(access(entries)))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        self.placed(match &self.content {
            Content::Scalar { text, .. } if !self.is_null() => visitor
                .visit_enum(text.as_str().into_deserializer())
                .map_err(|mistake: Mistake| match variants.contains(&text.as_str()) {
                    true => Mistake::custom(needs_parameters(text)),
                    false => mistake,
                }),
            Content::Mapping(entries) if entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(access(entries)))
            }
            Content::Mapping(_) => {
                self.check_keys(variants)?;
                Err(Mistake::custom(format!("expected just one of `{}`", variants.join("`, `"))))
            }
            _ => self.mismatch(&format!("one of `{}`", variants.join("`, `")).as_str()),
        })
    }

    forward!(deserialize_str: deserialize_string deserialize_char deserialize_identifier);
    forward!(typed: deserialize_bool deserialize_f32 deserialize_f64);
    forward!(typed: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    forward!(typed: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    forward_to_deserialize_any!(bytes byte_buf unit unit_struct seq tuple tuple_struct map ignored_any);
}

pub(super) fn needs_parameters(kind: &str) -> String {
    format!("`{kind}` needs its parameters; write `{kind}: {{ ... }}`")
}

impl<'de> IntoDeserializer<'de, Mistake> for &'de Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
