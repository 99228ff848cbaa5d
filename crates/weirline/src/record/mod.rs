//! Recent and failed runs, kept for a person to look at.
//!
//! ```
//! use weirline::prelude::*;
//! use weirline::record::Shown;
//!
//! let double = step_fn!(|#[input] number: &u32| u64::from(*number) * 2).with_id("double");
//! let pipeline = Pipeline::builder("demo").step(double).build()?;
//! pipeline.record_runs(Shown::default().with::<u64>());
//! pipeline.run(21_u32)?;
//!
//! let run = &pipeline.recent_runs()[0];
//! assert_eq!(run.calls[0].component, "double");
//! assert_eq!(run.results[0].value.as_deref(), Some("42"));
//! assert_eq!(run.input, None, "a `u32` is not shown");
//! # Ok::<(), weirline::Error>(())
//! ```

mod compose;
pub(crate) mod log;
pub(crate) mod recorder;
mod shown;

use std::time::UNIX_EPOCH;

use serde::Serialize;

pub use self::shown::Shown;
use crate::{Family, Origin, PipelineTag, Tags, Uid};

/// The most calls, and the most results, in one record.
const MOST: usize = 500;

/// One run, as text and numbers. Times are seconds from its start.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunRecord {
    /// The run's uid.
    pub uid: Uid,
    /// When it started, in milliseconds since 1970.
    pub started_at: u64,
    /// How long it took, without the pipeline's error handlers.
    pub seconds: f64,
    /// What the author resolver gave.
    pub author: Option<String>,
    /// What the tag resolver gave.
    pub tags: Tags,
    /// Whether it ended in an error, even one from which a handler of the pipeline recovered.
    pub failed: bool,
    /// Whether some call failed or was retried.
    pub troubled: bool,
    /// The error that ended it.
    pub error: Option<RunError>,
    /// The input, if its type is [`Shown`].
    pub input: Option<String>,
    /// Up to 500 calls, in the order of a run without overlap. Failed ones are the last to be left
    /// out, and retried ones the last but one.
    pub calls: Vec<CallRecord>,
    /// How many more calls there were.
    pub calls_left_out: u64,
    /// Up to 500 results, oldest first: the run's first ones, and the inherited ones behind them.
    pub results: Vec<ResultRecord>,
    /// How many more results the run made.
    pub results_left_out: u64,
}

/// The error that ended a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RunError {
    /// Its [kind](crate::ErrorKind::as_str).
    pub kind: &'static str,
    /// The component in which it arose.
    pub component: Option<String>,
    /// Its [cause](crate::Error::cause).
    pub message: String,
}

/// One call of a component. That of a background sink is its wait for a place in the queue.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CallRecord {
    /// The component's id.
    pub component: String,
    /// The part that it plays.
    pub family: Family,
    /// The indexed object that it was called on.
    pub object: Option<Uid>,
    /// When the call started.
    pub start: f64,
    /// How long it took, with all its attempts.
    pub seconds: f64,
    /// How often the component was entered. It is 0 if a wrapper answered in its place.
    pub attempts: u32,
    /// Its error, before any handler saw it.
    pub error: Option<CallError>,
    /// Whether one of the component's handlers recovered from that.
    pub recovered: bool,
    /// The attempts after which a [`Retry`](crate::wrapper::Retry) tried again.
    pub retries: Vec<RetryRecord>,
}

/// The error of a call.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CallError {
    /// Its [kind](crate::ErrorKind::as_str).
    pub kind: &'static str,
    /// Its [cause](crate::Error::cause).
    pub message: String,
}

/// An attempt that was followed by another.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RetryRecord {
    /// When it ended.
    pub at: f64,
    /// How long the next one waited.
    pub wait: f64,
    /// What was wrong with it.
    pub message: String,
}

/// A result and how it came about.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ResultRecord {
    /// How it came about.
    #[serde(flatten)]
    pub origin: Origin,
    /// The value, if its type is [`Shown`].
    pub value: Option<String>,
}

fn started_at(tag: &PipelineTag) -> u64 {
    tag.started().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
