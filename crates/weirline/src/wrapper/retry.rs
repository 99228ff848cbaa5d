//! Calling again after a failure.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::event::Events;
use super::standby::Standby;
use super::{ErrorTest, Event, Next, Reply, Wrapper, WrapperDescription, require};
use crate::record::log::Retries;
use crate::time::later;
use crate::{Batch, Call, Error, ErrorKind, Result};

type BatchTest = Arc<dyn Fn(&Batch) -> bool + Send + Sync>;

/// Calls a component again when it fails, after a wait that grows.
///
/// When the attempts are used up, or the next would not start before the call's deadline, the
/// answer is that of the last attempt. The results of earlier attempts are dropped.
#[derive(Clone)]
pub struct Retry {
    times: u32,
    first_wait: Duration,
    longest_wait: Option<Duration>,
    factor: f64,
    jitter: f64,
    errors: Option<ErrorTest>,
    results: Vec<BatchTest>,
    events: Events,
}

impl Retry {
    /// Up to `times` more attempts after the first: `times(3)` calls a component at most 4 times.
    pub fn times(times: u32) -> Self {
        let events = [
            Event::Retried { wait: Duration::ZERO, error: None },
            Event::Recovered,
            Event::Exhausted { error: None },
        ];
        Self {
            times,
            first_wait: Duration::from_millis(100),
            longest_wait: None,
            factor: 2.0,
            jitter: 0.5,
            errors: None,
            results: Vec::new(),
            events: Events::new(&events),
        }
    }

    /// Sets the wait before the first retry. The default is 100 ms.
    #[must_use]
    pub fn backoff(self, first_wait: Duration) -> Self {
        Self { first_wait, ..self }
    }

    /// Caps each wait. The default is 10 seconds, or the first wait if that is longer.
    #[must_use]
    pub fn max_backoff(self, longest_wait: Duration) -> Self {
        Self { longest_wait: Some(longest_wait), ..self }
    }

    /// Sets how much each wait grows. The default is 2; with 1 it stays the same.
    #[must_use]
    pub fn factor(self, factor: f64) -> Self {
        Self { factor, ..self }
    }

    /// Shortens each wait by a random share of up to `share`, so that callers that failed together
    /// do not come back together. The default is 0.5; with 0 the waits are exact.
    #[must_use]
    pub fn jitter(self, share: f64) -> Self {
        Self { jitter: share, ..self }
    }

    /// Retries only these errors. The default is those of the kinds `Failed`, `Timeout`,
    /// `RateLimited` and `Overloaded`.
    #[must_use]
    pub fn if_error(self, test: impl Fn(&Error) -> bool + Send + Sync + 'static) -> Self {
        Self { errors: Some(Arc::new(test)), ..self }
    }

    /// Also retries a call that succeeds with a `T` for which `test` holds.
    #[must_use]
    pub fn if_result<T: Any>(self, test: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.if_batch(move |batch| batch.all().any(&test))
    }

    /// Also retries a call that succeeds with such a batch, for example an empty one.
    #[must_use]
    pub fn if_batch(mut self, test: impl Fn(&Batch) -> bool + Send + Sync + 'static) -> Self {
        self.results.push(Arc::new(test));
        self
    }

    /// Adds a hook for `Retried`, `Recovered` and `Exhausted`.
    #[must_use]
    pub fn on_event(mut self, hook: impl Fn(Event<'_>, &Call<'_>) + Send + Sync + 'static) -> Self {
        self.events.hook(hook);
        self
    }

    fn cap(&self) -> Duration {
        self.longest_wait.unwrap_or(self.first_wait.max(Duration::from_secs(10)))
    }

    #[inline]
    fn rejects(&self, outcome: &Result<Batch>) -> bool {
        use ErrorKind::{Failed, Overloaded, RateLimited, Timeout};
        match (outcome, &self.errors) {
            (Ok(batch), _) => self.results.iter().any(|test| test(batch)),
            (Err(error), Some(test)) => test(error),
            (Err(error), None) => {
                matches!(error.kind(), Failed | Timeout | RateLimited | Overloaded)
            }
        }
    }

    /// Goes on from a first outcome that was rejected.
    #[cold]
    fn repeat<'a>(&'a self, next: Next<'a>, mut outcome: Result<Batch>) -> Reply<'a> {
        Reply::later(async move {
            let call = next.call();
            let mut backoff = self.first_wait.min(self.cap());
            for _ in 0..self.times {
                let wait = scaled(backoff, 1.0 - self.jitter * fastrand::f64());
                let start = later(call.now(), wait);
                if call.deadline.is_some_and(|deadline| start >= deadline) {
                    break;
                }
                Retries::note(call, wait, outcome.as_ref().err());
                self.events.emit(Event::Retried { wait, error: outcome.as_ref().err() }, call);
                match wait.is_zero() {
                    // Attempts that never wait would otherwise keep an async thread to themselves.
                    true => tokio::task::coop::consume_budget().await,
                    false => call.timer().sleep_until(start).await?,
                }
                outcome = next.run().await;
                if !self.rejects(&outcome) {
                    if outcome.is_ok() {
                        self.events.emit(Event::Recovered, call);
                    }
                    return outcome;
                }
                backoff = scaled(backoff, self.factor).min(self.cap());
            }
            self.events.emit(Event::Exhausted { error: outcome.as_ref().err() }, call);
            outcome
        })
    }
}

fn scaled(duration: Duration, by: f64) -> Duration {
    Duration::try_from_secs_f64(duration.as_secs_f64() * by).unwrap_or(Duration::MAX)
}

impl Wrapper for Retry {
    fn call<'a>(&'a self, next: Next<'a>) -> Reply<'a> {
        self.resume(Standby::ALWAYS, next.run(), next)
    }

    fn stand_by(&self) -> Option<Standby<'_>> {
        self.results.is_empty().then_some(Standby::ALWAYS)
    }

    fn resume<'a>(&'a self, _: Standby<'a>, first: Reply<'a>, next: Next<'a>) -> Reply<'a> {
        match first {
            Reply::Ready(outcome) if self.rejects(&outcome) => self.repeat(next, outcome),
            ready @ Reply::Ready(_) => ready,
            pending => Reply::later(async move {
                let outcome = pending.await;
                if self.rejects(&outcome) { self.repeat(next, outcome).await } else { outcome }
            }),
        }
    }

    fn check(&self) -> Result<(), String> {
        let Self { factor, jitter, first_wait, .. } = self;
        require((1.0..f64::INFINITY).contains(factor), || {
            format!("its factor is {factor}; give 1 or more")
        })?;
        require((0.0..=1.0).contains(jitter), || {
            format!("its jitter is {jitter}; give a share from 0 to 1")
        })?;
        require(self.cap() >= *first_wait, || {
            format!("its `max_backoff` is below its backoff of {first_wait:?}; lower the backoff")
        })
    }

    fn describe(&self) -> WrapperDescription {
        let Self { times, first_wait, factor, jitter, .. } = self;
        let settings = format!(
            "{times} times, backoff {first_wait:?} x{factor} up to {:?}, jitter {jitter}",
            self.cap()
        );
        self.events.describe("retry", settings)
    }
}
