//! What the ready wrappers tell their hooks and count.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::WrapperDescription;
use crate::{Call, Error};

/// Something that a wrapper did. A call that simply passes through is no event.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A retry will make another attempt.
    Retried {
        /// How long it waits first.
        wait: Duration,
        /// The last attempt's error, or `None` if its results were not wanted.
        error: Option<&'a Error>,
    },
    /// A repeated attempt succeeded.
    Recovered,
    /// A retry gave up, because it had no attempts or no time left.
    Exhausted {
        /// The last attempt's error, or `None` if its results were not wanted.
        error: Option<&'a Error>,
    },
    /// A timeout passed.
    TimedOut,
    /// A circuit breaker opened.
    Opened,
    /// A circuit breaker began to admit trials.
    HalfOpened,
    /// A circuit breaker closed again.
    Closed,
    /// A circuit breaker gave the slot of an overdue trial to another call.
    TrialTimedOut,
    /// A limit makes the call wait.
    Delayed,
    /// A circuit breaker or a limit refused the call.
    Refused,
}

impl Event<'_> {
    /// The event as `describe` and the metrics spell it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Retried { .. } => "retried",
            Self::Recovered => "recovered",
            Self::Exhausted { .. } => "exhausted",
            Self::TimedOut => "timed_out",
            Self::Opened => "opened",
            Self::HalfOpened => "half_opened",
            Self::Closed => "closed",
            Self::TrialTimedOut => "trial_timed_out",
            Self::Delayed => "delayed",
            Self::Refused => "refused",
        }
    }
}

type Hook = Arc<dyn Fn(Event<'_>, &Call<'_>) + Send + Sync>;

/// A wrapper's hooks, and a count for each event that it can have.
pub(super) struct Events {
    counts: Box<[(&'static str, AtomicU64)]>,
    hooks: Vec<Hook>,
}

impl Events {
    pub fn new(possible: &[Event<'_>]) -> Self {
        let counts = possible.iter().map(|event| (event.name(), AtomicU64::new(0)));
        Self { counts: counts.collect(), hooks: Vec::new() }
    }

    pub fn hook(&mut self, hook: impl Fn(Event<'_>, &Call<'_>) + Send + Sync + 'static) {
        self.hooks.push(Arc::new(hook));
    }

    /// Runs users' code, so no lock may be held.
    #[cold]
    pub fn emit(&self, event: Event<'_>, call: &Call<'_>) {
        if let Some((_, count)) = self.counts.iter().find(|(name, _)| *name == event.name()) {
            count.fetch_add(1, Relaxed);
        }
        self.hooks.iter().for_each(|hook| hook(event, call));
    }

    pub fn describe(&self, name: &str, settings: String) -> WrapperDescription {
        let events = self.counts.iter().map(|(name, count)| (*name, count.load(Relaxed)));
        WrapperDescription { settings, events: events.collect(), ..WrapperDescription::new(name) }
    }
}

/// A clone counts from zero, so that a sum over the components that share a wrapper is right.
impl Clone for Events {
    fn clone(&self) -> Self {
        let counts = self.counts.iter().map(|(name, _)| (*name, AtomicU64::new(0)));
        Self { counts: counts.collect(), hooks: self.hooks.clone() }
    }
}
