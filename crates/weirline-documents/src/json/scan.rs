//! Validates a line and notes where its top-level fields lie.

use std::fmt;

use wide::u8x16;

use super::Member;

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
type Stop = (Problem, usize);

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
    let end = value(bytes, start, depth).map_err(|stop| ParseError::new(bytes, stop))?;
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
pub(super) fn skip_space(bytes: &[u8], mut at: usize) -> usize {
    while let Some(&byte) = bytes.get(at)
        && byte <= b' '
        && matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
    {
        at += 1;
    }
    at
}

/// A bit for each quote, backslash or control character.
#[inline(always)]
fn specials(chunk: &[u8; 16]) -> u32 {
    let chunk = u8x16::from_array(*chunk);
    let special = chunk.simd_eq(u8x16::splat(b'"'))
        | chunk.simd_eq(u8x16::splat(b'\\'))
        | chunk.min(u8x16::splat(0x1F)).simd_eq(chunk);
    special.to_bitmask()
}

/// The first quote, backslash or control character from `at` on, or the end.
#[inline(always)]
pub(super) fn next_special(bytes: &[u8], mut at: usize) -> usize {
    let chunk = |at: usize| bytes.get(at..at + 16).and_then(<[u8]>::first_chunk);
    // Most keys and many values end within 16 bytes; longer texts go on by 32.
    while let Some(first) = chunk(at) {
        match specials(first) {
            0 => at += 16,
            mask => return at + mask.trailing_zeros() as usize,
        }
        while let Some(([low, high], _)) = bytes.get(at..at + 32).map(<[u8]>::as_chunks) {
            match specials(low) | specials(high) << 16 {
                0 => at += 32,
                mask => return at + mask.trailing_zeros() as usize,
            }
        }
    }
    // The last 16 bytes overlap what was seen; the bit above them stands for the end.
    if let Some(last) = bytes.last_chunk() {
        let left = bytes.len().saturating_sub(at);
        return at + ((specials(last) | 1 << 16) >> (16 - left)).trailing_zeros() as usize;
    }
    while !matches!(byte(bytes, at), b'"' | b'\\' | ..0x20) {
        at += 1;
    }
    at
}

// Each rule below starts on the first byte of its value and returns the offset after the last.

#[inline(always)]
fn value(bytes: &[u8], at: usize, depth: usize) -> Result<usize, Stop> {
    let word = |word: &[u8]| match bytes[at..].starts_with(word) {
        true => Ok(at + word.len()),
        false => Err((Problem::Value, at)),
    };
    match byte(bytes, at) {
        b'"' => Ok(string(bytes, at)?.0),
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
    let mut at = skip_space(bytes, start + 1);
    if byte(bytes, at) == b']' {
        return Ok(at + 1);
    }
    loop {
        at = skip_space(bytes, value(bytes, at, depth)?);
        match byte(bytes, at) {
            b',' => at = skip_space(bytes, at + 1),
            b']' => return Ok(at + 1),
            _ => return Err((Problem::AfterItem, at)),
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
    let mut at = skip_space(bytes, start + 1);
    if byte(bytes, at) == b'}' {
        return Ok(at + 1);
    }
    loop {
        if byte(bytes, at) != b'"' {
            return Err((Problem::Key, at));
        }
        let (key_end, escaped) = string(bytes, at)?;
        let colon = skip_space(bytes, key_end);
        if byte(bytes, colon) != b':' {
            return Err((Problem::Colon, colon));
        }
        let value_start = skip_space(bytes, colon + 1);
        let end = value(bytes, value_start, depth)?;
        found((at, key_end, escaped), (value_start, end));
        at = skip_space(bytes, end);
        match byte(bytes, at) {
            b',' => at = skip_space(bytes, at + 1),
            b'}' => return Ok(at + 1),
            _ => return Err((Problem::AfterField, at)),
        }
    }
}

/// Also tells whether the string holds an escape.
#[inline(always)]
pub(super) fn string(bytes: &[u8], start: usize) -> Result<(usize, bool), Stop> {
    let (mut at, mut escaped) = (start + 1, false);
    loop {
        at = next_special(bytes, at);
        match byte(bytes, at) {
            b'"' => return Ok((at + 1, escaped)),
            b'\\' => (at, escaped) = (escape(bytes, at)?, true),
            _ => return Err((Problem::Control, at)),
        }
    }
}

/// Takes a whole run of escapes, because some writers escape every non-ASCII character.
fn escape(bytes: &[u8], mut at: usize) -> Result<usize, Stop> {
    let unit = |at: usize| {
        let [b'\\', b'u', digits @ ..] = bytes.get(at..)?.first_chunk::<6>()? else { return None };
        digits.iter().try_fold(0, |unit, &digit| Some(unit * 16 + char::from(digit).to_digit(16)?))
    };
    while byte(bytes, at) == b'\\' {
        at += match byte(bytes, at + 1) {
            b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => 2,
            _ => match unit(at) {
                Some(0xD800..0xDC00) if matches!(unit(at + 6), Some(0xDC00..0xE000)) => 12,
                Some(0xD800..0xE000) => return Err((Problem::Surrogate, at)),
                Some(_) => 6,
                None => return Err((Problem::Escape, at)),
            },
        };
    }
    Ok(at)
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
