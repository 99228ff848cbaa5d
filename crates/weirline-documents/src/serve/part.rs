//! A document or a child at a station, and what workers do to it.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{File, Patience};
use crate::past::{Answer, Change, Past};
use crate::{Action, Document, Editor, Query, View};

/// A document, or one of its children, at a station. Its fields are part of the store's format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Part {
    /// As in its [`Record`](super::Record), unless a stage or a worker has changed it.
    pub action: Option<Action>,
    /// Its attached files.
    pub files: Vec<File>,
    pub(super) passed: Vec<CompactString>,
    /// Whether the station's `when` holds for it. If not, it only waits for its siblings or its turn.
    pub is_wanted: bool,
    /// That of its station.
    pub patience: Patience,
    /// Those of `passed` that changed it.
    pub(super) touched: Vec<CompactString>,
    /// By worker. They are in `body` already, and are kept for the lineage.
    pub(super) saves: Vec<(String, Change)>,
    /// It is stored apart.
    #[serde(skip)]
    pub(super) answer: Option<Answer>,
    /// Its id when it got here, which `body` may have lost.
    pub(super) id: Option<String>,
    pub(super) body: String,
}

impl Part {
    /// The document with all that has been saved, as one line of JSON.
    pub fn body(&self) -> &str {
        &self.body
    }

    /// The stages that ran on it and the workers that wrote it back, with or without changes.
    pub fn passed(&self) -> impl Iterator<Item = &str> {
        self.passed.iter().map(CompactString::as_str)
    }

    /// Its body, without a copy.
    pub fn into_body(self) -> String {
        self.body
    }

    /// Whether it meets a worker's query, in which `touched` means [`passed`](Self::passed).
    pub fn meets(&self, query: &Query) -> bool {
        Document::parse(self.body.as_bytes()).is_ok_and(|document| {
            let past = Past { touched: self.passed.clone(), ..Past::default() };
            let document = document.with_action(self.action.unwrap_or_default()).with_past(past);
            query.holds(&View::new(&document, &[]))
        })
    }

    /// Makes a worker's change, so that later claims see it.
    ///
    /// # Errors
    /// If an edit cannot be made, in which case none is.
    pub fn save(&mut self, worker: &str, change: &Change) -> Result<(), String> {
        let document = Document::parse(self.body.as_bytes()).map_err(|why| why.to_string())?;
        let mut editor = Editor::new(worker, View::new(&document, &[]));
        change.apply(&mut editor).map_err(|why| why.to_string())?;
        let mut made = change.without_edits();
        if let Some(edits) = editor.finish() {
            let mut line = Vec::with_capacity(self.body.len() + 256);
            View::new(&document, &[&edits]).write(&mut line);
            if line.len() > crate::run::MAX_LINE_BYTES {
                return Err(
                    "the document would be over 128 MiB; attach large values as files".into()
                );
            }
            let saved = Document::parse(&line).map_err(|why| format!("with these edits, {why}"))?;
            self.body = saved.into_text();
            edits.edits().iter().for_each(|edit| made.edit(edit.path(), edit.value()));
            add_once(&mut self.touched, worker);
        }
        self.saves.push((worker.to_owned(), made));
        Ok(())
    }

    /// Notes that a worker has written it back.
    pub fn pass(&mut self, worker: &str) {
        add_once(&mut self.passed, worker);
    }

    /// Ends its stay at the station.
    pub fn answer(&mut self, answer: Answer) {
        self.answer = Some(answer);
    }

    pub(super) fn pass_over(&mut self) {
        self.answer = self.is_wanted.then(|| Answer::Done(Change::default()));
    }
}

pub(super) fn add_once(names: &mut Vec<CompactString>, name: &str) {
    if !names.iter().any(|known| known == name) {
        names.push(name.into());
    }
}
