//! The changes that wait for one output, and which of them may be sent.

use std::collections::VecDeque;
use std::time::Instant;

use compact_str::CompactString;
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::{Batching, Change, Item};

/// Of each id, only the oldest change is ready or under way. So no retry can overtake or be
/// overtaken, within a request or across them, and other ids never wait for it.
pub(super) struct Queue {
    limits: Batching,
    ready: VecDeque<(Instant, Change)>,
    ready_size: Size,
    /// For each id that is ready or under way, its later changes.
    later: HashMap<CompactString, VecDeque<(Instant, Change)>>,
    held: Size,
    /// Nothing more will come for now, so waiting would fill no batch.
    pub is_draining: bool,
}

#[derive(Clone, Copy, Default)]
struct Size {
    items: usize,
    bytes: usize,
}

impl Size {
    fn of(change: &Change) -> Self {
        Self { items: change.items.len().max(1), bytes: change.items.iter().map(Item::bytes).sum() }
    }

    fn held_by(change: &Change) -> Self {
        let size = Self::of(change);
        Self { bytes: size.bytes + change.held_bytes, ..size }
    }

    fn plus(self, other: Self) -> Self {
        Self { items: self.items + other.items, bytes: self.bytes + other.bytes }
    }

    fn minus(self, other: Self) -> Self {
        Self { items: self.items - other.items, bytes: self.bytes - other.bytes }
    }
}

impl Queue {
    pub fn new(limits: Batching) -> Self {
        let (ready_size, held) = Default::default();
        let (ready, later) = Default::default();
        Self { limits, ready, ready_size, later, held, is_draining: false }
    }

    pub fn is_empty(&self) -> bool {
        self.held.items == 0
    }

    /// It holds a batch for each request and as many again.
    pub fn is_full(&self) -> bool {
        let batches = self.limits.concurrency.saturating_mul(2);
        self.held.items >= self.limits.items.saturating_mul(batches)
            || self.held.bytes >= self.limits.bytes.saturating_mul(batches)
    }

    pub fn push(&mut self, change: Change, now: Instant) {
        self.held = self.held.plus(Size::held_by(&change));
        match self.later.entry(change.id.clone()) {
            Entry::Occupied(mut later) => later.get_mut().push_back((now, change)),
            Entry::Vacant(free) => {
                free.insert(VecDeque::new());
                self.ready_size = self.ready_size.plus(Size::of(&change));
                self.ready.push_back((now, change));
            }
        }
    }

    /// The next batch, or else when one will be due.
    pub fn take(&mut self, now: Instant) -> Result<Vec<Change>, Option<Instant>> {
        let Batching { items, bytes, wait, .. } = self.limits;
        let due = self.ready.front().ok_or(None)?.0.checked_add(wait);
        let is_filled = self.ready_size.items >= items || self.ready_size.bytes >= bytes;
        if !(is_filled || self.is_draining || self.is_full() || due.is_some_and(|due| due <= now)) {
            return Err(due);
        }
        let (mut batch, mut size) = (Vec::new(), Size::default());
        while let Some((_, next)) = self.ready.front() {
            let grown = size.plus(Size::of(next));
            if !batch.is_empty() && (grown.items > items || grown.bytes > bytes) {
                break;
            }
            size = grown;
            batch.extend(self.ready.pop_front().map(|(_, change)| change));
        }
        self.ready_size = self.ready_size.minus(size);
        Ok(batch)
    }

    /// Lets the next change of each id follow.
    pub fn finish(&mut self, batch: &[Change]) {
        for change in batch.iter().rev() {
            self.held = self.held.minus(Size::held_by(change));
            match self.later.get_mut(change.id.as_str()).and_then(VecDeque::pop_front) {
                Some(next) => {
                    self.ready_size = self.ready_size.plus(Size::of(&next.1));
                    self.ready.push_front(next);
                }
                None => drop(self.later.remove(change.id.as_str())),
            }
        }
    }
}
