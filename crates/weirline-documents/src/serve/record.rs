//! What a server stores of a document. The fields, in their order, are part of the store's format.

use serde::{Deserialize, Serialize};

use crate::Action;
use crate::lineage::Snapshot;

/// A document as it was accepted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    /// Its own id, or the one that it was given.
    pub id: String,
    /// Whether it came without an id.
    pub is_id_given: bool,
    /// Only Hydra's clients can leave it out, which to an output means `add`.
    pub action: Option<Action>,
    /// In milliseconds since 1970.
    pub accepted_at: i64,
    /// The worker that sent it, which counts as having written it.
    pub sender: Option<String>,
    /// The files that it came with.
    pub files: Vec<File>,
    /// One line of JSON.
    pub body: String,
}

impl Record {
    /// `give_id` is called if it has no id of its own.
    pub fn new(
        own_id: Option<String>,
        give_id: impl FnOnce() -> String,
        action: Option<Action>,
        body: String,
        accepted_at: i64,
    ) -> Self {
        let (is_id_given, id) = (own_id.is_none(), own_id.unwrap_or_else(give_id));
        Self { id, is_id_given, action, accepted_at, sender: None, files: Vec::new(), body }
    }
}

/// An attached file, whose content is stored apart and never changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct File {
    /// Finds the content among those of the document.
    pub key: i64,
    /// Its name.
    pub name: String,
    /// The `Content-Type` that it came with.
    pub media_type: Option<String>,
    /// The label of its text encoding, which only Hydra's clients give and read.
    pub encoding: Option<String>,
    /// Its size.
    pub bytes: u64,
    /// When it was stored, in milliseconds since 1970.
    pub saved_at: i64,
}

impl File {
    /// With a new key.
    pub fn new(name: String, media_type: Option<String>, bytes: usize, saved_at: i64) -> Self {
        let (key, bytes) = (fastrand::i64(0..), bytes as u64);
        Self { key, name, media_type, encoding: None, bytes, saved_at }
    }
}

/// What a document that waits at a station shares with all its parts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The station's id.
    pub stage: String,
    pub(super) position: usize,
    /// When it got there, in milliseconds since 1970.
    pub(super) since: i64,
    /// If it has been split, the id that it had then.
    pub(super) family: Option<String>,
    pub(super) journal: Snapshot,
}
