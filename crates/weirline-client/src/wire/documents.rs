//! Sending documents, and looking them up.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weirline_documents::Action;

use super::Json;

/// What became of the lines of a request. Those that were accepted are on disk.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[must_use = "a request succeeds even if lines are refused, so look at `refused`"]
pub struct Receipt {
    /// How many documents were accepted.
    pub accepted: u64,
    /// The lines that were not.
    pub refused: Vec<RefusedLine>,
    /// The ids that were given to documents without one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub given_ids: Vec<GivenId>,
}

/// A line that is no document.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RefusedLine {
    /// Its number in the body, from 1.
    pub line: u64,
    /// What is wrong with it.
    pub cause: String,
}

/// The id of a document that came without one. It is not written into the document.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GivenId {
    /// Its line in the body, from 1.
    pub line: u64,
    /// Its id.
    pub id: String,
}

/// What the server has of one id.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct History {
    /// The id.
    pub id: String,
    /// Its latest versions, newest first.
    pub versions: Vec<DocumentVersion>,
}

/// One accepted document.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DocumentVersion {
    /// Its sequence number, which rises with each accepted document.
    pub sequence: i64,
    /// The pipeline that it died in, if that is one of those that read a stream.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<String>,
    /// What the outputs are to do with it.
    pub action: Action,
    /// How far it has come.
    pub state: State,
    /// The stage at which it waits or died.
    pub stage: Option<String>,
    /// Why it died.
    pub cause: Option<String>,
    /// The version of the pipeline that it started on.
    pub pipeline_version: Option<u32>,
    /// When it was accepted.
    pub accepted_at: i64,
    /// When it was delivered, discarded or died.
    pub finished_at: Option<i64>,
    /// The document as it was sent, or null in a brief history.
    pub original: Json,
    /// What each stage has done to it, as `weirline trace --json` gives it.
    pub trace: Option<Json>,
}

/// The documents that finished last.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Recent {
    /// Up to 50, newest first, with dead letters among them.
    pub documents: Vec<RecentDocument>,
}

/// A document that was delivered or discarded, or died.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RecentDocument {
    /// Its sequence number.
    pub sequence: i64,
    /// The last id that it had.
    pub id: String,
    /// How it ended.
    pub state: State,
    /// When.
    pub finished_at: i64,
}

/// How far a document has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It waits for local stages or the outputs, or is in them.
    Queued,
    /// It waits until an earlier version of its id has finished.
    Held,
    /// It waits for a worker, or a worker has it.
    Waiting,
    /// Every output has accepted it.
    Delivered,
    /// It was dropped on purpose.
    Discarded,
    /// It is a dead letter.
    Dead,
}
