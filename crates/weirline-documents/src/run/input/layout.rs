//! Tells JSON Lines from other JSON by its start, whatever the file's name. A file whose first line
//! is merely broken is still JSON Lines.

use memchr::{memchr, memmem};
use serde::de::IgnoredAny;

use super::window::{Window, without_bom};
use crate::run::RunError;

/// How much of a file's start is looked at, at most.
const HEAD_BYTES: usize = 64 << 10;

/// Whether the input has one document a line. `is_named_json` decides where its start does not.
pub(super) fn is_lines(window: &mut Window, is_named_json: bool) -> Result<bool, RunError> {
    while !window.ended && !can_tell(window.bytes()) {
        window.read()?;
    }
    refuse_binary(window)?;
    let text = without_bom(window.bytes()).trim_ascii_start();
    let (first, rest) = split_line(text).unwrap_or((text, b""));
    let has_cr_alone = rest.is_empty() && memmem::find(text, b"}\r{").is_some();
    Ok(if is_json(text) && (text.starts_with(b"[") || !is_json(first)) || has_cr_alone {
        // A list of other values is rather a bad line than a list of documents.
        !is_named_json && text.starts_with(b"[") && !starts_list_of_objects(text)
    } else if first.trim_ascii() == b"{" {
        !rest.trim_ascii_start().starts_with(b"\"")
    } else if starts_list_of_objects(text) {
        // An array with a broken element, unless the lines after it are documents of their own.
        rest.starts_with(b"{") && split_line(rest).is_some_and(|(line, _)| is_whole(line))
    } else {
        !is_named_json || is_whole(first) || rest.starts_with(b"{")
    })
}

/// Refuses the files that would otherwise cost a reject for every line.
pub(super) fn refuse_binary(window: &Window) -> Result<(), RunError> {
    match window.bytes() {
        [b'P', b'K', 3, 4, ..] | [b'%', b'P', b'D', b'F', b'-', ..] => Err(window.refusal(
            "is a PDF, an office file or a ZIP archive; give it the right extension, or name its \
             format with --format xlsx or --format files",
        )),
        [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..] => Err(window.refusal(
            "looks like UTF-16 with no byte order mark; set `encoding` (--encoding) to utf-16le or \
             utf-16be",
        )),
        _ => Ok(()),
    }
}

/// One ordinary line is enough, so that a slow stream is not held up.
fn can_tell(head: &[u8]) -> bool {
    let text = without_bom(head).trim_ascii_start();
    let is_clear = |(line, rest): (&[u8], &[u8])| match starts_list_of_objects(text) {
        true => is_whole(line) && split_line(rest.trim_ascii_start()).is_some(),
        false => !is_cut_off(line) || !is_cut_off(text),
    };
    head.len() >= HEAD_BYTES || split_line(text).is_some_and(is_clear)
}

fn starts_list_of_objects(text: &[u8]) -> bool {
    text.strip_prefix(b"[").is_some_and(|rest| matches!(rest.trim_ascii_start(), [b'{' | b']', ..]))
}

/// Whether `text` is one array, or starts with an object that takes several lines.
fn is_json(text: &[u8]) -> bool {
    match text.first() {
        Some(b'[') => is_whole(text) || is_cut_off(text),
        Some(b'{') => {
            let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
            matches!(values.next(), Some(Ok(_)))
        }
        _ => false,
    }
}

fn is_whole(text: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(text).is_ok()
}

fn is_cut_off(text: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(text).is_err_and(|error| error.is_eof())
}

fn split_line(text: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr(b'\n', text).map(|end| (&text[..end], &text[end + 1..]))
}
