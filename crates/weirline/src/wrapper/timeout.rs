//! A time limit on each call.

use std::time::Duration;

use super::event::Events;
use super::{Event, Next, Reply, Wrapper, WrapperDescription, require};
use crate::time::later;
use crate::{Call, Error, ErrorKind};

/// Fails a call that takes too long, with [`ErrorKind::Timeout`].
///
/// An async component is cancelled. A blocking one cannot be: it sees the limit as its
/// [`Deadline`](crate::Deadline), and its late answer is dropped.
#[derive(Clone)]
pub struct Timeout {
    limit: Duration,
    events: Events,
}

impl Timeout {
    /// Gives what it wraps this long.
    pub fn after(limit: Duration) -> Self {
        Self { limit, events: Events::new(&[Event::TimedOut]) }
    }

    /// Adds a hook for `TimedOut`.
    #[must_use]
    pub fn on_event(mut self, hook: impl Fn(Event<'_>, &Call<'_>) + Send + Sync + 'static) -> Self {
        self.events.hook(hook);
        self
    }
}

impl Wrapper for Timeout {
    fn call<'a>(&'a self, next: Next<'a>) -> Reply<'a> {
        let call = *next.call();
        next.run_until(later(call.now(), self.limit), move || {
            self.events.emit(Event::TimedOut, &call);
            Error::of_kind(ErrorKind::Timeout, format!("timed out after {:?}", self.limit))
        })
    }

    fn check(&self) -> Result<(), String> {
        require(!self.limit.is_zero(), || "its limit is zero; give a longer one".into())
    }

    fn describe(&self) -> WrapperDescription {
        self.events.describe("timeout", format!("{:?}", self.limit))
    }
}
