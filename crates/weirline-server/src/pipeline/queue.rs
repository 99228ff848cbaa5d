//! The store as one runner sees it.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};
use weirline_documents::serve::{Load, Queue};

use crate::lock;
use crate::refusal::{Refusal, Result};
use crate::shared::Core;
use crate::store::{Settlement, Signal, StoreError, Taken, Taker};

const RETRY_AFTER: Duration = Duration::from_millis(250);

/// What a runner is told.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Order {
    Run,
    /// Ends when there is nothing more to take.
    Drain,
    /// Takes no more.
    Finish,
    /// Does not even wait for the store.
    Halt,
}

pub(super) struct Feed {
    core: Arc<Core>,
    taker: Taker,
    runtime: Handle,
    order: watch::Receiver<Order>,
    work: Mutex<watch::Receiver<()>>,
    /// What the store last said, while it fails.
    failure: Mutex<Option<StoreError>>,
    /// A moment before the store last let it keep its work.
    renewed_at: Mutex<Instant>,
    /// A pool may keep a document for good, so no other waits for one there.
    has_pool: bool,
    /// A document has got its id from a worker or after one, so all go on in turn.
    takes_turns: AtomicBool,
}

impl Feed {
    /// `since` is a moment before the runner was added.
    pub fn new(
        core: Arc<Core>,
        taker: Taker,
        has_pool: bool,
        since: Instant,
        order: watch::Receiver<Order>,
    ) -> Self {
        let work = Mutex::new(core.store.watch(Signal::Work(taker.pipeline)));
        Self {
            core,
            taker,
            runtime: Handle::current(),
            order,
            work,
            failure: Mutex::new(None),
            renewed_at: since.into(),
            has_pool,
            takes_turns: false.into(),
        }
    }

    /// Keeps other servers from taking its work over, for as long as it is polled.
    pub async fn renew(&self) {
        let Some(takeover) = self.core.store.takeover() else {
            return std::future::pending().await;
        };
        while !self.has_lapsed() {
            tokio::time::sleep(takeover / 5).await;
            let asked = Instant::now();
            // A lapse is for good, since the runner may have seen it.
            if self.core.store.renew_runner(self.taker.runner).await.unwrap_or(false)
                && !self.has_lapsed()
            {
                *lock(&self.renewed_at) = asked;
            }
        }
    }

    pub fn failure(&self) -> Option<StoreError> {
        lock(&self.failure).clone()
    }

    /// Tries until it succeeds or the runner is halted or has lost its work.
    fn persist<T, F: Future<Output = std::result::Result<T, StoreError>>>(
        &self,
        call: impl Fn() -> F,
    ) -> Option<T> {
        let mut has_failed = false;
        loop {
            match pollster::block_on(call()) {
                Ok(result) => {
                    lock(&self.failure).take_if(|_| has_failed);
                    return Some(result);
                }
                Err(error) => (*lock(&self.failure), has_failed) = (Some(error), true),
            }
            if *self.order.borrow() == Order::Halt || self.has_lapsed() {
                return None;
            }
            std::thread::sleep(RETRY_AFTER);
        }
    }
}

impl Queue for Feed {
    type Tag = Taken;

    fn take(&self) -> Option<Load<Taken>> {
        let (mut work, mut order) = (lock(&self.work), self.order.clone());
        self.runtime.block_on(async {
            loop {
                work.mark_unchanged();
                let told = *order.borrow_and_update();
                if told >= Order::Finish || self.has_lapsed() {
                    return None;
                }
                match self.core.store.take_so(self.taker, self.takes_turns.load(SeqCst)).await {
                    Ok(None) if told == Order::Run => {}
                    Ok(load) => return load,
                    // It may have taken work without learning which, so the spell ends and releases all.
                    Err(error) => {
                        *lock(&self.failure) = Some(error);
                        return None;
                    }
                }
                tokio::select! {
                    _ = work.changed() => {}
                    changed = order.changed() => changed.ok()?,
                }
            }
        })
    }

    fn takes_back(&self, load: &Load<Taken>) -> bool {
        let is_early = !self.has_pool && Taken::is_out_of_turn(load);
        if is_early {
            self.takes_turns.store(true, SeqCst);
            self.persist(|| self.core.store.give_back(self.taker, &load.tag));
        }
        is_early
    }

    fn settle(&self, loads: Vec<Load<Taken>>) {
        let settlements =
            Arc::from_iter(loads.into_iter().map(|load| Settlement::new(self.taker, load)));
        self.persist(|| self.core.store.settle(self.taker, Arc::clone(&settlements)));
    }

    /// Sequence numbers follow the store's clock, unless that has been set back.
    fn highest_sequence(&self, load: &Load<Taken>) -> i64 {
        let last = load.passages.last().map_or(0, |passage| passage.sequence);
        last.max(load.taken_at * 1000) + 60_000_000
    }

    fn is_shared(&self) -> bool {
        self.core.store.takeover().is_some()
    }

    fn has_lapsed(&self) -> bool {
        self.core
            .store
            .takeover()
            .is_some_and(|takeover| lock(&self.renewed_at).elapsed() >= takeover)
    }

    fn read_file(&self, sequence: i64, key: i64) -> io::Result<Vec<u8>> {
        self.persist(|| self.core.store.file(sequence, key))
            .flatten()
            .ok_or(io::ErrorKind::NotFound.into())
    }

    fn suspect(&self, sequence: i64) -> u32 {
        self.persist(|| self.core.store.suspect(sequence)).unwrap_or_default()
    }

    fn clear(&self, sequence: i64) {
        self.persist(|| self.core.store.clear(sequence));
    }
}

/// Runs `work` on a thread of its own, with as much stack as stages have in a run.
pub(super) async fn on_a_deep_stack<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let (done, result) = oneshot::channel();
    let thread =
        std::thread::Builder::new().stack_size(8 << 20).spawn(move || drop(done.send(work())));
    let failed = |why: String| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, why);
    thread.map_err(|why| failed(format!("cannot start a thread: {why}")))?;
    result.await.map_err(|_| failed("a thread panicked; this is a bug in Weirline".into()))
}
