//! The part of an input that has been read, but is in no block yet.

use std::io::{self, Read};
use std::mem;
use std::sync::Arc;

use super::bytes::Bytes;
use crate::run::RunError;
use crate::run::block::{BLOCK_BYTES, Block};

const BOM: &[u8] = b"\xef\xbb\xbf";

pub(super) fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BOM).unwrap_or(bytes)
}

pub(super) struct Window {
    /// The input's name, as a reject gives it.
    pub name: Arc<str>,
    input: Bytes,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// The size of the last block, which the next is likely to have too.
    last_count: usize,
    /// Remembered because a terminal would let us read on after its end.
    pub ended: bool,
}

impl Window {
    pub fn new(name: Arc<str>, input: Bytes) -> Self {
        Self { name, input, buffer: Vec::new(), start: 0, end: 0, last_count: 0, ended: false }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Reads once, so a pipe gives what it has without waiting for a full block.
    pub fn read(&mut self) -> Result<(), RunError> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        let room = (self.end / BLOCK_BYTES + 1) * BLOCK_BYTES;
        if self.buffer.capacity() < room {
            // Room that is never filled costs nothing, but each move of a long line does.
            let capacity = room.max(4 * self.buffer.capacity()).max(self.last_count + BLOCK_BYTES);
            self.buffer.reserve_exact(capacity - self.buffer.len());
        }
        if self.buffer.len() < room {
            self.buffer.resize(room, 0);
        }
        while !self.ended {
            match self.input.read(&mut self.buffer[self.end..room]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => {
                    let count = result.map_err(RunError::io("read", &self.name))?;
                    (self.end, self.ended) = (self.end + count, count == 0);
                    break;
                }
            }
        }
        Ok(())
    }

    /// Reads on for a record that is not whole yet. A long one gets so much more each time that
    /// searching it again from its start stays linear.
    pub fn grow(&mut self) -> Result<(), RunError> {
        let length = self.bytes().len();
        self.read()?;
        while length >= BLOCK_BYTES && !self.ended && self.bytes().len() < length + length / 2 {
            self.read()?;
        }
        Ok(())
    }

    pub fn skip(&mut self, count: usize) {
        self.start += count;
    }

    pub fn skip_bom(&mut self) {
        self.skip(self.bytes().len() - without_bom(self.bytes()).len());
    }

    /// Makes the first `count` bytes the block's, copying only the smaller part.
    pub fn give(&mut self, count: usize, block: &mut Block) {
        let copy = |from: &[u8], to: &mut Vec<u8>| {
            to.resize(to.len().max(from.len()), 0);
            to[..from.len()].copy_from_slice(from);
        };
        block.file = Arc::clone(&self.name);
        (block.input_bytes, self.last_count) = (count as u64, count);
        if self.start == 0 && count >= self.end / 2 {
            copy(&self.buffer[count..self.end], &mut block.buffer);
            mem::swap(&mut self.buffer, &mut block.buffer);
            self.end -= count;
        } else {
            copy(&self.bytes()[..count], &mut block.buffer);
            self.skip(count);
        }
    }

    /// An error about the input as a whole. `why` follows its name.
    pub fn refusal(&self, why: impl std::fmt::Display) -> RunError {
        RunError::Refused(format!("{} {why}", self.name))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::run::driver::Source;

    /// Gives at most so many bytes a read, as a pipe may.
    struct Trickle(io::Cursor<Vec<u8>>, usize);

    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let most = buffer.len().min(self.1);
            self.0.read(&mut buffer[..most])
        }
    }

    /// The line and text of each record of `input`, which must not depend on how its bytes arrive.
    pub fn records<S: Source>(input: &str, open: impl Fn(Window) -> S) -> Vec<(u64, String)> {
        let read = |most| {
            let bytes = Box::new(Trickle(io::Cursor::new(input.into()), most));
            let mut reader = open(Window::new("in".into(), bytes));
            let (mut block, mut found) = (Block::default(), Vec::new());
            while reader.fill(&mut block).unwrap() {
                for record in block.records.drain(..) {
                    let text = str::from_utf8(&block.buffer[record.range]).unwrap();
                    found.push((record.line, text.to_owned()));
                }
            }
            found
        };
        let whole = read(usize::MAX);
        for most in [1, 2, 7, 4096, BLOCK_BYTES - 1] {
            assert!(read(most) == whole, "{most} bytes a read");
        }
        whole
    }
}
