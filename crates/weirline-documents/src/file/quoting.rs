//! Writes text so that a pipeline file reads it as that text.

use std::fmt::Write;

pub(crate) fn is_printable(character: char) -> bool {
    !character.is_control()
        && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}')
}

/// A string in double quotes, as both Rhai and YAML read it.
pub(crate) fn escaped(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(character.escape_default()),
            _ if is_printable(character) => quoted.push(character),
            _ => _ = write!(quoted, r"\u{:04X}", u32::from(character)),
        }
    }
    quoted + "\""
}

pub(crate) fn literally(text: &str) -> String {
    text.replace("${", "$${")
}

pub(crate) fn scalar(text: &str) -> String {
    let text = literally(text);
    let is_word = text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text.chars().all(|it| it.is_alphanumeric() || "_-.".contains(it))
        && !["null", "true", "false"].contains(&text.to_lowercase().as_str());
    match text.chars().all(is_printable) {
        true if is_word => text,
        true => format!("'{}'", text.replace('\'', "''")),
        false => escaped(&text),
    }
}
