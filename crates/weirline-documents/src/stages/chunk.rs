//! The `chunk` stage.

use schemars::JsonSchema;
use serde::Deserialize;
use unicode_segmentation::GraphemeCursor;

use super::split::fan_out;
use crate::{Editor, FieldPath, Needs, Outcome, ParameterError, Stage, StageError, Value};

/// Cuts text into overlapping passages, and makes a child document of each, as `split` does.
///
/// A passage ends at the strongest boundary in the second half of its room: a paragraph, a line, a
/// sentence, a word, or else a character. The next starts at a sentence, or else a word, within the
/// overlap. No text is lost but the white space around passages. A short text is one child, and a
/// document without text goes on as it is.
///
/// ```yaml
/// stages:
///   - chunk: { from: text, size: 40, overlap: 0 }
/// ```
/// ```jsonl
/// {"id":"d","text":"The weir holds the river back. A gauge reads its level."}
/// ```
/// ```jsonl
/// {"id":"d#0","text":"The weir holds the river back.","parent_id":"d"}
/// {"id":"d#1","text":"A gauge reads its level.","parent_id":"d"}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Chunk {
    /// The text.
    from: FieldPath,
    /// The child's field for its passage; by default, `from`.
    to: Option<FieldPath>,
    /// The most characters in a passage; by default, 1000.
    size: Option<usize>,
    /// The most characters that a passage repeats of the one before, up to half of `size`; by
    /// default, a tenth of `size`.
    overlap: Option<usize>,
    /// The child's field for its position, from 0; by default, none.
    position: Option<FieldPath>,
}

impl Stage for Chunk {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        let Passages { size, overlap, .. } = self.passages("");
        if size == 0 {
            return Err(ParameterError::new("size", "no text fits in 0 characters; try 1000"));
        }
        if overlap > size / 2 {
            let message =
                format!("the overlap is over half of the size, {size}; use at most {}", size / 2);
            return Err(ParameterError::new("overlap", message));
        }
        Ok(())
    }

    fn needs(&self) -> Needs {
        Needs { fans_out: true, ..Needs::default() }
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let from = &self.from;
        let Some(value) = document.read(from)?.filter(|value| !value.is_null()) else {
            return Ok(Outcome::Missing);
        };
        let text = value.as_text().ok_or_else(|| {
            format!("`{from}` is {}, not text; `join` or `split` a list first", value.kind())
        })?;
        let passages = self.passages(&text).map(Value::text);
        fan_out(document, from, self.to.as_ref(), self.position.as_ref(), passages)
    }
}

impl Chunk {
    fn passages<'a>(&self, text: &'a str) -> Passages<'a> {
        let size = self.size.unwrap_or(1000);
        Passages {
            rest: text.trim(),
            repeated: 0,
            size,
            overlap: self.overlap.unwrap_or(size / 10),
        }
    }
}

struct Passages<'a> {
    /// From the start of the next passage on, with no white space at either end.
    rest: &'a str,
    /// How many of its bytes the last passage held, or are white space after that.
    repeated: usize,
    size: usize,
    overlap: usize,
}

impl<'a> Iterator for Passages<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let mut room = after_characters(self.rest, self.size);
        // A long gap can fill the room, and a passage must bring something new.
        if room <= self.repeated {
            self.rest = &self.rest[std::mem::take(&mut self.repeated)..];
            room = after_characters(self.rest, self.size);
        }
        let text = self.rest;
        if room == text.len() {
            (self.rest, self.repeated) = ("", 0);
            return (!text.is_empty()).then_some(text);
        }
        let earliest = text.ceil_char_boundary((room / 2).max(self.repeated + 1));
        let passage = text[..end(text, earliest, room)].trim_end();
        let fresh = text.len() - text[passage.len()..].trim_start().len();
        let start = overlap_start(passage, self.overlap).unwrap_or(fresh);
        (self.rest, self.repeated) = (&text[start..], fresh - start);
        Some(passage)
    }
}

/// The offset after so many characters, or the end.
fn after_characters(text: &str, characters: usize) -> usize {
    match text.as_bytes().get(..characters) {
        Some(start) if start.is_ascii() => characters,
        _ => text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at),
    }
}

/// Where in `earliest..=latest` a passage had best end.
fn end(text: &str, earliest: usize, latest: usize) -> usize {
    // One more character, since white space just past the room still ends what fills it.
    let window = &text[earliest..text.ceil_char_boundary(latest + 1)];
    let mut breaks = memchr::memrchr_iter(b'\n', window.as_bytes()).map(|at| earliest + at);
    let last_line = breaks.clone().next();
    let paragraph =
        breaks.find(|&at| text[..at].trim_end_matches(['\r', ' ', '\t']).ends_with('\n'));
    let offsets = || window.char_indices().rev().map(|(at, _)| earliest + at);
    (paragraph.or(last_line))
        .or_else(|| offsets().find(|&at| ends_sentence(text, at)))
        .or_else(|| offsets().find(|&at| text[at..].starts_with(is_gap)))
        .or_else(|| offsets().find(|&at| ends_character(text, at, latest)))
        .unwrap_or(latest)
}

/// White space, but for the kinds that say not to break.
fn is_gap(c: char) -> bool {
    c.is_whitespace() && !matches!(c, '\u{a0}' | '\u{2007}' | '\u{202f}')
}

#[inline]
fn ends_sentence(text: &str, at: usize) -> bool {
    let (before, after) = text.split_at(at);
    if !after.starts_with(is_gap) {
        return before.ends_with(['。', '！', '？']) && !after.starts_with(['」', '』', '）', '”']);
    }
    // A small letter next is the mark of an abbreviation.
    before
        .trim_end_matches(['"', '\'', ')', '”', '’', '»'])
        .ends_with(['.', '!', '?', '…', '。', '！', '？', '।', '؟'])
        && !after.chars().nth(1).is_some_and(char::is_lowercase)
}

/// Whether a reader would see no one character cut at `at`, such as a letter and its accent.
fn ends_character(text: &str, at: usize, latest: usize) -> bool {
    let text = &text[..text.ceil_char_boundary(latest + 1)];
    GraphemeCursor::new(at, text.len(), true).is_boundary(text, 0).unwrap_or(true)
}

/// Where the part of `passage` starts that the next one repeats, if any does.
fn overlap_start(passage: &str, overlap: usize) -> Option<usize> {
    let (earliest, _) = passage.char_indices().rev().take(overlap).last()?;
    // Each passage starts after the one before, and repeats less than half of it.
    let earliest = passage.ceil_char_boundary(earliest.max(passage.len() / 2).max(1));
    let offsets = || passage[earliest..].char_indices().map(|(at, _)| earliest + at);
    let starts = || offsets().filter(|&at| !passage[at..].starts_with(char::is_whitespace));
    let after_gap = |at: usize| passage[..at].ends_with(is_gap);
    starts()
        .find(|&at| {
            passage[..at].ends_with('\n') || ends_sentence(passage, passage[..at].trim_end().len())
        })
        .or_else(|| starts().find(|&at| after_gap(at)))
        // Scripts that are written without spaces overlap by characters.
        .or_else(|| {
            (!passage[earliest..].is_ascii())
                .then(|| starts().find(|&at| ends_character(passage, at, passage.len())))?
        })
}
