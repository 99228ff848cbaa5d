//! A document or a child at a station, and what workers do to it.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{File, Patience};
use crate::{
    Action, Document, Editor, FieldPath, Lasting, Outcome, Query, StageError, Value, View,
};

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

/// What a worker does to a document.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Change {
    reads: Vec<String>,
    /// A field with its JSON, or with none if it is removed.
    edits: Vec<(String, Option<String>)>,
}

/// How a part's stay at a station ends.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Answer {
    /// It goes on, with this last change.
    Done(Change),
    /// It is dropped on purpose.
    Discard,
    /// The station's `on_error` decides, with this cause.
    Failed(String),
}

/// What a served document brings from its earlier legs.
#[derive(Debug, Clone, Default)]
pub(crate) struct Past {
    pub given_id: Option<String>,
    /// See [`Part::id`].
    pub id: Option<String>,
    /// The position of the station at which it goes on.
    pub station: Option<usize>,
    pub is_child: bool,
    pub touched: Vec<CompactString>,
    /// None if the station did not want it.
    pub answer: Option<Answer>,
}

impl Change {
    /// Notes a field that the edits were made from.
    pub fn read(&mut self, field: &FieldPath) {
        self.reads.push(field.to_string());
    }

    /// Sets a field or, with `None`, removes it.
    pub fn edit(&mut self, field: &FieldPath, value: Option<&Value<'_>>) {
        self.edits.push((field.to_string(), value.map(|value| value.json().to_owned())));
    }

    /// Whether it edits nothing.
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    pub(crate) fn reads(&self) -> impl Iterator<Item = FieldPath> {
        self.reads.iter().map(|field| FieldPath::from_display(field))
    }

    pub(crate) fn edits(&self) -> impl Iterator<Item = (FieldPath, Option<Value<'_>>)> {
        (self.edits.iter()).map(|(field, json)| {
            (FieldPath::from_display(field), json.as_deref().map(Value::borrowed))
        })
    }

    fn apply(&self, document: &mut Editor<'_>) -> Result<(), StageError> {
        self.reads().for_each(|field| drop(document.get(&field)));
        self.edits().try_for_each(|(field, value)| match value {
            Some(value) => document.set(&field, value),
            None => {
                document.remove(&field);
                Ok(())
            }
        })
    }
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
        let mut made = Change { reads: change.reads.clone(), edits: Vec::new() };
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

/// The code of a station's stage: it gives what the workers said as its own result.
pub(crate) fn take_answer(document: &mut Editor<'_>) -> Result<Outcome, StageError> {
    match document.original().past().and_then(|past| past.answer.as_ref()) {
        Some(Answer::Done(change)) => change.apply(document).map(|()| Outcome::Done),
        Some(Answer::Discard) => Ok(Outcome::Discard),
        Some(Answer::Failed(cause)) => Err(Lasting(cause.clone()).into()),
        None => Ok(Outcome::Done),
    }
}
