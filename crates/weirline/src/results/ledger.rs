//! The results of several runs in a row, for inheritance and lineage.

use std::any::TypeId;

use foldhash::HashMap;
use smol_str::SmolStr;

use super::output::Run;
use super::store::Entry;
use crate::{PipelineTag, Uid};

/// Results of finished runs, oldest first. It is flat, so that neither a look-up nor a drop goes
/// through the generations one by one.
#[derive(Clone, Default)]
pub(crate) struct Ledger {
    pub records: Vec<Record>,
    pub generations: Vec<Generation>,
    all: ByType,
    by_object: HashMap<Uid, ByType>,
}

type ByType = Vec<(TypeId, Vec<usize>)>;

#[derive(Clone)]
pub(crate) struct Record {
    pub entry: Entry,
    pub given_name: Option<SmolStr>,
    pub object: Uid,
    pub generation: usize,
    /// How many records the call that made it could see.
    pub horizon: usize,
}

#[derive(Clone)]
pub(crate) struct Generation {
    pub tag: PipelineTag,
    /// The index of its first record.
    pub start: usize,
}

impl Ledger {
    pub fn append(&mut self, run: &Run, tag: PipelineTag) {
        let (generation, start) = (self.generations.len(), self.records.len());
        let mut horizon = start;
        for id in 1..=run.store.len() {
            let entry = run.store.entry(id).clone();
            if !entry.made.follows() {
                horizon = self.records.len();
            }
            let object = run.objects.uid(entry.made.object()).clone();
            let ty = tag.plan().products[entry.made.product()].ty.id;
            for lists in [&mut self.all, self.by_object.entry(object.clone()).or_default()] {
                match lists.iter_mut().find(|(other, _)| *other == ty) {
                    Some((_, list)) => list.push(self.records.len()),
                    None => lists.push((ty, vec![self.records.len()])),
                }
            }
            let given_name = run.store.given_name(id).cloned();
            self.records.push(Record { entry, given_name, object, generation, horizon });
        }
        if self.records.len() > start {
            self.generations.push(Generation { tag, start });
        }
    }

    /// The ledger's own copy of `uid`, if that object has results.
    pub fn object(&self, uid: &Uid) -> Option<&Uid> {
        self.by_object.get_key_value(uid).map(|(uid, _)| uid)
    }

    fn lists(&self, object: Option<&Uid>) -> &[(TypeId, Vec<usize>)] {
        object.map_or(Some(&self.all), |uid| self.by_object.get(uid)).map_or(&[], Vec::as_slice)
    }

    /// The records of one type, of one object or of all.
    pub fn of_type(&self, object: Option<&Uid>, ty: TypeId) -> &[usize] {
        let list = self.lists(object).iter().find(|(other, _)| *other == ty);
        list.map_or(&[], |(_, list)| list)
    }

    /// The records of every type, of one object or of all.
    pub fn of_any_type(&self, object: Option<&Uid>) -> Vec<usize> {
        let mut all = Vec::from_iter(self.lists(object).iter().flat_map(|(_, list)| list).copied());
        all.sort_unstable();
        all
    }
}
