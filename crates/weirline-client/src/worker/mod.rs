//! Runs a stage as a program of its own.
//!
//! One thread does all the talking to the server (`shift`), so that no stage can hold up a lease.
//! Claimed documents lie on the `desk`, from which `lanes` take them through the stage.

mod answers;
mod desk;
mod files;
mod lanes;
mod pace;
mod shift;
mod stages;
mod stopper;

use std::num::NonZero;
use std::thread;
use std::time::Duration;

use serde_json::value::RawValue;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use weirline_documents::{AsyncStage, Query, Stage};

use self::stages::Build;
pub use self::stopper::Stopper;
use crate::wire::{Claim, Verdict};
use crate::{Error, RemotePipeline};

/// The most documents that the server gives for one claim.
const LARGEST_BATCH: usize = 1000;
const ASYNC_CONCURRENCY: usize = 64;

/// Runs a stage on the documents that wait for a worker of its name.
///
/// The stage's parameters come from the pipeline file on the server. It logs through `tracing`.
#[derive(Debug)]
pub struct Worker {
    pipeline: RemotePipeline,
    name: String,
    build: Build,
    is_async: bool,
    query: Option<String>,
    batch: usize,
    lease: Option<Duration>,
    concurrency: usize,
    timeout: Option<Duration>,
    verdict: Verdict,
    watches_signals: bool,
    stopper: Stopper,
}

impl Worker {
    /// Runs `S` for the `remote` stage with the id `name`, or under that name in a `pool`.
    pub fn new<S: Stage>(pipeline: RemotePipeline, name: impl Into<String>) -> Self {
        Self::with_build(pipeline, name.into(), stages::build::<S>)
    }

    /// Like [`new`](Self::new), for a stage that waits.
    pub fn new_async<S: AsyncStage>(pipeline: RemotePipeline, name: impl Into<String>) -> Self {
        let worker = Self::with_build(pipeline, name.into(), stages::build_async::<S>);
        Self { is_async: true, concurrency: ASYNC_CONCURRENCY, ..worker }
    }

    fn with_build(pipeline: RemotePipeline, name: String, build: Build) -> Self {
        Self {
            pipeline,
            name,
            build,
            is_async: false,
            query: None,
            batch: LARGEST_BATCH,
            lease: None,
            concurrency: thread::available_parallelism().map_or(1, NonZero::get),
            timeout: None,
            verdict: Verdict::Done,
            watches_signals: true,
            stopper: Stopper::default(),
        }
    }

    /// Takes only documents that meet a query, which is written as in a `when`.
    #[must_use]
    pub fn query(self, query: impl Into<String>) -> Self {
        Self { query: Some(query.into()), ..self }
    }

    /// The most documents in one claim, from 1 to the default of 1000. A slow stage claims fewer.
    #[must_use]
    pub fn batch(self, documents: usize) -> Self {
        Self { batch: documents.clamp(1, LARGEST_BATCH), ..self }
    }

    /// How long the server waits for word of a document. Default: what the pipeline file gives.
    #[must_use]
    pub fn lease(self, length: Duration) -> Self {
        Self { lease: Some(length), ..self }
    }

    /// On how many documents the stage runs at once, unless its `Needs` allow fewer. Default: one
    /// a core, or 64 for a stage that waits.
    #[must_use]
    pub fn concurrency(self, documents: usize) -> Self {
        Self { concurrency: documents.clamp(1, 1 << 16), ..self }
    }

    /// When the stage has failed on a document by taking too long. Default: that of its `Needs`,
    /// or else ten minutes.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sends each document on from its `pool`, as an output stage does.
    #[must_use]
    pub fn marking_processed(self) -> Self {
        Self { verdict: Verdict::Processed, ..self }
    }

    /// Leaves SIGINT and SIGTERM to the program. Otherwise they stop the worker, and no longer end
    /// the process.
    #[must_use]
    pub fn ignoring_signals(self) -> Self {
        Self { watches_signals: false, ..self }
    }

    /// A way to stop it from elsewhere.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Works until it is stopped. It waits for a server that is away, also at the start.
    ///
    /// # Errors
    /// If the parameters do not fit the stage, the stage fans out, or the server refuses the worker.
    pub fn run(self) -> Result<(), Error> {
        let for_stage = self.is_async.then(|| Builder::new_multi_thread().enable_all().build());
        let for_stage = for_stage.transpose().map_err(Error::io("start a runtime"))?;
        let handle = for_stage.as_ref().map(|runtime| runtime.handle().clone());
        let thread = spawn(move || self.work(handle));
        let ended = thread.and_then(|thread| thread.join().unwrap_or_else(|_| Err(panicked())));
        for_stage.into_iter().for_each(|runtime| runtime.shutdown_background());
        ended
    }

    /// Like [`run`](Self::run), with an async stage on the caller's runtime. Dropping the future
    /// stops the worker.
    ///
    /// # Errors
    /// As `run`.
    pub async fn run_async(self) -> Result<(), Error> {
        let Ok(handle) = Handle::try_current() else {
            return Err(Error::Invalid("`run_async` needs a Tokio runtime; use `run`".into()));
        };
        let (_stops, (end, ended)) = (self.stopper().on_drop(), oneshot::channel());
        spawn(move || end.send(self.work(Some(handle))))?;
        ended.await.unwrap_or_else(|_| Err(panicked()))
    }

    fn work(mut self, for_stage: Option<Handle>) -> Result<(), Error> {
        let claim = self.claim()?;
        self.pipeline.connection = self.pipeline.connection.apart()?;
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Error::io("start a runtime"))?;
        let ended = runtime.block_on(shift::work(self, claim, for_stage));
        // A `prepare` may still be running.
        runtime.shutdown_background();
        ended
    }

    /// What all its claims share.
    fn claim(&self) -> Result<Claim, Error> {
        let json = |text| RawValue::from_string(Query::to_json(text)?).map_err(|it| it.to_string());
        let query = (self.query.as_deref().map(json).transpose())
            .map_err(|why| Error::Invalid(format!("the worker's query is not valid: {why}")))?;
        let lease_ms = self.lease.map(|length| length.as_millis().try_into().unwrap_or(u64::MAX));
        Ok(Claim { query, lease_ms, ..Claim::default() })
    }
}

fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<thread::JoinHandle<T>, Error> {
    thread::Builder::new().name("worker".into()).spawn(work).map_err(Error::io("start a thread"))
}

fn panicked() -> Error {
    Error::Invalid("the worker's thread panicked; this is a bug in Weirline".into())
}
