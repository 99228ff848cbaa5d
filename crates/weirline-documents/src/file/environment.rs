//! `${NAME}` in a pipeline file, and keeping what it brings in out of messages.

use std::fmt;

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

    /// `message` with `${NAME}` in place of each value.
    pub fn redact(&self, message: &str) -> String {
        let mut redacted = String::new();
        let mut rest = message;
        while let Some(next) = rest.chars().next() {
            let mut values = self.0.iter().filter(|(_, value)| !value.is_empty());
            if let Some((name, value)) = values.find(|(_, value)| rest.starts_with(value)) {
                redacted.extend(["${", name, "}"]);
                rest = &rest[value.len()..];
            } else {
                redacted.push(next);
                rest = &rest[next.len_utf8()..];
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
