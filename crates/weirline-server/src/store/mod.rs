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
mod pipelines;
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

use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hashbrown::HashMap;
use tokio::sync::watch;

pub(crate) use self::accept::Batch;
pub(crate) use self::claim::{Line, Terms};
pub(crate) use self::history::{Progress, Sighting};
pub(crate) use self::pipelines::Registered;
pub(crate) use self::search::Filter;
pub(crate) use self::settle::Settlement;
use self::sql::{Access, Sql};
pub(crate) use self::take::{Taken, Taker};
pub(crate) use self::task::{Handle, Task};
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
    fn send(&self, signal: Signal) {
        lock(&self.0).get(&signal).into_iter().for_each(|sender| sender.send_replace(()));
    }
}

/// Its methods need no runtime, so any thread can block on them.
pub(crate) struct Store {
    // The connections close before the folder is unlocked.
    writer: Threads,
    readers: Threads,
    signals: Arc<Signals>,
    retention: Retention,
    _folder: File,
}

impl Store {
    pub fn open(folder: &Path, retention: Retention) -> Result<Self> {
        Self::open_through(folder, retention, |sql| sql)
    }

    /// `wrap` gets each connection, which lets a test give them its own clock.
    fn open_through(
        folder: &Path,
        retention: Retention,
        wrap: impl Fn(Box<dyn Sql>) -> Box<dyn Sql>,
    ) -> Result<Self> {
        let locked = sqlite::lock_folder(folder)?;
        let connect =
            |cache_mib| sqlite::Sqlite::open(folder, cache_mib).map(|it| wrap(Box::new(it)));
        let mut writer = connect(24)?;
        format::migrate(&mut *writer, &format::MIGRATIONS)?;
        let signals = Arc::<Signals>::default();
        let store = Self {
            readers: Threads::start(
                "reader",
                vec![connect(2)?, connect(2)?, connect(2)?],
                &signals,
            )?,
            writer: Threads::start("writer", vec![writer], &signals)?,
            signals,
            retention,
            _folder: locked,
        };
        // No other server can be here, so whatever is taken was taken by one that died.
        pollster::block_on(store.release_runners_before(i64::MAX))?;
        Ok(store)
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
        if access == Access::Read { &self.readers } else { &self.writer }.run(access, job).await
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

/// How many of the first `sizes` fit into `most` together, and at least one.
fn fitting(sizes: impl IntoIterator<Item = usize>, most: usize) -> usize {
    let mut sum = 0;
    sizes
        .into_iter()
        .take_while(|size| (sum == 0 || sum + size <= most, sum += size.max(&1)).0)
        .count()
}
