//! Closing a pipeline: the drain of its background sinks, then its on-close handlers.

use std::fmt;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use crate::build::plan::Plan;
use crate::error::guarded;
use crate::time::{Timer, lock};
use crate::wrapper::{BoxFuture, guarded_future};
use crate::{Error, Result};

pub(crate) type CloseHandler = Box<dyn FnOnce() -> BoxFuture<'static, Result<()>> + Send>;

/// What closing a pipeline left undone.
#[derive(Clone, Debug, Default)]
#[must_use = "this says whether the background sinks finished"]
#[non_exhaustive]
pub struct CloseReport {
    /// The background sinks that had calls queued or running at the time limit, with how many.
    /// Those calls go on for as long as the process and their executor do.
    pub unfinished: Vec<(String, usize)>,
    /// How many calls of background sinks have failed with no handler recovering.
    pub failed: u64,
    /// The error of the first of those.
    pub first_failure: Option<Error>,
    /// The errors of on-close handlers.
    pub errors: Vec<Error>,
}

impl CloseReport {
    /// Whether everything finished, and nothing failed.
    pub fn is_clean(&self) -> bool {
        self.unfinished.is_empty() && self.failed == 0 && self.errors.is_empty()
    }

    /// The report as an error, unless it is clean.
    pub fn into_result(self) -> Result<()> {
        if self.is_clean() { Ok(()) } else { Err(Error::new(self)) }
    }
}

impl fmt::Display for CloseReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("closed")?;
        for (sink, calls) in &self.unfinished {
            write!(f, "; unfinished calls of sink `{sink}`: {calls}")?;
        }
        if let Some(first) = &self.first_failure {
            write!(f, "; failed calls of background sinks: {}, first: {first}", self.failed)?;
        }
        self.errors.iter().try_for_each(|error| write!(f, "; an on-close handler failed: {error}"))
    }
}

impl std::error::Error for CloseReport {}

pub(crate) async fn close(plan: &Plan, timer: Timer<'_>, end: Instant) -> CloseReport {
    let mut report = CloseReport::default();
    close_into(&mut report, plan, timer, end).await;
    if !report.is_clean() {
        tracing::warn!(target: "weirline", pipeline = plan.id.as_str(), "{report}");
    }
    report
}

fn close_into<'a>(
    report: &'a mut CloseReport,
    plan: &'a Plan,
    timer: Timer<'a>,
    end: Instant,
) -> BoxFuture<'a, ()> {
    Box::pin(async move {
        let first = !plan.closed.swap(true, SeqCst);
        let queue = &plan.queue;
        // Holding every place means that no call is left, and that none can slip in.
        let places = timer.until(end, queue.places.acquire_many(queue.capacity)).await;
        queue.shut.store(true, SeqCst);
        report.errors.extend(places.err());

        let calls =
            plan.nodes.iter().zip(&queue.unfinished).map(|(node, n)| (node, n.load(SeqCst)));
        let calls = calls.filter(|(_, calls)| *calls > 0);
        report.unfinished.extend(calls.map(|(node, calls)| (node.id.to_string(), calls)));
        report.first_failure = report.first_failure.take().or(queue.first_failure.get().cloned());
        report.failed += queue.failed.load(SeqCst);

        for inner in plan.inner_pipelines().map(|inner| inner.plan()) {
            let holders = inner.holders.fetch_sub(first.into(), SeqCst) - usize::from(first);
            if holders == 0 {
                close_into(report, inner, timer, end).await;
            }
        }
        let handlers = std::mem::take(&mut *lock(&plan.close_handlers));
        for handler in handlers {
            let ended = match guarded(handler) {
                Ok(future) => guarded_future(future).await,
                Err(panic) => Err(panic),
            };
            report.errors.extend(ended.err());
        }
    })
}
