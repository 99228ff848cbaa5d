//! Settles the fates of source documents once their outputs have answered.

use std::sync::{Arc, Mutex};

use compact_str::CompactString;
use hashbrown::HashMap;

use super::fates::{Fates, Origin};
use super::output::Rejects;
use super::{Counts, RunError, Stopper};
use crate::PipelineFile;
use crate::delivery::{Change, Receipts};
use crate::lock::lock;

/// Learns the final fate of each source document, in no set order.
pub(super) trait Watcher: Send + 'static {
    /// `id` is the one under which services have it or its children, if it got so far.
    fn settled(&mut self, origin: &Origin<'_>, id: Option<&str>, ending: Ending);

    /// Asked once, when all that was read is settled: the ids to delete, with their children.
    fn vanished(&mut self) -> Result<Vec<String>, RunError>;

    /// Every service has accepted the delete of a vanished id.
    fn deleted(&mut self, id: &str);
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Delivered,
    Discarded,
    Rejected,
}

/// A source document on its way.
pub(super) struct Entry {
    /// None for the delete of a vanished one.
    origin: Option<Origin<'static>>,
    id: Option<CompactString>,
    /// Its fate and what it adds to the counts, if no output refuses it.
    ending: Ending,
    counts: Counts,
    /// How many outputs have yet to answer.
    awaited: usize,
    refusal: Option<String>,
}

impl Entry {
    /// One that went to no output, and that its block has counted.
    pub fn counted(origin: Origin<'_>, ending: Ending) -> Self {
        Self { ending, ..Self::awaiting(origin, None, Counts::default(), 0) }
    }

    pub fn awaiting(
        origin: Origin<'_>,
        id: Option<CompactString>,
        counts: Counts,
        awaited: usize,
    ) -> Self {
        let ending = if counts.delivered > 0 { Ending::Delivered } else { Ending::Discarded };
        Self { origin: Some(origin.into_owned()), id, ending, counts, awaited, refusal: None }
    }

    pub fn vanished(id: String, awaited: usize) -> Self {
        let (ending, counts) = (Ending::Delivered, Counts::default());
        Self { origin: None, id: Some(id.into()), ending, counts, awaited, refusal: None }
    }
}

pub(super) struct Ledger {
    file: Arc<PipelineFile>,
    rejects: Arc<Mutex<Rejects>>,
    stopper: Stopper,
    book: Mutex<Book>,
}

#[derive(Default)]
struct Book {
    open: HashMap<u64, Entry>,
    next_ticket: u64,
    counts: Counts,
    watcher: Option<Box<dyn Watcher>>,
}

impl Ledger {
    pub fn new(
        file: Arc<PipelineFile>,
        rejects: Arc<Mutex<Rejects>>,
        stopper: Stopper,
        watcher: Option<Box<dyn Watcher>>,
    ) -> Self {
        Self { file, rejects, stopper, book: Mutex::new(Book { watcher, ..Book::default() }) }
    }

    /// Gives the ticket of the first. The others have those after it.
    pub fn enter(&self, entries: Vec<Entry>) -> u64 {
        let mut book = lock(&self.book);
        let first = book.next_ticket;
        book.next_ticket += entries.len() as u64;
        for (ticket, entry) in (first..).zip(entries) {
            match entry.awaited {
                0 => book.close(&entry),
                _ => drop(book.open.insert(ticket, entry)),
            }
        }
        first
    }

    pub fn vanished(&self) -> Result<Vec<String>, RunError> {
        lock(&self.book).watcher.as_mut().map_or(Ok(Vec::new()), |watcher| watcher.vanished())
    }

    /// Of the documents that their blocks have not counted.
    pub fn counts(&self) -> Counts {
        lock(&self.book).counts
    }

    fn settle(
        &self,
        name: &str,
        changes: &[Change],
        refusals: Vec<Option<String>>,
    ) -> Result<(), RunError> {
        let (mut book, mut refused) = (lock(&self.book), Fates::default());
        let mut undeleted = None;
        for (change, refusal) in changes.iter().zip(refusals) {
            let Some(entry) = book.open.get_mut(&change.ticket) else { continue };
            if let (None, Some(why)) = (&entry.refusal, refusal) {
                entry.refusal = Some(self.file.redact(&format!("{name} refused it: {why}")));
            }
            entry.awaited -= 1;
            if entry.awaited > 0 {
                continue;
            }
            let Some(mut entry) = book.open.remove(&change.ticket) else { continue };
            match (entry.refusal.take(), &entry.origin) {
                (None, _) => {}
                (Some(cause), Some(origin)) => {
                    refused.note(origin, Err(cause));
                    let children_rejected = entry.counts.children();
                    entry.counts = Counts { rejected: 1, children_rejected, ..Counts::default() };
                    entry.ending = Ending::Rejected;
                }
                (Some(cause), None) => {
                    undeleted = Some(format!("cannot delete `{}`: {cause}", change.id));
                    continue;
                }
            }
            book.close(&entry);
        }
        lock(&self.rejects).append(&mut refused)?;
        undeleted.map_or(Ok(()), |why| Err(RunError::Undeliverable(why)))
    }
}

impl Book {
    fn close(&mut self, entry: &Entry) {
        self.counts += entry.counts;
        let Some(watcher) = &mut self.watcher else { return };
        match (&entry.origin, entry.id.as_deref()) {
            (Some(origin), id) => watcher.settled(origin, id, entry.ending),
            (None, id) => watcher.deleted(id.unwrap_or_default()),
        }
    }
}

/// Takes the receipts of the output with this name.
pub(super) struct Desk(pub String, pub Arc<Ledger>);

impl Receipts for Desk {
    fn settled(&self, changes: &[Change], refusals: Vec<Option<String>>) {
        if let Err(error) = self.1.settle(&self.0, changes, refusals) {
            self.1.stopper.end(Err(error));
        }
    }

    fn failed(&self, why: String) {
        let why = format!("cannot deliver to {}: {why}", self.0);
        self.1.stopper.end(Err(RunError::Undeliverable(why)));
    }
}
