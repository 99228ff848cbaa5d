//! A `remote` or `pool` stage, as its pipeline file sets it up.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A stage at which documents wait for workers.
#[derive(Debug)]
pub struct Station {
    pub(crate) position: usize,
    /// The stage's id, which for a `remote` stage names its worker.
    pub id: String,
    /// Whether it is a `pool`.
    pub is_pool: bool,
    /// How often it offers a document.
    pub patience: Patience,
    /// The workers that it has parameters for.
    pub workers: Vec<WorkerSettings>,
    pub(crate) lease: Option<Duration>,
    pub(crate) leases: Vec<(String, Duration)>,
}

/// What a pipeline file has for one worker.
pub struct WorkerSettings {
    /// The worker's name.
    pub name: String,
    /// A JSON object, which holds the values of `variables`.
    pub parameters: String,
    /// The environment variables that went into them.
    pub variables: Vec<String>,
}

impl std::fmt::Debug for WorkerSettings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

/// A station's `retry`. It is stored with each part, so its fields are part of the store's format.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Patience {
    /// How many failures and lapsed leases end a document.
    pub attempts: u32,
    pub(crate) backoff: Duration,
    pub(crate) max_backoff: Duration,
}

impl Patience {
    /// How long a document rests after this many failures.
    pub fn rest(&self, failures: u32) -> Duration {
        let doubled = self.backoff.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(self.max_backoff)
    }
}

impl Station {
    /// How long a lease may last.
    pub const LEASES: RangeInclusive<Duration> =
        Duration::from_millis(100)..=Duration::from_secs(24 * 3600);

    /// Whether a worker of this name may claim here.
    pub fn admits(&self, worker: &str) -> bool {
        self.is_pool || self.id == worker
    }

    /// The length of this worker's leases, if the file gives one.
    pub fn lease(&self, worker: &str) -> Option<Duration> {
        self.leases.iter().find(|(name, _)| name == worker).map(|it| it.1).or(self.lease)
    }
}
