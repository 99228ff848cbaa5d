//! A limit on the calls that start within a period.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::event::Events;
use super::{DEFAULT_WAIT, Event, Next, Reply, Wrapper, WrapperDescription, require};
use crate::time::{later, lock};
use crate::{Call, Error, ErrorKind, Result};

/// Lets only so many calls start within any one period. Others wait in order of arrival; one whose
/// turn would come too late fails at once with [`ErrorKind::RateLimited`]. Clones share the limit.
#[derive(Clone)]
pub struct RateLimit {
    calls: usize,
    period: Duration,
    longest_wait: Duration,
    shared: Arc<Shared>,
    events: Events,
}

#[derive(Default)]
struct Shared {
    log: Mutex<Log>,
    /// Held by the call that is next. Waiting takes nothing from the rate, so when a call is
    /// cancelled those behind it move up.
    line: tokio::sync::Mutex<()>,
}

/// A token bucket would be smaller, but lets up to twice the limit through in one period.
#[derive(Default)]
struct Log {
    /// When the calls of the last period started.
    starts: VecDeque<Instant>,
    waiting: usize,
}

/// A call's place among those that wait.
struct Waiting<'a>(&'a Shared);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        lock(&self.0.log).waiting -= 1;
    }
}

impl RateLimit {
    /// At most `calls` in any `period`. They may start together; `new(1, period)` spaces them.
    pub fn new(calls: usize, period: Duration) -> Self {
        Self {
            calls,
            period,
            longest_wait: DEFAULT_WAIT,
            shared: Arc::default(),
            events: Events::new(&[Event::Delayed, Event::Refused]),
        }
    }

    /// At most `calls` in any second.
    pub fn per_second(calls: usize) -> Self {
        Self::new(calls, Duration::from_secs(1))
    }

    /// Sets how long a call may wait. The default is 30 seconds; with zero none waits.
    #[must_use]
    pub fn max_wait(self, longest_wait: Duration) -> Self {
        Self { longest_wait, ..self }
    }

    /// Adds a hook for `Delayed` and `Refused`.
    #[must_use]
    pub fn on_event(mut self, hook: impl Fn(Event<'_>, &Call<'_>) + Send + Sync + 'static) -> Self {
        self.events.hook(hook);
        self
    }

    /// When a call may start that has `ahead` others waiting before it.
    fn turn(&self, log: &mut Log, now: Instant, ahead: usize) -> Instant {
        while log.starts.pop_front_if(|start| later(*start, self.period) <= now).is_some() {}
        let (place, calls) = (log.starts.len() + ahead, self.calls.max(1));
        let periods = u32::try_from(place / calls).unwrap_or(u32::MAX);
        let from = log.starts.get(place % calls).copied().unwrap_or(now);
        later(from, self.period.saturating_mul(periods))
    }

    async fn wait(&self, call: &Call<'_>, _waiting: Waiting<'_>) -> Result<()> {
        let _next_in_line = self.shared.line.lock().await;
        loop {
            let turn = {
                let (mut log, now) = (lock(&self.shared.log), call.now());
                let turn = self.turn(&mut log, now, 0);
                if turn <= now {
                    log.starts.push_back(now);
                    return Ok(());
                }
                turn
            };
            call.timer().sleep_until(turn).await?;
        }
    }
}

impl Wrapper for RateLimit {
    fn call<'a>(&'a self, next: Next<'a>) -> Reply<'a> {
        let call = next.call();
        let (mut log, now) = (lock(&self.shared.log), call.now());
        let ahead = log.waiting;
        let turn = self.turn(&mut log, now, ahead);
        if turn <= now {
            log.starts.push_back(now);
            drop(log);
            return next.run();
        }
        if turn - now > self.longest_wait || call.deadline.is_some_and(|end| turn >= end) {
            drop(log);
            self.events.emit(Event::Refused, call);
            let message =
                format!("the limit of {} calls in {:?} is reached", self.calls, self.period);
            return Reply::Ready(Err(Error::of_kind(ErrorKind::RateLimited, message)));
        }
        log.waiting += 1;
        drop(log);
        let waiting = Waiting(&self.shared);
        self.events.emit(Event::Delayed, call);
        Reply::later(async move {
            self.wait(next.call(), waiting).await?;
            next.run().await
        })
    }

    fn check(&self) -> Result<(), String> {
        require(self.calls > 0, || "it allows no calls; give a limit of 1 or more".into())?;
        require(!self.period.is_zero(), || "its period is zero; give a longer one".into())
    }

    fn describe(&self) -> WrapperDescription {
        let Self { calls, period, longest_wait, .. } = self;
        let settings = format!("{calls} in {period:?}, waits up to {longest_wait:?}");
        self.events.describe("rate_limit", settings)
    }
}
