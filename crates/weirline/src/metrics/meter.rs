//! What one run counts, times and logs with.

use std::sync::Arc;

use super::{BOUNDS, COUNTS_APART, Counters, Series, Shard};
use crate::build::plan::Node;
use crate::component::call::Notes;
use crate::record::log::Log;
use crate::{Error, ErrorKind};

/// Times a call that overlaps others. It reads 0 while timing is off.
#[derive(Clone, Copy)]
pub(crate) struct Stopwatch<'a>(Option<&'a quanta::Clock>);

impl Stopwatch<'_> {
    #[inline]
    pub fn read(self) -> u64 {
        self.0.map_or(0, quanta::Clock::raw)
    }
}

/// Counts for one run. One reading of the clock ends a call and starts the next.
pub(crate) struct Meter<'a> {
    counters: &'a Counters,
    series: &'a Arc<Series>,
    shard: &'a Shard,
    clock: Option<&'a quanta::Clock>,
    last: u64,
    /// There while the run is recorded.
    pub log: Option<Box<Log>>,
}

impl Counters {
    #[inline]
    pub fn meter(&self) -> Meter<'_> {
        let (series, clock) = (&self.untagged, self.clock.get());
        let last = Stopwatch(clock).read();
        Meter { counters: self, series, shard: self.shard(series), clock, last, log: None }
    }
}

impl<'a> Meter<'a> {
    pub fn series(&self) -> &'a Arc<Series> {
        self.series
    }

    /// Starts the run's log, unless timing began only after the run did.
    #[inline]
    pub fn open_log(&mut self) {
        self.log = self.clock.map(|_| Log::open(self.last));
    }

    /// Logs an error of the call that is counted next, and gives its kind.
    #[cold]
    pub fn failed(&mut self, error: &Error) -> ErrorKind {
        self.log.iter_mut().for_each(|log| log.fail(error));
        error.kind()
    }

    /// Logs that a handler recovered from that error.
    pub fn recovered(&mut self) {
        self.log.iter_mut().for_each(|log| log.recover());
    }

    pub fn switch(&mut self, series: &'a Arc<Series>) {
        self.series = series;
        self.resume();
    }

    /// Must follow each await, after which the run may be on another thread.
    #[inline]
    pub fn resume(&mut self) {
        self.shard = self.counters.shard(self.series);
    }

    /// The last reading of the clock.
    #[inline]
    pub fn reading(&self) -> u64 {
        self.last
    }

    /// Reads the clock, and gives the reading before.
    #[inline]
    pub fn lap(&mut self) -> u64 {
        std::mem::replace(&mut self.last, Stopwatch(self.clock).read())
    }

    pub fn stopwatch(&self) -> Stopwatch<'a> {
        Stopwatch(self.clock)
    }

    /// Says when the call that is counted next really ran.
    pub fn backdate(&mut self, start: u64, end: u64) {
        self.last = self.stopwatch().read().saturating_sub(end.saturating_sub(start));
        self.log.iter_mut().for_each(|log| log.ran_during(start, end));
    }

    /// Counts a call that ends now.
    #[inline(always)]
    pub fn count(
        &mut self,
        node: &Node,
        object: Option<u32>,
        notes: &Notes,
        failure: Option<ErrorKind>,
    ) {
        let started = self.lap();
        self.count_since(node.index + 1, started, failure);
        // Asking for the clock first lets an untimed run get by with the test that it makes anyway.
        if self.clock.is_some()
            && let Some(log) = &mut self.log
        {
            log.push(node.index, object, notes.attempts(), (started, self.last));
        }
    }

    /// Logs that a background sink's call was queued. The call counts itself when it has ended.
    pub fn queued(&mut self, node: &Node) {
        let span = (self.lap(), self.last);
        self.log.iter_mut().for_each(|log| log.push(node.index, None, 0, span));
    }

    /// Counts what lasted from `started` to the last reading.
    #[inline(always)]
    pub fn count_since(&mut self, row: usize, started: u64, failure: Option<ErrorKind>) {
        let row = &self.shard.rows[row].0;
        failure.map_or(&row.success, |kind| &row.errors[kind as usize]).add(1);
        if let Some(clock) = self.clock {
            let nanos = clock.delta_as_nanos(started, self.last);
            let bucket = BOUNDS.iter().position(|micros| nanos <= micros * 1000);
            row.nanos.add(nanos);
            row.buckets[bucket.unwrap_or(BOUNDS.len())].add(1);
        }
    }

    #[inline]
    pub fn count_result(&self, product: usize) {
        self.shard.results[product / COUNTS_APART].0[product % COUNTS_APART].add(1);
    }
}
