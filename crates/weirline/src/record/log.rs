//! What a run notes as it goes, before anyone knows whether it will be kept.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::MOST;
use crate::time::lock;
use crate::{Call, Error};

/// How many logs a thread keeps for reuse. Async runs on one thread need several at once.
const MOST_SPARE: usize = 32;

/// The most retried attempts that one run notes.
const MOST_RETRIES: usize = 2_000;

thread_local! {
    #[expect(clippy::vec_box, reason = "a run takes one by moving a word")]
    static SPARE: RefCell<Vec<Box<Log>>> = const { RefCell::new(Vec::new()) };
}

/// One call. Times are readings of the clock.
#[derive(Clone, Copy)]
pub(super) struct Logged {
    /// Its place among the run's calls.
    pub number: u64,
    pub node: usize,
    pub object: Option<u32>,
    pub attempts: u32,
    pub start: u64,
    pub end: u64,
}

pub(super) struct Fault {
    pub error: Error,
    pub recovered: bool,
}

/// The calls of one run. Each kind has its own bounded list, so that none crowds out a worse one.
#[derive(Default)]
pub(crate) struct Log {
    pub(super) start: u64,
    pub(super) count: u64,
    pub(super) plain: Vec<Logged>,
    pub(super) retried: Vec<Logged>,
    pub(super) failed: Vec<(Logged, Fault)>,
    /// Of the call that is being settled.
    fault: Option<Fault>,
    /// When that call really ran, if it overlapped others.
    span: Option<(u64, u64)>,
}

impl Log {
    pub fn open(start: u64) -> Box<Self> {
        // A run may start in the destructor of another thread-local value, after this one's.
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop());
        let mut log = spare.ok().flatten().unwrap_or_default();
        (log.start, log.count) = (start, 0);
        log
    }

    pub(super) fn recycle(mut self: Box<Self>) {
        self.plain.clear();
        self.retried.clear();
        self.failed.clear();
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < MOST_SPARE {
                spare.push(self);
            }
        });
    }

    /// Notes the first error of the call that is pushed next.
    pub fn fail(&mut self, error: &Error) {
        self.fault.get_or_insert_with(|| Fault { error: error.clone(), recovered: false });
    }

    pub fn recover(&mut self) {
        self.fault.iter_mut().for_each(|fault| fault.recovered = true);
    }

    pub fn ran_during(&mut self, start: u64, end: u64) {
        self.span = Some((start, end));
    }

    #[inline(never)]
    pub fn push(&mut self, node: usize, object: Option<u32>, attempts: u32, span: (u64, u64)) {
        let (start, end) = self.span.take().unwrap_or(span);
        let call = Logged { number: self.count, node, object, attempts, start, end };
        self.count += 1;
        if let Some(fault) = self.fault.take() {
            // The last one stays, because it may be what ended the run.
            self.failed.truncate(MOST - 1);
            self.failed.push((call, fault));
        } else {
            let list = if attempts > 1 { &mut self.retried } else { &mut self.plain };
            if list.len() < MOST {
                list.push(call);
            }
        }
    }

    pub(super) fn is_troubled(&self) -> bool {
        !self.failed.is_empty() || !self.retried.is_empty()
    }
}

pub(super) struct Retried {
    pub node: usize,
    pub object: Option<u32>,
    pub at: u64,
    pub wait: Duration,
    pub error: Option<Error>,
}

/// The retried attempts of a run. They are noted in the run, since a wrapper sees only that.
#[derive(Clone, Default)]
pub(crate) struct Retries(OnceLock<Arc<Mutex<Vec<Retried>>>>);

impl Retries {
    #[cold]
    pub fn note(call: &Call<'_>, wait: Duration, error: Option<&Error>) {
        let recorder = call.pipeline_tag().plan().recorder.get();
        // The record is made without waiting for a background sink.
        let Some(recorder) = recorder.filter(|_| !call.node.background) else { return };
        let mut retries = lock(call.output.run.retries.shared());
        if retries.len() < MOST_RETRIES {
            let (node, object, at) = (call.node.index, call.object, recorder.clock.raw());
            retries.push(Retried { node, object, at, wait, error: error.cloned() });
        }
    }

    /// Makes later copies of the run note their retries here too.
    pub fn share(&self) {
        self.shared();
    }

    fn shared(&self) -> &Mutex<Vec<Retried>> {
        self.0.get_or_init(Arc::default)
    }

    #[inline]
    pub(super) fn take(&self) -> Vec<Retried> {
        self.0.get().map_or_else(Vec::new, |retries| std::mem::take(&mut lock(retries)))
    }
}
