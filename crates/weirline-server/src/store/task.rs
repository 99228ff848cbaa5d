//! A part at a station, with its lease, and all that can happen to it there.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weirline_documents::serve::{Answer, Change, File, Part};

/// Of one document.
pub(crate) const MOST_FILES: usize = 1000;

/// What is stored of a task beside its columns.
#[derive(Serialize, Deserialize)]
pub(crate) struct Notes {
    /// Of its document, or of the parent if it is a child.
    pub id: String,
    pub part: Part,
    /// The workers that have had their turn in a pool.
    pub done_by: Vec<String>,
    /// How often it has been taken back from a worker.
    pub turn: u32,
    /// The keys and JSON values that Hydra's stages leave for each other.
    pub metadata: Vec<(String, String)>,
}

impl Notes {
    pub(super) fn new(id: &str, part: Part) -> Self {
        Self { id: id.to_owned(), part, done_by: Vec::new(), turn: 0, metadata: Vec::new() }
    }
}

/// Names a task until it is taken back from a worker or leaves its station. With `claim`, it names
/// one lease.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Handle {
    pub task: i64,
    pub turn: u32,
    pub claim: Option<u32>,
}

impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.task, self.turn)?;
        self.claim.map_or(Ok(()), |claim| write!(f, "-{claim}"))
    }
}

impl FromStr for Handle {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut numbers = text.splitn(3, '-');
        let mut next = || numbers.next();
        let (task, turn) =
            (next().unwrap_or_default().parse()?, next().unwrap_or_default().parse()?);
        Ok(Self { task, turn, claim: next().map(str::parse).transpose()? })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum State {
    /// Behind an earlier version of its id.
    Held,
    Offered,
    Leased {
        worker: String,
        until: i64,
    },
    /// After a failure.
    Resting {
        until: i64,
    },
    Answered,
}

/// An open task.
pub(crate) struct Task {
    pub sequence: i64,
    pub version: u32,
    pub stage: String,
    pub is_pool: bool,
    /// Failures and lapsed leases since a worker was last done with it.
    pub attempts: u32,
    /// The length of its lease in milliseconds.
    pub term: i64,
    pub notes: Notes,
    /// The store's time.
    pub now: i64,
    pub(super) number: i64,
    pub(super) pipeline: i64,
    /// The first task of its entry, and how many that has.
    pub(super) siblings: (i64, i64),
    pub(super) state: State,
    pub(super) claims: u32,
    pub(super) has_lapsed: bool,
    /// It was claimed with others, so it may not be why its worker died.
    pub(super) has_company: bool,
    pub(super) stored_notes: Vec<u8>,
    pub(super) answer: Option<Answer>,
    pub(super) new_files: Vec<(i64, Vec<u8>)>,
}

impl Task {
    pub fn handle(&self) -> Handle {
        Handle { task: self.number, turn: self.notes.turn, claim: Some(self.claims) }
    }

    /// Whether `handle` still names it. A lease that has run out is over, even before it is taken back.
    pub(super) fn answers_to(&self, handle: Handle) -> bool {
        handle.turn == self.notes.turn
            && match self.state {
                State::Leased { until, .. } => {
                    until > self.now && handle.claim.is_none_or(|it| it == self.claims)
                }
                State::Answered => false,
                _ => handle.claim.is_none(),
            }
    }

    /// The worker that has it.
    pub fn holder(&self) -> Option<&str> {
        if let State::Leased { worker, .. } = &self.state { Some(worker) } else { None }
    }

    /// Whether it waits behind an earlier version of its id. It can then be edited, but not ended.
    pub fn is_held(&self) -> bool {
        self.state == State::Held
    }

    /// Starts its lease over.
    pub fn extend(&mut self) {
        if let State::Leased { until, .. } = &mut self.state {
            *until = self.now.saturating_add(self.term);
        }
    }

    /// Keeps it from all claims for at least this long. Unless it is leased, `worker` gets it.
    pub fn keep(&mut self, worker: &str, length: Duration) {
        let worker = self.holder().unwrap_or(worker).to_owned();
        self.term = self.term.max(millis(length));
        self.state = State::Leased { worker, until: self.now.saturating_add(self.term) };
    }

    /// Ends a worker's turn. From a `remote` stage it goes on; in a pool it waits for the others.
    pub fn done(&mut self, worker: &str, change: Change) -> Result<(), String> {
        if !self.is_pool {
            return self.finish(worker, change, Answer::Done);
        }
        self.notes.part.save(worker, &change)?;
        self.notes.part.pass(worker);
        if self.holder() == Some(worker) {
            self.notes.done_by.push(worker.to_owned());
            (self.state, self.attempts, self.has_lapsed) = (State::Offered, 0, false);
        }
        Ok(())
    }

    /// Ends its stay at the station. `answer` gets what is left to apply of `change`.
    pub fn finish(
        &mut self,
        worker: &str,
        mut change: Change,
        answer: impl FnOnce(Change) -> Answer,
    ) -> Result<(), String> {
        if self.is_held() {
            return Err("an earlier version of its id has to finish first".into());
        }
        // The answer of a `remote` stage is that stage's own result. All else is the worker's.
        if self.is_pool || worker != self.stage {
            self.notes.part.save(worker, &std::mem::take(&mut change))?;
            self.notes.part.pass(worker);
        }
        self.end(answer(change));
        Ok(())
    }

    /// Offers it again after a rest, unless the failure is lasting or its attempts are used up.
    /// One that is held has had no attempt, and stays as it is.
    pub fn fail(&mut self, cause: &str, is_lasting: bool) {
        if self.is_held() {
            return;
        }
        let (worker, patience) =
            (self.holder().unwrap_or_default().to_owned(), self.notes.part.patience);
        self.take_back();
        if is_lasting || self.attempts >= patience.attempts {
            let by = if self.is_pool && !worker.is_empty() {
                format!("`{worker}`: ")
            } else {
                String::new()
            };
            let after = if self.attempts > 1 {
                format!("after {} attempts: ", self.attempts)
            } else {
                String::new()
            };
            return self.end(Answer::Failed(format!("{by}{after}{cause}")));
        }
        self.state =
            State::Resting { until: self.now.saturating_add(millis(patience.rest(self.attempts))) };
    }

    /// Gives it back untried.
    pub fn release(&mut self) {
        if self.holder().is_some() {
            self.state = State::Offered;
        }
    }

    /// Attaches a file, in place of any with its name.
    pub fn attach(&mut self, file: File, content: Vec<u8>) {
        self.detach(&file.name);
        self.new_files.push((file.key, content));
        self.notes.part.files.push(file);
    }

    /// Refuses a file that would be one too many.
    pub fn check_room(&self, name: &str) -> Result<(), String> {
        match self.notes.part.files.iter().filter(|it| it.name != name).count() < MOST_FILES {
            true => Ok(()),
            false => Err(format!("a document may have {MOST_FILES} files")),
        }
    }

    /// Whether it had a file of this name.
    pub fn detach(&mut self, name: &str) -> bool {
        self.notes.part.files.extract_if(.., |file| file.name == name).count() > 0
    }

    /// Its lease or its rest is over.
    pub(super) fn lapse(&mut self) {
        if let State::Leased { worker, .. } = std::mem::replace(&mut self.state, State::Offered) {
            self.take_back();
            self.has_lapsed = true;
            if self.attempts >= self.notes.part.patience.attempts && !self.has_company {
                let attempts = self.attempts;
                self.end(Answer::Failed(format!(
                    "the lease of `{worker}` ran out at attempt {attempts}; the document may crash \
                     that worker, or need a longer lease"
                )));
            }
        }
    }

    fn take_back(&mut self) {
        (self.attempts, self.notes.turn) = (self.attempts + 1, self.notes.turn.wrapping_add(1));
    }

    fn end(&mut self, answer: Answer) {
        (self.state, self.answer) = (State::Answered, Some(answer));
    }
}

pub(super) fn millis(length: Duration) -> i64 {
    length.as_millis().try_into().unwrap_or(i64::MAX)
}
