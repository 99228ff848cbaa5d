//! The results of one run, in the order in which they were stored.

use smol_str::SmolStr;

use crate::value::Value;

/// One result. Ids count from 1, so that 0 is "none" and a fresh table needs no writing.
#[derive(Clone)]
pub(crate) struct Entry {
    /// `None` once it was moved out.
    pub value: Option<Value>,
    pub made: Made,
    /// Among its object's results of its type. The last one's `next` is the first.
    previous: u32,
    next: u32,
}

/// The call that made a result. What the call read follows from this and the step's signature,
/// because results are only ever appended. So a run records nothing else for lineage.
#[derive(Clone, Copy)]
pub(crate) struct Made(u64);

// One word, so that it stays in a register on its way to the store, and a million stay small.
impl Made {
    pub const MOST_PRODUCTS: usize = 1 << 18;
    const MOST_ATTEMPTS: u32 = (1 << 12) - 1;
    const RECOVERED: u64 = 1 << 44;
    const FOLLOWS: u64 = 1 << 45;

    #[inline]
    pub fn new(object: u32, attempts: u32, recovered: bool) -> Self {
        let attempts = u64::from(attempts.min(Self::MOST_ATTEMPTS));
        Self(u64::from(object) | attempts << 32 | if recovered { Self::RECOVERED } else { 0 })
    }

    /// The same call, for a result after its first.
    pub fn following(self) -> Self {
        Self(self.0 | Self::FOLLOWS)
    }

    #[inline]
    pub fn with_product(self, product: usize) -> Self {
        Self(self.0 | (product as u64) << 46)
    }

    /// The result's step, type and name, as an index into the plan's products.
    pub fn product(self) -> usize {
        (self.0 >> 46) as usize
    }

    pub fn follows(self) -> bool {
        self.0 & Self::FOLLOWS != 0
    }

    #[inline]
    pub fn object(self) -> u32 {
        self.0 as u32
    }

    pub fn attempts(self) -> u16 {
        (self.0 >> 32) as u16 & Self::MOST_ATTEMPTS as u16
    }

    pub fn recovered(self) -> bool {
        self.0 & Self::RECOVERED != 0
    }
}

const FEW_SLOTS: usize = 16;

#[derive(Clone, Default)]
pub(crate) struct Store {
    entries: Vec<Entry>,
    /// For each slot (a type), the last id of each row. A row is an object, and with several
    /// objects one more row spans them all.
    last: Vec<u32>,
    rows: usize,
    /// The names that were given at run time, by id.
    names: Vec<(u32, SmolStr)>,
}

impl Store {
    pub const MOST: usize = u32::MAX as usize - 1;

    /// Makes room in an empty store.
    #[inline]
    pub fn prepare(&mut self, slots: usize, objects: usize, expected: usize) {
        self.rows = if objects > 1 { objects + 1 } else { 1 };
        self.entries = Vec::with_capacity(expected);
        // Zeroed memory is mapped only where it is used, but is slow to get in small amounts.
        self.last = match self.rows {
            1 if slots <= FEW_SLOTS => [0; FEW_SLOTS].to_vec(),
            rows => vec![0; slots * rows],
        };
    }

    #[inline]
    pub fn len(&self) -> u32 {
        self.entries.len() as u32
    }

    #[inline]
    pub fn entry(&self, id: u32) -> &Entry {
        &self.entries[id as usize - 1]
    }

    pub fn entry_mut(&mut self, id: u32) -> &mut Entry {
        &mut self.entries[id as usize - 1]
    }

    pub fn given_name(&self, id: u32) -> Option<&SmolStr> {
        self.names.binary_search_by_key(&id, |(id, _)| *id).ok().map(|at| &self.names[at].1)
    }

    #[inline]
    fn cell(&self, slot: u32, object: Option<u32>) -> usize {
        if self.rows <= 1 {
            return slot as usize;
        }
        let spanning = self.rows - 1;
        slot as usize * self.rows + object.map_or(spanning, |object| spanning.min(object as usize))
    }

    #[inline(always)]
    pub fn push(&mut self, value: Value, slot: u32, made: Made) {
        let id = self.len() + 1;
        let own = self.cell(slot, Some(made.object()));
        let previous = std::mem::replace(&mut self.last[own], id);
        if self.rows > 1 {
            let spanning = self.cell(slot, None);
            self.last[spanning] = id;
        }
        let next = match previous {
            0 => id,
            _ => std::mem::replace(&mut self.entry_mut(previous).next, id),
        };
        // The value comes last: an entry that had one would be built elsewhere and then moved.
        let entry = self.entries.push_mut(Entry { value: None, made, previous, next });
        std::mem::forget(entry.value.replace(value));
    }

    pub fn name_last(&mut self, name: SmolStr) {
        self.names.push((self.len(), name));
    }

    #[inline(always)]
    fn last_id(&self, slot: Option<u32>, object: Option<u32>) -> u32 {
        slot.and_then(|slot| self.last.get(self.cell(slot, object))).copied().unwrap_or(0)
    }

    /// The last result in a slot, of one object or of any.
    #[inline(always)]
    pub fn last(&self, slot: Option<u32>, object: Option<u32>) -> Option<&Entry> {
        self.entries.get((self.last_id(slot, object) as usize).wrapping_sub(1))
    }

    /// The ids of one object's results in a slot. Without an object, a stretch of ids that holds
    /// all results in the slot, among others.
    #[inline]
    pub fn ids(&self, slot: Option<u32>, object: Option<u32>) -> Ids<'_> {
        let (back, linked) = (self.last_id(slot, object), object.is_some() || self.rows == 1);
        let front = if linked && back != 0 { self.entry(back).next } else { 1 };
        Ids { store: self, front, back, linked }
    }
}

#[derive(Clone)]
pub(crate) struct Ids<'a> {
    store: &'a Store,
    front: u32,
    back: u32,
    linked: bool,
}

impl Iterator for Ids<'_> {
    type Item = u32;

    #[inline]
    fn next(&mut self) -> Option<u32> {
        let id = (self.front <= self.back).then_some(self.front)?;
        self.front = if self.linked && id < self.back { self.store.entry(id).next } else { id + 1 };
        Some(id)
    }
}

impl DoubleEndedIterator for Ids<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<u32> {
        let id = (self.front <= self.back).then_some(self.back)?;
        self.back = if self.linked { self.store.entry(id).previous } else { id - 1 };
        Some(id)
    }
}
