//! Runs data through small typed steps, and can say where each value came from.
//!
//! ```
//! use weirline::prelude::*;
//!
//! struct Tokens(Vec<String>);
//! struct Longest(String);
//!
//! #[step]
//! fn tokenizer(#[input] sentence: &str) -> Tokens {
//!     Tokens(sentence.split_whitespace().map(str::to_lowercase).collect())
//! }
//!
//! #[step]
//! fn longest(tokens: &Tokens) -> Option<Longest> {
//!     tokens.0.iter().max_by_key(|token| token.len()).cloned().map(Longest)
//! }
//!
//! let pipeline = Pipeline::builder("sentences").step(tokenizer).step(longest).build()?;
//! let output = pipeline.run("A weir measures a river")?;
//! assert_eq!(output.require::<Longest>()?.0, "measures");
//! println!("{}", output.lineage_of::<Longest>());
//! # Ok::<(), weirline::Error>(())
//! ```
//!
//! Start at [`Pipeline::builder`]. [`step`] lists what a component may ask for and return, and
//! [`Component`] lists the modifiers. A run gives an [`Output`], with its results and their
//! [`Lineage`]. [`wrapper`] has retries, timeouts and limits, and [`testing`] tries one step alone.
//!
//! Components may be blocking or async. A pipeline of blocking ones needs no runtime.
//!
//! | Feature | Adds |
//! |---|---|
//! | `prometheus` | `Metrics`, as text or in a `prometheus-client` registry |
//! | `serve` | The same, served over HTTP |
//! | `logs` | `telemetry::Logs`, which writes JSON lines |
//! | `otlp` | The same, and `telemetry::Traces`, which exports spans |
//! | `ulid`, `uuid` | Further generators in [`uid`] |

mod build;
mod component;
mod context;
mod describe;
mod error;
mod metrics;
mod pipeline;
pub mod record;
mod results;
mod run;
mod tag;
#[cfg(any(feature = "logs", feature = "serve"))]
pub mod telemetry;
pub mod testing;
mod time;
pub mod uid;
mod value;
pub mod wrapper;

pub use component::expansion as __expansion;
#[doc(hidden)]
pub use value::Draft;

pub use build::Builder;
pub use component::as_component::AsComponent;
pub use component::batch::{Batch, Interruptible, Interruption, Many};
pub use component::call::{Call, Deadline};
pub use component::strategy::Strategy;
pub use component::{Component, Initializer, Part, Sink, Step, input, role};
pub use context::Context;
pub use describe::{ComponentDescription, Counts, Description, Timing};
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "prometheus")]
pub use metrics::prometheus::Metrics;
pub use pipeline::{AnyPipeline, Pipeline};
pub use results::lineage::{Lineage, Origin, Source};
pub use results::output::Output;
pub use results::view::{Results, Stored};
pub use run::background::Job;
pub use run::close::CloseReport;
pub use run::failure::Failure;
pub use run::objects::Indexable;
pub use tag::{ComponentTag, Family, PipelineTag, Tags};
pub use time::ManualClock;
pub use uid::{Uid, Uids};
pub use weirline_macros::{initializer, initializer_fn, sink, sink_fn, step, step_fn};

/// What most programs need.
pub mod prelude {
    pub use crate::wrapper::{CircuitBreaker, ConcurrencyLimit, RateLimit, Retry, Timeout};
    pub use crate::{
        Batch, Call, Component, ComponentTag, Context, Deadline, ErrorKind, Failure, Indexable,
        Interruptible, Interruption, Many, Output, Pipeline, PipelineTag, Results, Sink, Step,
        Strategy, Tags, Uid, Uids, initializer, initializer_fn, sink, sink_fn, step, step_fn,
    };
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct LibraryGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/wrappers.md")]
struct WrapperGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;
