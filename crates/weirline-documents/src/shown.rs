//! Values made fit for a report.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::Value;
use crate::json::{pieces, quote, unquote};

const MOST_CHARACTERS: usize = 160;
/// How much of a long value is shown before the place where it differs.
const LEAD: usize = 30;

/// A value as JSON text, with `${NAME}` in place of what came from the environment. Of a long one
/// it is only a part, which serializes as text.
#[derive(Debug, Clone)]
pub struct Shown(String);

impl Shown {
    /// Two values, of which long ones are cut to where they first differ.
    pub(crate) fn pair(
        values: [Option<&Value<'_>>; 2],
        redact: impl Fn(&str) -> String,
    ) -> [Option<Self>; 2] {
        let piece = |piece: &str| match piece.starts_with('"') {
            true => quote(&redact(&unquote(piece))).into(),
            false => redact(&String::from_iter(piece.split_ascii_whitespace())),
        };
        let texts = values.map(|value| Some(String::from_iter(pieces(value?.json()).map(piece))));
        let shared = match &texts {
            [Some(a), Some(b)] => a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count(),
            _ => 0,
        };
        let is_long =
            texts.iter().flatten().any(|text| text.chars().nth(MOST_CHARACTERS).is_some());
        let skipped = if is_long { shared.saturating_sub(LEAD) } else { 0 };
        texts.map(|text| {
            let mut rest = text.as_ref()?.chars().skip(skipped);
            let part = String::from_iter(rest.by_ref().take(MOST_CHARACTERS));
            let [before, after] =
                [skipped > 0, rest.next().is_some()].map(|cut| if cut { "..." } else { "" });
            Some(Self(format!("{before}{part}{after}")))
        })
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Serialize for Shown {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Value::from_json(&self.0).unwrap_or_else(|_| Value::text(&self.0)).serialize(serializer)
    }
}
