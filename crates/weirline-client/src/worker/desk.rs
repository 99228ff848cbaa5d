//! The documents that a worker has in hand, and the answers that it has yet to send.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use super::pace::Pace;
use super::stages::{Limits, Slot};
use crate::wire::{Answer, Leased, Verdict};

/// A document that has not been begun after so long is released, for other workers to take.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub(super) struct Desk {
    waiting: VecDeque<Waiting>,
    /// One that has been tried before. It may be what kills the process, which would cost all others
    /// in hand an attempt, so it runs with none.
    suspect: Option<Waiting>,
    running: HashMap<u64, Running>,
    calls: u64,
    /// Calls that have been answered for, and have not returned.
    stuck: usize,
    /// Those of the latest call.
    limits: Limits,
    pace: Pace,
    pub answers: VecDeque<Answer>,
}

struct Waiting {
    leased: Leased,
    slot: Slot,
    since: Instant,
    renewal: Renewal,
}

struct Running {
    lease: String,
    is_suspect: bool,
    started: Instant,
    timeout: Duration,
    renewal: Renewal,
}

/// A document on which the stage is to run now.
pub(super) struct Job {
    pub call: u64,
    pub leased: Leased,
    /// It holds a stage.
    pub slot: Slot,
    pub deadline: Instant,
}

struct Renewal {
    last: Instant,
    every: Duration,
}

impl Renewal {
    /// Starts over if it is.
    fn is_due(&mut self, now: Instant) -> bool {
        let is_due = now.saturating_duration_since(self.last) >= self.every;
        if is_due {
            self.last = now;
        }
        is_due
    }
}

impl Desk {
    pub fn new(batch: usize, limits: Limits) -> Self {
        Self {
            waiting: VecDeque::new(),
            suspect: None,
            running: HashMap::new(),
            calls: 0,
            stuck: 0,
            limits,
            pace: Pace::new(batch),
            answers: VecDeque::new(),
        }
    }

    pub fn is_clear(&self) -> bool {
        self.suspect.is_none() && !self.has_others()
    }

    pub fn is_running(&self) -> bool {
        !self.running.is_empty()
    }

    fn has_others(&self) -> bool {
        !(self.waiting.is_empty() && self.running.is_empty() && self.answers.is_empty())
    }

    /// How many documents to claim now, if any.
    pub fn room(&self) -> Option<usize> {
        if self.suspect.is_some() || self.running.values().any(|call| call.is_suspect) {
            return None;
        }
        let lanes = self.limits.running.min(self.limits.with_stuck.saturating_sub(self.stuck));
        self.pace.room(lanes, self.running.len(), self.waiting.len())
    }

    pub fn add(&mut self, claimed: Vec<(Leased, Slot)>) {
        let (now, mut fresh, mut given_back) = (Instant::now(), 0, 0);
        for (leased, slot) in claimed {
            let renewal = Renewal { last: now, every: Duration::from_millis(leased.lease_ms / 3) };
            let waiting = Waiting { leased, slot, since: now, renewal };
            if waiting.leased.attempt <= 1 {
                fresh += 1;
                self.waiting.push_back(waiting);
            } else if self.suspect.is_none() {
                self.suspect = Some(waiting);
            } else {
                given_back += 1;
                self.release(waiting.leased.lease);
            }
        }
        self.pace.note_claim(fresh, given_back);
    }

    /// The next document, if it is its turn. `is_settled` says that no request is under way.
    pub fn begin(&mut self, is_settled: bool) -> Option<Job> {
        loop {
            let is_suspect = is_settled && !self.has_others();
            let next = if is_suspect { self.suspect.as_ref() } else { self.waiting.front() }?;
            let timeout = match next.slot.get()? {
                Ok(prepared) => {
                    self.limits = prepared.limits;
                    let running = self.running.len();
                    if running >= self.limits.running
                        || running + self.stuck >= self.limits.with_stuck
                    {
                        return None;
                    }
                    Ok(prepared.timeout)
                }
                Err(cause) => Err(cause.clone()),
            };
            let Waiting { leased, slot, renewal, .. } =
                if is_suspect { self.suspect.take() } else { self.waiting.pop_front() }?;
            match timeout {
                Ok(timeout) => {
                    let (lease, started) = (leased.lease.clone(), Instant::now());
                    self.calls += 1;
                    let running = Running { lease, is_suspect, started, timeout, renewal };
                    self.running.insert(self.calls, running);
                    return Some(Job {
                        call: self.calls,
                        leased,
                        slot,
                        deadline: started + timeout,
                    });
                }
                Err(cause) => self.answers.push_back(Answer::failure(leased.lease, cause, true)),
            }
        }
    }

    /// Takes the answer of a call, unless one has been given for it.
    pub fn end(&mut self, call: u64, answer: Answer) {
        match self.running.remove(&call) {
            Some(running) => {
                self.pace.note_call(running.started.elapsed());
                self.answers.push_back(answer);
            }
            None => self.stuck = self.stuck.saturating_sub(1),
        }
    }

    /// Fails the calls that have outlasted their timeout, and releases what has waited too long.
    pub fn sweep(&mut self) {
        let now = Instant::now();
        for (_, call) in self.running.extract_if(|_, call| now > call.started + call.timeout) {
            let cause = timed_out(call.timeout);
            tracing::warn!("{cause}");
            self.stuck += 1;
            self.answers.push_back(Answer::failure(call.lease, cause, false));
        }
        while let Some(stale) = self.waiting.pop_front_if(|it| now > it.since + LONGEST_WAIT) {
            self.pace.start_over();
            self.release(stale.leased.lease);
        }
        if self.stuck >= self.limits.with_stuck
            && let Some(suspect) = self.suspect.take()
        {
            self.release(suspect.leased.lease);
        }
    }

    /// The extensions that are due, up to `most`.
    pub fn extensions(&mut self, most: usize) -> Vec<Answer> {
        let now = Instant::now();
        let running = self.running.values_mut().map(|it| (&it.lease, &mut it.renewal));
        let waiting = self.suspect.iter_mut().chain(&mut self.waiting);
        let leases = running.chain(waiting.map(|it| (&it.leased.lease, &mut it.renewal)));
        let due = leases.filter_map(|(lease, renewal)| renewal.is_due(now).then_some(lease));
        due.take(most).map(|lease| Answer::new(lease.clone(), Verdict::Extend)).collect()
    }

    /// Does no more for leases that have ended.
    pub fn forget(&mut self, ended: &HashSet<String>) {
        self.waiting.retain(|it| !ended.contains(&it.leased.lease));
        self.suspect.take_if(|it| ended.contains(&it.leased.lease));
        for call in self.running.values_mut().filter(|call| ended.contains(&call.lease)) {
            call.renewal.every = Duration::MAX;
        }
    }

    pub fn release_waiting(&mut self) {
        while let Some(waiting) = self.waiting.pop_front().or_else(|| self.suspect.take()) {
            self.release(waiting.leased.lease);
        }
    }

    pub fn release_running(&mut self) {
        for call in std::mem::take(&mut self.running).into_values() {
            self.stuck += 1;
            self.release(call.lease);
        }
    }

    fn release(&mut self, lease: String) {
        self.answers.push_back(Answer::new(lease, Verdict::Release));
    }
}

pub(super) fn timed_out(timeout: Duration) -> String {
    format!("the stage timed out after {timeout:?}")
}
