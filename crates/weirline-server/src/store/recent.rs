//! The documents that finished last. Each call reads a bounded number, however many there are.

use std::cmp::Reverse;

use weirline_client::wire::{RecentDocument, State};

use super::sql::{Access, with};
use super::{Progress, Result, Store, Transaction};

/// A batch may be kept only for the ids that stages gave, with no finished document in it.
const MOST_PASSED_OVER: usize = 20_000;
const MOST_BATCHES: usize = 200;

/// The version of the pipeline that a document ran on, and its lineage.
type Past = (u32, String);

impl Store {
    /// Newest first, with dead letters.
    pub async fn recent(&self, pipeline: i64, most: usize) -> Result<Vec<RecentDocument>> {
        self.transact(Access::Read, move |tx| {
            let mut all = tx.last_letters(pipeline, most)?;
            let since = all.get(most.saturating_sub(1)).map_or(i64::MIN, |it| it.finished_at);
            all.extend(tx.last_finished(pipeline, most, since)?.into_iter().map(|it| it.0));
            all.sort_by_key(|it| Reverse((it.finished_at, it.sequence)));
            all.truncate(most);
            Ok(all)
        })
        .await
    }

    /// Of up to `most` documents that finished last, and of a quarter as many dead letters.
    pub async fn recent_lineage(&self, pipeline: i64, most: usize) -> Result<Vec<Past>> {
        self.transact(Access::Read, move |tx| {
            let finished = tx.last_finished(pipeline, most, i64::MIN)?;
            let mut all = Vec::from_iter(finished.into_iter().map(|it| it.1));
            for letter in tx.last_letters(pipeline, most / 4)? {
                let progress = tx.letter(pipeline, letter.sequence)?.map(|it| it.1.progress);
                if let Some(Progress::Dead { version, lineage, .. }) = progress {
                    all.push((version, lineage));
                }
            }
            Ok(all)
        })
        .await
    }
}

impl Transaction<'_> {
    fn last_letters(&mut self, pipeline: i64, most: usize) -> Result<Vec<RecentDocument>> {
        let sql = "SELECT sequence, died_at, summary FROM letters WHERE pipeline = $1
                   ORDER BY died_at DESC, sequence DESC LIMIT $2";
        let letters = self.sql.rows(sql, with![pipeline, most])?.into_iter().map(|mut row| {
            let (sequence, finished_at) = (row.number(), row.number());
            let (id, _): (String, String) = row.decoded()?;
            Ok(RecentDocument { sequence, id, state: State::Dead, finished_at })
        });
        letters.collect()
    }

    /// Those that were delivered or discarded, at `since` or later.
    fn last_finished(
        &mut self,
        pipeline: i64,
        most: usize,
        since: i64,
    ) -> Result<Vec<(RecentDocument, Past)>> {
        let sql =
            "SELECT batch, finished_at FROM finished WHERE pipeline = $1 AND finished_at >= $2
                   ORDER BY finished_at DESC, batch DESC LIMIT $3";
        let (mut found, mut looked_at) = (Vec::new(), 0);
        for mut row in self.sql.rows(sql, with![pipeline, since, MOST_BATCHES])? {
            let (outcomes, finished_at) = (self.outcomes(row.number())?, row.number());
            looked_at += outcomes.len();
            let finished = outcomes.into_iter().rev().filter_map(|outcome| {
                let (is_delivered, version, lineage) = outcome.ending?;
                let state = if is_delivered { State::Delivered } else { State::Discarded };
                let (sequence, id) = (outcome.sequence, outcome.later_id.unwrap_or(outcome.id));
                Some((RecentDocument { sequence, id, state, finished_at }, (version, lineage)))
            });
            found.extend(finished.take(most - found.len()));
            if found.len() == most || looked_at >= MOST_PASSED_OVER {
                break;
            }
        }
        Ok(found)
    }
}
