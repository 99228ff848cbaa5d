//! What a stage is.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::Editor;

/// Why a stage failed on a document. Any error or message converts with `?` or `.into()`.
pub type StageError = Box<dyn std::error::Error + Send + Sync>;

/// A struct of typed parameters, and what it does to a document.
///
/// The pipeline file refuses keys that the struct does not have.
///
/// ```
/// use weirline_documents::*;
///
/// /// Counts the words of a field.
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct WordCount {
///     from: FieldPath,
///     to: FieldPath,
/// }
///
/// impl Stage for WordCount {
///     fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
///         let Some(value) = document.get(&self.from) else { return Ok(Outcome::Missing) };
///         let words = value.as_text().ok_or("not text")?.split_whitespace().count();
///         document.set(&self.to, Value::from_serialize(&words)?)?;
///         Ok(Outcome::Done)
///     }
/// }
///
/// let registry = Registry::standard().with::<WordCount>("word_count");
/// let yaml = "stages: [word_count: { from: title, to: words }]";
/// let file = PipelineFile::parse(yaml, "words.yaml", &registry)?;
///
/// let document = Document::parse(br#"{"title":"Down the weir"}"#)?;
/// let Fate::Kept(document) = file.pipeline().process(document) else { panic!() };
/// let mut line = Vec::new();
/// document.write(&mut line);
/// assert_eq!(line, br#"{"title":"Down the weir","words":3}"#);
/// # Ok::<(), StageError>(())
/// ```
pub trait Stage: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// Runs once when the file is loaded, to check parameters together or to work ahead.
    ///
    /// # Errors
    /// An error refuses the file, and points at the parameter that it names.
    fn prepare(&mut self) -> Result<(), ParameterError> {
        Ok(())
    }

    /// What the stage asks of its pipeline. It is called after `prepare`.
    fn needs(&self) -> Needs {
        Needs::default()
    }

    /// Reads and edits one document. It is called from many threads at once.
    ///
    /// # Errors
    /// An error undoes the edits of this call; the stage's `on_error` decides what follows.
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError>;
}

/// A [`Stage`] that waits, for a service say. Many documents are then under way at once.
pub trait AsyncStage: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// As [`Stage::prepare`].
    ///
    /// # Errors
    /// An error refuses the file, and points at the parameter that it names.
    fn prepare(&mut self) -> Result<(), ParameterError> {
        Ok(())
    }

    /// As [`Stage::needs`].
    fn needs(&self) -> Needs {
        Needs::default()
    }

    /// As [`Stage::run`], inside a Tokio runtime. It is cancelled at its `timeout`.
    fn run(
        &self,
        document: &mut Editor<'_>,
    ) -> impl Future<Output = Result<Outcome, StageError>> + Send;
}

/// What a stage asks of its pipeline. Write it as `Needs { blocks: true, ..Needs::default() }`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Needs {
    /// Its `timeout`, where the pipeline file gives none.
    pub timeout: Option<Duration>,
    /// Its `retry`, where the pipeline file gives none.
    pub retries: u32,
    /// On how many documents it may run at once. Waiting for a turn does not use up the timeout.
    pub concurrency: Option<usize>,
    /// It can block for long, as on files, so it gets threads of its own where it would hold up
    /// async stages.
    pub blocks: bool,
    /// It makes children, with [`Editor::child`].
    pub fans_out: bool,
}

/// A stage's error that another attempt would only repeat, so `retry` makes none.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Lasting(pub String);

/// How a stage ended for one document.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The document goes on, with any edits.
    Done,
    /// The field to read is missing, so the document goes on as it was.
    Missing,
    /// The document is dropped on purpose.
    Discard,
}

/// A parameter that [`Stage::prepare`] refuses.
#[derive(Debug)]
pub struct ParameterError {
    pub(crate) parameter: &'static str,
    pub(crate) message: String,
    pub(crate) within: Option<(usize, usize)>,
}

impl ParameterError {
    /// `message` says what is wrong with `parameter`, and after a semicolon what to try.
    pub fn new(parameter: &'static str, message: impl Into<String>) -> Self {
        Self { parameter, message: message.into(), within: None }
    }

    /// Points at a line and a column, both from 1, of a parameter that is written as a `|` block.
    #[must_use]
    pub fn within(self, line: usize, column: usize) -> Self {
        Self { within: Some((line, column)), ..self }
    }
}
