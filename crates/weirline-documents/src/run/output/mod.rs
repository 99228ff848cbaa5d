//! The destination of a run: its outputs and its rejects file.

mod append;
#[cfg(test)]
mod append_tests;
mod csv;
mod rejects;
mod reserving;
mod services;
mod tail;
mod target;
mod writer;

use std::io;
use std::sync::{Arc, Mutex};

pub(crate) use append::Appender;
pub(super) use rejects::RejectsFile;
pub(super) use services::Services;
pub(crate) use services::{send_all, start_couriers};
pub(super) use target::{Replacement, Target};
pub(super) use writer::Output;

use super::RunError;
use super::driver::Destination;
use super::fates::Fates;
use crate::lock::lock;

pub(super) struct Files {
    pub outputs: Vec<Output>,
    pub lineage: Option<Output>,
    pub rejects: Arc<Mutex<Rejects>>,
    /// None if all outputs are files that take every document.
    pub services: Option<Arc<Services>>,
}

/// Both blocks and the answers of services add to it.
pub(super) struct Rejects {
    /// None once the run has ended.
    pub file: Option<RejectsFile>,
    pub first: Option<String>,
}

impl Rejects {
    pub fn append(&mut self, fates: &mut Fates) -> Result<(), RunError> {
        if let Some(file) = self.file.as_mut().filter(|_| fates.counts.rejected > 0) {
            file.append(&fates.rejects, fates.overlong.take())?;
            self.first = self.first.take().or(fates.first_reject.take());
        }
        Ok(())
    }
}

impl Files {
    fn is_alone(&self) -> bool {
        self.outputs.len() == 1 && self.services.as_ref().is_none_or(|it| it.is_empty())
    }
}

impl Destination for Files {
    fn settle(&mut self, fates: &mut Fates) -> Result<(), RunError> {
        lock(&self.rejects).append(fates)?;
        if let Some(file) = &mut self.lineage {
            file.write(fates.lineage.as_bytes())
                .map_err(|error| failure(error, &file.name, false))?;
        }
        let (is_alone, routed) = (self.is_alone(), std::mem::take(&mut fates.routed));
        for (at, output) in self.outputs.iter_mut().enumerate() {
            let lines = routed.files.get(at).unwrap_or(&fates.kept);
            output.write(lines).map_err(|error| failure(error, &output.name, is_alone))?;
        }
        self.services
            .as_ref()
            .map_or(Ok(()), |services| services.send(routed, std::mem::take(&mut fates.entries)))
    }

    fn finish(&mut self) -> Result<(), RunError> {
        self.services.iter().try_for_each(|services| services.finish())?;
        let is_alone = self.is_alone();
        self.outputs.drain(..).chain(self.lineage.take()).try_for_each(|output| {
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
