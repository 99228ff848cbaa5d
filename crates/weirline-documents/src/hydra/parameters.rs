//! A stage's parameters, read as strictly as Hydra reads them.

use std::cell::RefCell;

use super::json::{Json, Object};
use crate::file::closest;

/// Why a configuration gives no local stages.
#[derive(Debug)]
pub(super) enum Problem {
    /// Hydra would not start it.
    Refused(String),
    /// Hydra would start it, and nothing here does the same.
    Remote(String),
}

pub(super) type Translated<T> = Result<T, Problem>;

pub(super) fn remote<T>(why: impl Into<String>) -> Translated<T> {
    Err(Problem::Remote(why.into()))
}

/// A JSON type: its name, and how to read it.
pub(super) struct Type<'a, T>(&'static str, fn(&'a Json) -> Option<T>);

pub(super) const fn text<'a>() -> Type<'a, &'a str> {
    Type("text", Json::as_text)
}

pub(super) const fn flag<'a>() -> Type<'a, bool> {
    Type("true or false", Json::as_bool)
}

pub(super) const fn integer<'a>() -> Type<'a, i32> {
    Type("a whole number", Json::as_integer)
}

pub(super) const fn list<'a>() -> Type<'a, &'a [Json]> {
    Type("a list", Json::as_list)
}

pub(super) const fn object<'a>() -> Type<'a, &'a Object> {
    Type("an object", Json::as_object)
}

pub(super) struct Parameters<'a> {
    given: &'a Object,
    asked: RefCell<Vec<String>>,
}

impl<'a> Parameters<'a> {
    pub fn new(given: &'a Object) -> Self {
        Self { given, asked: RefCell::default() }
    }

    pub fn get(&self, name: &str) -> Option<&'a Json> {
        self.asked.borrow_mut().push(name.into());
        self.given.get(name).filter(|value| **value != Json::Null)
    }

    /// A note for each key that nothing has asked for, which Hydra passes over in silence.
    pub fn unasked(&self, what: &str) -> Vec<String> {
        let asked = self.asked.borrow();
        let note = |key: &String| {
            let near = closest(key, asked.iter().map(String::as_str));
            let hint = near.map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default();
            format!("The {what} `{key}` is unknown, and is ignored as in Hydra.{hint}")
        };
        self.given.keys().filter(|key| !asked.contains(key)).map(note).collect()
    }

    pub fn optional<T>(&self, name: &str, Type(kind, read): Type<'a, T>) -> Translated<Option<T>> {
        let wrong =
            |it: &Json| Problem::Refused(format!("`{name}` must be {kind}, not {}", it.kind()));
        self.get(name).map(|value| read(value).ok_or_else(|| wrong(value))).transpose()
    }

    pub fn required<T>(&self, name: &str, of: Type<'a, T>) -> Translated<T> {
        let kind = of.0;
        let missing = || Problem::Refused(format!("`{name}` is missing; add it, as {kind}"));
        self.optional(name, of)?.ok_or_else(missing)
    }

    /// Required, and not empty.
    pub fn filled<T>(&self, name: &str, of: Type<'a, T>) -> Translated<T> {
        let value = self.required(name, of)?;
        let is_empty = match self.get(name) {
            Some(Json::Text(text)) => text.is_empty(),
            Some(Json::List(items)) => items.is_empty(),
            Some(Json::Object(entries)) => entries.is_empty(),
            _ => false,
        };
        match is_empty {
            true => Err(Problem::Refused(format!("`{name}` is empty; fill it in"))),
            false => Ok(value),
        }
    }
}

// Hydra starts without a look inside lists and maps, so a mistake there is no refusal.

fn inside<'a>(name: &str, value: Option<&'a Json>) -> Translated<&'a str> {
    let found = value.map_or("nothing", Json::kind);
    let wrong =
        || remote(format!("{name} has {found} where it needs text, so Hydra fails documents"));
    value.and_then(Json::as_text).map_or_else(wrong, Ok)
}

pub(super) fn texts<'a>(name: &str, items: &'a [Json]) -> Translated<Vec<&'a str>> {
    items.iter().map(|item| inside(&format!("`{name}`"), Some(item))).collect()
}

pub(super) fn pairs(map: &Object) -> Translated<Vec<(&str, &str)>> {
    map.iter().map(|(key, value)| Ok((key.as_str(), inside("`map`", Some(value))?))).collect()
}

/// These keys of one rule in a list of rules.
pub(super) fn rule<'a, const N: usize>(
    rule: &'a Json,
    keys: [&str; N],
) -> Translated<[&'a str; N]> {
    let mut values = [""; N];
    for (value, key) in values.iter_mut().zip(keys) {
        *value = inside(&format!("a rule's `{key}`"), rule.as_object().and_then(|it| it.get(key)))?;
    }
    Ok(values)
}
