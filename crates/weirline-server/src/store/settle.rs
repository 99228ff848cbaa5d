//! Stores how the legs of a load ended.

use std::sync::Arc;

use hashbrown::HashSet;
use weirline_documents::serve::{End, Load, Passage, Record};

use super::entries::Parking;
use super::history::{Finished, Outcome};
use super::letters::Letter;
use super::sql::{Access, with};
use super::take::{Claimed, Taken, Taker};
use super::{Result, Retention, Signal, Store, Transaction, key, ranges};

/// All that is to be written for a load. Making it is most of the work, and needs no connection.
#[derive(Default)]
pub(crate) struct Settlement {
    batches: Vec<i64>,
    entries: Vec<(i64, Claimed)>,
    documents: usize,
    finished: Vec<Finished>,
    parkings: Vec<Parking>,
    letters: Vec<Letter>,
    /// With each id that they have had.
    delivered: Vec<(i64, String)>,
    counts: [i64; 2],
    /// Those that are delivered or discarded, and may have files.
    with_files: Vec<i64>,
    was_suspect: bool,
}

impl Settlement {
    pub fn new(taker: Taker, load: Load<Taken>) -> Self {
        let Load { tag, passages, is_suspect: was_suspect, .. } = load;
        let mut all = Self { documents: passages.len(), was_suspect, ..Self::default() };
        let mut passages = passages.into_iter();
        match tag {
            Taken::Batches(batches) => {
                for (batch, count, bytes) in batches {
                    let outcomes =
                        passages.by_ref().take(count).map(|it| all.note(taker, it, None).0);
                    let finished = Finished::in_place(batch, bytes, &Vec::from_iter(outcomes));
                    all.finished.push(finished);
                    all.batches.push(batch);
                }
            }
            Taken::Entries(entries) => {
                let (mut outcomes, mut records) = (Vec::new(), Vec::new());
                for (passage, claimed) in passages.zip(entries) {
                    let (sequence, key) = (passage.sequence, claimed.key);
                    if let (outcome, Some(record)) = all.note(taker, passage, Some(key)) {
                        outcomes.push(outcome);
                        records.push(record);
                    }
                    all.entries.push((sequence, claimed));
                }
                all.finished
                    .extend((!records.is_empty()).then(|| Finished::anew(&records, &outcomes)));
            }
        }
        all
    }

    /// Also gives back its record, if it is delivered or discarded.
    fn note(
        &mut self,
        taker: Taker,
        passage: Passage,
        own_key: Option<i64>,
    ) -> (Outcome, Option<Record>) {
        let Passage { sequence, record, end, later_id, lineage, .. } = passage;
        let (id, version) = (record.id.clone(), taker.version);
        let mut outcome =
            Outcome { sequence, id, later_id: later_id.clone(), ending: None, needs_no_key: false };
        let stop = match end {
            End::Unstarted => None,
            End::Waits(stop) => Some((*stop, version)),
            End::Dead { stage, cause } => {
                outcome.needs_no_key = later_id.is_none();
                self.letters.push(Letter::new(
                    (sequence, record, later_id),
                    (stage, cause),
                    (version, lineage),
                ));
                return (outcome, None);
            }
            End::Delivered | End::Discarded => {
                let is_delivered = matches!(end, End::Delivered);
                self.counts[usize::from(is_delivered)] += 1;
                if is_delivered {
                    let ids = [record.id.clone()].into_iter().chain(later_id);
                    self.delivered.extend(ids.map(|id| (sequence, id)));
                }
                if own_key.is_some() || !record.files.is_empty() {
                    self.with_files.push(sequence);
                }
                outcome.ending = Some((is_delivered, version, lineage));
                return (outcome, Some(record));
            }
        };
        // A replay that gets its id from a stage has its turn under the key that it died with.
        self.parkings.push(Parking::new((sequence, record, later_id), stop, own_key));
        (outcome, None)
    }
}

impl Store {
    /// Changes nothing for work that the runner no longer has, so it can be repeated.
    pub async fn settle(&self, taker: Taker, settlements: Arc<[Settlement]>) -> Result<()> {
        let retention = self.retention;
        self.transact(Access::Write, move |tx| {
            settlements.iter().try_for_each(|settlement| tx.settle(taker, settlement, retention))
        })
        .await
    }
}

impl Transaction<'_> {
    fn settle(&mut self, taker: Taker, it: &Settlement, retention: Retention) -> Result<()> {
        let pipeline = taker.pipeline;
        if !self.remove_taken(taker, it)? {
            return Ok(());
        }
        let held = self.park(pipeline, &it.parkings, HashSet::new())?;
        self.bury(pipeline, &it.letters)?;
        if it.was_suspect {
            self.clear(it.letters.iter().map(|letter| letter.sequence))?;
        }
        self.supersede_letters(pipeline, &it.delivered)?;
        self.supersede_entries(pipeline, &it.delivered)?;
        self.remove_files(it.with_files.iter().copied())?;
        self.keep(pipeline, &it.finished, retention)?;
        if self.count(pipeline, "held")? > 0 {
            let left = it.entries.iter().map(|(_, entry)| entry.key);
            let ids = it.finished.iter().flat_map(Finished::keys);
            let dead = it.letters.iter().map(|letter| key(&letter.id));
            self.wake(pipeline, left.chain(ids).chain(dead).chain(held).collect())?;
        }
        let [discarded, delivered] = it.counts;
        self.add(pipeline, "discarded", discarded);
        self.add(pipeline, "delivered", delivered);
        self.add(pipeline, "pending", -(discarded + delivered + it.letters.len() as i64));
        // Batches that share an id with these may now be taken.
        self.signal(Signal::Work(pipeline));
        Ok(())
    }

    /// Whether the runner still had them. It loses all of a load or none.
    fn remove_taken(&mut self, taker: Taker, it: &Settlement) -> Result<bool> {
        let Taker { pipeline, runner, version, .. } = taker;
        let Some((_, first)) = it.entries.first() else {
            let sql = "DELETE FROM batches WHERE batch = $1 AND runner = $2";
            let had =
                self.sql.run_each(sql, it.batches.iter().map(|&batch| with![batch, runner]))? > 0;
            self.count_started(pipeline, 0, -i64::from(had) * it.documents as i64);
            return Ok(had);
        };
        let sql =
            "SELECT task FROM tasks WHERE task >= $1 AND task < $2 AND coalesce(runner, 0) = $3";
        if self.sql.row(sql, with![first.tasks.start, first.tasks.end, runner])?.is_none() {
            return Ok(false);
        }
        let tasks = ranges(it.entries.iter().flat_map(|(_, entry)| entry.tasks.clone()));
        let sequences = ranges(it.entries.iter().map(|(sequence, _)| *sequence));
        for (sql, ranges) in [
            ("DELETE FROM tasks WHERE task >= $1 AND task < $2", &tasks),
            ("DELETE FROM parts WHERE task >= $1 AND task < $2", &tasks),
            ("DELETE FROM entries WHERE sequence >= $1 AND sequence < $2", &sequences),
        ] {
            self.sql.run_each(sql, ranges.iter().map(|&[first, end]| with![first, end]))?;
        }
        let on = if first.has_started { version } else { 0 };
        self.count_started(pipeline, on, -(it.documents as i64));
        Ok(true)
    }
}
