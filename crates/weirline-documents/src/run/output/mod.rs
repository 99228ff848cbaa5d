//! The destination of a run: its outputs and its rejects file.

mod csv;
mod rejects;
mod reserving;
mod target;
mod writer;

use std::io;

pub(super) use rejects::RejectsFile;
pub(super) use target::Target;
pub(super) use writer::Output;

use super::RunError;
use super::driver::Destination;
use super::fates::Fates;

pub(super) struct Files {
    pub outputs: Vec<Output>,
    pub rejects: RejectsFile,
    pub first_reject: Option<String>,
}

impl Destination for Files {
    fn settle(&mut self, fates: &mut Fates) -> Result<(), RunError> {
        if fates.counts.rejected > 0 {
            self.rejects.append(&fates.rejects, fates.overlong.take())?;
            self.first_reject = self.first_reject.take().or(fates.first_reject.take());
        }
        let is_alone = self.outputs.len() == 1;
        self.outputs.iter_mut().try_for_each(|output| {
            output.write(&fates.kept).map_err(|error| failure(error, &output.name, is_alone))
        })
    }

    fn finish(&mut self) -> Result<(), RunError> {
        let is_alone = self.outputs.len() == 1;
        self.outputs.drain(..).try_for_each(|output| {
            let name = output.name.clone();
            output.finish().map_err(|error| failure(error, &name, is_alone))
        })
    }
}

/// With several outputs a closed pipe costs the others their documents, which must be said.
fn failure(error: io::Error, name: &str, is_alone: bool) -> RunError {
    match error.kind() {
        io::ErrorKind::BrokenPipe if is_alone => RunError::OutputClosed,
        _ => RunError::io("write", name)(error),
    }
}
