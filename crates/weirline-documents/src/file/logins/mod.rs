//! Keeps the logins that a pipeline file writes out from those who are shown it.

mod find;
mod restore;

use std::ops::Range;

#[cfg(feature = "hydra")]
pub(crate) use find::{is_secret_name, logins_in};
pub use restore::restore_logins;

const MARKER: &str = "(hidden)";

/// The text of a pipeline file with `(hidden)` for each password, token or other login that it
/// writes out. Variables, lines and all other bytes stay. It need not be valid YAML, but stays so.
pub fn hide_logins(text: &str) -> String {
    let (mark, text) = split_byte_order_mark(text);
    let logins = find::runs(&find::in_file(text));
    mark.to_owned() + &replaced(text, logins.into_iter().map(|login| (login, MARKER)))
}

/// A line of `text`, from 1, with a star for each character of a login, so that columns stay.
pub(super) fn masked_line(text: &str, number: usize) -> String {
    let start: usize =
        text.split_inclusive('\n').take(number.saturating_sub(1)).map(str::len).sum();
    let line = text[start..].lines().next().unwrap_or_default();
    // A slip such as a missing colon can give a valid file in which the login has no key.
    let (in_file, in_line) = (find::in_file(text), find::in_broken_file(line));
    let shown = |(at, character)| if in_file[start + at] || in_line[at] { '*' } else { character };
    line.char_indices().map(shown).collect()
}

fn split_byte_order_mark(text: &str) -> (&str, &str) {
    text.split_at(text.len() - text.trim_start_matches('\u{FEFF}').len())
}

/// The ranges come in order.
fn replaced<'a>(text: &str, parts: impl IntoIterator<Item = (Range<usize>, &'a str)>) -> String {
    let (mut made, mut done) = (String::new(), 0);
    for (range, part) in parts {
        made.extend([text.get(done..range.start).unwrap_or_default(), part]);
        done = range.end;
    }
    made + text.get(done..).unwrap_or_default()
}
