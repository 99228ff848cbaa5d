//! Finds one version of an id by its sequence number, however many have followed it.

use super::history::MOST_READ;
use super::sql::{Access, with};
use super::{Progress, Result, Sighting, Store, Transaction, key};

impl Store {
    pub async fn sighting(
        &self,
        pipeline: i64,
        id: String,
        sequence: i64,
    ) -> Result<Option<Sighting>> {
        self.transact(Access::Read, move |tx| {
            let alone = match tx.letter(pipeline, sequence)? {
                None => tx.entry(pipeline, sequence)?,
                letter => letter,
            };
            if let Some((last_id, it)) = alone {
                return Ok((last_id == id || it.record.id == id).then_some(it));
            }
            match tx.unstarted(pipeline, sequence)? {
                Some(it) => Ok((it.record.id == id).then_some(it)),
                None => tx.finished(pipeline, &id, sequence),
            }
        })
        .await
    }
}

impl Transaction<'_> {
    fn unstarted(&mut self, pipeline: i64, sequence: i64) -> Result<Option<Sighting>> {
        let sql = "SELECT batch, pipeline, length(keys) / 8 FROM batches WHERE batch <= $1
                   ORDER BY batch DESC LIMIT 1";
        let Some(mut row) = self.sql.row(sql, with![sequence])? else { return Ok(None) };
        let (batch, own, count) = (row.number(), row.number(), row.number());
        if own != pipeline || sequence - batch >= count {
            return Ok(None);
        }
        let record = self.records(batch)?.into_iter().nth((sequence - batch) as usize);
        let progress = Progress::Unstarted { is_held: false };
        Ok(record.map(|record| Sighting { sequence, record, progress }))
    }

    /// It is in the batch that it came in or, if it waited on its own, in one with a higher number.
    fn finished(&mut self, pipeline: i64, id: &str, sequence: i64) -> Result<Option<Sighting>> {
        let sql = "SELECT batch, finished_at FROM finished
                   WHERE batch > $1 AND pipeline + 0 = $2 AND instr(keys, $3) > 0
                   ORDER BY batch LIMIT 1";
        let before = "SELECT batch - 1 FROM finished WHERE batch <= $1 ORDER BY batch DESC LIMIT 1";
        let mut after =
            self.sql.row(before, with![sequence])?.map_or(sequence, |mut it| it.number());
        let key = key(id).to_le_bytes();
        for _ in 0..MOST_READ {
            let Some(mut row) = self.sql.row(sql, with![after, pipeline, &key[..]])? else { break };
            let (batch, at) = (row.number(), row.number());
            let mut outcomes = self.outcomes(batch)?.into_iter().enumerate();
            let own = outcomes.find(|(_, it)| it.sequence == sequence && it.has_id(id));
            if let Some((place, outcome)) = own
                && let Some((is_delivered, version, lineage)) = outcome.ending
            {
                let progress = Progress::Finished { is_delivered, at, version, lineage };
                let record = self.records(batch)?.into_iter().nth(place);
                return Ok(record.map(|record| Sighting { sequence, record, progress }));
            }
            after = batch;
        }
        Ok(None)
    }
}
