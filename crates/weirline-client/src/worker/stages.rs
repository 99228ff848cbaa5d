//! The worker's stage, once for each version of the pipeline.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use weirline_documents::{
    AsyncStage, Editor, Needs, Outcome, Stage, StageError, WrongParameter, read_parameters,
};

use super::Worker;
use crate::wire::Parameters;
use crate::{Error, retrying};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// Keeps a deadline within what a clock can hold.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 86_400);
/// So many calls that have outlasted their timeout may keep a thread before no more are begun.
const MOST_STUCK: usize = 64;
/// A stage may hold a model, so few are kept.
const VERSIONS_KEPT: usize = 4;

pub(super) type Ended = Result<Outcome, StageError>;
pub(super) type Build = fn(&str) -> Result<(Box<dyn AnyStage>, Needs), WrongParameter>;

pub(super) trait AnyStage: Send + Sync {
    fn call<'a>(&'a self, document: &'a mut Editor<'_>) -> Reply<'a>;
}

pub(super) enum Reply<'a> {
    Ready(Ended),
    Later(BoxFuture<'a, Ended>),
}

struct Blocking<S>(S);
struct Waiting<S>(S);

impl<S: Stage> AnyStage for Blocking<S> {
    fn call<'a>(&'a self, document: &'a mut Editor<'_>) -> Reply<'a> {
        Reply::Ready(self.0.run(document))
    }
}

impl<S: AsyncStage> AnyStage for Waiting<S> {
    fn call<'a>(&'a self, document: &'a mut Editor<'_>) -> Reply<'a> {
        Reply::Later(self.0.run(document).boxed())
    }
}

pub(super) fn build<S: Stage>(json: &str) -> Result<(Box<dyn AnyStage>, Needs), WrongParameter> {
    let stage = read_parameters(json, S::prepare)?;
    let needs = stage.needs();
    Ok((Box::new(Blocking(stage)), needs))
}

pub(super) fn build_async<S: AsyncStage>(
    json: &str,
) -> Result<(Box<dyn AnyStage>, Needs), WrongParameter> {
    let stage = read_parameters(json, S::prepare)?;
    let needs = stage.needs();
    Ok((Box::new(Waiting(stage)), needs))
}

/// The stage with the parameters of one version.
pub(super) struct Prepared {
    pub stage: Box<dyn AnyStage>,
    pub timeout: Duration,
    pub limits: Limits,
}

/// How many calls there may be at once.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub running: usize,
    /// With those that have outlasted their timeout, which nothing can interrupt.
    pub with_stuck: usize,
}

impl Prepared {
    /// Gives the version too, which is the newest unless one is asked for.
    pub async fn load(worker: &Worker, version: Option<u32>) -> Result<(u32, Self), Error> {
        let (name, build) = (&worker.name, worker.build);
        let ask = || worker.pipeline.raw_parameters(name, version);
        let Parameters { version, parameters } = retrying(Duration::MAX, ask).await?;
        let (stage, needs) = tokio::task::spawn_blocking(move || build(parameters.get()))
            .await
            .map_err(|_| Error::Invalid(format!("the `prepare` of the worker `{name}` panicked")))?
            .map_err(|wrong| Error::Parameters { worker: name.clone(), version, wrong })?;
        if needs.fans_out {
            return Err(Error::Invalid(format!(
                "the stage of the worker `{name}` fans out, and a worker cannot make children; run \
                 it inside the server, or have it set a list and `split` that"
            )));
        }
        if needs.retries > 0 {
            let retries = needs.retries;
            tracing::info!(
                "the stage asks for {retries} retries, but the server counts a worker's attempts; \
                 give its `remote` or `pool` stage `retry: {retries}`"
            );
        }
        let timeout = worker.timeout.or(needs.timeout).unwrap_or(DEFAULT_TIMEOUT);
        let with_stuck = needs.concurrency.unwrap_or(worker.concurrency + MOST_STUCK).max(1);
        let limits = Limits { running: worker.concurrency.min(with_stuck), with_stuck };
        Ok((version, Self { stage, timeout: timeout.min(LONGEST_TIMEOUT), limits }))
    }
}

/// Empty while its version loads. The error is the cause with which that version's documents fail.
pub(super) type Slot = Arc<OnceLock<Result<Prepared, String>>>;

/// The versions that were used last, the very last first.
#[derive(Default)]
pub(super) struct Stages(VecDeque<(u32, Slot)>);

impl Stages {
    /// The slot of a version, and whether it is new and so has to be filled.
    pub fn slot(&mut self, version: u32) -> (Slot, bool) {
        let known = self.0.iter().position(|(own, _)| *own == version);
        let slot = known.and_then(|at| self.0.remove(at)).unwrap_or_default().1;
        self.0.push_front((version, Arc::clone(&slot)));
        self.0.truncate(VERSIONS_KEPT);
        (slot, known.is_none())
    }
}

/// A document keeps its version, so one that the stage cannot use has to fail its documents: to
/// stop the worker would leave them in the way for ever.
pub(super) async fn fill(slot: &Slot, worker: &Worker, version: u32) -> Result<(), Error> {
    let loaded = match Prepared::load(worker, Some(version)).await {
        Ok((_, prepared)) => Ok(prepared),
        Err(error) if error.status().is_some_and(|status| status != 404) => return Err(error),
        Err(error) => {
            tracing::error!("{error}");
            Err(match error {
                // The message may quote a secret, and a cause is stored and served.
                Error::Parameters { wrong, .. } => format!(
                    "`{}` of version {version} does not fit the worker, whose log says why; apply \
                     a version that does, and replay",
                    wrong.path
                ),
                other => other.to_string(),
            })
        }
    };
    slot.get_or_init(|| loaded);
    Ok(())
}
