//! The results of several runs in a row, for inheritance and lineage.

use std::any::TypeId;
use std::sync::Arc;

use foldhash::HashMap;
use smol_str::SmolStr;

use super::output::Run;
use super::store::Entry;
use crate::{PipelineTag, Uid};

/// Results of finished runs, oldest first, in pages that ledgers share. Each page is more than
/// twice the size of the next, so there are few, however many generations they hold.
#[derive(Clone, Default)]
pub(crate) struct Ledger(Vec<Arc<Page>>);

#[derive(Clone, Default)]
struct Page {
    /// The index of its first record.
    start: usize,
    records: Vec<Record>,
    all: ByType,
    by_object: HashMap<Uid, ByType>,
}

type ByType = Vec<(TypeId, Vec<usize>)>;

#[derive(Clone)]
pub(crate) struct Record {
    pub entry: Entry,
    pub given_name: Option<SmolStr>,
    pub object: Uid,
    pub tag: Arc<PipelineTag>,
    /// The index of its run's first record.
    pub run_start: usize,
    /// How many records the call that made it could see.
    pub horizon: usize,
}

impl Page {
    fn push(&mut self, record: Record) {
        let index = self.start + self.records.len();
        let ty = record.tag.plan().products[record.entry.made.product()].ty.id;
        for lists in [&mut self.all, self.by_object.entry(record.object.clone()).or_default()] {
            match lists.iter_mut().find(|(other, _)| *other == ty) {
                Some((_, list)) => list.push(index),
                None => lists.push((ty, vec![index])),
            }
        }
        self.records.push(record);
    }

    fn lists(&self, object: Option<&Uid>) -> &[(TypeId, Vec<usize>)] {
        object.map_or(Some(&self.all), |uid| self.by_object.get(uid)).map_or(&[], Vec::as_slice)
    }
}

impl Ledger {
    pub fn empty() -> &'static Self {
        static EMPTY: Ledger = Ledger(Vec::new());
        &EMPTY
    }

    /// This ledger, followed by the results of `run`.
    pub fn followed_by(&self, run: &Run) -> Self {
        let (mut pages, mut page) = (self.0.clone(), self.next_page(run, run.store.len()));
        while let Some(before) = pages.pop_if(|last| last.records.len() <= 2 * page.records.len()) {
            let newer = std::mem::replace(&mut page, Arc::unwrap_or_clone(before));
            newer.records.into_iter().for_each(|record| page.push(record));
        }
        if !page.records.is_empty() {
            pages.push(Arc::new(page));
        }
        Self(pages)
    }

    /// The same with only the first results, for a short look: it spends no time on merging pages.
    pub fn followed_by_first(&self, run: &Run, results: u32) -> Self {
        Self(self.0.iter().cloned().chain([Arc::new(self.next_page(run, results))]).collect())
    }

    fn next_page(&self, run: &Run, results: u32) -> Page {
        let run_start = self.len();
        let (mut page, mut horizon) = (Page { start: run_start, ..Page::default() }, run_start);
        let tag = Arc::new(run.tag.fixed());
        for id in 1..=results {
            let entry = run.store.entry(id).clone();
            if !entry.made.follows() {
                horizon = run_start + page.records.len();
            }
            let object = run.objects.uid(entry.made.object()).clone();
            let given_name = run.store.given_name(id).cloned();
            page.push(Record { entry, given_name, object, tag: tag.clone(), run_start, horizon });
        }
        page
    }

    pub fn len(&self) -> usize {
        self.0.last().map_or(0, |page| page.start + page.records.len())
    }

    pub fn record(&self, index: usize) -> &Record {
        let page = &self.0[self.0.partition_point(|page| page.start <= index) - 1];
        &page.records[index - page.start]
    }

    /// The ledger's own copy of `uid`, if that object has results.
    pub fn object(&self, uid: &Uid) -> Option<&Uid> {
        self.0.iter().find_map(|page| page.by_object.get_key_value(uid)).map(|(uid, _)| uid)
    }

    /// The records of one type with an index below `before`, of one object or of all.
    #[inline]
    pub fn of_type<'a>(
        &'a self,
        object: Option<&'a Uid>,
        ty: TypeId,
        before: usize,
    ) -> impl DoubleEndedIterator<Item = usize> + Clone + use<'a> {
        self.0.iter().flat_map(move |page| {
            let list = page.lists(object).iter().find(|(other, _)| *other == ty);
            let list = list.map_or(&[][..], |(_, list)| list);
            list[..list.partition_point(|&index| index < before)].iter().copied()
        })
    }

    /// The records of every type, of one object or of all.
    pub fn of_any_type(&self, object: Option<&Uid>) -> Vec<usize> {
        let lists = self.0.iter().flat_map(|page| page.lists(object));
        let mut all = Vec::from_iter(lists.flat_map(|(_, list)| list).copied());
        all.sort_unstable();
        all
    }
}
