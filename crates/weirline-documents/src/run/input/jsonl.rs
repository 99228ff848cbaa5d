//! Cuts JSON Lines into blocks of whole lines.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::sync::Arc;

use memchr::{memchr, memchr_iter};

use super::other_format;
use crate::run::block::{BLOCK_BYTES, Block, Overlong, Record};
use crate::run::driver::Source;
use crate::run::reject::{MAX_REJECT_BYTES, is_reject};
use crate::run::{MAX_LINE_BYTES, RunError};

/// A tiny line can become a long document or reject, so a block's lines are limited too.
const BLOCK_LINES: usize = 2048;
const BOM: &[u8] = b"\xef\xbb\xbf";

pub(super) fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BOM).unwrap_or(bytes)
}

pub(super) struct Reader {
    name: Arc<str>,
    bytes: Box<dyn Read + Send>,
    /// Read, but in no block yet. It starts at the start of a line.
    carried: Vec<u8>,
    lines_read: u64,
    /// Remembered because a terminal would let us read on after its end.
    ended: bool,
}

impl Reader {
    pub fn open(name: String, bytes: Box<dyn Read + Send>) -> Result<Self, RunError> {
        let mut reader =
            Self { name: name.into(), bytes, carried: Vec::new(), lines_read: 0, ended: false };
        let (mut head, mut filled) = (Vec::new(), 0);
        while !reader.ended && !other_format::can_tell(&head[..filled]) {
            filled += reader.read_at(&mut head, filled)?;
        }
        head.truncate(filled);
        if let Some(diagnosis) = other_format::diagnose(&head) {
            return Err(RunError::Refused(format!("{} {diagnosis}", reader.name)));
        }
        reader.carried = head;
        Ok(reader)
    }

    /// Reads once, so a pipe gives what it has without waiting for a full block.
    fn read_at(&mut self, buffer: &mut Vec<u8>, start: usize) -> Result<usize, RunError> {
        let end = (start / BLOCK_BYTES + 1) * BLOCK_BYTES;
        if buffer.len() < end {
            buffer.resize(end, 0);
        }
        loop {
            match self.bytes.read(&mut buffer[start..end]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => {
                    let count = result.map_err(RunError::io("read", &self.name))?;
                    self.ended = count == 0;
                    return Ok(count);
                }
            }
        }
    }

    /// Notes the whole lines of `block.buffer[..filled]` as records, and carries the rest over.
    fn cut(&mut self, block: &mut Block, filled: usize) {
        let bytes = &block.buffer[..filled];
        let unfinished_end = (self.ended && !bytes.ends_with(b"\n")).then_some(filled);
        let mut start = 0;
        for end in memchr_iter(b'\n', bytes).chain(unfinished_end).take(BLOCK_LINES) {
            self.lines_read += 1;
            if let Some(range) = content(bytes, start..end) {
                block.records.push(Record { line: self.lines_read, range });
            }
            start = filled.min(end + 1);
        }
        self.carried.extend_from_slice(&bytes[start..]);
        block.input_bytes = start as u64;
    }

    /// Moves the line that starts in `block.buffer[..filled]` to a temporary file, to its end.
    fn spill(&mut self, block: &mut Block, mut filled: usize) -> Result<(), RunError> {
        self.lines_read += 1;
        let (file, line) = (Arc::clone(&self.name), self.lines_read);
        let what = format!("overlong line {line} of {file} in a temporary file");
        let failed = |error| RunError::io("keep", &what)(error);

        let mut content = tempfile::tempfile().map_err(failed)?;
        let is_reject = is_reject(without_bom(&block.buffer));
        let mut last_byte = None;
        block.input_bytes = 0;
        while filled > 0 {
            let bytes = &block.buffer[..filled];
            let end = memchr(b'\n', bytes);
            let part = &bytes[..end.unwrap_or(filled)];
            let kept = if block.input_bytes == 0 { without_bom(part) } else { part };
            content.write_all(kept).map_err(failed)?;
            last_byte = part.last().copied().or(last_byte);
            block.input_bytes += part.len() as u64;
            if let Some(end) = end {
                self.carried.extend_from_slice(&bytes[end + 1..]);
                break;
            }
            filled = self.read_at(&mut block.buffer, 0)?;
        }
        rewind(&mut content, last_byte == Some(b'\r')).map_err(failed)?;
        block.overlong = Some(Overlong { file, line, content, is_reject });
        Ok(())
    }
}

impl Source for Reader {
    fn fill(&mut self, block: &mut Block) -> Result<bool, RunError> {
        block.file = Arc::clone(&self.name);
        let mut filled = self.carried.len();
        if block.buffer.len() < filled {
            block.buffer.resize(filled, 0);
        }
        block.buffer[..filled].copy_from_slice(&self.carried);
        self.carried.clear();

        let mut searched = 0;
        while !self.ended && memchr(b'\n', &block.buffer[searched..filled]).is_none() {
            if is_overlong(&block.buffer[..filled]) {
                return self.spill(block, filled).map(|()| true);
            }
            searched = filled;
            filled += self.read_at(&mut block.buffer, filled)?;
        }
        if filled > 0 {
            self.cut(block, filled);
        }
        Ok(filled > 0)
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

    /// Gives at most so many bytes a read, as a pipe may.
    struct Trickle(io::Cursor<Vec<u8>>, usize);

    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let most = buffer.len().min(self.1);
            self.0.read(&mut buffer[..most])
        }
    }

    fn records(input: &[u8], most: usize) -> Vec<(u64, Vec<u8>)> {
        let bytes = Box::new(Trickle(io::Cursor::new(input.to_vec()), most));
        let mut reader = Reader::open("in".into(), bytes).unwrap();
        let (mut block, mut found, mut input_bytes) = (Block::default(), Vec::new(), 0);
        while reader.fill(&mut block).unwrap() {
            input_bytes += block.input_bytes;
            found.extend(block.records.drain(..).map(|r| (r.line, block.buffer[r.range].to_vec())));
        }
        assert_eq!(input_bytes, input.len() as u64);
        found
    }

    #[test]
    fn records_do_not_depend_on_how_the_bytes_arrive() {
        let long = "x".repeat(BLOCK_BYTES * 2 + 1);
        let many = "{}\n".repeat(BLOCK_LINES * 2);
        let input = format!("\u{feff}a\r\n\n \t\r\n{long}\n\u{feff}b\n{many}last");
        let mut expected = vec![(1, b"a".to_vec()), (4, long.into_bytes()), (5, b"b".to_vec())];
        let after_many = 6 + 2 * BLOCK_LINES as u64;
        expected.extend((6..after_many).map(|line| (line, b"{}".to_vec())));
        expected.push((after_many, b"last".to_vec()));

        for most in [1, 2, 7, 4096, BLOCK_BYTES - 1, usize::MAX] {
            assert!(records(input.as_bytes(), most) == expected, "{most} bytes a read");
        }
    }
}
