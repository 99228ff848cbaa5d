//! Tells a document's journal, if it has one, what each stage does.

use std::sync::Arc;

use weirline::{Batch, Call};

use super::DocumentPipeline;
use super::children::Children;
use super::step::{Discarded, Missing, Placed, view};
use crate::file::Secrets;
use crate::lineage::{Ending, Journal, Writer};
use crate::{Document, Editor, Edits, Outcome, Processed, StageError, View};

impl DocumentPipeline {
    /// Has the stages write down what they do to `document`.
    pub(crate) fn observe(&self, document: &mut Document) -> Arc<Journal> {
        let id = View::new(document, &[]).get(&self.ids.id);
        let journal = Arc::new(Journal::new(id, &self.secrets));
        document.set_journal(Arc::clone(&journal));
        journal
    }

    /// What its stages took from the environment.
    pub(crate) fn stage_secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Gives the children of an observed document journals of their own.
    pub(super) fn observe_children(
        &self,
        parent: &Processed,
        children: &Children,
        documents: &mut [Document],
    ) {
        let Some(journal) = parent.original().journal() else { return };
        let stage = self.stages[children.stage].writer(1);
        // Only the first generation gets a parent's id too.
        let ids = (&self.ids.id, if parent.original().is_child() { 1 } else { 2 });
        for (child, edits) in documents.iter_mut().zip(children.edits()) {
            let own = journal.child(stage, View::new(child, &[]).get(&self.ids.id), edits, ids);
            child.set_journal(own);
        }
    }

    /// Notes a failure that came after the engine's run: of the stage at `position`, or of the action.
    #[cold]
    pub(super) fn note_rejection(
        &self,
        processed: &Processed,
        position: Option<usize>,
        cause: &str,
    ) {
        let action =
            Writer { id: "action_field", position: usize::MAX, attempt: 1, secrets: &self.secrets };
        if let Some(journal) = processed.original().journal() {
            journal.failed(
                position.map_or(action, |at| self.stages[at].writer(1)),
                cause,
                "rejected",
            );
        }
    }

    /// The id that the ids of the document's children start with, unless a stage changes it.
    pub(crate) fn id_for_children(&self, document: &Document) -> Option<String> {
        let id = self.ids.id_of(&View::new(document, &[])).ok()?;
        id.as_text().map(String::from)
    }

    /// Whether a stage waits for a service.
    pub fn calls_out(&self) -> bool {
        self.waiting.is_some()
    }

    /// The id and the kind of each stage.
    pub(crate) fn stage_kinds(&self) -> impl Iterator<Item = (&str, &str)> {
        self.stages.iter().map(|stage| (stage.spec.id.as_str(), stage.spec.kind.as_str()))
    }
}

pub(super) fn at_its_turn(child: Document) -> Document {
    child.journal().into_iter().for_each(Journal::restart_clock);
    child
}

impl Placed {
    pub(super) fn writer(&self, attempt: u32) -> Writer<'_> {
        Writer { id: &self.spec.id, position: self.position, attempt, secrets: &self.secrets }
    }

    #[inline(never)]
    pub(super) fn noted_results(
        &self,
        journal: &Journal,
        call: &Call<'_>,
        editor: Editor<'_>,
        outcome: Result<Outcome, StageError>,
    ) -> weirline::Result<Batch> {
        let with_edits = matches!(outcome, Ok(Outcome::Done) | Err(_));
        let reason = self.spec.when.as_ref().filter(|_| matches!(outcome, Ok(Outcome::Discard)));
        let met = reason.map(|when| (when, view(call)));
        journal.ran(self.writer(call.attempt()), editor, with_edits, met, |editor| {
            let results = self.results(call, editor, outcome);
            let (outcome, fate) = match &results {
                Ok(batch) if batch.has::<Edits>() => ("changed", "kept"),
                Ok(batch) if batch.has::<Missing>() => ("missing", "kept"),
                Ok(batch) if batch.has::<Discarded>() => ("discarded", "discarded"),
                Ok(batch) if batch.has::<Children>() => ("split", "split"),
                Ok(_) => ("unchanged", "kept"),
                Err(_) => ("failed", "rejected"),
            };
            (results, Ending { outcome, fate })
        })
    }

    #[inline(never)]
    pub(super) fn note_failure(
        &self,
        journal: &Journal,
        call: &Call<'_>,
        cause: &str,
        recovered: &weirline::Result<Batch>,
    ) {
        let fate = match recovered {
            Ok(batch) if batch.has::<Discarded>() => "discarded",
            Ok(_) => "kept",
            Err(_) => "rejected",
        };
        journal.failed(self.writer(call.attempt()), cause, fate);
    }
}
