//! The inputs of a run, read one after another.

mod jsonl;
mod other_format;

use std::fs::{self, File};
use std::io::{self, Read};

use super::block::Block;
use super::driver::Source;
use super::{InputSpec, RunError};
use crate::PipelineFile;

/// Opens each input only when its turn comes, as there may be more than a process can hold open.
pub(super) struct Inputs {
    /// Each with the name that rejects give it.
    waiting: std::vec::IntoIter<(InputSpec, String)>,
    current: Option<Box<dyn Source>>,
    /// Unknown if one of them is a stream.
    pub total_bytes: Option<u64>,
}

impl Inputs {
    /// Fails at once for an input that is not there, rather than after those before it.
    pub fn new(specs: &[InputSpec], file: &PipelineFile) -> Result<Self, RunError> {
        let mut total_bytes = Some(0);
        for spec in specs {
            total_bytes = total_bytes.zip(size(spec)?).map(|(total, size)| total + size);
        }
        let named = specs.iter().map(|spec| (spec.clone(), file.redact(&spec.name())));
        Ok(Self { waiting: Vec::from_iter(named).into_iter(), current: None, total_bytes })
    }
}

impl Source for Inputs {
    fn fill(&mut self, block: &mut Block) -> Result<bool, RunError> {
        loop {
            if let Some(current) = &mut self.current
                && current.fill(block)?
            {
                return Ok(true);
            }
            let Some((spec, name)) = self.waiting.next() else { return Ok(false) };
            self.current = Some(open(&spec, name)?);
        }
    }
}

fn size(spec: &InputSpec) -> Result<Option<u64>, RunError> {
    let Some(path) = spec.file() else { return Ok(None) };
    let metadata = fs::metadata(path).map_err(RunError::io("read", path.display()))?;
    if metadata.is_dir() {
        return Err(RunError::Refused(format!(
            "{} is a folder; name the files in it, as in {}",
            path.display(),
            path.join("*.jsonl").display()
        )));
    }
    Ok(metadata.is_file().then_some(metadata.len()))
}

fn open(spec: &InputSpec, name: String) -> Result<Box<dyn Source>, RunError> {
    let bytes: Box<dyn Read + Send> = match spec.file() {
        Some(path) => Box::new(File::open(path).map_err(RunError::io("read", path.display()))?),
        None => Box::new(io::stdin()),
    };
    match spec {
        InputSpec::Jsonl { .. } => Ok(Box::new(jsonl::Reader::open(name, bytes)?)),
    }
}
