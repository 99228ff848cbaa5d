//! Dead letters: how they come, are grouped, and go.

use hashbrown::HashMap;
use weirline_client::wire::DeadGroup;
use weirline_documents::serve::Record;

use super::cause::pattern;
use super::entries::Parking;
use super::sql::{Access, encode, with};
use super::{Progress, Result, Sighting, Store, Transaction, key};

/// Past so many groups in a pipeline, new causes share one for each stage.
const MOST_GROUPS: i64 = 200;
const MOST_CAUSE_BYTES: usize = 8 << 10;

/// A dead letter that is ready to be written.
pub(super) struct Letter {
    pub sequence: i64,
    /// The last one that it is known to have.
    pub id: String,
    stage: String,
    pattern: String,
    /// Its id and its cause.
    summary: Vec<u8>,
    /// Its record, its pipeline's version and its lineage.
    letter: Vec<u8>,
}

type Content = (Record, u32, String);

impl Letter {
    pub fn new(
        (sequence, record, later_id): (i64, Record, Option<String>),
        (stage, cause): (String, String),
        (version, lineage): (u32, String),
    ) -> Self {
        let id = later_id.unwrap_or_else(|| record.id.clone());
        let cause = &cause[..cause.floor_char_boundary(MOST_CAUSE_BYTES)];
        let pattern = pattern(cause, &id, [&record.body, &lineage]);
        let (summary, letter) =
            (encode(&(&id, cause)), encode::<Content>(&(record, version, lineage)));
        Self { sequence, pattern, id, stage, summary, letter }
    }
}

impl Store {
    pub async fn groups(&self, pipeline: i64) -> Result<Vec<DeadGroup>> {
        self.transact(Access::Read, move |tx| {
            let sql =
                "SELECT cause_group, stage, cause, letters FROM cause_groups WHERE pipeline = $1
                       ORDER BY letters DESC, cause_group";
            let groups = tx.sql.rows(sql, with![pipeline])?.into_iter().map(|mut row| DeadGroup {
                group: row.number(),
                stage: row.text(),
                cause: row.text(),
                letters: row.size() as u64,
            });
            Ok(groups.collect())
        })
        .await
    }

    pub async fn letter(&self, pipeline: i64, sequence: i64) -> Result<Option<Sighting>> {
        self.transact(Access::Read, move |tx| Ok(tx.letter(pipeline, sequence)?.map(|it| it.1)))
            .await
    }

    /// Starts letters over, under their own sequence numbers. Gives how many, and how many it
    /// skipped as superseded.
    pub async fn replay(&self, pipeline: i64, sequences: Vec<i64>) -> Result<(u64, u64)> {
        self.transact(Access::Durable, move |tx| {
            let sql = "SELECT is_superseded, summary, letter FROM letters WHERE pipeline + 0 = $1 AND sequence = $2";
            let rows = tx.sql.rows_each(sql, sequences.iter().map(|&it| with![pipeline, it]))?;
            let (found, mut replayed, mut parkings) = (rows.len(), Vec::new(), Vec::new());
            for (at, mut row) in rows {
                if !row.flag() {
                    let ((id, _), (record, ..)): ((String, String), Content) = (row.decoded()?, row.decoded()?);
                    let later_id = (id != record.id).then_some(id);
                    parkings.push(Parking::new((sequences[at], record, later_id), None, None));
                    replayed.push(sequences[at]);
                }
            }
            let count = tx.remove_letters(pipeline, &replayed)?.len();
            let under_way = tx.taken_keys(pipeline)?;
            tx.park(pipeline, &parkings, under_way)?;
            tx.add(pipeline, "pending", count as i64);
            Ok((count as u64, (found - count) as u64))
        })
        .await
    }

    /// Gives how many there were. They count as discarded.
    pub async fn remove(&self, pipeline: i64, sequences: Vec<i64>) -> Result<u64> {
        self.transact(Access::Durable, move |tx| {
            let removed = tx.remove_letters(pipeline, &sequences)?;
            tx.add(pipeline, "discarded", removed.len() as i64);
            tx.remove_files(removed.iter().copied()).map(|()| removed.len() as u64)
        })
        .await
    }
}

impl Transaction<'_> {
    pub fn bury(&mut self, pipeline: i64, letters: &[Letter]) -> Result<()> {
        let mut groups = HashMap::<_, (i64, i64)>::new();
        for letter in letters {
            groups.entry((&*letter.stage, &*letter.pattern)).or_default().1 += 1;
        }
        for (&(stage, pattern), (group, count)) in &mut groups {
            *group = self.grow_group(pipeline, stage, pattern, *count)?;
        }
        self.sql.run_each(
            "INSERT INTO letters VALUES ($1, $2, $3, $4, $5, 0, $6, $7, $8)",
            letters.iter().map(|it| {
                let group = groups[&(&*it.stage, &*it.pattern)].0;
                with![
                    it.sequence,
                    pipeline,
                    key(&it.id),
                    group,
                    &it.stage,
                    self.now,
                    &it.summary,
                    &it.letter
                ]
            }),
        )?;
        self.add(pipeline, "dead", letters.len() as i64);
        Ok(())
    }

    fn grow_group(&mut self, pipeline: i64, stage: &str, pattern: &str, count: i64) -> Result<i64> {
        const OTHERS: &str = "other causes";
        // Small enough to stay exact in JavaScript.
        let group = key(&format!("{pipeline}\n{stage}\n{pattern}")) & ((1 << 53) - 1);
        let sql = "UPDATE cause_groups SET letters = letters + $2 WHERE cause_group = $1";
        if self.sql.run(sql, with![group, count])? == 0 {
            if pattern != OTHERS && self.count(pipeline, "groups")? >= MOST_GROUPS {
                return self.grow_group(pipeline, stage, OTHERS, count);
            }
            let sql = "INSERT INTO cause_groups VALUES ($1, $2, $3, $4, $5)";
            self.sql.run(sql, with![group, pipeline, stage, pattern, count])?;
            self.add(pipeline, "groups", 1);
        }
        Ok(group)
    }

    /// Gives those that were there.
    fn remove_letters(&mut self, pipeline: i64, sequences: &[i64]) -> Result<Vec<i64>> {
        let sql =
            "DELETE FROM letters WHERE pipeline + 0 = $1 AND sequence = $2 RETURNING cause_group";
        let (mut groups, mut removed) = (HashMap::<i64, i64>::new(), Vec::new());
        for (at, mut row) in
            self.sql.rows_each(sql, sequences.iter().map(|&it| with![pipeline, it]))?
        {
            *groups.entry(row.number()).or_default() += 1;
            removed.push(sequences[at]);
        }
        let sql = "UPDATE cause_groups SET letters = letters - $2 WHERE cause_group = $1";
        self.sql.run_each(sql, groups.iter().map(|(&group, &count)| with![group, count]))?;
        let sql = "DELETE FROM cause_groups WHERE cause_group = $1 AND letters = 0";
        let emptied = self.sql.run_each(sql, groups.keys().map(|&group| with![group]))?;
        self.add(pipeline, "groups", -(emptied as i64));
        self.add(pipeline, "dead", -(removed.len() as i64));
        Ok(removed)
    }

    /// Marks the letters that are older than these delivered documents with their ids.
    pub fn supersede_letters(&mut self, pipeline: i64, delivered: &[(i64, String)]) -> Result<()> {
        if delivered.is_empty() || self.count(pipeline, "dead")? == 0 {
            return Ok(());
        }
        let sql = "SELECT sequence, summary FROM letters
                   WHERE pipeline = $1 AND key = $2 AND is_superseded = 0 AND sequence + 0 < $3";
        let sets = delivered.iter().map(|(sequence, id)| with![pipeline, key(id), *sequence]);
        let mut older = Vec::new();
        for (at, mut row) in self.sql.rows_each(sql, sets)? {
            let (sequence, (id, _)) = (row.number(), row.decoded::<(String, String)>()?);
            older.extend((id == delivered[at].1).then_some(sequence));
        }
        older.sort_unstable();
        older.dedup();
        let sql = "UPDATE letters SET is_superseded = 1 WHERE sequence = $1";
        self.sql.run_each(sql, older.into_iter().map(|sequence| with![sequence])).map(drop)
    }

    /// With its last known id.
    pub fn letter(&mut self, pipeline: i64, sequence: i64) -> Result<Option<(String, Sighting)>> {
        let sql = "SELECT stage, died_at, summary, letter FROM letters WHERE pipeline + 0 = $1 AND sequence = $2";
        let Some(mut row) = self.sql.row(sql, with![pipeline, sequence])? else { return Ok(None) };
        let (stage, at) = (row.text(), row.number());
        let ((id, cause), (record, version, lineage)): (_, Content) =
            (row.decoded()?, row.decoded()?);
        let progress = Progress::Dead { stage, cause, at, version, lineage };
        Ok(Some((id, Sighting { sequence, record, progress })))
    }
}
