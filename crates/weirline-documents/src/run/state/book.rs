//! Which files are done, and which ids the outputs should no longer hold.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::journal::{Ids, Journal, Key};
use super::stamp::Stamp;
use super::survey::Survey;
use crate::run::input::file::Found;

/// Stands in [`Ids`], in place of an output, for the id of a file's own document. With children,
/// no output holds that, yet to delete it is to delete them.
pub(super) const FAMILY: &str = "";

pub(super) struct Book {
    pub journal: Journal,
    /// The files to run that have no fate yet, by the name that their documents come with.
    open: HashMap<String, Open>,
    pub skipped: u64,
    /// The ids whose deletes have been accepted.
    pub deleted: HashSet<String>,
}

struct Open {
    key: Key,
    stamp: Option<Stamp>,
    ids: Ids,
}

impl Book {
    /// Gives the blocks of files that have to be run.
    pub fn open(mut journal: Journal, survey: Survey, pipeline: &str) -> (Self, Vec<Vec<Found>>) {
        journal.begin(survey.folders);
        let look = |number: usize, found: Found| {
            let key = (number, found.id.clone());
            let stamp = found.at.as_ref().ok().and_then(|at| Stamp::take(at, pipeline).ok());
            let earlier = journal.entries().get(&key).and_then(|entry| entry.stamp.as_ref());
            let is_same = match (&stamp, earlier, &found.at) {
                (Some(stamp), Some(earlier), Ok(at)) => stamp.repeats(earlier, at),
                _ => false,
            };
            (found, Open { key, stamp, ids: Ids::new() }, is_same)
        };
        let blocks = Vec::from_iter(survey.blocks.into_iter().map(|(number, files)| {
            Vec::from_iter(files.into_iter().map(|found| look(number, found)))
        }));

        // Of files with one id, an output holds the last. If that goes, the others must be sent.
        let changed = blocks.iter().flatten().filter(|it| !it.2).map(|it| &it.1.key);
        let families = |journal: &Journal, key: &Key| {
            journal
                .entries()
                .get(key)
                .and_then(|it| it.sent.get(FAMILY))
                .cloned()
                .unwrap_or_default()
        };
        let upset: HashSet<String> =
            changed.chain(&survey.vanished).flat_map(|key| families(&journal, key)).collect();

        let (open, deleted, mut to_run) = (HashMap::new(), HashSet::new(), Vec::new());
        let mut book = Self { journal, open, skipped: 0, deleted };
        for block in blocks {
            let mut files = Vec::new();
            for (found, open, is_same) in block {
                if !is_same {
                    files.push(book.add(found, open));
                } else if families(&book.journal, &open.key).iter().any(|id| upset.contains(id)) {
                    book.journal.change(&open.key, |entry| entry.stamp = None);
                    files.push(book.add(found, open));
                } else {
                    book.skipped += 1;
                    if book.journal.entries()[&open.key].stamp != open.stamp {
                        book.journal.change(&open.key, |entry| entry.stamp = open.stamp);
                    }
                }
            }
            to_run.extend((!files.is_empty()).then_some(files));
        }
        survey.vanished.iter().for_each(|key| book.replace(key, None, Ids::new()));
        (book, to_run)
    }

    fn add(&mut self, found: Found, open: Open) -> Found {
        self.open.insert(found.name.clone(), open);
        found
    }

    /// Comes before the outputs get these ids of a file. From now on they may hold either version.
    pub fn sending(&mut self, name: &str, ids: Ids) {
        let Some(open) = self.open.get_mut(name) else { return };
        self.journal.change(&open.key, |entry| {
            entry.stamp = None;
            merge(&mut entry.sent, ids.clone());
        });
        open.ids = ids;
    }

    /// The file was delivered or discarded.
    pub fn done(&mut self, name: &str) {
        if let Some(Open { key, stamp, ids }) = self.open.remove(name) {
            self.replace(&key, stamp, ids);
        }
    }

    fn replace(&mut self, key: &Key, stamp: Option<Stamp>, ids: Ids) {
        self.journal.change(key, |entry| {
            merge(&mut entry.stale, std::mem::replace(&mut entry.sent, ids));
            entry.stale.retain(|output, stale| {
                stale.retain(|id| !entry.sent.get(output).is_some_and(|sent| sent.contains(id)));
                !stale.is_empty()
            });
            entry.stamp = stamp;
        });
    }

    /// The stale ids that no file has taken over: first those that no output should hold, then all
    /// by the output that has them.
    pub fn stale(&self) -> (BTreeSet<String>, Ids) {
        fn pairs(ids: &Ids) -> impl Iterator<Item = (&String, &String)> {
            ids.iter().flat_map(|(output, ids)| ids.iter().map(move |id| (output, id)))
        }
        let entries = || self.journal.entries().values();
        let wanted: HashSet<_> = entries().flat_map(|entry| pairs(&entry.sent)).collect();
        let wanted_anywhere: HashSet<_> = wanted.iter().map(|(_, id)| *id).collect();
        let (mut everywhere, mut by_output) = (BTreeSet::new(), Ids::new());
        for (output, id) in entries().flat_map(|entry| pairs(&entry.stale)) {
            if !wanted_anywhere.contains(id) {
                everywhere.insert(id.clone());
            }
            if !wanted.contains(&(output, id)) {
                by_output.entry(output.clone()).or_default().insert(id.clone());
            }
        }
        (everywhere, by_output)
    }

    /// Comes once the stale ids are deleted. Gives how many files the outputs thereby lost.
    pub fn forget_stale(&mut self) -> u64 {
        let stale = self.journal.entries().iter().filter(|(_, entry)| !entry.stale.is_empty());
        let stale = Vec::from_iter(stale.map(|(key, entry)| (key.clone(), entry.sent.is_empty())));
        stale.iter().for_each(|(key, _)| self.journal.change(key, |entry| entry.stale.clear()));
        stale.iter().filter(|(_, is_gone)| *is_gone).count() as u64
    }
}

fn merge(into: &mut Ids, more: Ids) {
    more.into_iter().for_each(|(output, ids)| into.entry(output).or_default().extend(ids));
}
