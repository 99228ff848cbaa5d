//! Where a runner's documents come from, and where their fates go.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use super::{Checkpoint, File, Part, Record};
use crate::lock::lock;

/// A server's store, as the runner of one version of a pipeline sees it. Its methods block.
pub trait Queue: Send + Sync + 'static {
    /// Tells the store which of its work a [`Load`] is.
    type Tag: Send + 'static;

    /// Waits for work. `None` lets the runner finish what it has, and end.
    fn take(&self) -> Option<Load<Self::Tag>>;

    /// Whether it takes back a load that has been through its stages, as that would overtake an
    /// earlier version of an id. No output gets it then, and it comes again.
    fn takes_back(&self, _load: &Load<Self::Tag>) -> bool {
        false
    }

    /// Stores how these ended. The outputs have on disk what was delivered.
    fn settle(&self, loads: Vec<Load<Self::Tag>>);

    /// No sequence number that it has given by now, or will in the next moments, is above this. An
    /// index that has a document under a higher version did not get that from this queue.
    fn highest_sequence(&self, load: &Load<Self::Tag>) -> i64;

    /// Whether other processes deliver other versions of the same ids.
    fn is_shared(&self) -> bool {
        false
    }

    /// Whether what the runner has taken may have gone to another, so that it must write no more.
    fn has_lapsed(&self) -> bool {
        false
    }

    /// The content of a document's file.
    ///
    /// # Errors
    /// If the store cannot give it.
    fn read_file(&self, sequence: i64, key: i64) -> io::Result<Vec<u8>>;

    /// Stores that this document is about to run alone, and gives how often it did so without
    /// being [cleared](Self::clear).
    fn suspect(&self, sequence: i64) -> u32;

    /// The process has survived this document's stages.
    fn clear(&self, sequence: i64);
}

/// Documents that were taken together, and are settled together.
pub struct Load<T> {
    /// The store's.
    pub tag: T,
    /// In the order of their sequence numbers.
    pub passages: Vec<Passage>,
    /// Servers have died while they had it, so each of its documents runs alone.
    pub is_suspect: bool,
    /// No more work is waiting, so the outputs need not wait for their batches to fill.
    pub is_last: bool,
    /// When it was taken, in milliseconds since 1970.
    pub taken_at: i64,
}

/// One document on one leg.
pub struct Passage {
    /// Its sequence number.
    pub sequence: i64,
    /// As it was accepted.
    pub record: Record,
    /// Where it goes on, unless it is at its start.
    pub resumes: Option<(Checkpoint, Vec<Part>)>,
    /// The runner leaves it alone, and `end` as the store set it.
    pub is_left_out: bool,
    /// How the leg ended.
    pub end: End,
    /// Its id at the end of the leg, if stages have changed it.
    pub later_id: Option<String>,
    /// All its legs, as a line of a lineage file. It is empty if it waits.
    pub lineage: String,
}

/// How a leg ended.
pub enum End {
    /// It has not run.
    Unstarted,
    /// At a station.
    Waits(Box<Stop>),
    /// Every output has accepted it.
    Delivered,
    /// It was dropped on purpose.
    Discarded,
    /// A stage or an output failed on it.
    Dead {
        /// The stage's id, or `outputs`.
        stage: String,
        /// What went wrong.
        cause: String,
    },
}

/// A document that has come to a station.
pub struct Stop {
    /// What its parts share.
    pub checkpoint: Checkpoint,
    /// Whether the station is a `pool`.
    pub is_pool: bool,
    /// Itself or its children, in order. It has none if it was split and no child is kept.
    pub parts: Vec<Part>,
    /// The contents of the files that stages attached on this leg, by key.
    pub files: Vec<(i64, Vec<u8>)>,
}

impl Passage {
    /// One that is yet to run.
    pub fn new(sequence: i64, record: Record, resumes: Option<(Checkpoint, Vec<Part>)>) -> Self {
        let (end, lineage) = (End::Unstarted, String::new());
        Self { sequence, record, resumes, is_left_out: false, end, later_id: None, lineage }
    }

    /// The last id that it is known to have.
    pub fn id(&self) -> &str {
        self.later_id.as_deref().unwrap_or(&self.record.id)
    }

    /// About the memory that it holds.
    pub(super) fn bytes(&self) -> usize {
        let parts = self.resumes.iter().flat_map(|(_, parts)| parts);
        self.record.body.len() + parts.map(|part| part.body.len()).sum::<usize>()
    }
}

/// Gets the content of a document's [`File`], by sequence number and key.
pub(super) type FileReader = Arc<dyn Fn(i64, i64) -> io::Result<Vec<u8>> + Send + Sync>;

pub(super) fn attachment(reader: &FileReader, sequence: i64, file: &File) -> crate::Attachment {
    let (reader, key) = (Arc::clone(reader), file.key);
    let fetch = move || reader(sequence, key);
    crate::Attachment::stored(&file.name, file.media_type.clone(), file.bytes, fetch)
}

/// Stands in for the store in a trial.
#[derive(Default)]
pub(super) struct TrialFiles(Arc<Mutex<HashMap<i64, Vec<u8>>>>);

impl TrialFiles {
    pub fn add(&self, files: Vec<(i64, Vec<u8>)>) {
        lock(&self.0).extend(files);
    }

    pub fn reader(&self) -> FileReader {
        let files = Arc::clone(&self.0);
        Arc::new(move |_, key| {
            lock(&files).get(&key).cloned().ok_or(io::ErrorKind::NotFound.into())
        })
    }
}
