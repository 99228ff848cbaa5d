//! Runs stages on a document, each as a step of the engine.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use smallvec::SmallVec;
use weirline::wrapper::{Retry, Timeout};
use weirline::{Batch, Call, Component, Error, Output, Pipeline, Step, Strategy};

use crate::file::Secrets;
use crate::registry::Run;
use crate::{Action, Document, Editor, Edits, Outcome, Query, View};

/// A stage as the pipeline file gives it.
pub(crate) struct StageSpec {
    pub id: String,
    pub kind: String,
    pub when: Option<Query>,
    pub on_error: OnError,
    pub retry: Option<Retry>,
    pub timeout: Option<Timeout>,
    pub secrets: Secrets,
    pub run: Run,
}

/// What becomes of a document on which a stage fails.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OnError {
    #[default]
    Reject,
    Skip,
    Discard,
}

/// The stages of a pipeline file, ready to run on any number of threads.
pub struct DocumentPipeline {
    engine: Pipeline<Document>,
    stages: Vec<Arc<StageSpec>>,
    /// Of all stages, since one may quote a field that another set.
    secrets: Secrets,
}

/// What became of a document.
#[derive(Debug)]
pub enum Fate {
    /// It passed every stage.
    Kept(Processed),
    /// A stage dropped it on purpose.
    Discarded {
        /// The id of that stage.
        stage: String,
    },
    /// A stage failed on it.
    Rejected {
        /// The id of that stage.
        stage: String,
        /// What went wrong, and what to try.
        cause: String,
    },
}

/// A document that passed every stage.
pub struct Processed(Output);

impl Processed {
    /// Appends the document as one line of JSON, without a line break.
    pub fn write(&self, out: &mut Vec<u8>) {
        let mut layers = SmallVec::<[&Edits; 32]>::new();
        self.edits().for_each(|edits| layers.push(edits));
        View::new(document(self.0.input()), &layers).write(out);
    }

    /// The result of each stage that changed the document, in order.
    pub fn edits(&self) -> impl DoubleEndedIterator<Item = &Edits> {
        self.0.results().all()
    }
}

impl fmt::Debug for Processed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.edits()).finish()
    }
}

/// How many documents a stage has seen, by what it did to them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StageCounts {
    /// The stage's id.
    pub id: String,
    /// The stage's kind.
    pub kind: String,
    /// Those that reached it and met its `when`.
    pub ran: u64,
    /// Those that it edited.
    pub changed: u64,
    /// Those left alone because its `from` was missing.
    pub missing: u64,
    /// Those that it discarded, also through `on_error: discard`.
    pub discarded: u64,
    /// Those rejected because it failed.
    pub failed: u64,
    /// Those on which it failed, and which went on through `on_error: skip`.
    pub skipped: u64,
    /// Its time on all threads together, once it has run with [timing](DocumentPipeline::start_timing).
    pub time: Option<Duration>,
}

// Beside `Edits`, the results that a stage's step can have. The engine counts results by type.

/// Its `from` was missing.
struct Missing;

/// The stage with this id discarded the document.
struct Discarded(String);

/// It failed, and `on_error` kept the document from being rejected.
struct Recovered;

impl DocumentPipeline {
    pub(crate) fn new(name: &str, stages: Vec<StageSpec>) -> weirline::Result<Self> {
        let stages: Vec<_> = stages.into_iter().map(Arc::new).collect();
        let builder = Pipeline::<Document>::builder(name);
        let engine = stages.iter().fold(builder, |builder, stage| builder.step(step(stage)));
        let mut secrets = Secrets::default();
        stages.iter().for_each(|stage| secrets.extend(&stage.secrets));
        Ok(Self { engine: engine.build()?, stages, secrets })
    }

    /// Runs the stages on one document.
    pub fn process(&self, document: Document) -> Fate {
        match self.engine.run(document) {
            Ok(output) => match output.get() {
                Some(Discarded(stage)) => Fate::Discarded { stage: stage.clone() },
                None => Fate::Kept(Processed(output)),
            },
            Err(error) => {
                let id = error.component().unwrap_or_default();
                let cause = self.secrets.redact(&error.cause());
                Fate::Rejected { stage: id.to_owned(), cause }
            }
        }
    }

    /// Times each stage from now on, which costs a reading of the clock for each.
    pub fn start_timing(&self) {
        self.engine.start_timing();
    }

    /// The counts so far of each stage, in order.
    pub fn stage_counts(&self) -> Vec<StageCounts> {
        let steps = self.engine.describe().steps;
        let counts = self.stages.iter().zip(steps).map(|(stage, step)| {
            let made = |result: &str| step.results.get(result).copied().unwrap_or(0);
            StageCounts {
                id: stage.id.clone(),
                kind: stage.kind.clone(),
                ran: step.counts.total,
                changed: made("Edits"),
                missing: made("Missing"),
                discarded: made("Discarded"),
                failed: step.counts.failure.saturating_sub(made("Recovered")),
                skipped: if stage.on_error == OnError::Skip { made("Recovered") } else { 0 },
                time: step.counts.timing.map(|timing| Duration::from_secs_f64(timing.total)),
            }
        });
        counts.collect()
    }
}

fn step(stage: &Arc<StageSpec>) -> Step {
    let (running, testing, recovering) = (stage.clone(), stage.clone(), stage.clone());
    let step = Step::from_fn(move |call| running.call(call))
        .with_id(&stage.id)
        .makes::<Edits>()
        .makes::<Missing>()
        .makes::<Discarded>()
        .makes::<Recovered>()
        .on_error(move |error, call| recovering.recover(error, call))
        .evaluator(|batch, _| match batch.has::<Discarded>() {
            true => Strategy::Exit,
            false => Strategy::Continue,
        });
    // The timeout goes inside, so that each attempt has the whole of it.
    let step = stage.timeout.clone().into_iter().fold(step, Component::wrap);
    let step = stage.retry.clone().into_iter().fold(step, Component::wrap);
    match stage.when {
        Some(_) => step.when(move |call| testing.admits(call)),
        None => step,
    }
}

impl StageSpec {
    fn admits(&self, call: &Call<'_>) -> bool {
        self.when.as_ref().is_none_or(|when| when.holds(&view(call)))
    }

    fn call(&self, call: &Call<'_>) -> weirline::Result<Batch> {
        let mut editor = Editor::new(&self.id, view(call));
        Ok(match (self.run)(&mut editor).map_err(Error::new)? {
            // Not `finish`, whose `Option` costs every stage another copy of its edits.
            Outcome::Done if editor.made.edits().is_empty() => Batch::new(),
            Outcome::Done => Batch::of(editor.made),
            Outcome::Missing => Batch::of(Missing),
            Outcome::Discard if self.may_discard(call) => Batch::of(Discarded(self.id.clone())),
            Outcome::Discard => Batch::new(),
        })
    }

    fn recover(&self, error: Error, call: &Call<'_>) -> weirline::Result<Batch> {
        match self.on_error {
            OnError::Skip => Ok(Batch::of(Recovered)),
            OnError::Discard if self.may_discard(call) => {
                Ok(Batch::of(Recovered).with(Discarded(self.id.clone())))
            }
            OnError::Discard | OnError::Reject => Err(error),
        }
    }

    /// A delete carries few fields, so a filter meant for whole documents must not swallow it.
    fn may_discard(&self, call: &Call<'_>) -> bool {
        call.input().map(Document::action) != Some(Action::Delete)
            || self.when.as_ref().is_some_and(Query::names_action)
    }
}

#[inline(always)]
fn view<'a>(call: &'a Call<'a>) -> View<'a> {
    View::of_call(document(call.input()), call)
}

#[inline(always)]
fn document(input: Option<&Document>) -> &Document {
    input.expect("the input of a `Pipeline<Document>` is a document")
}
