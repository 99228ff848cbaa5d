//! A stage as a step of the engine.

use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use serde::Deserialize;
use weirline::wrapper::{ConcurrencyLimit, Retry, Timeout};
use weirline::{Batch, Call, Component, Draft, Error, ErrorKind, Step, Strategy};

use super::children::{Brood, Children, IdFields};
use crate::file::Secrets;
use crate::registry::Run;
use crate::{Action, Document, Editor, Edits, Lasting, Needs, Outcome, Query, StageError, View};

/// Under so many stages, a search of their edits costs less than summing them up.
const STAGES_WITHOUT_SUMS: usize = 16;

/// A stage as the pipeline file gives it.
pub(crate) struct StageSpec {
    pub id: String,
    pub kind: String,
    pub when: Option<Query>,
    pub on_error: OnError,
    pub retry: Option<Retry>,
    pub timeout: Option<Timeout>,
    pub secrets: Secrets,
    /// Its parameters name the id field, so a delete that it fails on could hit the wrong document.
    pub may_set_id: bool,
    /// Under a server, segments end before it, and one starts with it.
    pub is_station: bool,
    pub needs: Needs,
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

// Beside `Edits` and `Children`, the results that a stage's step can have. The engine counts
// results by type.

/// Its `from` was missing.
pub(super) struct Missing;

/// The stage with this id discarded the document.
pub(super) struct Discarded(pub String);

/// It failed, and `on_error` kept the document from being rejected.
struct Recovered;

/// A stage in its pipeline. Every segment that holds it shares this.
pub(super) struct Placed {
    pub spec: StageSpec,
    /// That of `spec`, in the form that its edits carry.
    id: CompactString,
    pub position: usize,
    ids: IdFields,
    /// Of all stages.
    pub secrets: Arc<Secrets>,
    limit: Option<ConcurrencyLimit>,
}

impl Placed {
    pub fn new(
        spec: StageSpec,
        position: usize,
        ids: IdFields,
        secrets: Arc<Secrets>,
    ) -> Arc<Self> {
        let limit = spec
            .needs
            .concurrency
            .map(|calls| ConcurrencyLimit::new(calls).max_wait(Duration::MAX));
        Arc::new(Self { id: spec.id.as_str().into(), spec, position, ids, secrets, limit })
    }

    pub fn step(self: &Arc<Self>) -> Step {
        let (spec, [running, testing, recovering]) = (&self.spec, [(); 3].map(|()| self.clone()));
        let step = match &spec.run {
            Run::Blocking(_) => Step::from_fn(move |call| running.call(call)),
            Run::Async(_) => Step::from_async_fn(running, |stage, call| {
                Box::pin(async move { stage.call_async(&call).await })
            }),
        };
        let mut step = (step.with_id(&spec.id))
            .makes::<Edits>()
            .makes::<Missing>()
            .makes::<Discarded>()
            .makes::<Recovered>()
            .on_error(move |error, call| recovering.recover(error, call));
        let ends = |ends| if ends { Strategy::Exit } else { Strategy::Continue };
        step = match spec.needs.fans_out {
            false => step.evaluator(move |batch, _| ends(batch.has::<Discarded>())),
            true => (step.makes::<Children>()).evaluator(move |batch, _| {
                ends(batch.has::<Discarded>() || batch.has::<Children>())
            }),
        };
        if spec.needs.blocks {
            step = step.offload();
        }
        // Each attempt has the whole timeout, from when it is its turn, and no turn while it backs off.
        let timeout = spec.timeout.clone().or(spec.needs.timeout.map(Timeout::after));
        step = timeout.into_iter().fold(step, Component::wrap);
        step = self.limit.clone().into_iter().fold(step, Component::wrap);
        let retry = spec
            .retry
            .clone()
            .or((spec.needs.retries > 0).then(|| Retry::times(spec.needs.retries)));
        step = retry.map(|retry| retry.if_error(may_pass)).into_iter().fold(step, Component::wrap);
        match spec.when {
            Some(_) => step.when(move |call| testing.admits(call)),
            None => step,
        }
    }

    fn admits(&self, call: &Call<'_>) -> bool {
        let (Some(when), view) = (&self.spec.when, view(call)) else { return true };
        // A station's `when` was tested when the document got there.
        let holds = match view.document().past().filter(|_| self.spec.is_station) {
            Some(past) => past.answer.is_some(),
            None => when.holds(&view),
        };
        if !holds && let Some(journal) = view.document().journal() {
            journal.skipped(self.writer(1), when, &view);
        }
        holds
    }

    fn call(&self, call: &Call<'_>) -> weirline::Result<Batch> {
        let Run::Blocking(run) = &self.spec.run else { return Ok(Batch::new()) };
        let mut editor = Editor::of_stage(&self.id, view(call));
        let outcome = run(&mut editor);
        self.end(call, editor, outcome)
    }

    async fn call_async(&self, call: &Call<'_>) -> weirline::Result<Batch> {
        let Run::Async(stage) = &self.spec.run else { return Ok(Batch::new()) };
        let mut editor = Editor::of_stage(&self.id, view(call));
        let outcome = stage.run(&mut editor).await;
        self.end(call, editor, outcome)
    }

    #[inline(always)]
    fn end(
        &self,
        call: &Call<'_>,
        editor: Editor<'_>,
        outcome: Result<Outcome, StageError>,
    ) -> weirline::Result<Batch> {
        match (editor.original().journal(), outcome) {
            (Some(journal), outcome) => self.noted_results(journal, call, editor, outcome),
            // Taken apart here, because moving the whole editor stalls the processor.
            (None, Ok(Outcome::Done)) if editor.children.is_none() => {
                Ok(self.edits(&editor.earlier, editor.made))
            }
            (None, outcome) => self.results(call, editor, outcome),
        }
    }

    pub fn results(
        &self,
        call: &Call<'_>,
        editor: Editor<'_>,
        outcome: Result<Outcome, StageError>,
    ) -> weirline::Result<Batch> {
        Ok(match outcome.map_err(Error::new)? {
            Outcome::Done if let Some(brood) = editor.children => {
                self.children(call, *brood).map_err(Error::new)?
            }
            Outcome::Done => self.edits(&editor.earlier, editor.made),
            Outcome::Missing => Batch::of(Missing),
            Outcome::Discard if self.may_discard(call) => {
                Batch::of(Discarded(self.spec.id.clone()))
            }
            Outcome::Discard => Batch::new(),
        })
    }

    #[inline(always)]
    fn edits(&self, earlier: &View<'_>, mut made: Draft<Edits>) -> Batch {
        if made.is_empty() {
            return Batch::new();
        }
        if self.position >= STAGES_WITHOUT_SUMS {
            made.sum_up(earlier);
        }
        made.into()
    }

    #[inline(never)]
    fn children(&self, call: &Call<'_>, brood: Brood) -> Result<Batch, StageError> {
        if !self.spec.needs.fans_out {
            return Err(
                "this stage makes children, so its `needs` must say that it fans out".into()
            );
        }
        // A delete is about the document that was indexed, whatever fields it carries now.
        if document(call.input()).action() == Action::Delete {
            return Ok(Batch::new());
        }
        Ok(Batch::of(Children::new(self.position, view(call), brood, &self.ids)?))
    }

    fn recover(&self, error: Error, call: &Call<'_>) -> weirline::Result<Batch> {
        let noted = document(call.input()).journal().map(|journal| (journal, error.cause()));
        let recovered = self.apply_on_error(error, call);
        if let Some((journal, cause)) = noted {
            self.note_failure(journal, call, &cause, &recovered);
        }
        recovered
    }

    fn apply_on_error(&self, error: Error, call: &Call<'_>) -> weirline::Result<Batch> {
        match self.spec.on_error {
            OnError::Skip => Ok(Batch::of(Recovered)),
            OnError::Discard if self.may_discard(call) => {
                Ok(Batch::of(Recovered).with(Discarded(self.spec.id.clone())))
            }
            // A delete lacks most fields, and need not pass a stage that wants them. A worker
            // may be the output, though.
            _ if !self.may_discard(call) && !self.spec.may_set_id && !self.spec.is_station => {
                Ok(Batch::of(Recovered))
            }
            _ if call.attempt() > 1 => {
                Err(error.context(format!("after {} attempts", call.attempt())))
            }
            _ => Err(error),
        }
    }

    /// A delete carries few fields, so a filter meant for whole documents must not swallow it.
    fn may_discard(&self, call: &Call<'_>) -> bool {
        call.input().map(Document::action) != Some(Action::Delete)
            || self.spec.when.as_ref().is_some_and(Query::names_action)
    }
}

/// Whether another attempt could end otherwise.
fn may_pass(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Failed | ErrorKind::Timeout)
        && error.downcast_ref::<Lasting>().is_none()
}

#[inline(always)]
pub(super) fn view<'a>(call: &'a Call<'a>) -> View<'a> {
    View::of_call(document(call.input()), call)
}

#[inline(always)]
pub(super) fn document(input: Option<&Document>) -> &Document {
    input.expect("the input of a `Pipeline<Document>` is a document")
}
