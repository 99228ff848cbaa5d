//! Where the rows and cells of CSV lie, by RFC 4180. Broken quoting is found, never guessed at.

use std::ops::Range;

use memchr::memchr;
use serde::{Deserialize, Serialize};

use crate::run::Delimiter;
use crate::run::input::marks::Marks;

/// A quote that is still open so far past the end of its line is taken for unclosed.
pub(super) const MAX_OPEN_QUOTE_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Dialect {
    pub delimiter: Delimiter,
    pub quoting: bool,
    /// A space follows each delimiter, as people type it.
    pub spaced: bool,
}

pub(super) struct Cell<'a> {
    /// Without its quotes, but with the doubled ones inside.
    pub text: &'a [u8],
    pub is_quoted: bool,
    /// It is spelled the same in a JSON string.
    pub is_plain: bool,
}

pub(super) enum BadQuote {
    Unclosed,
    TextAfter,
}

impl Dialect {
    /// Whether the row has nothing but empty cells.
    #[inline]
    pub fn is_blank(self, row: &[u8]) -> bool {
        let mut is_blank = true;
        row.iter().all(|&byte| byte == self.delimiter.0 || b" \t\"".contains(&byte))
            && self.split(row, |cell| is_blank &= cell.text.trim_ascii().is_empty()).is_ok()
            && is_blank
    }

    /// Whether a quote that follows `before` in its row starts a cell.
    #[inline(always)]
    fn opens(self, before: &[u8]) -> bool {
        let before = if self.spaced { before.strip_suffix(b" ").unwrap_or(before) } else { before };
        self.quoting && before.last().is_none_or(|&byte| byte == self.delimiter.0)
    }

    /// How many spaces, which are no data, start what follows a closing quote.
    #[inline(always)]
    fn padding(self, rest: &[u8]) -> usize {
        rest.iter().take_while(|&&byte| byte == b' ' && byte != self.delimiter.0).count()
    }

    /// Calls `found` with each cell of a row.
    #[inline(always)]
    pub fn split<'a>(self, row: &'a [u8], mut found: impl FnMut(Cell<'a>)) -> Result<(), BadQuote> {
        let delimiter = self.delimiter.0;
        let mut marks = Marks::new(row, [delimiter, b'"', b'\\']);
        let mut start = 0;
        loop {
            let is_quoted = self.quoting && row.get(start) == Some(&b'"');
            let mut is_plain = true;
            let (text, end) = if is_quoted {
                marks.next();
                let close = loop {
                    let at = marks.next().ok_or(BadQuote::Unclosed)?;
                    match row[at] {
                        b'"' if row.get(at + 1) != Some(&b'"') => break at,
                        b'"' => (_, is_plain) = (marks.next(), false),
                        byte => is_plain &= byte >= b' ' && byte != b'\\',
                    }
                };
                let end = close + 1 + self.padding(&row[close + 1..]);
                if row.get(end).is_some_and(|&byte| byte != delimiter) {
                    return Err(BadQuote::TextAfter);
                }
                marks.next();
                (&row[start + 1..close], end)
            } else {
                let end = loop {
                    match marks.next() {
                        Some(at) if row[at] != delimiter => is_plain = false,
                        end => break end.unwrap_or(row.len()),
                    }
                };
                (&row[start..end], end)
            };
            found(Cell { text, is_quoted, is_plain });
            if end == row.len() {
                return Ok(());
            }
            start = end + 1 + usize::from(self.spaced && row.get(end + 1) == Some(&b' '));
        }
    }
}

/// The whole rows of a text, each without its line end and with the number of its lines.
///
/// A quoted cell that is never properly closed ends with the line on which it opened, so that it
/// costs only its own row.
pub(super) struct Rows<'a> {
    text: &'a [u8],
    marks: Marks<'a, 1>,
    dialect: Dialect,
    newline: u8,
    ended: bool,
    start: usize,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a [u8], dialect: Dialect, newline: u8, ended: bool) -> Self {
        Self { text, marks: Marks::new(text, [b'"']), dialect, newline, ended, start: 0 }
    }

    /// How many bytes the rows so far took.
    pub fn done(&self) -> usize {
        self.start
    }

    /// The end of the next row, and how many line ends lie within it.
    #[inline(always)]
    fn end(&mut self) -> Option<(usize, u64)> {
        let mut lines = 0;
        while let Some(at) = self.marks.next() {
            if self.text[at] == self.newline {
                return Some((at, lines));
            } else if self.text[at] == b'"' && self.dialect.opens(&self.text[self.start..at]) {
                let Some(within) = self.close(at)? else {
                    let end = memchr(self.newline, &self.text[at..]).map(|end| at + end);
                    let end = end.or(self.ended.then_some(self.text.len()))?;
                    self.marks.seek(end + 1);
                    return Some((end, lines));
                };
                lines += within;
            }
        }
        self.ended.then_some((self.text.len(), lines))
    }

    /// Passes a quoted cell, and gives its line ends if it closes properly. `None` needs more input.
    #[inline(always)]
    fn close(&mut self, open: usize) -> Option<Option<u64>> {
        let mut lines = 0;
        while let Some(at) = self.marks.next() {
            if self.text[at] == self.newline {
                if at - open > MAX_OPEN_QUOTE_BYTES {
                    return Some(None);
                }
                lines += 1;
            } else if self.text[at] == b'"' {
                let rest = &self.text[at + 1..];
                if rest.first() == Some(&b'"') {
                    self.marks.next();
                    continue;
                }
                return match rest.get(self.dialect.padding(rest)) {
                    None => self.ended.then_some(Some(lines)),
                    Some(&next) => {
                        let ends_cell = [self.dialect.delimiter.0, b'\r', b'\n'].contains(&next);
                        Some(ends_cell.then_some(lines))
                    }
                };
            }
        }
        self.ended.then_some(None)
    }
}

impl Iterator for Rows<'_> {
    type Item = (Range<usize>, u64);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.start == self.text.len() {
            return None;
        }
        let (end, lines) = self.end()?;
        let mut row = self.start..end;
        while self.text[row.clone()].ends_with(b"\r") {
            row.end -= 1;
        }
        self.start = self.text.len().min(end + 1);
        Some((row, lines + 1))
    }
}
