//! `weirline import-hydra`.

use std::io::{self, Write};
use std::path::PathBuf;

use tracing::Level;
use weirline_documents::hydra::{self, Configuration};

use crate::messages::say;
use crate::{Status, fail};

pub(crate) fn hydra(files: &[PathBuf]) -> Result<Status, Status> {
    let configurations: Result<Vec<_>, _> =
        files.iter().map(|it| Configuration::read(it)).collect();
    let imported = configurations.and_then(|all| hydra::import(&all)).map_err(fail)?;
    imported.notes.iter().for_each(|note| say(Level::WARN, format_args!("{note}")));
    match io::stdout().write_all(imported.yaml.as_bytes()) {
        Ok(()) => Ok(Status::Done),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Status::OutputClosed),
        Err(error) => Err(fail(format_args!("cannot write standard output: {error}"))),
    }
}
