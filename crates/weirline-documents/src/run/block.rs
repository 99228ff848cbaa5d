//! The unit of work: a block of records, and the fates that the pipeline gives them.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use super::reject::{self, Place, Reject};
use super::{Counts, MAX_LINE_BYTES};
use crate::{Document, DocumentPipeline, Fate};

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

/// What became of a block's documents, ready to be written.
#[derive(Default)]
pub(super) struct Fates {
    /// The documents to deliver, as JSON Lines.
    pub kept: Vec<u8>,
    /// Lines for the rejects file.
    pub rejects: Vec<u8>,
    pub overlong: Option<Overlong>,
    pub first_reject: Option<String>,
    pub counts: Counts,
    pub input_bytes: u64,
}

impl Block {
    /// Runs each record through the pipeline. `fates` must be empty.
    pub fn process(&mut self, pipeline: &DocumentPipeline, fates: &mut Fates) {
        for record in self.records.drain(..) {
            let place = Place { file: &self.file, line: record.line };
            let bytes = &self.buffer[record.range];
            if !reject::is_reject(bytes) {
                fates.decide(pipeline, place, bytes);
                continue;
            }
            match reject::read(bytes) {
                Ok(earlier) => fates.decide(pipeline, earlier.place(), &earlier.original),
                Err(cause) => fates.reject(Reject { place, stage: None, cause: &cause }, bytes),
            }
        }
        if let Some(overlong) = self.overlong.take() {
            fates.count_reject(&Reject::overlong(overlong.place()));
            fates.overlong = Some(overlong);
        }
        fates.input_bytes = self.input_bytes;
        release_if_swollen(&mut self.buffer, self.input_bytes);
    }
}

impl Overlong {
    pub fn place(&self) -> Place<'_> {
        Place { file: &self.file, line: self.line }
    }
}

impl Fates {
    fn decide(&mut self, pipeline: &DocumentPipeline, place: Place<'_>, original: &[u8]) {
        if original.len() > MAX_LINE_BYTES {
            return self.reject(Reject::overlong(place), original);
        }
        let document = match Document::parse(original) {
            Ok(document) => document,
            Err(error) => {
                let cause = &error.to_string();
                return self.reject(Reject { place, stage: None, cause }, original);
            }
        };
        match pipeline.process(document) {
            Fate::Kept(processed) => {
                processed.write(&mut self.kept);
                self.kept.push(b'\n');
                self.counts.delivered += 1;
            }
            Fate::Discarded { stage } => {
                tracing::debug!(file = place.file, line = place.line, step = stage, "discarded");
                self.counts.discarded += 1;
            }
            Fate::Rejected { stage, cause } => {
                self.reject(Reject { place, stage: Some(&stage), cause: &cause }, original);
            }
        }
    }

    fn reject(&mut self, reject: Reject<'_>, original: &[u8]) {
        self.count_reject(&reject);
        reject.write(original, &mut self.rejects).expect("writing to memory cannot fail");
    }

    fn count_reject(&mut self, reject: &Reject<'_>) {
        let Reject { place, stage, cause } = *reject;
        tracing::debug!(file = place.file, line = place.line, step = stage, cause, "rejected");
        self.counts.rejected += 1;
        self.first_reject.get_or_insert_with(|| reject.to_string());
    }

    /// Empties it for the next block, keeping the memory that a like block needs.
    pub fn recycled(mut self) -> Self {
        release_if_swollen(&mut self.kept, self.input_bytes);
        self.kept.clear();
        Self { kept: self.kept, ..Self::default() }
    }
}

/// A large buffer is kept only while the lines are large, or every buffer would in time be as large
/// as the largest line.
fn release_if_swollen(buffer: &mut Vec<u8>, input_bytes: u64) {
    if buffer.capacity() as u64 > 4 * input_bytes.max(BLOCK_BYTES as u64) {
        *buffer = Vec::new();
    }
}
