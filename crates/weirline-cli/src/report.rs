//! What goes to standard output, other than documents.

use std::fmt::Write as _;
use std::io::{self, Write};

use crate::{Status, fail};

/// Writes lines that quote documents.
pub(crate) fn print(lines: impl IntoIterator<Item = String>) -> Result<(), Status> {
    let mut text = String::new();
    for line in lines {
        push_escaped(&mut text, &line);
        text.push('\n');
    }
    print_text(&text).map(drop)
}

pub(crate) fn print_text(text: &str) -> Result<Status, Status> {
    printed(io::stdout().write_all(text.as_bytes()))
}

pub(crate) fn printed(written: io::Result<()>) -> Result<Status, Status> {
    written.map(|()| Status::Done).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Status::OutputClosed,
        _ => fail(format_args!("cannot write standard output: {error}")),
    })
}

/// Adds `text` with escapes for what a terminal would act on.
pub(crate) fn push_escaped(out: &mut String, text: &str) {
    for character in text.chars() {
        // These reorder the text around them, or break its line.
        let is_layout = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match character.is_control() || is_layout {
            true => _ = write!(out, "\\u{:04x}", u32::from(character)),
            false => out.push(character),
        }
    }
}

/// As in `1 test` and `2 tests`.
pub(crate) fn counted(count: u64, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

pub(crate) fn or_missing(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "(missing)".to_owned(), |value| value.to_string())
}
