//! The name of a field, at any depth.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::str::FromStr;

use compact_str::CompactString;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::json::{Key, MAX_DEPTH, quote, unquote};
use crate::parameters::from_text;

/// Canonical keys hold no control character, so this one can part them.
const SEPARATOR: char = '\n';

/// The keys that lead to a field, written `author.name`. A dot in a key is `\.`, a backslash `\\`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct FieldPath {
    first_tag: u32,
    first_len: u32,
    /// Inline when short, so that an edit copies its path without touching shared memory.
    keys: CompactString,
}

/// Why a text is not a field path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PathError(String);

/// A path, or its tail, as its first key and the rest.
#[derive(Clone, Copy)]
pub(crate) struct Keys<'a> {
    pub first: Key<'a>,
    rest: Option<&'a str>,
}

impl<'a> Keys<'a> {
    #[inline(always)]
    pub fn rest(self) -> Option<Self> {
        self.rest.map(Self::split)
    }

    #[inline(always)]
    pub fn is_nested(self) -> bool {
        self.rest.is_some()
    }

    fn split(keys: &'a str) -> Self {
        match keys.split_once(SEPARATOR) {
            Some((first, rest)) => Self { first: Key::new(first), rest: Some(rest) },
            None => Self { first: Key::new(keys), rest: None },
        }
    }
}

/// How one path lies to another.
pub(crate) enum Relation<'a> {
    Apart,
    /// It is the other or leads to it, by these further keys.
    Holds(Option<Keys<'a>>),
    /// It is inside the other, by these further keys.
    Inside(Keys<'a>),
}

impl FieldPath {
    /// The top-level field with exactly this key, whatever it holds.
    pub fn key(key: &str) -> Self {
        let quoted = quote(key);
        Self::from_canonical(quoted[1..quoted.len() - 1].into())
    }

    /// Reads back what `Display` wrote. A document may have the empty key, which no one can type.
    pub(crate) fn from_display(text: &str) -> Self {
        text.parse().unwrap_or_else(|_| Self::key(text))
    }

    pub(crate) fn from_canonical(keys: CompactString) -> Self {
        let first = keys.split(SEPARATOR).next().unwrap_or_default();
        Self { first_tag: Key::new(first).tag, first_len: first.len() as u32, keys }
    }

    /// Its one key, if that is spelled the same in a path and in a JSON string.
    #[inline]
    pub(crate) fn as_plain_key(&self) -> Option<&str> {
        let is_plain = !self.is_nested() && !self.keys.bytes().any(|it| matches!(it, b'.' | b'\\'));
        is_plain.then_some(&self.keys)
    }

    /// Its keys joined by dots, with nothing escaped, as a search engine names a field.
    #[cfg(feature = "http")]
    pub(crate) fn dotted(&self) -> String {
        unquote(&format!("\"{}\"", self.keys.replace(SEPARATOR, "."))).into_owned()
    }

    /// The field `inner` of the object at this path.
    pub(crate) fn join(&self, inner: &Self) -> Self {
        Self { keys: format!("{}{SEPARATOR}{}", self.keys, inner.keys).into(), ..*self }
    }

    /// Its first key, as a user would type it.
    pub(crate) fn first_key(&self) -> Cow<'_, str> {
        match self.keys().first.text {
            key if key.contains('\\') => unquote(&format!("\"{key}\"")).into_owned().into(),
            key => key.into(),
        }
    }

    #[inline(always)]
    pub(crate) fn keys(&self) -> Keys<'_> {
        let (keys, length) = (self.keys.as_str(), self.first_len as usize);
        let (text, rest) = match keys.len() > length {
            true => (&keys[..length], keys.get(length + 1..)),
            false => (keys, None),
        };
        Keys { first: Key { tag: self.first_tag, text }, rest }
    }

    #[inline]
    pub(crate) fn is_nested(&self) -> bool {
        self.keys.len() > self.first_len as usize
    }

    /// The paths of the objects around this field, outermost first.
    pub(crate) fn parents(&self) -> impl Iterator<Item = Self> {
        let from = self.first_len as usize;
        let ends = self.keys.bytes().enumerate().skip(from).filter(|&(_, b)| b == SEPARATOR as u8);
        ends.map(|(end, _)| Self { keys: self.keys[..end].into(), ..*self })
    }

    /// The tag of its first key, which it shares with every path that it holds or lies in.
    #[inline]
    pub(crate) fn tag(&self) -> u32 {
        self.first_tag
    }

    #[inline]
    pub(crate) fn relation_to<'a>(&'a self, other: &'a Self) -> Relation<'a> {
        if self.first_tag != other.first_tag {
            return Relation::Apart;
        }
        let below = |outer: &Self, inner: &'a Self| {
            let rest = inner.keys.strip_prefix(outer.keys.as_str())?.strip_prefix(SEPARATOR)?;
            Some(Keys::split(rest))
        };
        if self.keys == other.keys {
            Relation::Holds(None)
        } else if let Some(keys) = below(self, other) {
            Relation::Holds(Some(keys))
        } else {
            below(other, self).map_or(Relation::Apart, Relation::Inside)
        }
    }
}

impl FromStr for FieldPath {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        let refuse =
            |why: &str| Err(PathError(format!("`{text:.200}` is not a field path: {why}")));
        let (mut keys, mut key) = (Vec::new(), String::new());
        let mut characters = text.chars();
        loop {
            match characters.next() {
                Some('\\') => match characters.next() {
                    Some(escaped @ ('.' | '\\')) => key.push(escaped),
                    _ => return refuse(r"write a backslash in a key as `\\`"),
                },
                Some('.') | None if key.is_empty() => {
                    return refuse(r"a key is empty; write `a.b` for b in a, `a\.b` for one key");
                }
                end @ (Some('.') | None) => {
                    keys.push(Self::key(&std::mem::take(&mut key)).keys);
                    if end.is_none() {
                        break;
                    }
                }
                Some(character) => key.push(character),
            }
        }
        if keys.len() > MAX_DEPTH {
            return refuse(&format!("it has more than {MAX_DEPTH} keys"));
        }
        Ok(Self::from_canonical(keys.join(&SEPARATOR.to_string()).into()))
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, key) in self.keys.split(SEPARATOR).enumerate() {
            if index > 0 {
                f.write_char('.')?;
            }
            f.write_str(&unquote(&format!("\"{key}\"")).replace('\\', r"\\").replace('.', r"\."))?;
        }
        Ok(())
    }
}

impl fmt::Debug for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{self}`")
    }
}

impl fmt::Display for PathError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for PathError {}

impl Serialize for FieldPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for FieldPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, "a field path such as `author.name`")
    }
}

impl JsonSchema for FieldPath {
    fn schema_name() -> Cow<'static, str> {
        "FieldPath".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "description": r"A field path such as `author.name`. A dot in a key is `\.`.",
        })
    }
}
