//! Knows the files that get mistaken for JSON Lines, so that they cost one clear message instead of
//! a reject for every line. A file whose first line is merely broken is none of them.

use serde::de::IgnoredAny;

use super::jsonl::without_bom;

/// How much of a file's start is looked at, at most.
const HEAD_BYTES: usize = 64 << 10;

const UTF_16: &str = "is UTF-16, and JSON Lines is UTF-8; save it as UTF-8, or pipe it in through \
                      `iconv -f UTF-16 -t UTF-8`";
const SIGNATURES: &[(&[u8], &str)] = &[
    (b"\x1f\x8b", "is compressed with gzip; pipe it in through `gzip -dc`"),
    (b"\x28\xb5\x2f\xfd", "is compressed with zstd; pipe it in through `zstd -dc`"),
    (b"PK\x03\x04", "is a ZIP archive or an office file, not JSON Lines; unpack or export it"),
    (b"\xff\xfe", UTF_16),
    (b"\xfe\xff", UTF_16),
    (b"{\0\"\0", UTF_16),
    (b"\0{\0\"", UTF_16),
];

/// Whether `head` is enough to tell. One ordinary line is, so that a slow stream is not held up.
pub(super) fn can_tell(head: &[u8]) -> bool {
    let text = without_bom(head).trim_ascii_start();
    let is_in_doubt = || matches!(text.trim_ascii_end(), b"[" | b"{") || diagnose(head).is_some();
    head.len() >= HEAD_BYTES || (split_line(text).is_some() && !is_in_doubt())
}

/// What a file that starts with `head` is instead, and what to try, to follow its name.
pub(super) fn diagnose(head: &[u8]) -> Option<&'static str> {
    let text = without_bom(head).trim_ascii_start();
    if let Some((_, diagnosis)) = SIGNATURES.iter().find(|(start, _)| head.starts_with(start)) {
        Some(diagnosis)
    } else if is_array_of_objects(text) {
        Some(
            "is one JSON array, and JSON Lines has one object a line; \
             pipe it in through `jq -c '.[]'`",
        )
    } else if is_indented_object(text) {
        Some(
            "is pretty-printed JSON, and JSON Lines has one object a line; \
             pipe it in through `jq -c .`",
        )
    } else if split_line(text.trim_ascii_end()).is_none()
        && memchr::memmem::find(text, b"}\r{").is_some()
    {
        Some(
            "ends its lines with a carriage return alone (CR), and JSON Lines needs a line feed; \
             pipe it in through `tr '\\r' '\\n'`",
        )
    } else {
        None
    }
}

fn is_array_of_objects(text: &[u8]) -> bool {
    if !text.strip_prefix(b"[").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{")) {
        return false;
    }
    // If anything follows the array, or breaks it, these are lines after all.
    serde_json::from_slice::<IgnoredAny>(text).map_or_else(|error| error.is_eof(), |_| true)
}

fn is_indented_object(text: &[u8]) -> bool {
    split_line(text).is_some_and(|(line, rest)| {
        line.trim_ascii() == b"{" && rest.trim_ascii_start().starts_with(b"\"")
    })
}

fn split_line(text: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b'\n', text).map(|end| (&text[..end], &text[end + 1..]))
}
