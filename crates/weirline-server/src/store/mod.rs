//! The durable queue.
//!
//! Documents are stored in the *batches* that they came in, which is all that a pipeline of local
//! stages needs. Only a document that must wait on its own becomes an *entry*, with a *task* for
//! each of its parts. Versions of one id keep their order because no two batches with one key are
//! taken at once, and of the entries with one key only one is not held.

mod accept;
mod cause;
mod claim;
mod entries;
mod format;
mod history;
mod letters;
#[cfg(feature = "postgres")]
mod moving;
mod open;
mod pipelines;
#[cfg(feature = "postgres")]
mod postgres;
mod recent;
mod revise;
mod runners;
mod search;
mod settle;
mod sighting;
mod sql;
mod sqlite;
mod take;
mod task;
#[cfg(test)]
mod tests;
mod threads;
mod transaction;
mod turns;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use hashbrown::HashMap;
use tokio::sync::watch;

pub(crate) use self::accept::Batch;
pub(crate) use self::claim::{Line, Terms};
pub(crate) use self::history::{Progress, Sighting};
#[cfg(feature = "postgres")]
pub(crate) use self::moving::move_store;
pub use self::open::Data;
pub(crate) use self::pipelines::Registered;
pub(crate) use self::search::Filter;
pub(crate) use self::settle::Settlement;
use self::sql::Access;
pub(crate) use self::take::{Taken, Taker};
pub(crate) use self::task::{Handle, MOST_FILES, Task};
use self::threads::Threads;
use self::transaction::Transaction;
use crate::lock;

/// Why the store could not do something. Nothing was changed, unless a commit lost its answer.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub(crate) struct StoreError(pub String);

pub(crate) type Result<T> = std::result::Result<T, StoreError>;

impl StoreError {
    fn damaged(why: impl std::fmt::Display) -> Self {
        Self(format!("the store is damaged: {why}; restore it from a backup"))
    }
}

/// How long finished documents are kept: until either limit is reached.
#[derive(Debug, Clone, Copy)]
pub struct Retention {
    /// What they may take up together, over all pipelines.
    pub bytes: u64,
    /// How long each is kept.
    pub time: Duration,
}

/// A change that someone may be waiting for, in the pipeline with this number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Signal {
    /// A runner may find work.
    Work(i64),
    /// A worker may find a task.
    Offer(i64),
    /// It has a new version, or was paused or resumed.
    Setup(i64),
}

#[derive(Default)]
struct Signals(Mutex<HashMap<Signal, watch::Sender<()>>>);

impl Signals {
    #[cfg(feature = "postgres")]
    fn send_all(&self) {
        lock(&self.0).values().for_each(|sender| sender.send_replace(()));
    }

    fn send(&self, signal: Signal) {
        lock(&self.0).get(&signal).into_iter().for_each(|sender| sender.send_replace(()));
    }
}

/// Its methods need no runtime, so any thread can block on them.
pub(crate) struct Store {
    // The connections close before the folder is unlocked.
    writer: Threads,
    /// Where the database lets claims go on beside other writes.
    claimer: Option<Threads>,
    readers: Threads,
    signals: Arc<Signals>,
    retention: Retention,
    takeover: Option<Duration>,
    /// The lock on the folder, or what listens for other servers.
    _held: Box<dyn Send + Sync>,
}

impl Store {
    /// How long a silent server keeps its work, if there can be others to take it over.
    pub fn takeover(&self) -> Option<Duration> {
        self.takeover
    }

    /// Whether the database answers.
    pub async fn ping(&self) -> Result<()> {
        self.transact(Access::Read, |_| Ok(())).await
    }

    /// Sees each `signal` from now on.
    pub fn watch(&self, signal: Signal) -> watch::Receiver<()> {
        lock(&self.signals.0).entry(signal).or_insert_with(|| watch::Sender::new(())).subscribe()
    }

    async fn transact<T: Send + 'static>(
        &self,
        access: Access,
        job: impl FnOnce(&mut Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let threads = match (access, &self.claimer) {
            (Access::Read, _) => &self.readers,
            (Access::Claim, Some(claimer)) => claimer,
            _ => &self.writer,
        };
        threads.run(access, job).await
    }
}

/// Stands for an id where versions are kept in order. Ids that share one only wait for each other.
fn key(id: &str) -> i64 {
    xxhash_rust::xxh3::xxh3_64(id.as_bytes()).cast_signed()
}

fn pack_keys<'a>(ids: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    ids.into_iter().flat_map(|id| key(id).to_le_bytes()).collect()
}

fn unpack_keys(keys: &[u8]) -> impl ExactSizeIterator<Item = i64> {
    keys.as_chunks().0.iter().map(|bytes| i64::from_le_bytes(*bytes))
}

/// The numbers as ranges without their ends, in the same order. Rows that are neighbours go in one
/// run of a statement, which is several times quicker.
fn ranges(numbers: impl IntoIterator<Item = i64>) -> Vec<[i64; 2]> {
    let mut ranges = Vec::<[i64; 2]>::new();
    for number in numbers {
        match ranges.last_mut() {
            Some([_, end]) if *end == number => *end = number.saturating_add(1),
            _ => ranges.push([number, number.saturating_add(1)]),
        }
    }
    ranges
}

/// How many of the first `sizes` fit into `most` together, and at least one.
fn fitting(sizes: impl IntoIterator<Item = usize>, most: usize) -> usize {
    let mut sum = 0;
    sizes
        .into_iter()
        .take_while(|size| (sum == 0 || sum + size <= most, sum += size.max(&1)).0)
        .count()
}
