//! Adds up the changes of a diff, in input order and in bounded memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::MAX_FIELDS;
use super::compare::{Found, Subject};
use super::report::{Difference, Example, Report, Side, Totals};
use super::stages::{Blame, Stages};
use crate::ending::Ending;
use crate::{Shown, Value};

const EXAMPLES: usize = 3;
/// A cause may quote a value.
const MOST_WORDS_CHARACTERS: usize = 400;

/// What one batch of records came to.
#[derive(Default)]
pub(super) struct Batch {
    pub totals: [Totals; 2],
    pub unreadable: Vec<String>,
    pub changed: Vec<Changed>,
}

pub(super) struct Changed {
    pub file: String,
    pub line: u64,
    pub id: Option<Value<'static>>,
    pub found: IndexMap<Subject, Found>,
}

impl Totals {
    pub(super) fn count(&mut self, ending: &Ending) {
        match ending {
            Ending::Delivered(_) => self.delivered += 1,
            Ending::Children { kept, .. } => {
                self.delivered += 1;
                self.children += kept.len() as u64;
            }
            Ending::Discarded { .. } => self.discarded += 1,
            Ending::Rejected { .. } => self.rejected += 1,
        }
    }

    fn add(&mut self, other: Self) {
        self.delivered += other.delivered;
        self.discarded += other.discarded;
        self.rejected += other.rejected;
        self.children += other.children;
    }
}

#[derive(Default)]
pub(super) struct Tally {
    report: Report,
    entries: IndexMap<Subject, Entry>,
    fields: usize,
}

#[derive(Default)]
struct Entry {
    documents: u64,
    blames: BTreeMap<Blame, u64>,
    examples: Vec<Example>,
}

impl Tally {
    pub fn add(&mut self, batch: Batch, redact: &impl Fn(&str) -> String) {
        let report = &mut self.report;
        report.old.add(batch.totals[0]);
        report.new.add(batch.totals[1]);
        report.changed += batch.changed.len() as u64;
        report.unreadable += batch.unreadable.len() as u64;
        if report.first_unreadable.is_none() {
            report.first_unreadable = batch.unreadable.first().map(|first| redact(first));
        }
        for Changed { file, line, id, found } in batch.changed {
            for (subject, found) in found {
                let is_field = matches!(subject, Subject::Field(_));
                if is_field && !self.entries.contains_key(&subject) {
                    if self.fields == MAX_FIELDS {
                        report.unlisted_changes += 1;
                        continue;
                    }
                    self.fields += 1;
                }
                let entry = self.entries.entry(subject).or_default();
                entry.documents += 1;
                found.blames.iter().for_each(|blame| *entry.blames.entry(*blame).or_default() += 1);
                if entry.examples.len() < EXAMPLES {
                    let values = found.values.each_ref().map(Option::as_ref);
                    let [old, new] = match is_field {
                        true => Shown::pair(values, redact).map(|it| it.map(Side::Value)),
                        false => values.map(|it| Some(words(&redact(&it?.as_text()?)))),
                    };
                    let [id, _] =
                        Shown::pair([found.child_id.as_ref().or(id.as_ref()), None], redact);
                    entry.examples.push(Example { file: redact(&file), line, id, old, new });
                }
            }
        }
    }

    pub fn finish(mut self, stages: &Stages, redact: &impl Fn(&str) -> String) -> Report {
        let mut report = self.report;
        report.documents = report.old.delivered + report.old.discarded + report.old.rejected;
        self.entries.sort_by(|_, a, _, b| b.documents.cmp(&a.documents));
        for (subject, Entry { documents, blames, examples }) in self.entries {
            let mut through = Vec::from_iter(
                blames.into_iter().map(|(blame, count)| stages.through(blame, count)),
            );
            through.sort_by_key(|it| Reverse(it.documents));
            let (list, name) = match subject {
                Subject::Fate(name) => (&mut report.fates, name),
                Subject::Field(path) => (&mut report.fields, redact(&path.to_string())),
            };
            list.push(Difference { name, documents, through, examples });
        }
        report
    }
}

fn words(text: &str) -> Side {
    Side::Fate(match text.char_indices().nth(MOST_WORDS_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    })
}
