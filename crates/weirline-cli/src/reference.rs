//! `weirline stages` and `weirline schema`.

use weirline_documents::{PipelineFile, Registry};

use crate::report::print_text;
use crate::{Status, fail};

pub(crate) fn stages(
    name: Option<&str>,
    markdown: bool,
    registry: &Registry,
) -> Result<Status, Status> {
    print_text(&match name {
        Some(name) => registry.reference(name).map_err(fail)?,
        None if markdown => registry.manual(),
        None => list(registry),
    })
}

pub(crate) fn schema(registry: &Registry) -> Result<Status, Status> {
    print_text(&(PipelineFile::schema(registry) + "\n"))
}

fn list(registry: &Registry) -> String {
    let width = registry.kinds().map(str::len).max().unwrap_or(0);
    let line = |kind| format!("{kind:width$}  {}\n", registry.summary(kind).unwrap_or_default());
    registry.kinds().map(line).collect::<String>()
        + "\n`weirline stages NAME` gives the parameters of one, and an example.\n"
}
