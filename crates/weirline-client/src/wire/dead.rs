//! Dead letters.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Json, is_false};

/// Which dead letters are meant: those that meet all that is given.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    /// They have one of these sequence numbers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sequences: Vec<i64>,
    /// They have this id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// They died at this stage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    /// They belong to this group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<i64>,
    /// Their id or cause holds this text, in any letter case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The document as it was sent meets this query, as in a `when`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query: Option<Json>,
    /// Must be true to replay or remove with no other condition.
    #[serde(default, skip_serializing_if = "is_false")]
    pub all: bool,
    /// Goes on after an earlier reply, which gave this as `next`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<i64>,
    /// The most letters that a search gives, up to 1000. Default: 100.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub most: Option<u32>,
}

/// A page of dead letters, oldest first.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DeadLetters {
    /// The letters. A page may be empty and still have a `next`.
    pub letters: Vec<DeadLetter>,
    /// The `after` of the next page, unless this is the last.
    pub next: Option<i64>,
}

/// A document that kept failing.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DeadLetter {
    /// Its sequence number.
    pub sequence: i64,
    /// The pipeline that it died in, if that is one of those that read a stream.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<String>,
    /// Its id.
    pub id: String,
    /// The stage at which it died, or `outputs`.
    pub stage: String,
    /// Why.
    pub cause: String,
    /// Its group.
    pub group: i64,
    /// When it died.
    pub died_at: i64,
    /// A later version of its id has been delivered, so a replay skips it.
    pub superseded: bool,
}

/// The dead letters by stage and cause.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DeadGroups {
    /// The largest first.
    pub groups: Vec<DeadGroup>,
}

/// The dead letters of one stage whose causes differ only in their values.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DeadGroup {
    /// Its number.
    pub group: i64,
    /// The stage.
    pub stage: String,
    /// The cause, with `…` for values.
    pub cause: String,
    /// How many letters it has.
    pub letters: u64,
}

/// What a replay or a removal did. One request takes a bounded number of letters.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Handled {
    /// How many letters it replayed or removed.
    pub handled: u64,
    /// How many a replay skipped, as a later version of their id has been delivered.
    pub superseded: u64,
    /// The `after` with which to ask again, unless all are done.
    pub next: Option<i64>,
}
