//! Leaving a failing service alone for a while.

mod circuit;
mod window;

use std::sync::Arc;
use std::time::{Duration, Instant};

use self::circuit::{Circuit, Pass, Rules};
use self::window::{Span, Tally};
use super::event::Events;
use super::standby::Standby;
use super::{ErrorTest, Event, Next, Reply, Wrapper, WrapperDescription, require};
use crate::{Call, Error, ErrorKind, Result};

/// Opens when too many recent calls failed or were slow, and then refuses calls with
/// [`ErrorKind::CircuitOpen`]. After a while it is half-open and admits trials: it closes if they
/// all succeed, and opens again if one fails or is slow.
///
/// Clones share one state, so several components can use one breaker. Set it up before cloning:
/// every setting but `if_error` and `on_event` makes a new breaker.
#[derive(Clone)]
pub struct CircuitBreaker {
    circuit: Arc<Circuit>,
    errors: Option<ErrorTest>,
    events: Events,
}

impl Default for CircuitBreaker {
    fn default() -> Self {
        let rules = Rules {
            window: Span::Calls(100),
            minimum_calls: None,
            failure_rate: 0.5,
            slow: None,
            open_for: Duration::from_secs(30),
            trials: 1,
            trial_timeout: Duration::from_secs(30),
        };
        let events =
            [Event::Opened, Event::HalfOpened, Event::Closed, Event::TrialTimedOut, Event::Refused];
        Self { circuit: Arc::new(Circuit::new(rules)), errors: None, events: Events::new(&events) }
    }
}

impl CircuitBreaker {
    /// Opens for 30 seconds when half of the last 100 calls have failed, once it has seen 10.
    pub fn new() -> Self {
        Self::default()
    }

    /// Judges by the last `calls` calls. The default is 100.
    #[must_use]
    pub fn count_window(self, calls: u32) -> Self {
        self.set(|rules| rules.window = Span::Calls(calls))
    }

    /// Judges by the calls that ended within the last `length` of time, to a sixtieth of it.
    #[must_use]
    pub fn time_window(self, length: Duration) -> Self {
        self.set(|rules| rules.window = Span::Time(length))
    }

    /// Stays closed while the window holds fewer calls. The default is 10, or all of a smaller window.
    #[must_use]
    pub fn minimum_calls(self, calls: u32) -> Self {
        self.set(|rules| rules.minimum_calls = Some(calls))
    }

    /// Opens when this share of the window has failed. The default is 0.5.
    #[must_use]
    pub fn failure_rate(self, rate: f64) -> Self {
        self.set(|rules| rules.failure_rate = rate)
    }

    /// Also opens when the share `rate` of the window took longer than `longer_than`.
    #[must_use]
    pub fn slow_calls(self, longer_than: Duration, rate: f64) -> Self {
        self.set(|rules| rules.slow = Some((longer_than, rate)))
    }

    /// Sets how long it stays open. The default is 30 seconds.
    #[must_use]
    pub fn open_for(self, period: Duration) -> Self {
        self.set(|rules| rules.open_for = period)
    }

    /// Sets how many trials it admits when half-open. The default is 1.
    #[must_use]
    pub fn trials(self, trials: u32) -> Self {
        self.set(|rules| rules.trials = trials)
    }

    /// Sets how long a trial may keep its slot from the next call. The default is 30 seconds.
    /// The trial itself is not cut short; that is for a [`Timeout`](super::Timeout).
    #[must_use]
    pub fn trial_timeout(self, limit: Duration) -> Self {
        self.set(|rules| rules.trial_timeout = limit)
    }

    /// Counts only these errors as failures; others count as no call at all. The default is those
    /// of the kinds `Failed` and `Timeout`.
    #[must_use]
    pub fn if_error(self, test: impl Fn(&Error) -> bool + Send + Sync + 'static) -> Self {
        Self { errors: Some(Arc::new(test)), ..self }
    }

    /// Adds a hook for `Opened`, `HalfOpened`, `Closed`, `TrialTimedOut` and `Refused`.
    #[must_use]
    pub fn on_event(mut self, hook: impl Fn(Event<'_>, &Call<'_>) + Send + Sync + 'static) -> Self {
        self.events.hook(hook);
        self
    }

    fn set(self, change: impl FnOnce(&mut Rules)) -> Self {
        let mut rules = self.circuit.rules;
        change(&mut rules);
        Self { circuit: Arc::new(Circuit::new(rules)), ..self }
    }

    #[cold]
    fn admit(&self, call: &Call<'_>) -> Result<Pass<'_>> {
        let (pass, change) = self.circuit.admit(call.now());
        change.into_iter().for_each(|event| self.events.emit(event, call));
        pass.ok_or_else(|| {
            self.events.emit(Event::Refused, call);
            let message = "the circuit breaker is open, because recent calls failed or were slow";
            Error::of_kind(ErrorKind::CircuitOpen, message)
        })
    }

    #[inline]
    fn watch<'a>(
        &'a self,
        pass: Pass<'a>,
        start: Option<Instant>,
        reply: Reply<'a>,
        next: Next<'a>,
    ) -> Reply<'a> {
        reply.then(move |outcome| {
            self.record(pass, start, outcome.as_ref().err(), next.call());
            outcome
        })
    }

    fn record(
        &self,
        pass: Pass<'_>,
        start: Option<Instant>,
        error: Option<&Error>,
        call: &Call<'_>,
    ) {
        let counts = |error: &Error| match &self.errors {
            Some(test) => test(error),
            None => matches!(error.kind(), ErrorKind::Failed | ErrorKind::Timeout),
        };
        if !error.is_none_or(counts) {
            return;
        }
        let timed = start.zip(self.circuit.rules.slow);
        let slow = timed.is_some_and(|(start, (limit, _))| call.now() - start > limit);
        let outcome = Tally { calls: 1, failed: error.is_some().into(), slow: slow.into() };
        if outcome.is_good() && self.circuit.is_settled() {
            return;
        }
        if let Some(event) = pass.record(outcome, call) {
            self.events.emit(event, call);
        }
    }
}

impl Wrapper for CircuitBreaker {
    fn call<'a>(&'a self, next: Next<'a>) -> Reply<'a> {
        let pass = match self.circuit.pass_if_closed().map_or_else(|| self.admit(next.call()), Ok) {
            Ok(pass) => pass,
            Err(refusal) => return Reply::Ready(Err(refusal)),
        };
        let start = self.circuit.rules.slow.map(|_| next.call().now());
        self.watch(pass, start, next.run(), next)
    }

    fn stand_by(&self) -> Option<Standby<'_>> {
        self.circuit.stand_by().filter(|_| self.circuit.rules.slow.is_none())
    }

    fn resume<'a>(&'a self, since: Standby<'a>, first: Reply<'a>, next: Next<'a>) -> Reply<'a> {
        self.watch(self.circuit.pass_since(since), None, first, next)
    }

    fn check(&self) -> Result<(), String> {
        let rules = &self.circuit.rules;
        let minimum = rules.minimum_calls();
        let rates = [("failure", Some(rules.failure_rate)), ("slow-call", rules.slow.map(|s| s.1))];
        for (name, rate) in rates.into_iter().filter_map(|(name, rate)| Some((name, rate?))) {
            require(rate > 0.0 && rate <= 1.0, || {
                format!("its {name} rate is {rate}; give a share above 0 and up to 1, such as 0.5")
            })?;
        }
        let zeros = [
            ("count_window", matches!(rules.window, Span::Calls(0))),
            ("time_window", matches!(rules.window, Span::Time(Duration::ZERO))),
            ("minimum_calls", minimum == 0),
            ("slow_calls", matches!(rules.slow, Some((Duration::ZERO, _)))),
            ("open_for", rules.open_for.is_zero()),
            ("trials", rules.trials == 0),
            ("trial_timeout", rules.trial_timeout.is_zero()),
        ];
        for (name, is_zero) in zeros {
            require(!is_zero, || format!("its `{name}` is zero; give more"))?;
        }
        require(!matches!(rules.window, Span::Calls(calls) if calls < minimum), || {
            format!("its window never holds its minimum of {minimum} calls; widen the window")
        })
    }

    fn describe(&self) -> WrapperDescription {
        let rules = &self.circuit.rules;
        let Rules { failure_rate, open_for, trials, trial_timeout, .. } = rules;
        let slow = rules.slow.map(|(limit, rate)| format!(" or {rate} slower than {limit:?}"));
        let window = match rules.window {
            Span::Calls(calls) => format!("{calls} calls"),
            Span::Time(length) => format!("{length:?}"),
        };
        let settings = format!(
            "{failure_rate} failed{} in {window} (at least {}), open for {open_for:?}, \
             trials: {trials} within {trial_timeout:?}",
            slow.unwrap_or_default(),
            rules.minimum_calls()
        );
        let description = self.events.describe("circuit_breaker", settings);
        WrapperDescription { state: Some(self.circuit.state()), ..description }
    }
}
