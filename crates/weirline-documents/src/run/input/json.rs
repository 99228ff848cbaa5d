//! Cuts a JSON array, or a series of objects, into blocks of elements.
//!
//! Brackets tell where an element ends. Where they cannot, because it is broken, it ends before the
//! next line that starts an object with no more indentation than its own.

use memchr::memchr_iter;

use super::marks::Marks;
use super::window::Window;
use crate::run::block::{BLOCK_RECORDS, Block, Record, Syntax};
use crate::run::driver::Source;
use crate::run::{MAX_LINE_BYTES, RunError};
use crate::{Document, MAX_DEPTH};

pub(super) struct Reader {
    window: Window,
    line: u64,
    /// How many blanks the line starts with, if it holds nothing else so far.
    indent: Option<usize>,
    is_in_array: bool,
}

impl Reader {
    pub fn new(mut window: Window) -> Self {
        window.skip_bom();
        Self { window, line: 1, indent: Some(0), is_in_array: false }
    }

    /// Notes the window's whole elements as records. Gives how many bytes are done with.
    fn cut(&mut self, records: &mut Vec<Record>) -> usize {
        let (bytes, mut at) = (self.window.bytes(), 0);
        while let Some(&byte) = bytes.get(at)
            && records.len() < BLOCK_RECORDS
        {
            match byte {
                b'\n' => (self.line, self.indent) = (self.line + 1, Some(0)),
                b' ' | b'\t' | b'\r' | b',' => self.indent = self.indent.map(|indent| indent + 1),
                b'[' if !self.is_in_array => (self.is_in_array, self.indent) = (true, None),
                b']' if self.is_in_array => (self.is_in_array, self.indent) = (false, None),
                _ => {
                    let rest = &bytes[at..];
                    let Some(length) = element(rest, self.indent, self.window.ended) else { break };
                    records.push(Record { line: self.line, range: at..at + length });
                    self.line += memchr_iter(b'\n', &rest[..length]).count() as u64;
                    (self.indent, at) = (None, at + length - 1);
                }
            }
            at += 1;
        }
        at
    }
}

impl Source for Reader {
    fn fill(&mut self, block: &mut Block) -> Result<bool, RunError> {
        block.syntax = Syntax::Json;
        loop {
            let done = self.cut(&mut block.records);
            if !block.records.is_empty() {
                self.window.give(done, block);
                return Ok(true);
            }
            self.window.skip(done);
            if self.window.ended && self.is_in_array {
                // What is missing cannot be rejected, so an empty record stands for it.
                self.is_in_array = false;
                block.records.push(Record { line: self.line, range: 0..0 });
                self.window.give(0, block);
                return Ok(true);
            } else if self.window.ended {
                return Ok(false);
            } else if self.window.bytes().len() > MAX_LINE_BYTES {
                return Err(self.window.refusal(format_args!(
                    "has an element on line {} that is broken or longer than the limit of {} MiB; \
                     if one object holds all the documents, take their list out, as `jq .items` does",
                    self.line,
                    MAX_LINE_BYTES >> 20
                )));
            }
            self.window.grow()?;
        }
    }
}

/// The length of the element that starts `text`, unless that takes more of the input to tell.
fn element(text: &[u8], indent: Option<usize>, ended: bool) -> Option<usize> {
    let end = match (balanced(text), indent) {
        (End::At(end), _) => Some(end),
        (End::Unknown, _) if !ended => None,
        (End::Broken(_) | End::Unknown, Some(indent)) => next_element(text, indent),
        (End::Broken(Some(end)), None) => Some(end),
        (End::Broken(None) | End::Unknown, None) => next_element(text, usize::MAX),
    };
    let text = text[..end.or(ended.then_some(text.len()))?].trim_ascii_end();
    Some(text.strip_suffix(b",").unwrap_or(text).len().max(1))
}

enum End {
    At(usize),
    /// With the place where another element seems to start.
    Broken(Option<usize>),
    Unknown,
}

fn balanced(text: &[u8]) -> End {
    if !matches!(text[0], b'{' | b'[' | b'"') {
        let end = text.iter().skip(1).position(|byte| b",]{\n".contains(byte));
        return end.map_or(End::Unknown, |end| End::At(end + 1));
    }
    let mut open = smallvec::SmallVec::<[u8; 32]>::new();
    let (mut is_in_text, mut escaped) = (false, usize::MAX);
    for at in Marks::new(text, *b"\"\\{}[]") {
        match (text[at], is_in_text) {
            (b'\n', true) => return End::Broken(None),
            _ if at == escaped => {}
            (b'\\', true) => escaped = at + 1,
            (b'"', false) => is_in_text = true,
            (b'"', true) => match text[at + 1..].trim_ascii_start().first() {
                None => return End::Unknown,
                // A field, of an object that has lost its start.
                Some(b':') if open.is_empty() => return End::Broken(None),
                _ if open.is_empty() => return End::At(at + 1),
                Some(b',' | b':' | b'}' | b']') => is_in_text = false,
                // A quote that lacks its backslash does not turn the rest inside out.
                Some(_) => {}
            },
            (b'{', false)
                if open.last() == Some(&b'{') && !text[..at].trim_ascii_end().ends_with(b":") =>
            {
                return End::Broken((open.len() == 1).then_some(at));
            }
            (bracket @ (b'{' | b'['), false) if open.len() <= 1000 * MAX_DEPTH => {
                open.push(bracket)
            }
            (b'{' | b'[', false) => return End::Broken(None),
            (bracket @ (b'}' | b']'), false) => {
                // In ASCII, each closing bracket comes two after its opening one.
                if open.pop() != Some(bracket - 2) {
                    return End::Broken(
                        open.is_empty().then_some(at + usize::from(bracket == b'}')),
                    );
                } else if open.is_empty() {
                    return End::At(at + 1);
                }
            }
            _ => {}
        }
    }
    End::Unknown
}

/// Where the next line starts that, by its indentation, starts an element or ends the array.
fn next_element(text: &[u8], indent: usize) -> Option<usize> {
    memchr_iter(b'\n', text).find(|&at| {
        let line = &text[at + 1..];
        let blanks = line.iter().take_while(|byte| b" \t".contains(byte)).count();
        match line.get(blanks) {
            Some(b'{') => blanks <= indent,
            Some(b']') => blanks == 0,
            _ => false,
        }
    })
}

/// The document of an element, on one line.
pub(in crate::run) fn document(element: &[u8], line: &mut Vec<u8>) -> Result<Document, String> {
    if element.is_empty() {
        return Err("the array has no closing `]`, so documents may be missing; \
                    check that the file is whole"
            .into());
    }
    if memchr::memchr2(b'\n', b'\r', element).is_none() {
        return Document::parse(element).map_err(|error| error.to_string());
    }
    line.clear();
    let (mut is_in_text, mut escaped, mut copied) = (false, usize::MAX, 0);
    for at in Marks::new(element, *b"\"\\:") {
        match (element[at], is_in_text) {
            _ if at == escaped || at < copied => {}
            (b'"', _) => is_in_text = !is_in_text,
            (b'\\', true) => escaped = at + 1,
            (byte @ (b':' | b'\n' | b'\r'), false) => {
                let (before, rest) = (&element[copied..at], element[at + 1..].trim_ascii_start());
                line.extend_from_slice(before.trim_ascii_end());
                copied = element.len() - rest.len();
                let is_word = |byte: Option<&u8>| byte.is_some_and(|it| !b"{}[],:".contains(it));
                // Two values with no comma between them must not become one.
                if byte == b':' {
                    line.push(byte);
                } else if is_word(line.last()) && is_word(rest.first()) {
                    line.push(b' ');
                }
            }
            _ => {}
        }
    }
    line.extend_from_slice(&element[copied..]);
    Document::parse(line).map_err(|error| {
        match serde_json::from_slice::<serde::de::IgnoredAny>(element) {
            Err(error) => format!("{error} of this element; mend its JSON"),
            Ok(_) => error.to_string(),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::input::window::tests::records;

    #[test]
    fn records_do_not_depend_on_how_the_bytes_arrive() {
        let input = "[\n {\"a\":\"}\\\\\"},\n {\"b\":\n {\"c\":[{}]},\n {\"d\":\"x},\n 7, {}\n]";
        let found = records(input, Reader::new);
        let expected = [
            (2, "{\"a\":\"}\\\\\"}"),
            (3, "{\"b\":"),
            (4, "{\"c\":[{}]}"),
            (5, "{\"d\":\"x},\n 7, {}"),
        ];
        assert_eq!(found, expected.map(|(line, text)| (line, text.to_owned())));
    }
}
