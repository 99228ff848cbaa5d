//! Reads the documents of inputs in order, just as a run would, but without one.

use std::collections::VecDeque;
use std::sync::Arc;

use super::block::{Block, Overlong, Record};
use super::driver::Source;
use super::fates::Origin;
use super::input::Inputs;
use super::record::{self, Decoded};
use super::reject::Reject;
use super::{InputSpec, Rejects, RunError, WholeRecord};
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

    /// The records in the blocks in which they are read, so that none waits for a slow input.
    /// Each can go to `rejects`, whose file is no input even if it lies in an input's folder.
    pub fn in_blocks(
        mut self,
        rejects: &Rejects,
    ) -> impl Iterator<Item = Result<Vec<WholeRecord>, RunError>> + use<> {
        if let Some(inputs) = &mut self.inputs {
            inputs.own_files = Arc::clone(&rejects.own_files);
        }
        std::iter::from_fn(move || {
            let mut records = Vec::new();
            if let Err(error) = self.fill()? {
                return Some(Err(error));
            }
            decode(&mut self.block, |(origin, document), overlong| {
                records.push(WholeRecord { document, origin: origin.into_owned(), overlong });
            });
            Some(Ok(records))
        })
    }

    /// Reads the next block, unless the inputs have ended.
    fn fill(&mut self) -> Option<Result<(), RunError>> {
        match self.inputs.as_mut()?.fill(&mut self.block) {
            Ok(true) => Some(Ok(())),
            ended => {
                self.inputs = None;
                ended.err().map(|error| Err(error.redacted(&self.file)))
            }
        }
    }
}

fn decode(block: &mut Block, mut take: impl FnMut(Decoded<'_>, Option<Overlong>)) {
    let mut room = Vec::new();
    let records = block.records.drain(..).map(|Record { line, range }| {
        let (file, original) = ((*block.file).into(), block.buffer[range].into());
        record::decode(Origin { file, line, original, form: None }, &block.syntax, &mut room)
    });
    records.chain(block.files.drain(..).map(record::decode_file)).for_each(|it| take(it, None));
    if let Some(overlong) = block.overlong.take() {
        let document = Err(Reject::overlong(overlong.place()).cause.to_owned());
        let (file, line) = (overlong.file.to_string().into(), overlong.line);
        let origin = Origin { file, line, original: Vec::new().into(), form: None };
        take((origin, document), Some(overlong));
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
            if let Err(error) = self.fill()? {
                return Some(Err(error));
            }
            decode(&mut self.block, |(Origin { file, line, .. }, document), _| {
                self.ready.push_back(Read { file: file.into_owned(), line, document });
            });
        }
        self.ready.pop_front().map(Ok)
    }
}
