//! A breaker's states, and the way between them. No user's code runs here.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::window::{Span, Tally, Window};
use crate::Call;
use crate::time::{later, lock};
use crate::wrapper::Event;
use crate::wrapper::standby::{IDLE, Standby};

#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub window: Span,
    pub minimum_calls: Option<u32>,
    pub failure_rate: f64,
    /// What counts as slow, and the rate that opens the breaker.
    pub slow: Option<(Duration, f64)>,
    pub open_for: Duration,
    pub trials: u32,
    pub trial_timeout: Duration,
}

impl Rules {
    pub fn minimum_calls(&self) -> u32 {
        self.minimum_calls.unwrap_or(match self.window {
            Span::Calls(calls) => calls.min(10),
            Span::Time(_) => 10,
        })
    }

    fn are_broken_by(&self, total: Tally) -> bool {
        let reaches = |count: u64, rate: f64| count as f64 / total.calls as f64 >= rate;
        total.calls >= self.minimum_calls().into()
            && (reaches(total.failed, self.failure_rate)
                || self.slow.is_some_and(|(_, rate)| reaches(total.slow, rate)))
    }
}

enum State {
    Closed(Window),
    Open {
        until: Instant,
    },
    /// `slots` has the number of each trial under way, and when it times out.
    HalfOpen {
        slots: Vec<(u64, Instant)>,
        started: u64,
        passed: u32,
    },
}

struct Current {
    state: State,
    /// Grows with each change of state, so that an outcome counts only where it was admitted.
    epoch: u64,
}

// The low bits of the summary. The others are the epoch.
const SETTLED: u64 = IDLE;
const CLOSED: u64 = 2;
const FLAG_BITS: u32 = 2;

pub(super) struct Circuit {
    pub rules: Rules,
    /// What a healthy call needs to know, so that it takes no lock and writes nothing.
    summary: AtomicU64,
    current: Mutex<Current>,
}

/// Leave for one call. However that call ends, dropping this frees a trial's slot.
pub(super) struct Pass<'a> {
    circuit: &'a Circuit,
    epoch: u64,
    /// From 1; 0 if it is no trial.
    trial: u64,
}

type Change = Option<Event<'static>>;

impl Circuit {
    pub fn new(rules: Rules) -> Self {
        let current = Current { state: State::Closed(Window::default()), epoch: 0 };
        Self { rules, summary: AtomicU64::new(CLOSED), current: Mutex::new(current) }
    }

    pub fn state(&self) -> &'static str {
        match lock(&self.current).state {
            State::Closed(_) => "closed",
            State::Open { .. } => "open",
            State::HalfOpen { .. } => "half_open",
        }
    }

    #[inline]
    pub fn pass_if_closed(&self) -> Option<Pass<'_>> {
        let summary = self.summary.load(Relaxed);
        (summary & CLOSED != 0).then(|| self.pass(summary >> FLAG_BITS, 0))
    }

    /// Whether a good call changes nothing.
    #[inline]
    pub fn is_settled(&self) -> bool {
        self.summary.load(Relaxed) & SETTLED != 0
    }

    #[inline]
    pub fn stand_by(&self) -> Option<Standby<'_>> {
        Standby::if_idle(&self.summary)
    }

    pub fn pass_since(&self, standby: Standby<'_>) -> Pass<'_> {
        self.pass(standby.seen >> FLAG_BITS, 0)
    }

    pub fn admit(&self, now: Instant) -> (Option<Pass<'_>>, Change) {
        let mut current = lock(&self.current);
        let mut change = None;
        if matches!(current.state, State::Open { until } if now >= until) {
            self.enter(&mut current, State::HalfOpen { slots: Vec::new(), started: 0, passed: 0 });
            change = Some(Event::HalfOpened);
        }
        let trial = match &mut current.state {
            State::Closed(_) => 0,
            State::Open { .. } => return (None, change),
            State::HalfOpen { slots, started, passed } => {
                if slots.len() + *passed as usize >= self.rules.trials as usize {
                    let Some(overdue) = slots.iter().position(|&(_, end)| now >= end) else {
                        return (None, change);
                    };
                    slots.swap_remove(overdue);
                    change = Some(Event::TrialTimedOut);
                }
                *started += 1;
                slots.push((*started, later(now, self.rules.trial_timeout)));
                *started
            }
        };
        (Some(self.pass(current.epoch, trial)), change)
    }

    #[inline]
    fn pass(&self, epoch: u64, trial: u64) -> Pass<'_> {
        Pass { circuit: self, epoch, trial }
    }

    fn enter(&self, current: &mut Current, state: State) {
        *current = Current { state, epoch: current.epoch + 1 };
        self.summarize(current);
    }

    fn summarize(&self, current: &Current) {
        let flags = match &current.state {
            State::Closed(window) if window.is_settled(self.rules.window) => CLOSED | SETTLED,
            State::Closed(_) => CLOSED,
            _ => 0,
        };
        self.summary.store(current.epoch << FLAG_BITS | flags, Relaxed);
    }

    #[cold]
    fn free_slot(&self, epoch: u64, trial: u64) {
        let mut current = lock(&self.current);
        if current.epoch == epoch
            && let State::HalfOpen { slots, .. } = &mut current.state
        {
            slots.retain(|slot| slot.0 != trial);
        }
    }
}

impl Pass<'_> {
    pub fn record(self, outcome: Tally, call: &Call<'_>) -> Change {
        let (circuit, rules) = (self.circuit, &self.circuit.rules);
        let mut current = lock(&circuit.current);
        if current.epoch != self.epoch {
            return None;
        }
        let opens = match &mut current.state {
            State::Closed(window) => {
                window.record(outcome, rules.window, call);
                rules.are_broken_by(window.total)
            }
            State::HalfOpen { slots, passed, .. } if outcome.is_good() => {
                slots.retain(|slot| slot.0 != self.trial);
                *passed += 1;
                if *passed >= rules.trials {
                    circuit.enter(&mut current, State::Closed(Window::default()));
                    return Some(Event::Closed);
                }
                false
            }
            State::HalfOpen { .. } => true,
            State::Open { .. } => false,
        };
        if opens {
            circuit.enter(&mut current, State::Open { until: later(call.now(), rules.open_for) });
            return Some(Event::Opened);
        }
        circuit.summarize(&current);
        None
    }
}

impl Drop for Pass<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.trial != 0 {
            self.circuit.free_slot(self.epoch, self.trial);
        }
    }
}
