//! Cuts JSON Lines into blocks of whole lines.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::sync::Arc;

use memchr::{memchr, memchr_iter};

use super::window::{Window, without_bom};
use crate::run::block::{BLOCK_RECORDS, Block, Overlong, Record, Syntax};
use crate::run::driver::Source;
use crate::run::reject::{MAX_REJECT_BYTES, is_reject};
use crate::run::{MAX_LINE_BYTES, ReadSettings, RunError};

pub(super) struct Reader {
    /// It starts at the start of a line.
    window: Window,
    lines_read: u64,
    settings: Arc<ReadSettings>,
}

impl Reader {
    pub fn new(window: Window, settings: &ReadSettings) -> Self {
        Self { window, lines_read: 0, settings: Arc::new(settings.clone()) }
    }

    /// Notes the window's whole lines as records, and gives them to the block.
    fn cut(&mut self, block: &mut Block) {
        let bytes = self.window.bytes();
        let unfinished_end = (self.window.ended && !bytes.ends_with(b"\n")).then_some(bytes.len());
        let mut start = 0;
        for end in memchr_iter(b'\n', bytes).chain(unfinished_end).take(BLOCK_RECORDS) {
            self.lines_read += 1;
            if let Some(range) = content(bytes, start..end) {
                block.records.push(Record { line: self.lines_read, range });
            }
            start = bytes.len().min(end + 1);
        }
        self.window.give(start, block);
    }

    /// Moves the line that starts the window to a temporary file, to its end.
    fn spill(&mut self, block: &mut Block) -> Result<(), RunError> {
        self.lines_read += 1;
        let (file, line) = (Arc::clone(&self.window.name), self.lines_read);
        let what = format!("overlong line {line} of {file} in a temporary file");
        let failed = |error| RunError::io("keep", &what)(error);

        let mut content = tempfile::tempfile().map_err(failed)?;
        self.window.skip_bom();
        let is_reject = is_reject(self.window.bytes());
        let mut last_byte = None;
        block.input_bytes = 0;
        while let bytes @ [_, ..] = self.window.bytes() {
            let end = memchr(b'\n', bytes);
            let part = &bytes[..end.unwrap_or(bytes.len())];
            content.write_all(part).map_err(failed)?;
            last_byte = part.last().copied().or(last_byte);
            block.input_bytes += part.len() as u64;
            self.window.skip(part.len() + usize::from(end.is_some()));
            if end.is_some() {
                break;
            }
            self.window.read()?;
        }
        rewind(&mut content, last_byte == Some(b'\r')).map_err(failed)?;
        block.overlong = Some(Overlong { file, line, content, is_reject });
        Ok(())
    }
}

impl Source for Reader {
    fn fill(&mut self, block: &mut Block) -> Result<bool, RunError> {
        block.syntax = Syntax::Lines(Arc::clone(&self.settings));
        let mut searched = 0;
        while !self.window.ended && memchr(b'\n', &self.window.bytes()[searched..]).is_none() {
            if is_overlong(self.window.bytes()) {
                return self.spill(block).map(|()| true);
            }
            searched = self.window.bytes().len();
            self.window.read()?;
        }
        let has_more = !self.window.bytes().is_empty();
        if has_more {
            self.cut(block);
        }
        Ok(has_more)
    }
}

/// Whether the start of a line is already too long, even if it ends in the CR of a line end.
fn is_overlong(start: &[u8]) -> bool {
    let start = without_bom(start);
    start.len() > 1 + if is_reject(start) { MAX_REJECT_BYTES } else { MAX_LINE_BYTES }
}

/// The part of a line that is data, unless it is blank. A byte order mark can start any line,
/// because files get joined with `cat`.
fn content(bytes: &[u8], range: Range<usize>) -> Option<Range<usize>> {
    let line = without_bom(&bytes[range.clone()]);
    let start = range.end - line.len();
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    (!line.trim_ascii_start().is_empty()).then_some(start..start + line.len())
}

fn rewind(file: &mut File, drop_last_byte: bool) -> io::Result<()> {
    let length = file.stream_position()?;
    file.set_len(length - u64::from(drop_last_byte))?;
    file.rewind()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::block::BLOCK_BYTES;
    use crate::run::input::window::tests::records;

    #[test]
    fn records_do_not_depend_on_how_the_bytes_arrive() {
        let long = "x".repeat(BLOCK_BYTES * 2 + 1);
        let many = "{}\n".repeat(BLOCK_RECORDS * 2);
        let input = format!("\u{feff}a\r\n\n \t\r\n{long}\n\u{feff}b\n{many}last");
        let mut expected = vec![(1, "a".into()), (4, long), (5, "b".into())];
        let after_many = 6 + 2 * BLOCK_RECORDS as u64;
        expected.extend((6..after_many).map(|line| (line, "{}".into())));
        expected.push((after_many, "last".into()));
        assert!(records(&input, |it| Reader::new(it, &ReadSettings::default())) == expected);
    }
}
