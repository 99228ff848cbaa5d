//! Runs the stages of a pipeline on a document.

use std::sync::Mutex;

use serde::Deserialize;

use crate::file::Secrets;
use crate::registry::Run;
use crate::{Action, Document, Editor, Edits, Outcome, Query, View};

/// A stage as the pipeline file gives it.
pub(crate) struct StageSpec {
    pub id: String,
    pub kind: String,
    pub when: Option<Query>,
    pub on_error: OnError,
    pub secrets: Secrets,
    pub run: Run,
}

/// What becomes of a document on which a stage fails.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OnError {
    #[default]
    Reject,
    Skip,
    Discard,
}

/// The stages of a pipeline file, ready to run on any number of threads.
pub struct DocumentPipeline {
    stages: Vec<(StageSpec, Mutex<StageCounts>)>,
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
#[derive(Debug)]
pub struct Processed(Document, Vec<Edits>);

impl Processed {
    /// Appends the document as one line of JSON, without a line break.
    pub fn write(&self, out: &mut Vec<u8>) {
        View::new(&self.0, &self.1.iter().collect::<Vec<_>>()).write(out);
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
}

impl DocumentPipeline {
    pub(crate) fn new(_: &str, stages: Vec<StageSpec>) -> Result<Self, String> {
        let counts = |stage: &StageSpec| {
            Mutex::new(StageCounts {
                id: stage.id.clone(),
                kind: stage.kind.clone(),
                ..Default::default()
            })
        };
        Ok(Self {
            stages: stages
                .into_iter()
                .map(|stage| (counts(&stage), stage))
                .map(|(a, b)| (b, a))
                .collect(),
        })
    }

    /// Runs the stages on one document.
    pub fn process(&self, document: Document) -> Fate {
        let mut made = Vec::new();
        for (stage, counts) in &self.stages {
            let layers: Vec<_> = made.iter().collect();
            let view = View::new(&document, &layers);
            if stage.when.as_ref().is_some_and(|when| !when.holds(&view)) {
                continue;
            }
            let may_discard = document.action() != Action::Delete
                || stage.when.as_ref().is_some_and(Query::names_action);
            let mut editor = Editor::new(&stage.id, view);
            let outcome = (stage.run)(&mut editor);
            let mut counts = counts.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            counts.ran += 1;
            match (outcome, stage.on_error) {
                (Ok(Outcome::Done), _) => {
                    let edits = editor.finish();
                    counts.changed += u64::from(edits.is_some());
                    made.extend(edits);
                }
                (Ok(Outcome::Missing), _) => counts.missing += 1,
                (Ok(Outcome::Discard), _) | (Err(_), OnError::Discard) => {
                    if may_discard {
                        counts.discarded += 1;
                        return Fate::Discarded { stage: stage.id.as_str().into() };
                    }
                }
                (Err(_), OnError::Skip) => counts.skipped += 1,
                (Err(error), OnError::Reject) => {
                    counts.failed += 1;
                    return Fate::Rejected {
                        stage: stage.id.clone(),
                        cause: stage.secrets.redact(&error.to_string()),
                    };
                }
            }
        }
        Fate::Kept(Processed(document, made))
    }

    /// The counts so far of each stage, in order.
    pub fn stage_counts(&self) -> Vec<StageCounts> {
        self.stages
            .iter()
            .map(|(_, counts)| {
                counts.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).clone()
            })
            .collect()
    }
}
