//! What workers get: tasks and parameters.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::StatusCode;
use hashbrown::HashMap;
use tokio::time::{Instant, sleep_until};
use weirline_documents::Query;
use weirline_documents::serve::{Station, WorkerSettings};

use super::{Pipeline, Version};
use crate::lock;
use crate::refusal::{Refusal, Result};
use crate::store::{Line, Signal, Task, Terms};

const USUAL_LEASE: Duration = Duration::from_secs(60);
/// Past so many, all are forgotten, which only makes each search once more.
const MOST_REMEMBERED: usize = 2048;
const SEEN_FOR_MS: i64 = 5 * 60 * 1000;

/// What this server remembers of workers.
#[derive(Default)]
pub(super) struct Workers {
    /// For each worker's query, the offers up to which none fits: at its `remote` stage and in pools.
    seen: Mutex<HashMap<u128, Arc<tokio::sync::Mutex<[i64; 2]>>>>,
    heard_at: Mutex<HashMap<String, i64>>,
}

/// A claim.
pub(crate) struct Asking {
    pub worker: String,
    /// As JSON.
    pub query: Option<String>,
    pub most: usize,
    pub wait: Duration,
    /// By default, what the pipeline file gives.
    pub lease: Option<Duration>,
}

impl Pipeline {
    /// Leases tasks at the worker's `remote` stage or in a pool, once there are any or time is up.
    pub async fn claim(&self, asking: Asking) -> Result<Vec<Task>> {
        let Asking { worker, query, most, wait, lease } = asking;
        let name = xxhash_rust::xxh3::xxh3_128(format!("{worker}\n{query:?}").as_bytes());
        let query = query.as_deref().map(Query::from_json).transpose();
        let query = query.map_err(|why| Refusal::bad(why.to_string()))?;
        let lease = lease.or_else(|| self.lease(&worker)).unwrap_or(USUAL_LEASE);
        let needs_action = query.as_ref().is_some_and(Query::names_action);
        let terms =
            Arc::new(Terms { pipeline: self.number, worker, most, lease, query, needs_action });
        let (store, deadline) = (&self.core.store, Instant::now() + wait);
        let mut offers = store.watch(Signal::Offer(self.number));
        let seen = remembered(&self.workers.seen, |all| Arc::clone(all.entry(name).or_default()));
        self.hear(&terms.worker);
        loop {
            offers.mark_unchanged();
            for (at, line) in [Line::Remote(terms.worker.clone()), Line::Pool].iter().enumerate() {
                let tasks = store.claim(&terms, line, &mut seen.lock().await[at]).await?;
                if !tasks.is_empty() {
                    return Ok(tasks);
                }
            }
            // A timer would take a millisecond even for a time that has come.
            if Instant::now() >= deadline {
                return Ok(Vec::new());
            }
            tokio::select! {
                () = sleep_until(deadline) => return Ok(Vec::new()),
                () = self.core.stopped() => return Ok(Vec::new()),
                _ = offers.changed() => {}
            }
        }
    }

    /// The length of a worker's leases, if the pipeline file gives one.
    pub fn lease(&self, worker: &str) -> Option<Duration> {
        self.newest().stations_of(worker).find_map(|station| station.lease(worker))
    }

    /// Refuses a name that no station would ever give anything, which is most likely misspelt.
    pub async fn expect_worker(self: &Arc<Self>, worker: &str) -> Result<()> {
        let newest = self.newest();
        if newest.stations_of(worker).next().is_some() {
            return Ok(());
        }
        for number in Vec::from_iter(self.core.store.counts(self.number).await?.versions_in_use()) {
            if self.version(number).await.is_ok_and(|it| it.stations_of(worker).next().is_some()) {
                return Ok(());
            }
        }
        let names = Vec::from_iter(newest.served.stations().iter().map(|it| &*it.id)).join("`, `");
        let advice = if names.is_empty() { "add one".into() } else { format!("it has `{names}`") };
        Err(Refusal::not_found(format!(
            "`{}` has no `remote` stage `{worker}` and no `pool`; {advice}",
            self.name
        )))
    }

    /// A JSON object, unless `version` has no parameters for the worker.
    pub fn parameters<'a>(&self, version: &'a Version, worker: &str) -> Result<Option<&'a str>> {
        let mut all = version.stations_of(worker).flat_map(|station| &station.workers);
        let Some(own) = all.find(|it| it.name == worker) else { return Ok(None) };
        match self.unshared(own) {
            Some(why) => Err(Refusal::new(StatusCode::FORBIDDEN, why)),
            None => Ok(Some(&own.parameters)),
        }
    }

    pub(super) fn warn_of_unshared_variables(&self) {
        let newest = self.newest();
        let workers = newest.served.stations().iter().flat_map(|station| &station.workers);
        workers
            .filter_map(|it| self.unshared(it))
            .for_each(|why| tracing::warn!("{}: {why}", self.name));
    }

    fn unshared(&self, worker: &WorkerSettings) -> Option<String> {
        let variable =
            worker.variables.iter().find(|it| !self.core.settings.shared_variables.contains(it))?;
        Some(format!(
            "the parameters of `{}` hold `${{{variable}}}`, which may be a secret, so they are not \
             served; start the server with --share-env {variable}",
            worker.name
        ))
    }

    pub fn hear(&self, worker: &str) {
        remembered(&self.workers.heard_at, |all| {
            *all.entry_ref(worker).or_default() = crate::now()
        });
    }

    /// The workers that were heard from lately, and when.
    pub(super) fn heard(&self) -> Vec<(String, i64)> {
        let (mut all, now) = (lock(&self.workers.heard_at), crate::now());
        all.retain(|_, at| now - *at < SEEN_FOR_MS);
        all.iter().map(|(name, at)| (name.clone(), *at)).collect()
    }
}

impl Version {
    fn stations_of(&self, worker: &str) -> impl Iterator<Item = &Station> {
        self.served.stations().iter().filter(move |station| station.admits(worker))
    }
}

fn remembered<K, V, T>(
    all: &Mutex<HashMap<K, V>>,
    with: impl FnOnce(&mut HashMap<K, V>) -> T,
) -> T {
    let mut all = lock(all);
    if all.len() > MOST_REMEMBERED {
        all.clear();
    }
    with(&mut all)
}
