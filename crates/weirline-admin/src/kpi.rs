//! The counts of the last minutes, sampled all the time so that a page that opens has a history.

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use serde::Serialize;
use weirline::Counts;

use crate::Catalog;

const PERIOD: Duration = Duration::from_secs(2);
const KEPT_MILLIS: u64 = 5 * 60 * 1000;

#[derive(Serialize)]
pub(crate) struct Kpi {
    id: String,
    counts: Counts,
    success_rate: Option<f64>,
    samples: Vec<Sample>,
}

/// Every number is a sum since the pipeline started.
#[derive(Clone, Copy, Serialize)]
struct Sample {
    /// In milliseconds since 1970.
    at: u64,
    total: u64,
    failure: u64,
    /// How many runs took `seconds` together.
    timed: u64,
    seconds: f64,
}

impl Sample {
    fn of(counts: &Counts, at: u64) -> Self {
        let timing = counts.timing.filter(|timing| timing.mean > 0.0);
        let (timed, seconds) =
            timing.map_or((0, 0.0), |it| ((it.total / it.mean).round() as u64, it.total));
        Self { at, total: counts.total, failure: counts.failure, timed, seconds }
    }
}

/// By pipeline, oldest first.
#[derive(Default)]
struct History(Mutex<HashMap<String, VecDeque<Sample>>>);

impl History {
    fn add(&self, all: Vec<(String, Counts)>, at: u64) {
        let mut history = self.lock();
        for (id, counts) in all {
            history.entry(id).or_default().push_back(Sample::of(&counts, at));
        }
        // Samples from the future mean that the clock was set back.
        let kept = at.saturating_sub(KEPT_MILLIS)..=at;
        history.values_mut().for_each(|samples| samples.retain(|it| kept.contains(&it.at)));
        history.retain(|_, samples| !samples.is_empty());
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, VecDeque<Sample>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Its thread ends when it is dropped.
pub(crate) struct Sampler {
    history: Arc<History>,
    _stop: Sender<()>,
}

impl Sampler {
    /// Takes the first sample before it returns.
    pub fn start(catalog: &Arc<dyn Catalog>) -> io::Result<Self> {
        let (history, (stop, stopped)) = (Arc::<History>::default(), mpsc::channel());
        let (catalog, samples) = (Arc::downgrade(catalog), Arc::clone(&history));
        let sample = move || {
            let counts = Weak::upgrade(&catalog).and_then(|catalog| catalog.counts().ok());
            samples.add(counts.unwrap_or_default(), now());
        };
        sample();
        thread::Builder::new().name("weirline-sampler".into()).spawn(move || {
            while stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                sample();
            }
        })?;
        Ok(Self { history, _stop: stop })
    }

    /// `read` gives the counts of this moment, which become the last sample.
    pub fn kpis(
        &self,
        read: impl FnOnce() -> weirline::Result<Vec<(String, Counts)>>,
    ) -> weirline::Result<Vec<Kpi>> {
        // A sample that is taken meanwhile may be ahead of these counts.
        let (started, all) = (now(), read()?);
        let (at, history) = (now(), self.history.lock());
        let kpis = all.into_iter().map(|(id, counts)| {
            let earlier = history.get(&id).into_iter().flatten().filter(|it| it.at < started);
            let samples = earlier.copied().chain([Sample::of(&counts, at)]).collect();
            let success_rate =
                (counts.total > 0).then(|| counts.success as f64 / counts.total as f64);
            Kpi { id, counts, success_rate, samples }
        });
        Ok(kpis.collect())
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_minutes_are_kept_and_a_pipeline_that_is_gone_is_forgotten() {
        let (history, one) = (History::default(), |id: &str| vec![(id.into(), Counts::default())]);
        history.add(one("gone"), 0);
        (1..=400).for_each(|tick| history.add(one("stays"), tick * 2000));
        let kept = history.lock();
        assert_eq!(Vec::from_iter(kept.keys()), ["stays"]);
        assert_eq!((kept["stays"].len(), kept["stays"][0].at), (151, 500_000));
    }
}
