//! The lineage file of a run: a line for each record, written by the worker that processed it.

use std::path::{Path, PathBuf};

use super::fates::Fates;
use super::record::Decoded;
use super::routes::Routes;
use super::spec;
use crate::DocumentPipeline;
use crate::lineage::Journal;

/// `out.lineage.jsonl` for `out.csv.gz`.
pub(super) fn beside(output: &Path) -> PathBuf {
    let is_compressed = spec::extensions(output).1.is_some();
    let plain = if is_compressed { output.with_extension("") } else { output.into() };
    plain.with_extension("lineage.jsonl")
}

/// Does what a block does with its documents, and notes their lineage.
#[inline(never)]
pub(super) fn process<'a>(
    documents: impl Iterator<Item = Decoded<'a>>,
    pipeline: &DocumentPipeline,
    routes: Option<&Routes>,
    fates: &mut Fates,
) {
    let observed = documents.map(|(origin, mut read)| {
        let journal = read.as_mut().ok().map(|document| pipeline.observe(document));
        ((origin, journal), read)
    });
    pipeline.process_families(observed, |(origin, journal), fate, parent| {
        let (place, ended) = ((&*origin.file, origin.line), fate.as_ref().map_err(String::as_str));
        Journal::write_line(journal.as_deref(), place, ended, &mut fates.lineage);
        match routes {
            None => fates.note_for_files(&origin, fate, pipeline.ids()),
            Some(routes) => routes.note(fates, origin, fate, parent),
        }
    });
}
