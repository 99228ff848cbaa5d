//! The unit of work: a block of records, and the fates that the pipeline gives them.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use super::driver::{Settled, Work};
use super::fates::{Fates, Origin};
use super::input::csv::Header;
use super::input::file::Found;
use super::output::Services;
use super::reject::{Place, Reject};
use super::routes::Routes;
use super::{ReadSettings, lineage, record};
use crate::lineage::Journal;
use crate::{DocumentPipeline, PipelineFile};

/// Large enough to make locks and system calls rare, small enough to stay in a core's cache.
pub(super) const BLOCK_BYTES: usize = 256 << 10;
/// A tiny record can become a long document or reject, so a block's records are limited too.
pub(super) const BLOCK_RECORDS: usize = 2048;

/// Records from one input, not yet parsed. It is reused once they are processed.
#[derive(Default)]
pub(crate) struct Block {
    /// The input's name, as a reject gives it.
    pub file: Arc<str>,
    /// Holds the records, and stale bytes after them.
    pub buffer: Vec<u8>,
    pub(super) records: Vec<Record>,
    pub(super) syntax: Syntax,
    /// In place of records, in a block from a folder.
    pub(super) files: Vec<Found>,
    /// A line too long for memory. It follows the records.
    pub(super) overlong: Option<Overlong>,
    /// How many bytes of the input this block stands for.
    pub input_bytes: u64,
}

/// How the records of a block are written.
#[derive(Default)]
pub(super) enum Syntax {
    /// With the settings for those that are rejects.
    Lines(Arc<ReadSettings>),
    #[default]
    Json,
    Rows(Arc<Header>),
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

/// The work of a run over files.
pub(super) struct Blocks {
    pub file: Arc<PipelineFile>,
    pub services: Option<Arc<Services>>,
    pub with_lineage: bool,
}

impl Work for Blocks {
    type Block = Block;
    type Fates = Fates;

    fn held_bytes(block: &Block) -> u64 {
        block.held_bytes()
    }

    fn process(&self, block: &mut Block, fates: &mut Fates) {
        let routes = self.services.as_ref().map(|services| &services.routes);
        block.process(self.file.pipeline(), routes, self.with_lineage, fates);
    }

    fn recycle(fates: Fates) -> (Fates, Settled, u64) {
        let Fates { counts, input_bytes, held_bytes, .. } = fates;
        (fates.recycled(), Settled { counts, input_bytes }, held_bytes)
    }
}

impl Block {
    /// Files stay on disk, so that large ones do not keep the other cores waiting.
    fn held_bytes(&self) -> u64 {
        if self.files.is_empty() { self.input_bytes } else { 0 }
    }

    /// Runs each record through the pipeline.
    fn process(
        &mut self,
        pipeline: &DocumentPipeline,
        routes: Option<&Routes>,
        with_lineage: bool,
        fates: &mut Fates,
    ) {
        fates.held_bytes = self.held_bytes();
        let mut room = Vec::new();
        let records = self.records.drain(..).map(|Record { line, range }| {
            let (file, original) = ((*self.file).into(), self.buffer[range].into());
            record::decode(Origin { file, line, original, form: None }, &self.syntax, &mut room)
        });
        let documents = records.chain(self.files.drain(..).map(record::decode_file));
        match routes {
            _ if with_lineage => lineage::process(documents, pipeline, routes, fates),
            None => pipeline.process_all(documents, |origin, fate| {
                fates.note_for_files(&origin, fate, pipeline.ids());
            }),
            Some(routes) => pipeline.process_families(documents, |origin, fate, parent| {
                routes.note(fates, origin, fate, parent);
            }),
        }
        if let Some(overlong) = self.overlong.take() {
            let reject = Reject::overlong(overlong.place());
            if with_lineage {
                let place = (&*overlong.file, overlong.line);
                Journal::write_line(None, place, Err(reject.cause), &mut fates.lineage);
            }
            fates.count_reject(&reject);
            fates.overlong = Some(overlong);
        }
        fates.input_bytes = self.input_bytes;
        release_if_swollen(&mut self.buffer, fates.held_bytes);
    }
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
