//! What a diff found. It holds no value from the environment.

use serde::Serialize;

use crate::Shown;

/// How two versions of a pipeline differ over one input.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// The documents that both versions were given.
    pub documents: u64,
    /// Those with another fate, other fields or other children.
    pub changed: u64,
    /// Their fates under the old version.
    pub old: Totals,
    /// Their fates under the new version.
    pub new: Totals,
    /// The records that are no documents, which both versions would reject.
    pub unreadable: u64,
    /// The place and cause of the first of those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_unreadable: Option<String>,
    /// The ids of the `remote` stages, which left every document as it was.
    pub passed_over: Vec<String>,
    /// Each change of fate, the most frequent first.
    pub fates: Vec<Difference>,
    /// The fields that change, in documents or their children, the most frequent first.
    pub fields: Vec<Difference>,
    /// The changes in fields that came after [`MAX_FIELDS`](super::MAX_FIELDS) others.
    pub unlisted_changes: u64,
}

/// How many documents had each fate.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Totals {
    /// Delivered, whole or as children.
    pub delivered: u64,
    /// Discarded on purpose.
    pub discarded: u64,
    /// Rejected by a stage.
    pub rejected: u64,
    /// The children that were delivered.
    pub children: u64,
}

/// One field, or one change of fate.
#[derive(Debug, Serialize)]
pub struct Difference {
    /// The field's path, or two fates such as `delivered -> discarded`.
    pub name: String,
    /// In how many documents.
    pub documents: u64,
    /// The stages that bring it about, the most frequent first.
    pub through: Vec<Through>,
    /// The first few.
    pub examples: Vec<Example>,
}

/// A stage that brings a change about.
#[derive(Debug, Serialize)]
pub struct Through {
    /// Its id in the new version, or in the old if it was removed.
    pub stage: String,
    /// How it differs between the versions.
    pub change: StageChange,
    /// The unchanged stage that carries the change on to this field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    /// In how many documents.
    pub documents: u64,
}

/// How a stage differs between two versions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StageChange {
    /// Only the new version has it.
    Added,
    /// Only the old version has it.
    Removed,
    /// Its parameters or settings differ.
    Changed,
    /// Its place among the others differs.
    Moved,
    /// It is the same, and meets other documents.
    Unchanged,
}

/// One document that changes.
#[derive(Debug, Serialize)]
pub struct Example {
    /// The input's name.
    pub file: String,
    /// The line or row.
    pub line: u64,
    /// The id of the document or its child.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Shown>,
    /// The old value or fate, or `None` if the field is missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<Side>,
    /// The new value or fate, or `None` if the field is missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<Side>,
}

/// What one version makes of a document.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Side {
    /// A field's value.
    Value(Shown),
    /// Its fate, in words.
    Fate(String),
}
