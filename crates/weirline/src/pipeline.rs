//! A built pipeline, as its users hold it.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::stream::{Stream, StreamExt};
use thread_local::ThreadLocal;
use tracing::Instrument;
use tracing::instrument::WithSubscriber;

use crate::build::plan::{Plan, ThreadPlan};
use crate::record::recorder::Recorder;
use crate::record::{RunRecord, Shown};
use crate::run::Runner;
use crate::run::close::close;
use crate::time::{Mode, Task, Timer, block_on, later, runtime};
use crate::value::Value;
use crate::{Builder, CloseReport, Context, Description, Error, ErrorKind, Output, Result};

pub(crate) type Factory<O> = Arc<dyn Fn(Output) -> Result<O> + Send + Sync>;

/// How long a pipeline that is dropped without `close` waits for its background sinks.
const CLOSE_ON_DROP: Duration = Duration::from_secs(30);

/// Takes an `I` through an initializer, steps and sinks, and returns an `O`. It is built once and
/// run from any number of threads. A clone is the same pipeline.
pub struct Pipeline<I, O = Output> {
    any: AnyPipeline,
    factory: Factory<O>,
    input: PhantomData<fn(I)>,
}

/// A pipeline of any input and output, for what only describes or closes it.
#[derive(Clone)]
pub struct AnyPipeline(Arc<Shared>);

pub(crate) struct Shared {
    pub plan: Arc<Plan>,
    of_thread: ThreadLocal<Arc<ThreadPlan>>,
}

impl<I: Any + Send + Sync> Pipeline<I> {
    /// Starts a pipeline. The id names it in tags, metrics, logs and errors.
    pub fn builder(id: impl AsRef<str>) -> Builder<I> {
        Builder::new(id.as_ref())
    }
}

impl<I: Any + Send + Sync, O> Pipeline<I, O> {
    pub(crate) fn new(plan: Plan, factory: Factory<O>) -> Self {
        let shared = Shared { plan: Arc::new(plan), of_thread: ThreadLocal::new() };
        Self { any: AnyPipeline(Arc::new(shared)), factory, input: PhantomData }
    }

    /// Runs the pipeline on this thread, with no async runtime.
    ///
    /// # Errors
    ///
    /// The error that ended the run, if no handler recovered. A pipeline with an async component
    /// is refused.
    pub fn run(&self, input: I) -> Result<O> {
        self.run_with(input, Context::new())
    }

    /// Like [`run`](Self::run), with a context.
    #[inline]
    pub fn run_with(&self, input: I, context: Context) -> Result<O> {
        let run = pin!(self.execute(Value::new(input), context, Mode::Blocking));
        block_on(self.plan().clock.as_ref(), run)
    }

    /// Runs the pipeline as a future. Dropping the future cancels the run.
    pub fn run_async(&self, input: I) -> impl Future<Output = Result<O>> + Send {
        self.run_async_with(input, Context::new())
    }

    /// Like [`run_async`](Self::run_async), with a context.
    pub fn run_async_with(
        &self,
        input: I,
        context: Context,
    ) -> impl Future<Output = Result<O>> + Send {
        self.execute(Value::new(input), context, Mode::Async)
    }

    /// Runs each of `inputs`, up to `limit` (at least 1) at a time, and gives the outcomes in the
    /// order of the inputs. An error ends only its own run, and dropping the stream cancels them all.
    ///
    /// Each run is a Tokio task, so that it goes on, and does not time out, while you are busy with
    /// an earlier outcome.
    pub fn run_stream(
        &self,
        inputs: impl Stream<Item = I>,
        limit: usize,
    ) -> impl Stream<Item = Result<O>>
    where
        O: Send + 'static,
    {
        self.run_stream_with(inputs.map(|input| (input, Context::new())), limit)
    }

    /// Like [`run_stream`](Self::run_stream), with a context for each input.
    pub fn run_stream_with(
        &self,
        inputs: impl Stream<Item = (I, Context)>,
        limit: usize,
    ) -> impl Stream<Item = Result<O>>
    where
        O: Send + 'static,
    {
        let start = |(input, context)| {
            let pipeline = self.clone();
            let run = async move { pipeline.run_async_with(input, context).await };
            let run = run.in_current_span().with_current_subscriber();
            let task = runtime("`run_stream`").map(|runtime| Task(runtime.spawn(run)));
            async move { task?.outcome().await }
        };
        inputs.map(start).buffered(limit.max(1))
    }

    #[inline]
    pub(crate) fn execute(
        &self,
        input: Value,
        context: Context,
        mode: Mode,
    ) -> impl Future<Output = Result<O>> + Send {
        Runner::run(&self.any.0, input, context, mode, &*self.factory)
    }
}

impl Shared {
    /// This thread's hold on the plan, for a run that may start.
    #[inline]
    pub fn admit(&self, mode: Mode) -> Result<Arc<ThreadPlan>> {
        let plan = &self.plan;
        if plan.closed.load(Relaxed) || (mode == Mode::Blocking && plan.first_async.is_some()) {
            return Err(refusal(plan));
        }
        Ok(self.of_thread.get_or(|| Arc::new(ThreadPlan(plan.clone()))).clone())
    }
}

#[cold]
fn refusal(plan: &Plan) -> Error {
    match &plan.first_async {
        Some(what) if !plan.closed.load(Relaxed) => Error::wiring(format!(
            "pipeline `{}` cannot be called with `run`, because {what} is async; use `run_async`",
            plan.id
        )),
        _ => Error::of_kind(ErrorKind::Closed, format!("pipeline `{}` is closed", plan.id)),
    }
}

impl AnyPipeline {
    pub(crate) fn plan(&self) -> &Plan {
        &self.0.plan
    }

    /// The pipeline's id.
    pub fn id(&self) -> &str {
        &self.plan().id
    }

    /// The components and their modifiers as data, with their counts and timings so far.
    pub fn describe(&self) -> Description {
        Description::of(self.plan())
    }

    /// From now on measures how long runs and calls take, as [`Builder::timed`] does.
    pub fn start_timing(&self) {
        self.plan().metrics.start_timing();
    }

    /// From now on times the runs of this pipeline and of those inside it, and keeps a sample of
    /// them, with the values of the types in `shown`. Calling it again replaces `shown`.
    ///
    /// It keeps the last 100 plain runs, and the last 100 failed or troubled ones. Of each kind it
    /// takes up to 50 at once, then 2 a second.
    pub fn record_runs(&self, shown: Shown) {
        Recorder::start(self.plan(), &Arc::new(shown));
    }

    /// The runs that were [recorded](Self::record_runs) and are still kept, newest first.
    pub fn recent_runs(&self) -> Vec<Arc<RunRecord>> {
        self.plan().recorder.get().map_or_else(Vec::new, |recorder| recorder.recent())
    }

    /// The pipelines that are its steps, then those that it recovers with.
    pub fn inner(&self) -> Vec<AnyPipeline> {
        self.plan().inner_pipelines().cloned().collect()
    }

    /// Refuses new runs, waits up to `limit` for the background sinks, then calls the on-close
    /// handlers, once. A pipeline inside others closes with the last of them.
    pub fn close(&self, limit: Duration) -> CloseReport {
        close_blocking(self.plan(), limit)
    }

    /// Like [`close`](Self::close), for async callers.
    pub async fn close_async(&self, limit: Duration) -> CloseReport {
        let timer = Timer { mode: Mode::Async, clock: None };
        close(self.plan(), timer, later(timer.now(), limit)).await
    }
}

// The sinks run on other threads, so this waits in real time, whatever the pipeline's clock.
fn close_blocking(plan: &Plan, limit: Duration) -> CloseReport {
    let timer = Timer { mode: Mode::Blocking, clock: None };
    block_on(None, pin!(close(plan, timer, later(timer.now(), limit))))
}

/// A program that ends without `close` would otherwise lose what its background sinks have queued.
impl Drop for Shared {
    fn drop(&mut self) {
        let plan = &self.plan;
        if plan.closed.load(Relaxed) {
            return;
        }
        match tokio::runtime::Handle::try_current() {
            // Blocking here could stop the very thread that the sinks need.
            Ok(runtime) if plan.closes_async => {
                let (plan, timer) = (plan.clone(), Timer { mode: Mode::Async, clock: None });
                runtime.spawn(async move {
                    close(&plan, timer, later(timer.now(), CLOSE_ON_DROP)).await
                });
            }
            _ => drop(close_blocking(plan, CLOSE_ON_DROP)),
        }
    }
}

impl<I, O> std::ops::Deref for Pipeline<I, O> {
    type Target = AnyPipeline;

    fn deref(&self) -> &AnyPipeline {
        &self.any
    }
}

impl<I, O> From<&Pipeline<I, O>> for AnyPipeline {
    fn from(pipeline: &Pipeline<I, O>) -> Self {
        pipeline.any.clone()
    }
}

impl<I, O> Clone for Pipeline<I, O> {
    fn clone(&self) -> Self {
        Self { any: self.any.clone(), factory: self.factory.clone(), input: PhantomData }
    }
}

impl<I, O> fmt::Debug for Pipeline<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.any.fmt(f)
    }
}

impl fmt::Debug for AnyPipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline").field("id", &self.id()).finish_non_exhaustive()
    }
}
