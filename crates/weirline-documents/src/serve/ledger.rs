//! Keeps loads until their outputs have answered, and then hands them to the queue.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::{End, Load, Queue, Served};
use crate::delivery::{Change, Receipts};
use crate::lock::lock;
use crate::run::{Appender, RunError, Stopper};

/// No more is taken while this much has not been settled.
const MOST_BYTES: usize = 48 << 20;
const MOST_LOADS: usize = 256;

pub(super) struct Ledger<T> {
    book: Mutex<Book<T>>,
    changed: Condvar,
}

struct Book<T> {
    /// By the ticket of their first passage, with how many answers each awaits.
    open: BTreeMap<u64, (Load<T>, usize)>,
    next_ticket: u64,
    answered: Vec<Load<T>>,
    /// Of all that has been entered and not settled.
    loads: usize,
    bytes: usize,
    is_closed: bool,
}

impl<T> Ledger<T> {
    pub fn new() -> Self {
        let (open, answered) = Default::default();
        let book = Book { open, next_ticket: 0, answered, loads: 0, bytes: 0, is_closed: false };
        Self { book: Mutex::new(book), changed: Condvar::new() }
    }

    /// Waits for room, and gives the ticket of its first passage. The others have those after it.
    pub fn enter(&self, load: Load<T>, awaited: usize) -> u64 {
        let mut book = self.wait_while(|book| book.bytes >= MOST_BYTES || book.loads >= MOST_LOADS);
        let first = book.next_ticket;
        book.next_ticket += load.passages.len() as u64;
        book.loads += 1;
        book.bytes += bytes(&load);
        match awaited {
            0 => book.answered.push(load),
            _ => drop(book.open.insert(first, (load, awaited))),
        }
        self.changed.notify_all();
        first
    }

    /// Settles what has been answered, until it is closed. One sync covers all that has gathered.
    pub fn keep(&self, files: &[Appender], queue: &impl Queue<Tag = T>) -> Result<(), RunError> {
        loop {
            let loads = std::mem::take(&mut self.wait_while(|it| it.answered.is_empty()).answered);
            if loads.is_empty() {
                return Ok(());
            }
            for file in files {
                file.sync().map_err(RunError::io("write", file.name()))?;
            }
            let (count, held) = (loads.len(), loads.iter().map(bytes).sum::<usize>());
            queue.settle(loads);
            let mut book = lock(&self.book);
            (book.loads, book.bytes) = (book.loads - count, book.bytes - held);
            self.changed.notify_all();
        }
    }

    /// Ends all waits. What has been answered is still settled.
    pub fn close(&self) {
        lock(&self.book).is_closed = true;
        self.changed.notify_all();
    }

    fn wait_while(&self, test: impl Fn(&Book<T>) -> bool) -> MutexGuard<'_, Book<T>> {
        let book = self.changed.wait_while(lock(&self.book), |it| !it.is_closed && test(it));
        book.unwrap_or_else(PoisonError::into_inner)
    }
}

fn bytes<T>(load: &Load<T>) -> usize {
    load.passages.iter().map(|passage| passage.record.body.len()).sum()
}

/// Takes the receipts of one output.
pub(super) struct Desk<T> {
    pub name: String,
    pub served: Arc<Served>,
    pub ledger: Arc<Ledger<T>>,
    pub stopper: Stopper,
}

impl<T: Send + 'static> Receipts for Desk<T> {
    fn settled(&self, changes: &[Change], refusals: Vec<Option<String>>) {
        let book = &mut *lock(&self.ledger.book);
        for (change, refusal) in changes.iter().zip(refusals) {
            let Some((&first, (load, awaited))) = book.open.range_mut(..=change.ticket).next_back()
            else {
                continue;
            };
            let passage = load.passages.get_mut((change.ticket - first) as usize);
            if let (Some(passage), Some(why)) = (passage, refusal)
                && !matches!(passage.end, End::Dead { .. })
            {
                let cause = self.served.file.redact(&format!("{} refused it: {why}", self.name));
                passage.end = End::at_outputs(cause);
            }
            *awaited -= 1;
            if *awaited == 0 {
                book.answered.extend(book.open.remove(&first).map(|(load, _)| load));
                self.ledger.changed.notify_all();
            }
        }
    }

    fn failed(&self, why: String) {
        let why = format!("cannot deliver to {}: {why}", self.name);
        self.stopper.end(Err(RunError::Undeliverable(why)));
    }
}

impl End {
    /// The end of a document that no stage is to blame for.
    pub fn at_outputs(cause: String) -> Self {
        Self::Dead { stage: "outputs".into(), cause }
    }
}
