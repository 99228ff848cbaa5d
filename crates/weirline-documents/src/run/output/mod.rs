//! The destination of a run: its outputs and its rejects file.

mod rejects;
mod reserving;
mod target;

use std::io::{self, Write};

pub(super) use rejects::RejectsFile;
pub(super) use target::Target;

use super::RunError;
use super::driver::Destination;
use super::fates::Fates;

/// An open JSON Lines output. It has no buffer, so each block goes out as soon as it is ready.
pub(super) struct Output {
    pub name: String,
    pub writer: Box<dyn Write + Send>,
}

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
        // With several outputs a closed pipe costs the others their documents, which must be said.
        let is_alone = self.outputs.len() == 1;
        for Output { name, writer } in &mut self.outputs {
            match writer.write_all(&fates.kept).and_then(|()| writer.flush()) {
                Err(error) if is_alone && error.kind() == io::ErrorKind::BrokenPipe => {
                    return Err(RunError::OutputClosed);
                }
                result => result.map_err(RunError::io("write", name))?,
            }
        }
        Ok(())
    }
}
