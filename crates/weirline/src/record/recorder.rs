//! Which runs are kept, and where.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::compose::Ended;
use super::log::Log;
use super::{RunRecord, Shown};
use crate::build::plan::Plan;
use crate::error::guarded;
use crate::time::lock;
use crate::{Error, ManualClock, Output, Result, Tags};

const KEPT: usize = 100;
const BURST: u64 = 50;
const NANOS_A_TOKEN: u64 = 500_000_000;

/// The kept runs of one pipeline.
pub(crate) struct Recorder {
    pub(super) clock: quanta::Clock,
    epoch: u64,
    manual: Option<ManualClock>,
    /// For plain runs, and for failed or troubled ones.
    shelves: [Shelf; 2],
    shown: Mutex<Arc<Shown>>,
    kept: AtomicU64,
}

#[derive(Default)]
struct Shelf {
    /// The token bucket, as the time at which it is full again. Only a kept run writes it.
    full_at: AtomicU64,
    /// Each with its place in the order of keeping.
    runs: Mutex<VecDeque<(u64, Arc<RunRecord>)>>,
}

impl Recorder {
    /// Starts recording for a pipeline and those inside it.
    pub fn start(plan: &Plan, shown: &Arc<Shown>) {
        plan.metrics.start_timing();
        let recorder = plan.recorder.get_or_init(|| {
            let clock = quanta::Clock::new();
            Box::new(Self {
                epoch: clock.raw(),
                clock,
                manual: plan.clock.clone(),
                shelves: Default::default(),
                shown: shown.clone().into(),
                kept: AtomicU64::new(0),
            })
        });
        // Dropped outside the lock, since it owns the user's closures.
        let _replaced = std::mem::replace(&mut *lock(&recorder.shown), shown.clone());
        plan.inner_pipelines().for_each(|inner| Self::start(inner.plan(), shown));
    }

    pub fn recent(&self) -> Vec<Arc<RunRecord>> {
        let mut runs = Vec::new();
        self.shelves.iter().for_each(|shelf| runs.extend(lock(&shelf.runs).iter().cloned()));
        runs.sort_unstable_by_key(|(number, run)| Reverse((run.started_at, *number)));
        runs.into_iter().map(|(_, run)| run).collect()
    }

    /// Ends the log of a run that failed.
    #[cold]
    pub fn failed(&self, log: Box<Log>, end: u64, output: &Output, error: &Error) {
        let ended = Ended::new(&self.clock, &log, end, output);
        if self.admits(true, end) {
            self.keep(self.compose(&ended, output), Some(error));
        }
        log.recycle();
    }

    /// Ends the log of a run that got through its sinks, and hands its output to the factory.
    #[inline(never)]
    pub fn succeeded<O>(
        &self,
        log: Box<Log>,
        end: u64,
        tags: &Tags,
        output: Output,
        make: impl FnOnce(Output) -> Result<O>,
    ) -> Result<O> {
        let ended = Ended::new(&self.clock, &log, end, &output);
        let troubled = ended.is_troubled();
        let record = self.admits(troubled, end).then(|| self.compose(&ended, &output)).flatten();
        // A factory may move results out, so only what names the run is held back for its failure.
        let run = &output.run;
        let remains = (run.tag.plan().has_factory && record.is_none())
            .then(|| (run.tag.clone(), run.objects.clone(), run.store.len()));
        let made = make(output);
        match (&made, remains) {
            (Ok(_), _) if record.is_some() => self.keep(record, None),
            (Err(error), None) if troubled || self.admits(true, end) => {
                self.keep(record, Some(error));
            }
            (Err(error), Some((tag, objects, results))) if self.admits(true, end) => {
                let record = guarded(|| Box::new(ended.outline(&tag, tags, &objects, results)));
                self.keep(record.ok(), Some(error));
            }
            _ => {}
        }
        drop(ended);
        log.recycle();
        made
    }

    /// Takes a token, if there is one.
    #[inline]
    fn admits(&self, troubled: bool, reading: u64) -> bool {
        let now = match &self.manual {
            Some(clock) => u64::try_from(clock.elapsed().as_nanos()).unwrap_or(u64::MAX),
            None => self.clock.delta_as_nanos(self.epoch, reading),
        };
        let take = |full_at: u64| {
            let later = full_at.max(now).saturating_add(NANOS_A_TOKEN);
            (later - now <= BURST * NANOS_A_TOKEN).then_some(later)
        };
        self.shelves[usize::from(troubled)].full_at.fetch_update(Relaxed, Relaxed, take).is_ok()
    }

    /// Gives nothing if the user's uid generator panics.
    #[cold]
    fn compose(&self, ended: &Ended<'_>, output: &Output) -> Option<Box<RunRecord>> {
        let shown = lock(&self.shown).clone();
        guarded(|| Box::new(ended.record(&output.run, &shown))).ok()
    }

    #[cold]
    fn keep(&self, record: Option<Box<RunRecord>>, error: Option<&Error>) {
        let Some(mut record) = record else { return };
        error.into_iter().for_each(|error| record.fail(error));
        let mut runs = lock(&self.shelves[usize::from(record.failed || record.troubled)].runs);
        runs.truncate(KEPT - 1);
        runs.push_front((self.kept.fetch_add(1, Relaxed), record.into()));
    }
}
