//! One batch, from its first request until each of its items is accepted or refused for good.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, OnceCell};
use weirline::wrapper::Retry;
use weirline::{Batch, Component, Error, Pipeline, Step};

use super::{Batching, Change, Failure, Family, Item, Output, Verdict};
use crate::lock::lock;

/// How often an outage is mentioned while it lasts.
const REMINDER: Duration = Duration::from_secs(30);

/// A proxy may hang up on a large request instead of refusing it, and a busy service may never
/// finish one in time. So one that fails again and again is halved, down to this size.
const HALVED_ABOVE_BYTES: usize = 256 << 10;

/// Takes batches to an output, each as a run of the engine, whose `Retry` does the waiting.
pub(super) struct Trips {
    engine: Pipeline<Arc<Mutex<Trip>>>,
    pub shared: Arc<Shared>,
}

pub(super) struct Shared {
    name: String,
    output: Arc<dyn Output>,
    limits: Batching,
    opened: OnceCell<()>,
    last_warning: Mutex<Option<Instant>>,
    pub retries: AtomicU64,
    /// What the last attempt met, unless it succeeded.
    pub outage: std::sync::Mutex<Option<String>>,
}

/// What is left to do for a batch. An attempt goes on where the one before it stopped.
struct Trip {
    /// None for the trip that closes the output.
    changes: Option<Arc<[Change]>>,
    refusals: Vec<Option<String>>,
    /// The requests to make, the next one last.
    requests: Vec<Vec<Slot>>,
    /// The deletes of stale children, once they are known.
    stale: Option<Vec<Item>>,
    last_progress: Instant,
    /// How many requests in a row have met an outage.
    outages: u32,
}

/// An item of a change or, once `stale` is known, of that list.
#[derive(Clone, Copy)]
struct Slot {
    change: usize,
    item: usize,
}

impl Trips {
    pub fn new(name: String, output: Arc<dyn Output>, limits: Batching) -> Result<Self, String> {
        let (opened, last_warning, retries, outage) = Default::default();
        let shared =
            Arc::new(Shared { name, output, limits, opened, last_warning, retries, outage });
        let step = Step::from_async_fn(Arc::clone(&shared), |shared, call| {
            Box::pin(async move {
                let trip: &Arc<Mutex<Trip>> = call.input().expect("the input is a trip");
                shared.attempt(&mut *trip.lock().await).await.map_err(Error::new)?;
                Ok(Batch::new())
            })
        });
        let retry = Retry::times(u32::MAX)
            .if_error(|error| matches!(error.downcast_ref(), Some(Failure::Outage(_))));
        let engine = Pipeline::builder("delivery").step(step.with_id("output").wrap(retry)).build();
        Ok(Self { engine: engine.map_err(|error| error.to_string())?, shared })
    }

    /// For each change, why it was refused, if it was.
    pub async fn deliver(&self, changes: Arc<[Change]>) -> Result<Vec<Option<String>>, String> {
        let slots = changes.iter().enumerate().flat_map(|(change, it)| {
            it.items.iter().enumerate().map(move |(item, it)| (Slot { change, item }, it))
        });
        let (requests, refusals) = (requests(slots, self.shared.limits), vec![None; changes.len()]);
        self.run(Trip { requests, refusals, ..Trip::new(Some(changes)) }).await
    }

    pub async fn close(&self) -> Result<(), String> {
        self.run(Trip::new(None)).await.map(drop)
    }

    async fn run(&self, trip: Trip) -> Result<Vec<Option<String>>, String> {
        let trip = Arc::new(Mutex::new(trip));
        self.engine
            .run_async(Arc::clone(&trip))
            .await
            .map_err(|error| error.cause().to_string())?;
        Ok(std::mem::take(&mut trip.lock().await.refusals))
    }
}

/// Cuts items into requests, since one parent's children may exceed a batch. The first is last.
fn requests<'a>(items: impl Iterator<Item = (Slot, &'a Item)>, limits: Batching) -> Vec<Vec<Slot>> {
    let (mut requests, mut bytes) = (Vec::<Vec<Slot>>::new(), 0);
    for (slot, item) in items {
        bytes += item.bytes();
        match requests.last_mut() {
            Some(last) if last.len() < limits.items && bytes <= limits.bytes => last.push(slot),
            _ => {
                requests.push(vec![slot]);
                bytes = item.bytes();
            }
        }
    }
    requests.reverse();
    requests
}

impl Trip {
    fn new(changes: Option<Arc<[Change]>>) -> Self {
        let (refusals, requests) = Default::default();
        Self { changes, refusals, requests, stale: None, last_progress: Instant::now(), outages: 0 }
    }

    fn refuse(&mut self, changes: &[Change], slot: Slot, why: &str) {
        let change = &changes[slot.change];
        self.refusals[slot.change].get_or_insert_with(|| match &self.stale {
            Some(stale) => format!("cannot delete the stale `{}`: {why}", stale[slot.item].id),
            None if change.items[slot.item].id == change.id => why.to_owned(),
            None => format!("child `{}`: {why}", change.items[slot.item].id),
        });
    }
}

impl Shared {
    async fn attempt(&self, trip: &mut Trip) -> Result<(), Failure> {
        let why = match self.advance(trip).await {
            Err(Failure::Outage(why)) => why,
            ended => {
                *lock(&self.outage) = None;
                return ended;
            }
        };
        *lock(&self.outage) = Some(format!("{}: {why}", self.name));
        if trip.last_progress.elapsed() >= self.limits.retry_for {
            let waited = self.limits.retry_for;
            return Err(Failure::Fatal(format!(
                "{why}; gave up after {waited:?}, which `retry_for` sets"
            )));
        }
        let mut last_warning = self.last_warning.lock().await;
        if last_warning.is_none_or(|last| last.elapsed() >= REMINDER) {
            *last_warning = Some(Instant::now());
            tracing::warn!("{}: {why}; waiting, and trying again", self.name);
        }
        Err(Failure::Outage(why))
    }

    async fn advance(&self, trip: &mut Trip) -> Result<(), Failure> {
        self.opened.get_or_try_init(|| self.output.open()).await?;
        let Some(changes) = trip.changes.clone() else { return self.output.close().await };
        self.send(trip, &changes).await?;
        if trip.stale.is_none() && changes.iter().any(|change| change.sweeps) {
            self.find_stale(trip, &changes).await?;
            self.send(trip, &changes).await?;
        }
        Ok(())
    }

    async fn send(&self, trip: &mut Trip, changes: &[Change]) -> Result<(), Failure> {
        // Items that are put off wait together, and not once for each part of a split batch.
        let (mut put_off, mut outage) = (Vec::new(), None);
        while let Some(mut slots) = trip.requests.pop() {
            let items = Vec::from_iter(slots.iter().map(|slot| match &trip.stale {
                Some(stale) => &stale[slot.item],
                None => &changes[slot.change].items[slot.item],
            }));
            let verdicts = match self.output.send(&items).await {
                Ok(verdicts) if verdicts.len() == slots.len() => verdicts,
                Ok(verdicts) => {
                    let (sent, answered) = (slots.len(), verdicts.len());
                    return Err(Failure::Fatal(format!(
                        "it answered for {answered} of {sent} documents; check `url`"
                    )));
                }
                Err(Failure::Refused(why)) if slots.len() == 1 => vec![Verdict::Refused(why)],
                Err(Failure::Refused(_)) => {
                    let second = slots.split_off(slots.len() / 2);
                    trip.requests.extend([second, slots]);
                    continue;
                }
                Err(Failure::Outage(why)) => {
                    let bytes = items.iter().map(|item| item.bytes()).sum::<usize>();
                    trip.outages = trip.outages.saturating_add(1);
                    if trip.outages > 2 && slots.len() > 1 && bytes > HALVED_ABOVE_BYTES {
                        trip.requests.push(slots.split_off(slots.len() / 2));
                    }
                    put_off.push(slots);
                    outage = Some(why);
                    break;
                }
                Err(fatal) => return Err(fatal),
            };
            trip.outages = 0;
            let mut later = Vec::new();
            for (&slot, verdict) in slots.iter().zip(verdicts) {
                match verdict {
                    Verdict::Accepted => {}
                    Verdict::Refused(why) => trip.refuse(changes, slot, &why),
                    Verdict::Later(why) => {
                        later.push(slot);
                        outage = Some(why);
                    }
                }
            }
            if later.len() < slots.len() {
                trip.last_progress = Instant::now();
            }
            put_off.extend((!later.is_empty()).then_some(later));
        }
        let retries = put_off.iter().map(Vec::len).sum::<usize>();
        self.retries.fetch_add(retries as u64, Ordering::Relaxed);
        trip.requests.extend(put_off.into_iter().rev());
        outage.map_or(Ok(()), |why| Err(Failure::Outage(why)))
    }

    async fn find_stale(&self, trip: &mut Trip, changes: &[Change]) -> Result<(), Failure> {
        let sweeping = Vec::from_iter((0..changes.len()).filter(|&at| changes[at].sweeps));
        let families = Vec::from_iter(sweeping.iter().map(|&at| Family {
            id: &changes[at].id,
            items: &changes[at].items,
            is_refused: trip.refusals[at].is_some(),
            is_shared: changes[at].fence.is_some_and(|fence| fence.is_shared),
        }));
        let stored = self.output.stored(&families).await?;
        let (mut slots, mut stale) = (Vec::new(), Vec::new());
        for ((&change, family), ids) in sweeping.iter().zip(&families).zip(stored) {
            if family.is_refused || ids.is_empty() {
                continue;
            }
            let current: HashSet<&str> = family.items.iter().map(|item| &*item.id).collect();
            for id in ids.into_iter().filter(|id| !current.contains(id.as_str())) {
                slots.push(Slot { change, item: stale.len() });
                stale.push(Item::delete(id, changes[change].fence));
            }
        }
        trip.requests = requests(slots.into_iter().zip(&stale), self.limits);
        trip.stale = Some(stale);
        Ok(())
    }
}
