//! Claiming documents, and answering for them.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use weirline_documents::{Action, FieldPath};

use super::{Json, is_false};

/// Asks for documents that wait at the `remote` stage with the worker's name, or in a `pool`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    /// A query, as in a `when`, that they must meet. Default: all do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query: Option<Json>,
    /// The most documents to get, up to 1000. Default: 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub most: Option<u32>,
    /// How long to wait for the first, up to 60000. Default: 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait_ms: Option<u64>,
    /// How long the leases last, from 100 to 86400000. Default: what the pipeline file gives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease_ms: Option<u64>,
}

/// The reply to a claim.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Claimed {
    /// None, if none came in time. One whose lease has run out before comes alone.
    pub documents: Vec<Leased>,
}

/// A document that one worker has, until it answers or the lease runs out.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Leased {
    /// Names the lease in answers and in requests for files. It is safe in a URL.
    pub lease: String,
    /// How long the lease lasts, from now and from each `extend` or `save`.
    pub lease_ms: u64,
    /// The id of the document, or of its parent if it is a child.
    pub id: String,
    /// What the outputs are to do with it.
    pub action: Action,
    /// The version of the pipeline that it started on, whose parameters apply.
    pub version: u32,
    /// 1, unless a worker has failed on it or let its lease run out at this stage.
    pub attempt: u32,
    /// Its attached files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileInfo>,
    /// The document with all edits so far.
    pub document: Json,
}

/// An attached file.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FileInfo {
    /// Its name.
    pub name: String,
    /// The `Content-Type` that it came with.
    pub media_type: Option<String>,
    /// Its size.
    pub bytes: u64,
}

/// What a worker says of some of its documents.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answers {
    /// They take effect in order.
    pub answers: Vec<Answer>,
}

/// What a worker says of one document.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    /// The lease that came with the document.
    pub lease: String,
    /// What is to become of the document.
    pub verdict: Verdict,
    /// The changes to it, in order. `extend`, `release` and `fail` take none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<FieldEdit>,
    /// The fields that the edits were made from, for lineage.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<FieldPath>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// Another attempt would only fail again, so none is made.
    #[serde(default, skip_serializing_if = "is_false")]
    pub lasting: bool,
}

/// What is to become of a leased document.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The lease starts over.
    Extend,
    /// The edits are stored, and the lease starts over.
    Save,
    /// The worker is done with it. From a `remote` stage it goes on; in a `pool` it waits for the
    /// other workers.
    Done,
    /// It goes on, also from a `pool`.
    Processed,
    /// It is dropped on purpose.
    Discard,
    /// It is offered again until the stage's attempts are used up. Then `on_error` decides.
    Fail,
    /// It is given back untried, which uses up no attempt.
    Release,
}

/// One field set or removed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FieldEdit {
    /// The field's path, such as `author.name`.
    pub field: FieldPath,
    /// Its new value, which may be `null`. Give this or `removed`.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub value: Option<Json>,
    /// Whether it is removed.
    #[serde(default, skip_serializing_if = "is_false")]
    pub removed: bool,
}

/// Tells `null` from nothing.
fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(from).map(Some)
}

/// The reply to answers. Those that it does not list are on disk.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Answered {
    /// The answers that changed nothing.
    pub refused: Vec<RefusedAnswer>,
}

/// An answer that changed nothing.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RefusedAnswer {
    /// Its lease.
    pub lease: String,
    /// Whether the lease has ended. If not, the answer was faulty and another may be given.
    pub late: bool,
    /// What is wrong.
    pub cause: String,
}

/// What the pipeline file says of a worker.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Parameters {
    /// The version of the pipeline.
    pub version: u32,
    /// Those of its `remote` stage, or those that a `pool` has for it: `{}` if it has none.
    pub parameters: Json,
}
