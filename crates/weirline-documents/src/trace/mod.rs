//! What each stage did to one document, and why a field has its value.
//!
//! The document goes through the same steps as in a run. No output is involved, and no value that
//! the stages took from the environment is in a trace.

mod chain;
mod find;
mod replay;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

pub use self::chain::{Chain, Link, Source};
pub use self::find::{Selection, find};
use crate::lineage::{Journal, redacted};
use crate::run::Read;
use crate::{Document, DocumentPipeline, FieldPath, Value};

/// One record of an input on its way through a pipeline.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trace {
    /// The input's name.
    pub file: String,
    /// The line or row on which the record starts.
    pub line: u64,
    /// The document as it was read, unless the record is none.
    #[serde(skip_deserializing)]
    pub input: Option<Value<'static>>,
    /// Why it, or one of its children, was rejected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// What the stages did.
    #[serde(flatten, skip_deserializing)]
    pub journey: Journey,
}

/// What the stages did to a document or to a child.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Journey {
    /// Its id before its first stage.
    #[serde(deserialize_with = "id")]
    pub id: Option<Value<'static>>,
    /// The stages that it reached. A child's start with the one that made it.
    pub stages: Vec<Step>,
    /// The children that took its place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Journey>,
    /// What became of it.
    pub fate: Ending,
    /// The document as the outputs would get it, if it was kept.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub output: Option<Value<'static>>,
    /// Its id after its last stage.
    #[serde(skip)]
    last_id: Option<Value<'static>>,
}

/// What became of a document.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It passed every stage.
    #[default]
    Kept,
    /// Its last stage dropped it.
    Discarded,
    /// It is no document, or a stage failed on it or on one of its children.
    Rejected,
    /// Children took its place.
    Split,
    /// Under a server, it waits for a worker.
    Waiting,
}

/// What one stage did.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The stage's id.
    pub stage: String,
    /// The stage's kind.
    #[serde(skip_deserializing)]
    pub kind: String,
    /// How it ended.
    pub outcome: StepOutcome,
    /// The parts of its `when` that did not hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmet: Vec<WhenTest>,
    /// The parts of its `when` that held, if it chose to discard the document.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub met: Vec<WhenTest>,
    /// The fields that it read.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "paths")]
    pub reads: Vec<FieldPath>,
    /// The attached files that it read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// Its edits. Those of a stage that failed were undone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<StepEdit>,
    /// The files that it attached.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attached: Vec<String>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// How many attempts it made, if several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempts: Option<u32>,
    /// Nanoseconds since the stage before it ended.
    pub ns: u64,
}

/// How a stage ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepOutcome {
    /// It made edits or attached files.
    Changed,
    /// It ran, and made none.
    Unchanged,
    /// Its `when` did not hold.
    Skipped,
    /// What it reads was missing.
    Missing,
    /// It dropped the document.
    Discarded,
    /// It failed, and its `on_error` decided what followed.
    Failed,
    /// It made children. Its edits are those that they share.
    Split,
    /// It made this child.
    Made,
}

/// One field set or removed.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepEdit {
    /// The field.
    #[serde(deserialize_with = "path")]
    pub field: FieldPath,
    /// What it held until then, unless it was missing.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub before: Option<Value<'static>>,
    /// Its new value, unless it was removed.
    #[serde(default, deserialize_with = "exact", skip_serializing_if = "Option::is_none")]
    pub value: Option<Value<'static>>,
    /// Whether it was removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub removed: bool,
    /// The fields read for this edit, where they are known apart from the stage's other reads.
    #[serde(default, deserialize_with = "some_paths", skip_serializing_if = "Option::is_none")]
    pub from: Option<Vec<FieldPath>>,
}

/// A test of a `when` that decided whether its stage ran.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WhenTest {
    /// The operator, such as `equals`.
    pub test: String,
    /// Whether it stands under a `not`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not: bool,
    /// The field that it tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The value, stage or action that it names.
    #[serde(default, deserialize_with = "exact", skip_serializing_if = "Option::is_none")]
    pub value: Option<Value<'static>>,
    /// What the document has there, unless it is missing. Of a long value, a text with its start.
    #[serde(default, deserialize_with = "exact", skip_serializing_if = "Option::is_none")]
    pub found: Option<Value<'static>>,
}

impl Trace {
    /// Runs the stages on one record.
    ///
    /// # Errors
    /// If children nest deeper than a trace can show.
    ///
    /// # Panics
    /// As [`DocumentPipeline::process`].
    pub fn of(pipeline: &DocumentPipeline, read: Read) -> Result<Self, String> {
        let (place, mut line, mut input) = ((&*read.file, read.line), String::new(), None);
        match read.document {
            Ok(mut document) => {
                input = Some(document.as_str().to_owned());
                let journal = pipeline.observe(&mut document);
                let fate = pipeline.process(document);
                Journal::write_line(Some(&journal), place, Ok(&fate), &mut line);
            }
            Err(cause) => Journal::write_line(None, place, Err(&cause), &mut line),
        }
        Self::from_line(&line, input.as_deref(), pipeline)
    }

    /// Reads a line of lineage. `input` is the document as it was read, unless the record is none.
    pub(crate) fn from_line(
        line: &str,
        input: Option<&str>,
        pipeline: &DocumentPipeline,
    ) -> Result<Self, String> {
        let shown = input.map(|input| redacted(input.trim(), pipeline.stage_secrets()));
        let input = shown.and_then(|shown| Document::parse(shown.as_bytes()).ok());
        let unreadable = |error| format!("cannot trace this document: {error}");
        let mut trace: Self = serde_json::from_str(line).map_err(unreadable)?;
        trace.journey = serde_json::from_str(line).map_err(unreadable)?;
        if let Some(input) = input {
            replay::fill_in(&mut trace.journey, &input, &[], pipeline);
            trace.input = Some(Value::owned(input.as_str()));
        }
        Ok(trace)
    }

    /// The document's id after its last stage.
    pub(crate) fn last_id(&self) -> Option<String> {
        Some(self.journey.last_id.as_ref()?.as_text()?.into_owned()).filter(|id| !id.is_empty())
    }

    /// If `id` is that of a child, leaves out the children that do not lead to it.
    pub fn narrow_to(&mut self, id: &str) {
        self.journey.narrow_to(id);
    }

    /// The journeys from the document down to the one that has or gets this id.
    pub fn descent_to(&self, id: &str) -> Option<Vec<&Journey>> {
        let mut descent = self.journey.ascent_from(id)?;
        descent.reverse();
        Some(descent)
    }

    /// Like [`descent_to`](Self::descent_to), or from the document itself, and on through each first
    /// child, since a document that was split has no fields of its own in the end.
    pub fn full_descent(&self, id: Option<&str>) -> Option<Vec<&Journey>> {
        let mut descent = id.map_or(Some(vec![&self.journey]), |id| self.descent_to(id))?;
        while let Some(first) = descent.last().and_then(|last| last.children.first()) {
            descent.push(first);
        }
        Some(descent)
    }
}

impl Journey {
    fn narrow_to(&mut self, id: &str) {
        let leads_there = |child: &Self| child.ascent_from(id).is_some();
        if self.ascent_from(id).is_some_and(|ascent| ascent.len() > 1) {
            self.children.retain(leads_there);
            self.children.iter_mut().for_each(|child| child.narrow_to(id));
        }
    }

    fn ascent_from(&self, id: &str) -> Option<Vec<&Self>> {
        let mut ids = [&self.id, &self.last_id].into_iter().flatten();
        let mut ascent = match ids.any(|own| own.as_text().is_some_and(|own| own == id)) {
            true => Vec::new(),
            false => self.children.iter().find_map(|child| child.ascent_from(id))?,
        };
        ascent.push(self);
        Some(ascent)
    }
}

impl Step {
    /// Whether later stages see its edits.
    pub(crate) fn took_effect(&self) -> bool {
        matches!(self.outcome, StepOutcome::Changed | StepOutcome::Split | StepOutcome::Made)
    }
}

/// Keeps the spelling of numbers, and tells `null` from nothing.
fn exact<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value<'static>>, D::Error> {
    Ok(Some(Value::owned(<&RawValue>::deserialize(from)?.get())))
}

fn id<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value<'static>>, D::Error> {
    Ok(exact(from)?.filter(|id| !id.is_null()))
}

fn path<'de, D: Deserializer<'de>>(from: D) -> Result<FieldPath, D::Error> {
    String::deserialize(from).map(|text| FieldPath::from_display(&text))
}

fn paths<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<FieldPath>, D::Error> {
    let each_once = indexmap::IndexSet::<String>::deserialize(from)?;
    Ok(each_once.iter().map(|text| FieldPath::from_display(text)).collect())
}

fn some_paths<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<FieldPath>>, D::Error> {
    paths(from).map(Some)
}
