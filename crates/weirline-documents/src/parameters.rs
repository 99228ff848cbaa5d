//! Types for the parameters of stages and queries, which check themselves as they are read.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::str::FromStr;

use regex_automata::meta::{BuildError, Cache, Regex};
use regex_automata::util::iter::Searcher;
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Input, Match, PatternID};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use thread_local::ThreadLocal;

use crate::FieldPath;

/// Reads a `T` from text, inside the deserializer's call so that an error gets its place.
pub(crate) fn from_text<'de, D, T>(deserializer: D, expected: &'static str) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: fmt::Display>,
{
    struct Visitor<T>(&'static str, PhantomData<T>);

    impl<T: FromStr<Err: fmt::Display>> de::Visitor<'_> for Visitor<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
    }

    deserializer.deserialize_str(Visitor(expected, PhantomData))
}

/// The compiler recurses, and its own limit of 250 overflows a thread's 2 MiB in a debug build.
const MAX_PATTERN_DEPTH: u32 = 100;

/// A regular expression, compiled when the file is loaded. Matching takes linear time.
pub struct Pattern {
    regex: Regex,
    /// The regex's own pool of caches is shared between threads; these are not.
    caches: Box<ThreadLocal<Scratch>>,
}

/// What a search works in.
type Scratch = RefCell<(Cache, Vec<Slot>)>;

/// Where a group starts or ends.
type Slot = Option<NonMaxUsize>;

impl Pattern {
    /// Whether it matches anywhere in `text`.
    pub fn is_match(&self, text: &str) -> bool {
        let input = Input::new(text).earliest(true);
        self.regex.search_half_with(&mut self.cache().borrow_mut().0, &input).is_some()
    }

    /// Shows `look` the first match, or `all` those that do not overlap.
    #[inline]
    pub(crate) fn each_match<'t>(
        &self,
        text: &'t str,
        all: bool,
        mut look: impl FnMut(&Found<'_, 't>),
    ) {
        let (cache, slots) = &mut *self.cache().borrow_mut();
        let mut searcher = Searcher::new(Input::new(text));
        while let Some(found) = searcher.advance(|input| {
            let pattern = self.regex.search_slots_with(cache, input, slots);
            Ok(pattern.and_then(|id| Some(Match::new(id, slots[0]?.get()..slots[1]?.get()))))
        }) {
            look(&Found { text, span: found.range(), slots });
            if !all {
                break;
            }
        }
    }

    /// The position of the group with this number or name.
    pub(crate) fn group_index(&self, name: &str) -> Option<usize> {
        let numbered = name.parse().ok().filter(|&index| index < self.groups());
        numbered.or_else(|| self.regex.group_info().to_index(PatternID::ZERO, name))
    }

    fn groups(&self) -> usize {
        self.regex.group_info().group_len(PatternID::ZERO)
    }

    #[inline]
    fn cache(&self) -> &Scratch {
        self.caches
            .get_or(|| RefCell::new((self.regex.create_cache(), vec![None; 2 * self.groups()])))
    }
}

/// One match of a [`Pattern`].
pub(crate) struct Found<'s, 't> {
    text: &'t str,
    pub span: Range<usize>,
    slots: &'s [Slot],
}

impl<'t> Found<'_, 't> {
    /// The text of a group, if it took part.
    pub fn group(&self, index: usize) -> Option<&'t str> {
        self.text.get(self.slots[2 * index]?.get()..self.slots[2 * index + 1]?.get())
    }

    /// The first group that took part or, if there are no groups, the whole match.
    pub fn first_group(&self) -> Option<&'t str> {
        let groups = self.slots.len() / 2;
        (usize::from(groups > 1)..groups).find_map(|index| self.group(index))
    }
}

/// A regular expression for the whole name of a top-level field.
#[derive(JsonSchema)]
#[schemars(transparent)]
pub(crate) struct NamePattern(Pattern);

impl NamePattern {
    pub fn any_matches(patterns: &[Self], field: &FieldPath) -> bool {
        patterns.iter().any(|pattern| pattern.0.is_match(&field.first_key()))
    }
}

impl FromStr for NamePattern {
    type Err = String;

    fn from_str(pattern: &str) -> Result<Self, String> {
        // Alone first, so that a mistake is placed in what the user wrote.
        pattern.parse::<Pattern>()?;
        format!(r"\A(?:{pattern})\z").parse().map(Self)
    }
}

impl<'de> Deserialize<'de> for NamePattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, "a regular expression in quotes")
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(pattern: &str) -> Result<Self, String> {
        let syntax = regex_automata::util::syntax::Config::new().nest_limit(MAX_PATTERN_DEPTH);
        let regex = Regex::builder().syntax(syntax).build(pattern).map_err(|it| explain(&it))?;
        Ok(Self { regex, caches: Box::default() })
    }
}

fn explain(error: &BuildError) -> String {
    let (what, span) = match error.syntax_error() {
        Some(regex_syntax::Error::Parse(error)) => (error.kind().to_string(), error.span()),
        Some(regex_syntax::Error::Translate(error)) => (error.kind().to_string(), error.span()),
        _ => {
            return "the pattern compiles to over 10 MiB; use smaller counts in `{...}`".to_owned();
        }
    };
    format!("the pattern cannot be used: {what}, at its character {}", span.start.column)
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pattern").finish_non_exhaustive()
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, "a regular expression in quotes")
    }
}

impl JsonSchema for Pattern {
    fn schema_name() -> Cow<'static, str> {
        "Pattern".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "description": "A regular expression." })
    }
}

/// A list of texts read as `T`, where a single one may stand without brackets. Never empty.
#[derive(Debug, Clone)]
pub struct OneOrMany<T>(Vec<T>);

impl<T> Deref for OneOrMany<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("text or a list of texts")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                T::deserialize(text.into_deserializer()).map(|one| vec![one])
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                let items = Vec::deserialize(SeqAccessDeserializer::new(items))?;
                match items.is_empty() {
                    true => Err(de::Error::custom("the list is empty; give at least one item")),
                    false => Ok(items),
                }
            }
        }

        deserializer.deserialize_any(Visitor(PhantomData)).map(Self)
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMany_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<T>();
        json_schema!({ "anyOf": [one, { "type": "array", "items": one, "minItems": 1 }] })
    }
}
