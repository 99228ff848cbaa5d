//! Prints a report that quotes documents.

use std::io::{self, Write};

use crate::{Status, fail};

/// Writes lines to standard output, with escapes for what a terminal would act on.
pub(crate) fn print(lines: impl IntoIterator<Item = String>) -> Result<(), Status> {
    let mut text = String::new();
    for line in lines {
        for character in line.chars() {
            match character.is_control() {
                true => text += &format!("\\u{:04x}", u32::from(character)),
                false => text.push(character),
            }
        }
        text.push('\n');
    }
    io::stdout().write_all(text.as_bytes()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Status::OutputClosed,
        _ => fail(format_args!("cannot write standard output: {error}")),
    })
}

/// As in `1 test` and `2 tests`.
pub(crate) fn counted(count: u64, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

pub(crate) fn or_missing(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "(missing)".to_owned(), |value| value.to_string())
}
