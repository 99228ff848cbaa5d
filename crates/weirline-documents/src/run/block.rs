//! The unit of work: a block of records, and the fates that the pipeline gives them.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use super::MAX_LINE_BYTES;
use super::fates::{Fates, Origin};
use super::reject::{self, Place, Reject};
use crate::{Document, DocumentPipeline};

/// Large enough to make locks and system calls rare, small enough to stay in a core's cache.
pub(super) const BLOCK_BYTES: usize = 256 << 10;

/// Records from one input, not yet parsed. It is reused once they are processed.
#[derive(Default)]
pub(super) struct Block {
    /// The input's name, as a reject gives it.
    pub file: Arc<str>,
    /// Holds the records, and stale bytes after them.
    pub buffer: Vec<u8>,
    pub records: Vec<Record>,
    /// A line too long for memory. It follows the records.
    pub overlong: Option<Overlong>,
    /// How many bytes of the input this block stands for.
    pub input_bytes: u64,
}

pub(super) struct Record {
    pub line: u64,
    pub range: Range<usize>,
}

/// A line past the size limit, on its way to the rejects file by way of a temporary one.
pub(super) struct Overlong {
    pub file: Arc<str>,
    pub line: u64,
    pub content: File,
    /// It is a line of a rejects file, which needs no second wrapping.
    pub is_reject: bool,
}

impl Block {
    /// Runs each record through the pipeline. `fates` must be empty.
    pub fn process(&mut self, pipeline: &DocumentPipeline, fates: &mut Fates) {
        let documents = self.records.drain(..).map(|Record { line, range }| {
            let origin =
                Origin { file: (*self.file).into(), line, original: self.buffer[range].into() };
            read(origin)
        });
        pipeline.process_all(documents, |origin, fate| fates.note(&origin, fate));
        if let Some(overlong) = self.overlong.take() {
            fates.count_reject(&Reject::overlong(overlong.place()));
            fates.overlong = Some(overlong);
        }
        fates.input_bytes = self.input_bytes;
        release_if_swollen(&mut self.buffer, self.input_bytes);
    }
}

/// The document that a line holds. A reject holds the one that it was made of.
#[inline]
fn read(mut origin: Origin<'_>) -> (Origin<'_>, Result<Document, String>) {
    if reject::is_reject(&origin.original) {
        match reject::read(&origin.original) {
            Ok(earlier) => {
                origin = Origin {
                    file: earlier.file.into(),
                    line: earlier.line,
                    original: earlier.original.into(),
                };
            }
            Err(cause) => return (origin, Err(cause)),
        }
    }
    let document = match origin.original.len() > MAX_LINE_BYTES {
        true => Err(Reject::overlong(origin.place()).cause.to_owned()),
        false => Document::parse(&origin.original).map_err(|error| error.to_string()),
    };
    (origin, document)
}

impl Overlong {
    pub fn place(&self) -> Place<'_> {
        Place { file: &self.file, line: self.line }
    }
}

/// A large buffer is kept only while the lines are large, or every buffer would in time be as large
/// as the largest line.
pub(super) fn release_if_swollen(buffer: &mut Vec<u8>, input_bytes: u64) {
    if buffer.capacity() as u64 > 4 * input_bytes.max(BLOCK_BYTES as u64) {
        *buffer = Vec::new();
    }
}
