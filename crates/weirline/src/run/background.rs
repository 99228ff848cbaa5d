//! Sinks that run beside the caller, behind a bounded queue.

use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tracing::instrument::WithSubscriber;
use tracing::{Dispatch, Span};

use super::pool::Pool;
use super::settle_sink;
use crate::component::call::DetachedCall;
use crate::error::guarded;
use crate::metrics::Series;
use crate::time::{Mode, block_on, runtime};
use crate::wrapper::Next;
use crate::{Call, Error, ErrorKind, Result};

pub(crate) type Executor = Box<dyn Fn(Job) + Send + Sync>;

pub(crate) struct Queue {
    pub capacity: u32,
    /// One permit for each call that is queued or running.
    pub places: Arc<Semaphore>,
    /// For each component, its calls that are queued or running.
    pub unfinished: Box<[AtomicUsize]>,
    pub failed: AtomicU64,
    pub first_failure: OnceLock<Error>,
    /// Closing has stopped waiting, so a new call would come after the on-close handlers.
    pub shut: AtomicBool,
    executor: Option<Executor>,
    threads: usize,
    pool: OnceLock<Result<Pool>>,
}

impl Queue {
    pub fn new(
        components: usize,
        capacity: u32,
        threads: usize,
        executor: Option<Executor>,
    ) -> Self {
        Self {
            capacity,
            places: Arc::new(Semaphore::new(capacity as usize)),
            unfinished: (0..components).map(|_| AtomicUsize::new(0)).collect(),
            failed: AtomicU64::new(0),
            first_failure: OnceLock::new(),
            shut: AtomicBool::new(false),
            executor,
            threads,
            pool: OnceLock::new(),
        }
    }

    pub fn has_own_executor(&self) -> bool {
        self.executor.is_some()
    }

    fn spawn(&self, job: Job) -> Result<()> {
        match &self.executor {
            Some(executor) => guarded(|| executor(job))?,
            None if job.is_async() => {
                drop(runtime("an async background sink")?.spawn(job.into_future()))
            }
            None => {
                let start = || Pool::start(self.threads).map_err(Error::new);
                self.pool.get_or_init(start).as_ref().map_err(Error::clone)?.run(job);
            }
        }
        Ok(())
    }
}

/// Waits for a place in the queue, and hands the call over.
pub(super) async fn enqueue(call: Call<'_>, series: &Arc<Series>) -> Result<()> {
    let queue = &call.pipeline_tag().plan().queue;
    let place =
        queue.places.clone().acquire_owned().await.ok().filter(|_| !queue.shut.load(SeqCst));
    let closed = || call.locate(Error::of_kind(ErrorKind::Closed, "the pipeline was closed"));
    let _place = place.ok_or_else(closed)?;
    // Detaching asks the user's generator for the run's uid.
    let detached = guarded(|| call.detach()).map_err(|error| call.locate(error))?;
    queue.unfinished[call.node.index].fetch_add(1, SeqCst);
    let job = Job {
        call: detached,
        series: series.clone(),
        run: Span::current(),
        subscriber: tracing::dispatcher::get_default(Dispatch::clone),
        ended: false,
        _place,
    };
    queue.spawn(job).map_err(|error| call.locate(error))
}

/// One call of a background sink, for your own executor: [`run`](Self::run) it on a thread, or
/// await it. One that is dropped before its end counts as failed.
pub struct Job {
    call: DetachedCall,
    series: Arc<Series>,
    run: Span,
    /// The caller's, which may not be the global one.
    subscriber: Dispatch,
    ended: bool,
    _place: OwnedSemaphorePermit,
}

impl Job {
    /// Whether the sink is async.
    pub fn is_async(&self) -> bool {
        self.call.call(Mode::Async).node.signature.is_async
    }

    /// Calls the sink on this thread.
    pub fn run(self) {
        let clock = self.call.call(Mode::Blocking).timer().clock.cloned();
        block_on(clock.as_ref(), pin!(self.work(Mode::Blocking)));
    }

    fn work(self, mode: Mode) -> impl Future<Output = ()> + Send {
        let subscriber = self.subscriber.clone();
        self.call_sink(mode).with_subscriber(subscriber)
    }

    async fn call_sink(mut self, mode: Mode) {
        let call = self.call.call(mode);
        let mut meter = call.pipeline_tag().plan().metrics.meter();
        meter.switch(&self.series);
        let outcome = Next::start_under(&call, Some(&self.run)).await;
        meter.resume();
        if let Err(error) = settle_sink(&call, outcome, &mut meter) {
            report(&call, &error);
        }
        self.ended = true;
    }
}

fn report(call: &Call<'_>, error: &Error) {
    let tag = call.pipeline_tag();
    tag.plan().queue.first_failure.get_or_init(|| error.clone());
    tag.plan().queue.failed.fetch_add(1, SeqCst);
    tracing::error!(
        target: "weirline",
        pipeline = tag.pipeline(),
        author = tag.author(),
        sink = call.id(),
        tags = %call.tags(),
        kind = error.kind().as_str(),
        "background {error}"
    );
}

impl IntoFuture for Job {
    type Output = ();
    type IntoFuture = Pin<Box<dyn Future<Output = ()> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.work(Mode::Async))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let call = self.call.call(Mode::Blocking);
        let plan = call.pipeline_tag().plan();
        if !self.ended {
            let mut meter = plan.metrics.meter();
            meter.switch(&self.series);
            meter.count(call.node, None, call.notes, Some(ErrorKind::Closed));
            let why = "its executor dropped the call; close the pipeline before the executor ends";
            report(&call, &call.locate(Error::of_kind(ErrorKind::Closed, why)));
        }
        plan.queue.unfinished[call.node.index].fetch_sub(1, SeqCst);
    }
}
