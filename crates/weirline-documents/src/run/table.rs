//! Reads a whole file for a stage that looks things up in it, just as an input would be read.

use std::sync::Arc;

use super::block::{Block, Record};
use super::driver::Source;
use super::fates::Origin;
use super::input::Inputs;
use super::{InputSpec, record};
use crate::{Document, PipelineFile, Registry};

/// Shows `look` each document, and stops at the first record that it or the reader refuses.
pub(crate) fn read_table(
    spec: InputSpec,
    mut look: impl FnMut(&Document) -> Result<(), String>,
) -> Result<(), String> {
    if spec.file().is_none_or(|path| path.is_dir()) || spec.is_glob() {
        return Err("this is not one file; name a CSV file".to_owned());
    }
    // The stage's own file hides any secret in these messages.
    let bare = PipelineFile::parse("stages: []", "table", &Registry::standard());
    let bare = Arc::new(bare.map_err(|error| error.to_string())?);
    let mut inputs = Inputs::new(&[spec], bare).map_err(|error| error.to_string())?;
    let (mut block, mut room) = (Block::default(), Vec::new());
    while inputs.fill(&mut block).map_err(|error| error.to_string())? {
        for Record { line, range } in block.records.drain(..) {
            let (file, original) = ((*block.file).into(), block.buffer[range].into());
            let origin = Origin { file, line, original, form: None };
            let (_, document) = record::decode(origin, &block.syntax, &mut room);
            let looked = document.and_then(|document| look(&document));
            looked.map_err(|why| format!("{}:{line}: {why}", block.file))?;
        }
        if let Some(overlong) = block.overlong.take() {
            return Err(format!("{}:{}: the line is too long", overlong.file, overlong.line));
        }
    }
    Ok(())
}
