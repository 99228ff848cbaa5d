//! What a served document brings to a leg: where it has been, and what its workers answered.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::{Editor, FieldPath, Lasting, Outcome, StageError, Value};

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
    /// Its id when it got to the station, which it may have lost since.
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

    pub(crate) fn without_edits(&self) -> Self {
        Self { reads: self.reads.clone(), edits: Vec::new() }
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

    pub(crate) fn apply(&self, document: &mut Editor<'_>) -> Result<(), StageError> {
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

/// The code of a station's stage: it gives what the workers said as its own result.
pub(crate) fn take_answer(document: &mut Editor<'_>) -> Result<Outcome, StageError> {
    match document.original().past().and_then(|past| past.answer.as_ref()) {
        Some(Answer::Done(change)) => change.apply(document).map(|()| Outcome::Done),
        Some(Answer::Discard) => Ok(Outcome::Discard),
        Some(Answer::Failed(cause)) => Err(Lasting(cause.clone()).into()),
        None => Ok(Outcome::Done),
    }
}
