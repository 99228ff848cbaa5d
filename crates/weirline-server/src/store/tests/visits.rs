//! The model of one part's stay at a station.

use weirline_documents::serve::{Answer, Change};

use super::legs::{ATTEMPTS, REST_MS};
use super::*;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    Done,
    Processed,
    Discard,
    Fail,
    FailForGood,
    Release,
    Extend,
    Save,
    Attach,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    Waiting,
    Leased { handle: Handle, until: i64, has_company: bool },
    Resting { until: i64 },
    Answered,
}

#[derive(Debug, PartialEq)]
pub struct Visit {
    step: Step,
    attempts: u32,
    has_lapsed: bool,
    done_by: Vec<String>,
}

impl Verdict {
    pub const ALL: [Self; 9] = {
        use Verdict::*;
        [Done, Processed, Discard, Fail, FailForGood, Release, Extend, Save, Attach]
    };

    /// Whether the store took it.
    pub fn give(self, bench: &Bench, worker: &'static str, handle: Handle) -> bool {
        bench.answer(handle, move |task| match self {
            Self::Done => task.done(worker, edit(worker)).unwrap(),
            Self::Processed => task.finish(worker, edit(worker), Answer::Done).unwrap(),
            Self::Discard => task.finish(worker, Change::default(), |_| Answer::Discard).unwrap(),
            Self::Fail | Self::FailForGood => task.fail("no luck", self == Self::FailForGood),
            Self::Release => task.release(),
            Self::Extend => task.extend(),
            Self::Save => task.notes.part.save(worker, &edit("saved")).unwrap(),
            Self::Attach => task.attach(File::new("made".into(), None, 1, 0), vec![1]),
        })
    }
}

/// Sets `field` to true.
fn edit(field: &str) -> Change {
    let (mut change, value) = (Change::default(), weirline_documents::Value::from_json("true"));
    change.edit(&weirline_documents::FieldPath::key(field), Some(&value.unwrap()));
    change
}

impl Visit {
    pub fn new(is_wanted: bool) -> Self {
        let step = if is_wanted { Step::Waiting } else { Step::Answered };
        Self { step, attempts: 0, has_lapsed: false, done_by: Vec::new() }
    }

    pub fn is_open(&self) -> bool {
        self.step != Step::Answered
    }

    pub fn is_leased(&self) -> bool {
        matches!(self.step, Step::Leased { .. })
    }

    pub fn is_for(&self, worker: &str) -> bool {
        self.step == Step::Waiting && !self.done_by.iter().any(|it| it == worker)
    }

    pub fn answers_to(&self, given: Handle, now: i64) -> bool {
        matches!(self.step, Step::Leased { handle, until, .. } if handle == given && until > now)
    }

    pub fn lease(&mut self, worker: &str, task: &Task, has_company: bool) {
        assert!(self.is_for(worker), "{self:?} was leased to `{worker}`");
        assert!(!(self.has_lapsed && has_company), "one that has lapsed goes alone");
        assert_eq!(task.attempts, self.attempts);
        self.step = Step::Leased { handle: task.handle(), until: task.now + LEASE_MS, has_company };
    }

    pub fn answer(&mut self, worker: &str, verdict: Verdict, now: i64) {
        match verdict {
            // Only `w` claims at the `remote` stage, and only others in the pool.
            Verdict::Done if worker != "w" => {
                self.done_by.push(worker.into());
                (self.step, self.attempts, self.has_lapsed) = (Step::Waiting, 0, false);
            }
            Verdict::Fail if self.attempts + 1 < ATTEMPTS => {
                self.attempts += 1;
                self.step = Step::Resting { until: now + REST_MS };
            }
            Verdict::Release => self.step = Step::Waiting,
            Verdict::Extend => {
                if let Step::Leased { until, .. } = &mut self.step {
                    *until = now + LEASE_MS;
                }
            }
            Verdict::Save | Verdict::Attach => {}
            _ => self.step = Step::Answered,
        }
    }

    pub fn lapse(&mut self, now: i64) {
        match self.step {
            Step::Resting { until } if until <= now => self.step = Step::Waiting,
            Step::Leased { until, has_company, .. } if until <= now => {
                (self.attempts, self.has_lapsed) = (self.attempts + 1, true);
                let is_over = self.attempts >= ATTEMPTS && !has_company;
                self.step = if is_over { Step::Answered } else { Step::Waiting };
            }
            _ => {}
        }
    }
}
