//! The recent outcomes on which a closed breaker decides.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::Call;

/// A window of time forgets in this many parts, so its memory does not grow with the calls.
const PARTS: u32 = 60;

#[derive(Clone, Copy)]
pub(super) enum Span {
    Calls(u32),
    Time(Duration),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub calls: u64,
    pub failed: u64,
    pub slow: u64,
}

impl Tally {
    pub fn is_good(&self) -> bool {
        self.failed == 0 && self.slow == 0
    }

    fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.failed += other.failed;
        self.slow += other.slow;
    }

    fn remove(&mut self, other: Self) {
        self.calls -= other.calls;
        self.failed -= other.failed;
        self.slow -= other.slow;
    }
}

#[derive(Default)]
pub(super) struct Window {
    /// Oldest first: single calls, or the calls of a part of the time with that part's start.
    parts: VecDeque<(Option<Instant>, Tally)>,
    pub total: Tally,
}

impl Window {
    pub fn record(&mut self, outcome: Tally, span: Span, call: &Call<'_>) {
        match span {
            Span::Calls(calls) => {
                if self.total.calls >= calls.into()
                    && let Some((_, oldest)) = self.parts.pop_front()
                {
                    self.total.remove(oldest);
                }
                self.parts.push_back((None, outcome));
            }
            Span::Time(length) => {
                let now = call.now();
                let age = |start: Option<Instant>| now.duration_since(start.unwrap_or(now));
                while let Some((_, old)) = self.parts.pop_front_if(|part| age(part.0) >= length) {
                    self.total.remove(old);
                }
                match self.parts.back_mut() {
                    Some((start, part)) if age(*start) <= length / PARTS => part.add(outcome),
                    _ => self.parts.push_back((Some(now), outcome)),
                }
            }
        }
        self.total.add(outcome);
    }

    /// Whether one more good call would leave it as it is.
    pub fn is_settled(&self, span: Span) -> bool {
        matches!(span, Span::Calls(calls) if self.total.calls == u64::from(calls))
            && self.total.is_good()
    }
}
