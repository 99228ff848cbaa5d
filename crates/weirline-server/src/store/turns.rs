//! Keeps the order of an id that a document only gets from a worker, or after one.
//!
//! Its key cannot hold such a document back, and any earlier one may turn out to get the same id.
//! So they go on *in turn*: one load at a time, by their sequence numbers.

use weirline_documents::serve::{End, Load};

use super::entries::ready_queue;
use super::sql::{Access, with};
use super::take::{Ready, Taken, Taker};
use super::{Result, Signal, Store, Transaction, key, ranges};

impl Taken {
    /// Whether the load would deliver a document under an id that an earlier one may yet get.
    pub fn is_out_of_turn(load: &Load<Self>) -> bool {
        let Self::Entries(entries) = &load.tag else { return false };
        entries.iter().zip(&load.passages).any(|(entry, passage)| {
            entry.has_started
                && !entry.is_in_turn
                && matches!(passage.end, End::Delivered)
                && key(passage.id()) != entry.key
        })
    }
}

impl Store {
    /// Offers the entries of a load again, which counts as no attempt.
    pub async fn give_back(&self, taker: Taker, taken: &Taken) -> Result<()> {
        let Taken::Entries(entries) = taken else { return Ok(()) };
        let tasks = ranges(entries.iter().flat_map(|entry| entry.tasks.clone()));
        self.transact(Access::Write, move |tx| {
            tx.signal(Signal::Work(taker.pipeline));
            let sql = "UPDATE tasks SET runner = NULL, offer = task, attempts = attempts - 1
                       WHERE task >= $1 AND task < $2 AND coalesce(runner, 0) = $3";
            let sets = tasks.iter().map(|&[first, end]| with![first, end, taker.runner]);
            tx.sql.run_each(sql, sets).map(drop)
        })
        .await
    }
}

impl Transaction<'_> {
    /// The oldest entries of the version, as far as they are all ready to go on from one station.
    pub(super) fn ready_in_turn(&mut self, taker: Taker) -> Result<Vec<Ready>> {
        let sql = "SELECT batch FROM batches WHERE pipeline + 0 = $1 ORDER BY batch LIMIT 1";
        let unstarted =
            self.sql.row(sql, with![taker.pipeline])?.map_or(i64::MAX, |mut row| row.number());
        let queue = ready_queue(taker.version);
        let (mut ready, mut station, mut after, mut page) = (Vec::new(), None, 0, 8);
        loop {
            let sql = "SELECT sequence, is_held, first_task, first_task + tasks FROM entries
                       WHERE pipeline + 0 = $1 AND sequence > $2 AND sequence < $3
                       ORDER BY sequence LIMIT $4";
            let rows = self.sql.rows(sql, with![taker.pipeline, after, unstarted, page])?;
            let entries = Vec::from_iter(
                rows.into_iter().map(|mut it| (it.number(), it.flag(), it.number(), it.number())),
            );
            // Of each entry, the task that is offered to runners, if one is.
            let sql = "SELECT task, sequence, attempts, bytes * tasks, stage,
                       CASE WHEN queue = $4 AND offer > 0 THEN 1 ELSE 0 END AS is_ready FROM tasks
                       WHERE task >= $1 AND task < $2 AND version = $3 ORDER BY is_ready DESC LIMIT 1";
            let sets = entries.iter().map(|it| with![it.2, it.3, taker.version, &queue]);
            for (at, mut row) in self.sql.rows_each(sql, sets)? {
                let (own, stage, is_ready) = (Ready::of(&mut row), row.text(), row.flag());
                // The oldest can be held behind a later one, which then must not wait for it.
                if entries[at].1 && ready.is_empty() {
                    continue;
                }
                let is_elsewhere = *station.get_or_insert_with(|| stage.clone()) != stage;
                if !is_ready || is_elsewhere || ready.len() == taker.most {
                    return Ok(ready);
                }
                ready.push(own);
            }
            match entries.get(page - 1) {
                Some(last) => (after, page) = (last.0, (page * 4).min(512)),
                None => return Ok(ready),
            }
        }
    }
}
