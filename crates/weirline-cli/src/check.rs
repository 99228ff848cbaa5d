//! `weirline check`.

use std::io::{self, Write};
use std::path::Path;

use tracing::Level;
use weirline_documents::{PipelineFile, Registry};

use crate::messages::{is_json, say};
use crate::report::counted;
use crate::{Status, fail};

pub(crate) fn check(path: &Path, registry: &Registry) -> Result<Status, Status> {
    let (file, warnings) = PipelineFile::check(path, registry).map_err(fail)?;
    let label = if is_json() { "" } else { "warning: " };
    warnings.iter().for_each(|warning| say(Level::WARN, format_args!("{label}{warning}")));
    let mut counts = counted(file.pipeline().stage_counts().len() as u64, "stage");
    if !warnings.is_empty() {
        counts.extend([", ", &counted(warnings.len() as u64, "warning")]);
    }
    // The status is the answer, even if nobody reads this.
    _ = writeln!(io::stdout(), "{} is valid: pipeline {}, {counts}", path.display(), file.name());
    Ok(Status::Done)
}
