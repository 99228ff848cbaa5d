//! Mistakes in a pipeline file, and how they are shown.

use std::fmt;

use serde::de::{self, Expected, Unexpected};

use super::logins::masked_line;

/// A line and a column in characters, both from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub line: usize,
    pub column: usize,
}

/// What is wrong and, after a semicolon, what to try. The innermost node gives it its place.
#[derive(Debug)]
pub(crate) struct Mistake {
    pub message: String,
    pub place: Option<Place>,
}

impl Mistake {
    pub fn at(place: Place, message: impl Into<String>) -> Self {
        Self { message: message.into(), place: Some(place) }
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Mistake {}

impl de::Error for Mistake {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { message: message.to_string(), place: None }
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Str(text) => format!("the text `{text}`"),
            Unexpected::Bool(value) => format!("`{value}`"),
            Unexpected::Unsigned(number) => format!("the number {number}"),
            Unexpected::Signed(number) => format!("the number {number}"),
            Unexpected::Float(number) => format!("the number {number}"),
            Unexpected::Unit => "nothing".to_owned(),
            Unexpected::Seq => "a list".to_owned(),
            Unexpected::Map => "a mapping".to_owned(),
            other => other.to_string(),
        };
        // Serde names what it expects in Rust's words.
        let expected = expected.to_string();
        let (expected, hint) = match expected.as_str() {
            "a sequence" => ("a list", "; write it as `[a, b]`, even for one item"),
            "a string" | "path string" => ("text", "; put it in quotes if it is meant as text"),
            "a boolean" => ("true or false", ""),
            "u8" | "u16" | "u32" | "u64" | "usize" => ("a whole number from 0", ""),
            "i8" | "i16" | "i32" | "i64" | "isize" => ("a whole number", ""),
            "f32" | "f64" => ("a number", ""),
            name if name == "a map" || name.starts_with("struct ") => {
                ("a mapping", "; write it as `{ key: value }`")
            }
            other => (other, ""),
        };
        Self::custom(format!("expected {expected}, found {found}{hint}"))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let expected = expected.to_string().replace("a nonzero u8", "1 to 255");
        Self::custom(format!("invalid value: {found}, expected {expected}"))
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Self::custom(unknown("choice", name, known))
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        Self::custom(unknown("key", name, known))
    }

    fn missing_field(name: &'static str) -> Self {
        Self::custom(format!("`{name}` is missing; add it here"))
    }
}

/// The message for a `name` that is none of the `known` ones.
pub(crate) fn unknown(what: &str, name: &str, known: &[&str]) -> String {
    let hint = match closest(name, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "there can be none here".to_owned(),
        None => format!("use one of `{}`", known.join("`, `")),
    };
    format!("unknown {what} `{name}`; {hint}")
}

/// The known name that `name` is most likely a slip for.
pub(crate) fn closest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let scored = known.map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), known));
    let (distance, near) = scored.min_by_key(|&(distance, _)| distance)?;
    (distance <= name.len().max(near.len()).div_ceil(3)).then_some(near)
}

/// Why a pipeline file cannot be used. It displays the place, the line itself and what to try.
#[derive(Debug)]
pub struct LoadError {
    origin: String,
    message: String,
    source_line: Option<(Place, String)>,
}

impl LoadError {
    pub(super) fn new(mistake: Mistake, text: &str, origin: &str) -> Self {
        let source_line = mistake.place.map(|place| (place, masked_line(text, place.line)));
        Self { origin: origin.to_owned(), message: mistake.message, source_line }
    }

    /// What is wrong and what to try, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line and the column of the mistake, from 1, unless the file could not be read.
    pub fn place(&self) -> Option<(usize, usize)> {
        self.source_line.as_ref().map(|(place, _)| (place.line, place.column))
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { origin, message, source_line } = self;
        let Some((Place { line, column }, source)) = source_line else {
            return write!(f, "{origin}: {message}");
        };
        // Of a long line, only the part around the mistake.
        let skipped = column.saturating_sub(100);
        let shown = source.chars().skip(skipped).take(160);
        let shown: String = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
        let (gutter, caret) = (line.to_string().len(), column - skipped);
        write!(f, "{origin}:{line}:{column}: {message}\n {line} | {shown}\n")?;
        write!(f, " {:gutter$} | {:>caret$}", "", "^")
    }
}

impl std::error::Error for LoadError {}
