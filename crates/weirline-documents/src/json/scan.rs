//! Validates a line and notes where its top-level fields lie.

use std::fmt;

use super::Member;
use super::string::string;

/// How deep objects and lists may nest in a document, which itself counts as one level.
pub const MAX_DEPTH: usize = 256;

/// Why a line is not a document.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ParseError {
    problem: Problem,
    column: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Problem {
    NotUtf8,
    NotAnObject,
    List,
    CutOff,
    Key,
    Colon,
    Value,
    AfterField,
    AfterItem,
    Number,
    Control,
    Escape,
    Surrogate,
    TooDeep,
    Trailing,
}

impl ParseError {
    /// Where the line goes wrong, in characters from 1.
    pub fn column(&self) -> usize {
        self.column
    }

    #[cold]
    fn new(line: &[u8], (problem, at): Stop) -> Self {
        let before = &line[..at.min(line.len())];
        let column = 1 + before.iter().filter(|&&byte| byte & 0xC0 != 0x80).count();
        Self { problem: if at >= line.len() { Problem::CutOff } else { problem }, column }
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, hint) = match self.problem {
            Problem::NotUtf8 => ("not valid UTF-8", "save the file as UTF-8, or set `encoding`"),
            Problem::NotAnObject => ("expected a JSON object", "each line must be one `{...}`"),
            Problem::List => (
                "expected a JSON object, found a list",
                "put each object on a line of its own, as `jq -c '.[]'` does",
            ),
            Problem::CutOff => (
                "the JSON is cut off",
                "a document must be whole and on one line, as `jq -c .` writes it",
            ),
            Problem::Key => {
                ("expected a key", "put keys in double quotes, and no comma after the last field")
            }
            Problem::Colon => ("expected `:`", "put a colon between a key and its value"),
            Problem::Value => (
                "expected a value",
                "put text in double quotes; the only bare words are true, false and null",
            ),
            Problem::AfterField => {
                ("expected `,` or `}`", "look for a missing comma or an unescaped quote")
            }
            Problem::AfterItem => {
                ("expected `,` or `]`", "look for a missing comma or an unescaped quote")
            }
            Problem::Number => ("not a JSON number", "write it like 7, -0.5 or 1e3, or in quotes"),
            Problem::Control => ("a control character in text", "escape it, as in \\t or \\u0000"),
            Problem::Escape => ("an unknown escape in text", "write a backslash as \\\\"),
            Problem::Surrogate => {
                ("half of a surrogate pair in text", "write both halves or the character itself")
            }
            Problem::Trailing => ("text after the document", "put each document on its own line"),
            Problem::TooDeep => {
                let column = self.column;
                return write!(
                    f,
                    "nested deeper than {MAX_DEPTH} levels at column {column}; flatten the document"
                );
            }
        };
        write!(f, "{what} at column {}; {hint}", self.column)
    }
}

impl std::error::Error for ParseError {}

/// A problem and its byte offset. Past the end of the line, any problem means "cut off".
pub(super) type Stop = (Problem, usize);

/// Checks that `line` is one JSON object, and returns it as text with its members.
pub(crate) fn scan_object(line: &[u8]) -> Result<(&str, Vec<Member>), ParseError> {
    let text = simdutf8::basic::from_utf8(line)
        // The quick check cannot say where.
        .or_else(|_| str::from_utf8(line))
        .map_err(|error| ParseError::new(line, (Problem::NotUtf8, error.valid_up_to())))?;
    let mut members = Vec::with_capacity(16);
    let start = skip_space(line, 0);
    let end = match byte(line, start) {
        b'{' => object(line, start, 1, |key, value| members.push(Member::new(text, key, value))),
        b'[' => Err((Problem::List, start)),
        _ => Err((Problem::NotAnObject, start)),
    };
    match end.map(|end| skip_space(line, end)) {
        Ok(end) if end == line.len() => Ok((text, members)),
        Ok(end) => Err(ParseError::new(line, (Problem::Trailing, end))),
        Err(stop) => Err(ParseError::new(line, stop)),
    }
}

/// Checks that `text` is one JSON value that may stand `depth` levels deep, and trims it.
pub(crate) fn scan_value(text: &str, depth: usize) -> Result<&str, ParseError> {
    let bytes = text.as_bytes();
    let start = skip_space(bytes, 0);
    let end = value(bytes, (start, byte(bytes, start)), depth)
        .map_err(|stop| ParseError::new(bytes, stop))?;
    match skip_space(bytes, end) {
        after if after == bytes.len() => Ok(&text[start..end]),
        after => Err(ParseError::new(bytes, (Problem::Trailing, after))),
    }
}

/// Whether `text` is spelled as a JSON number.
pub(crate) fn is_number(text: &str) -> bool {
    number(text.as_bytes(), 0) == Ok(text.len())
}

/// The byte at `at`; past the end, a zero, which no rule accepts.
#[inline(always)]
pub(super) fn byte(bytes: &[u8], at: usize) -> u8 {
    bytes.get(at).copied().unwrap_or(0)
}

#[inline(always)]
pub(super) fn skip_space(bytes: &[u8], at: usize) -> usize {
    next_token(bytes, at).0
}

/// The first byte from `at` on that is no white space, with its offset.
#[inline(always)]
fn next_token(bytes: &[u8], mut at: usize) -> (usize, u8) {
    loop {
        match bytes.get(at) {
            Some(&byte) if byte > b' ' => return (at, byte),
            Some(b' ' | b'\t' | b'\n' | b'\r') => at += 1,
            _ => return (at, 0),
        }
    }
}

// Each rule below starts on the first byte of its value and returns the offset after the last.

#[inline(always)]
fn value(bytes: &[u8], (at, first): (usize, u8), depth: usize) -> Result<usize, Stop> {
    let word = |word: &[u8]| match bytes[at..].starts_with(word) {
        true => Ok(at + word.len()),
        false => Err((Problem::Value, at)),
    };
    if first == b'"' {
        return Ok(string(bytes, at)?.0);
    }
    match first {
        b'-' | b'0'..=b'9' => number(bytes, at),
        b'{' | b'[' => nested(bytes, at, depth + 1),
        b't' => word(b"true"),
        b'f' => word(b"false"),
        b'n' => word(b"null"),
        _ => Err((Problem::Value, at)),
    }
}

fn nested(bytes: &[u8], start: usize, depth: usize) -> Result<usize, Stop> {
    if depth > MAX_DEPTH {
        return Err((Problem::TooDeep, start));
    }
    if byte(bytes, start) == b'{' {
        return object(bytes, start, depth, |_, _| {});
    }
    let mut next = next_token(bytes, start + 1);
    if let (at, b']') = next {
        return Ok(at + 1);
    }
    loop {
        match next_token(bytes, value(bytes, next, depth)?) {
            (comma, b',') => next = next_token(bytes, comma + 1),
            (at, b']') => return Ok(at + 1),
            (at, _) => return Err((Problem::AfterItem, at)),
        }
    }
}

/// Calls `found` with each key (start, end, whether it has escapes) and value (start, end).
#[inline(always)]
fn object(
    bytes: &[u8],
    start: usize,
    depth: usize,
    mut found: impl FnMut((usize, usize, bool), (usize, usize)),
) -> Result<usize, Stop> {
    let mut next = next_token(bytes, start + 1);
    if let (at, b'}') = next {
        return Ok(at + 1);
    }
    loop {
        let (at, b'"') = next else { return Err((Problem::Key, next.0)) };
        let (key_end, escaped) = string(bytes, at)?;
        let (colon, b':') = next_token(bytes, key_end) else {
            return Err((Problem::Colon, skip_space(bytes, key_end)));
        };
        let (value_start, first) = next_token(bytes, colon + 1);
        let end = value(bytes, (value_start, first), depth)?;
        found((at, key_end, escaped), (value_start, end));
        match next_token(bytes, end) {
            (comma, b',') => next = next_token(bytes, comma + 1),
            (at, b'}') => return Ok(at + 1),
            (at, _) => return Err((Problem::AfterField, at)),
        }
    }
}

#[inline]
fn number(bytes: &[u8], start: usize) -> Result<usize, Stop> {
    let digits = |from: usize| {
        let mut at = from;
        while byte(bytes, at).is_ascii_digit() {
            at += 1;
        }
        if at > from { Ok(at) } else { Err((Problem::Number, from)) }
    };
    let first = start + usize::from(byte(bytes, start) == b'-');
    let mut at = digits(first)?;
    if byte(bytes, first) == b'0' && at > first + 1 {
        return Err((Problem::Number, start));
    }
    if byte(bytes, at) == b'.' {
        at = digits(at + 1)?;
    }
    if matches!(byte(bytes, at), b'e' | b'E') {
        at = digits(at + 1 + usize::from(matches!(byte(bytes, at + 1), b'+' | b'-')))?;
    }
    Ok(at)
}
