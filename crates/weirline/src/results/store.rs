//! The results of one run, in the order in which they were stored.

use smol_str::SmolStr;

use crate::value::Value;

/// One result. Ids count from 1, so that 0 is "none" and a fresh table needs no writing.
#[derive(Clone)]
pub(crate) struct Entry {
    /// `None` once it was moved out.
    pub value: Option<Value>,
    /// Its step, type and name, as an index into the plan's products.
    pub product: u32,
    pub made: Made,
    previous: u32,
    next: u32,
}

/// The call that made a result. What the call read follows from this and the step's signature,
/// because results are only ever appended. So a run records nothing else for lineage.
#[derive(Clone, Copy)]
pub(crate) struct Made {
    pub object: u32,
    /// How many of the run's results the call could see.
    pub horizon: u32,
    pub attempts: u16,
    pub recovered: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Store {
    entries: Vec<Entry>,
    /// For each slot (a type), the first and last id of each row. A row is an object, and with
    /// several objects one more row spans them all.
    ends: Vec<[u32; 2]>,
    rows: usize,
    /// The names that were given at run time, by id.
    names: Vec<(u32, SmolStr)>,
}

impl Store {
    pub const MOST: usize = u32::MAX as usize - 1;

    #[inline]
    pub fn new(slots: usize, objects: usize, expected: usize) -> Self {
        let rows = if objects > 1 { objects + 1 } else { 1 };
        let (entries, ends) = (Vec::with_capacity(expected), vec![[0; 2]; slots * rows]);
        Self { entries, ends, rows, names: Vec::new() }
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
        let spanning = self.rows.saturating_sub(1);
        slot as usize * self.rows + object.map_or(spanning, |object| spanning.min(object as usize))
    }

    #[inline]
    pub fn push(
        &mut self,
        value: Value,
        name: Option<SmolStr>,
        slot: u32,
        product: u32,
        made: Made,
    ) {
        let id = self.len() + 1;
        let previous = self.append(slot, Some(made.object), id);
        if previous != 0 {
            self.entry_mut(previous).next = id;
        }
        if self.rows > 1 {
            self.append(slot, None, id);
        }
        self.entries.push(Entry { value: Some(value), product, made, previous, next: 0 });
        if let Some(name) = name {
            self.names.push((id, name));
        }
    }

    #[inline]
    fn append(&mut self, slot: u32, object: Option<u32>, id: u32) -> u32 {
        let cell = self.cell(slot, object);
        let [first, last] = &mut self.ends[cell];
        if *first == 0 {
            *first = id;
        }
        std::mem::replace(last, id)
    }

    /// The ids of one object's results in a slot. Without an object, a stretch of ids that holds
    /// all results in the slot, among others.
    #[inline]
    pub fn ids(&self, slot: Option<u32>, object: Option<u32>) -> Ids<'_> {
        let ends = slot.and_then(|slot| self.ends.get(self.cell(slot, object)));
        let [front, back] = ends.copied().unwrap_or_default();
        Ids { store: self, front, back, linked: object.is_some() || self.rows == 1 }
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
        let id = self.front;
        if id == 0 || id > self.back {
            return None;
        }
        self.front = if self.linked { self.store.entry(id).next } else { id + 1 };
        Some(id)
    }
}

impl DoubleEndedIterator for Ids<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<u32> {
        let id = self.back;
        if self.front == 0 || self.front > id {
            return None;
        }
        self.back = if self.linked { self.store.entry(id).previous } else { id - 1 };
        Some(id)
    }
}
