//! Reads the documents of inputs in order, just as a run would, but without one.

use std::collections::VecDeque;
use std::sync::Arc;

use super::block::{Block, Record};
use super::driver::Source;
use super::fates::Origin;
use super::input::Inputs;
use super::reject::Reject;
use super::{InputSpec, RunError, record};
use crate::{Document, PipelineFile};

/// The records of some inputs, in order. It ends after an error.
pub struct Documents {
    /// None once they have ended.
    inputs: Option<Inputs>,
    file: Arc<PipelineFile>,
    block: Block,
    ready: VecDeque<Read>,
}

/// One record of an input.
#[derive(Debug)]
#[non_exhaustive]
pub struct Read {
    /// The input's name, as a reject gives it.
    pub file: String,
    /// The line or row on which the record starts.
    pub line: u64,
    /// Its document, or the cause for which a run would reject it.
    pub document: Result<Document, String>,
}

impl Documents {
    /// Starts to read `inputs` for the pipeline of `file`.
    ///
    /// # Errors
    /// If an input is not there, or its format is unknown.
    pub fn open(inputs: &[InputSpec], file: &Arc<PipelineFile>) -> Result<Self, RunError> {
        let inputs = Inputs::new(inputs, Arc::clone(file)).map_err(|error| error.redacted(file))?;
        let (file, block) = (Arc::clone(file), Block::default());
        Ok(Self { inputs: Some(inputs), file, block, ready: VecDeque::new() })
    }

    fn decode_block(&mut self) {
        let (block, mut room) = (&mut self.block, Vec::new());
        let records = block.records.drain(..).map(|Record { line, range }| {
            let (file, original) = ((*block.file).into(), block.buffer[range].into());
            record::decode(Origin { file, line, original, form: None }, &block.syntax, &mut room)
        });
        let decoded = records.chain(block.files.drain(..).map(record::decode_file));
        self.ready.extend(decoded.map(|(origin, document)| Read {
            file: origin.file.into_owned(),
            line: origin.line,
            document,
        }));
        if let Some(overlong) = block.overlong.take() {
            let document = Err(Reject::overlong(overlong.place()).cause.to_owned());
            let (file, line) = (overlong.file.to_string(), overlong.line);
            self.ready.push_back(Read { file, line, document });
        }
    }
}

impl InputSpec {
    /// Whether it is no pipe or terminal.
    pub(crate) fn can_be_read_again(&self) -> bool {
        self.file().is_some_and(|path| path.is_file() || path.is_dir() || !path.exists())
    }
}

impl Iterator for Documents {
    type Item = Result<Read, RunError>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            match self.inputs.as_mut()?.fill(&mut self.block) {
                Ok(true) => self.decode_block(),
                ended => {
                    self.inputs = None;
                    return ended.err().map(|error| Err(error.redacted(&self.file)));
                }
            }
        }
        self.ready.pop_front().map(Ok)
    }
}
