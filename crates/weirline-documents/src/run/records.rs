//! Records that stay whole after they are read, so that any of them can still be rejected.

use std::path::Path;
use std::sync::Arc;

use super::block::Overlong;
use super::fates::Origin;
use super::guard::{self, Written};
use super::input::OwnFiles;
use super::output::{RejectsFile, Target};
use super::reject::Reject;
use super::{InputSpec, RunError, spec};
use crate::Document;

/// One record of an input, with what it was read from.
pub struct WholeRecord {
    /// Its document, or the cause for which a run would reject it.
    pub document: Result<Document, String>,
    pub(super) origin: Origin<'static>,
    pub(super) overlong: Option<Overlong>,
}

impl WholeRecord {
    /// Its input and line, for a message.
    pub fn place(&self) -> String {
        format!("{}, line {}", self.origin.file, self.origin.line)
    }
}

/// A rejects file like that of a run: made when it is needed, and never over another.
pub struct Rejects {
    file: RejectsFile,
    pub(super) own_files: Arc<OwnFiles>,
}

impl Rejects {
    /// The file `given`, or else a free one in the working directory that is named after `stem`.
    ///
    /// # Errors
    /// If `given` holds anything, or is one of the `inputs`.
    pub fn new(given: Option<&Path>, stem: &str, inputs: &[InputSpec]) -> Result<Self, RunError> {
        let mut files = Vec::new();
        let file = if let Some(path) = given {
            let target = Target::resolve(spec::file(path))
                .map_err(RunError::io("write rejects to", path.display()))?;
            guard::check(Path::new(""), inputs, &[Written::rejects(path, &target)?])?;
            files.extend(target.path().map(Into::into));
            RejectsFile::given(path.into(), target)
        } else {
            let beside = format!("{}.jsonl", stem.replace(std::path::is_separator, "_"));
            RejectsFile::beside(beside.clone().into(), beside.into(), Vec::new())
        };
        let own_files = Arc::new(OwnFiles { files, rejects: file.default_stem(), ids: None });
        Ok(Self { file, own_files })
    }

    /// Writes `record` to the file, and gives its place and cause for a message.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn keep(&mut self, record: WholeRecord, cause: &str) -> Result<String, RunError> {
        let WholeRecord { origin, overlong, .. } = record;
        let (reject, mut line) = (Reject { place: origin.place(), stage: None, cause }, Vec::new());
        if overlong.is_none() {
            (reject.write(&origin.original, origin.form.as_ref(), &mut line))
                .map_err(RunError::io("write", "a reject"))?;
        }
        self.file.append(&line, overlong).map(|()| reject.to_string())
    }

    /// The file's name, if it was needed.
    pub fn into_name(self) -> Option<String> {
        self.file.into_path().map(|(_, name)| name)
    }
}
