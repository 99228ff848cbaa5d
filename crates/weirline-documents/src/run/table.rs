//! Reads a whole file for a stage that looks things up in it, just as an input would be read.

use std::sync::Arc;

use super::{Documents, InputSpec, Read};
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
    for read in Documents::open(&[spec], &bare).map_err(|error| error.to_string())? {
        let Read { file, line, document } = read.map_err(|error| error.to_string())?;
        let looked = document.and_then(|document| look(&document));
        looked.map_err(|why| format!("{file}:{line}: {why}"))?;
    }
    Ok(())
}
