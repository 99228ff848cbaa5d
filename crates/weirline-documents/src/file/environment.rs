//! `${NAME}` in a pipeline file, and keeping what it brings in out of messages.

use std::fmt;

/// So few bytes occur in a text by chance.
const SHORT: usize = 3;

/// Gives the value of an environment variable.
pub(super) type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Values taken from the environment, by name. Any of them may be a secret.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub fn first_name(&self) -> Option<&str> {
        self.0.first().map(|(name, _)| name.as_str())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
        // Longest first, in case one value holds another.
        self.0.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
    }

    /// Whether `text` holds one of the values.
    #[inline]
    pub fn occur_in(&self, text: &str) -> bool {
        self.0.iter().any(|(_, value)| !value.is_empty() && text.contains(value))
    }

    /// `message` with `${NAME}` in place of each value, also of one that it cuts short with `...`.
    pub fn redact(&self, message: &str) -> String {
        self.replace(message, |_, rest, value| {
            let shared = rest.bytes().zip(value.bytes()).take_while(|(a, b)| a == b).count();
            let after = &rest.as_bytes()[shared..];
            let is_cut =
                shared > SHORT && after.strip_prefix(b"\"").unwrap_or(after).starts_with(b"...");
            (shared == value.len() || is_cut).then_some(shared)
        })
    }

    /// Like `redact`, for a document's own text, where a value such as `en` is part of many words.
    pub fn redact_data(&self, text: &str) -> String {
        self.replace(text, |before, rest, value| {
            let after = rest.strip_prefix(value)?;
            let is_in_word =
                before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
            (value.len() > SHORT || !is_in_word).then_some(value.len())
        })
    }

    /// `found` gets the text before a place, the text from there and a value, and gives its length there.
    fn replace(&self, text: &str, found: impl Fn(&str, &str, &str) -> Option<usize>) -> String {
        let mut redacted = String::new();
        let mut rest = text;
        while let Some(next) = rest.chars().next() {
            let before = &text[..text.len() - rest.len()];
            let mut values = self.0.iter().filter(|(_, value)| !value.is_empty());
            match values.find_map(|(name, value)| Some((name, found(before, rest, value)?))) {
                Some((name, length)) => {
                    redacted.extend(["${", name, "}"]);
                    rest = &rest[length..];
                }
                None => {
                    redacted.push(next);
                    rest = &rest[next.len_utf8()..];
                }
            }
        }
        redacted
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(name, _)| name)).finish()
    }
}

/// Replaces each `${NAME}` and `${NAME:-default}` in `text`. `$${` stands for `${` itself.
pub(super) fn expand(text: &str, lookup: Lookup<'_>) -> Result<(String, Secrets), String> {
    let (mut expanded, mut secrets) = (String::new(), Secrets::default());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            rest = after;
            continue;
        }
        let malformed = "`${` must start `${NAME}` or `${NAME:-default}`; for itself, write `$${`";
        let (inside, tail) = after.split_once('}').ok_or(malformed)?;
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(a, b)| (a, Some(b)));
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(malformed.to_owned());
        }
        match (lookup(name).filter(|value| default.is_none() || !value.is_empty()), default) {
            (Some(value), _) => {
                expanded.push_str(&value);
                // A message may quote it as JSON.
                let quoted = crate::json::quote(&value);
                if quoted.len() > value.len() + 2 {
                    secrets.0.push((name.to_owned(), quoted[1..quoted.len() - 1].to_owned()));
                }
                secrets.0.push((name.to_owned(), value));
            }
            (None, Some(default)) => expanded.push_str(default),
            (None, None) => {
                return Err(format!(
                    "the environment variable `{name}` is not set; set it, or write \
                     `${{{name}:-default}}`"
                ));
            }
        }
        rest = tail;
    }
    expanded.push_str(rest);
    Ok((expanded, secrets))
}
