//! Code that runs around a component, and may call it again or not at all.
//!
//! [`Retry`], [`Timeout`], [`CircuitBreaker`], [`RateLimit`] and [`ConcurrencyLimit`] are ready made.
//!
//! One wrapper serves blocking and async components, because it answers with a [`Reply`]: an
//! outcome that is ready, or one to wait for.
//!
//! ```
//! use weirline::prelude::*;
//! use weirline::wrapper::{Reply, around};
//!
//! let twice = around("twice", |next| {
//!     Reply::later(async move {
//!         match next.run().await {
//!             Ok(batch) => Ok(batch),
//!             Err(_) => next.run().await,
//!         }
//!     })
//! });
//! let flaky = step_fn!(|call: &Call| if call.attempt() < 2 { Err("busy") } else { Ok(7_u8) });
//! let pipeline = Pipeline::builder("demo").step(flaky.wrap(twice)).build()?;
//! assert_eq!(pipeline.run(())?.get::<u8>(), Some(&7));
//! # Ok::<(), weirline::Error>(())
//! ```

mod breaker;
mod concurrency;
mod event;
mod next;
mod rate;
mod reply;
mod retry;
mod standby;
mod timeout;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

pub use breaker::CircuitBreaker;
pub use concurrency::ConcurrencyLimit;
pub use event::Event;
pub use next::Next;
pub use rate::RateLimit;
pub use reply::Reply;
pub(crate) use reply::{BoxFuture, guarded_future};
pub use retry::Retry;
pub use timeout::Timeout;

use self::standby::Standby;
use crate::Error;
use crate::value::Type;

type ErrorTest = Arc<dyn Fn(&Error) -> bool + Send + Sync>;

/// How long a limit lets a call wait, unless it is told otherwise.
const DEFAULT_WAIT: Duration = Duration::from_secs(30);

fn require(holds: bool, mistake: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(mistake()) }
}

/// Runs around a component. Of several wrappers, the last one added is the outermost.
pub trait Wrapper: Send + Sync + 'static {
    /// Answers one call, by running `next` any number of times.
    fn call<'a>(&'a self, next: Next<'a>) -> Reply<'a>;

    /// Lets `build` refuse settings that cannot work. The error says what is wrong and, after a
    /// semicolon, what to try.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }

    /// What `describe` and the metrics show of this wrapper.
    fn describe(&self) -> WrapperDescription {
        WrapperDescription::new(Type::of::<Self>().to_string())
    }

    /// Offers to be left out of a call that succeeds.
    #[doc(hidden)]
    fn stand_by(&self) -> Option<Standby<'_>> {
        None
    }

    /// Takes over a call for which it stood by, as if its own `next.run()` had given `first`.
    #[doc(hidden)]
    fn resume<'a>(&'a self, _: Standby<'a>, first: Reply<'a>, _: Next<'a>) -> Reply<'a> {
        first
    }
}

impl<W: Wrapper + ?Sized> Wrapper for Arc<W> {
    fn call<'a>(&'a self, next: Next<'a>) -> Reply<'a> {
        (**self).call(next)
    }

    fn check(&self) -> Result<(), String> {
        (**self).check()
    }

    fn describe(&self) -> WrapperDescription {
        (**self).describe()
    }

    fn stand_by(&self) -> Option<Standby<'_>> {
        (**self).stand_by()
    }

    fn resume<'a>(&'a self, since: Standby<'a>, first: Reply<'a>, next: Next<'a>) -> Reply<'a> {
        (**self).resume(since, first, next)
    }
}

/// A wrapper as data.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WrapperDescription {
    /// What kind of wrapper it is, such as `retry`.
    pub name: String,
    /// Its settings, in a few words.
    pub settings: String,
    /// The state that it is in, if it has any.
    pub state: Option<&'static str>,
    /// How often each of its events happened.
    pub events: BTreeMap<&'static str, u64>,
}

impl WrapperDescription {
    /// A description with only a name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// Makes a wrapper of a closure.
pub fn around<F>(name: impl Into<String>, wrapper: F) -> impl Wrapper
where
    F: for<'a> Fn(Next<'a>) -> Reply<'a> + Send + Sync + 'static,
{
    struct Around<F>(String, F);

    impl<F: for<'a> Fn(Next<'a>) -> Reply<'a> + Send + Sync + 'static> Wrapper for Around<F> {
        fn call<'a>(&'a self, next: Next<'a>) -> Reply<'a> {
            (self.1)(next)
        }

        fn describe(&self) -> WrapperDescription {
            WrapperDescription::new(&self.0)
        }
    }

    Around(name.into(), wrapper)
}
