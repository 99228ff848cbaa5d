//! Finished documents, for as long as they are kept, and finding all versions of an id.
//!
//! No index leads from an id to its batch: that would cost each document more than all else that
//! is stored of it. A look-up searches the keys of the batches, which take 8 bytes a document.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weirline_documents::serve::{Checkpoint, Part, Record};

use super::entries::Entry;
use super::sql::{Access, decode, encode, with};
use super::transaction::WHOLE_STORE;
use super::{Result, Retention, Store, StoreError, Transaction, key, pack_keys, unpack_keys};

/// The most versions of an id that a look-up gives.
const MOST_VERSIONS: usize = 20;
/// The most finished batches that it reads for them.
pub(super) const MOST_READ: usize = 400;
/// What the rows of a finished batch take beside their blobs.
const ROW_BYTES: usize = 100;

/// How a document left its batch.
#[derive(Serialize, Deserialize)]
pub(super) struct Outcome {
    pub sequence: i64,
    pub id: String,
    pub later_id: Option<String>,
    /// Whether it was delivered, on which version, and its lineage. None if it became an entry or
    /// a dead letter.
    pub ending: Option<(bool, u32, String)>,
    /// It died under the id that it came with, so the index of letters leads to it.
    #[serde(skip)]
    pub needs_no_key: bool,
}

impl Outcome {
    pub fn has_id(&self, id: &str) -> bool {
        self.id == id || self.later_id.as_deref() == Some(id)
    }
}

/// A settled batch that is ready to be written.
pub(super) struct Finished {
    /// The batch whose records are stored already, or the records of finished entries.
    contents: std::result::Result<i64, Vec<u8>>,
    bytes: usize,
    keys: Vec<u8>,
    /// None if all its documents are found elsewhere.
    outcomes: Option<Vec<u8>>,
}

impl Finished {
    pub fn in_place(batch: i64, bytes: usize, outcomes: &[Outcome]) -> Self {
        Self::new(Ok(batch), bytes, outcomes)
    }

    pub fn anew(records: &[Record], outcomes: &[Outcome]) -> Self {
        let records = encode(records);
        let bytes = records.len();
        Self::new(Err(records), bytes, outcomes)
    }

    fn new(
        contents: std::result::Result<i64, Vec<u8>>,
        bytes: usize,
        outcomes: &[Outcome],
    ) -> Self {
        let keyed = outcomes.iter().filter(|it| !it.needs_no_key);
        let ids = keyed.flat_map(|it| [Some(&it.id), it.later_id.as_ref()]).flatten();
        let keys = pack_keys(ids.map(String::as_str));
        let is_needed = outcomes.iter().any(|it| it.ending.is_some() || it.later_id.is_some());
        let outcomes =
            is_needed.then(|| zstd::bulk::compress(&encode(outcomes), -1).ok()).flatten();
        let bytes = bytes + keys.len() + outcomes.as_ref().map_or(0, Vec::len) + ROW_BYTES;
        Self { contents, bytes, keys, outcomes }
    }

    pub fn keys(&self) -> impl Iterator<Item = i64> {
        unpack_keys(&self.keys)
    }
}

/// One version of an id.
pub(crate) struct Sighting {
    pub sequence: i64,
    pub record: Record,
    pub progress: Progress,
}

pub(crate) enum Progress {
    Unstarted {
        is_held: bool,
    },
    AtStation {
        is_held: bool,
        is_open: bool,
        version: u32,
        checkpoint: Checkpoint,
        parts: Vec<Part>,
    },
    Finished {
        is_delivered: bool,
        at: i64,
        version: u32,
        lineage: String,
    },
    Dead {
        stage: String,
        cause: String,
        at: i64,
        version: u32,
        lineage: String,
    },
}

impl Store {
    /// The latest versions of an id, newest first.
    pub async fn history(&self, pipeline: i64, id: String) -> Result<Vec<Sighting>> {
        self.transact(Access::Read, move |tx| tx.history(pipeline, &id)).await
    }

    /// Removes the finished documents that are too old, and gives whether more may be.
    pub async fn expire(&self) -> Result<bool> {
        let retention = self.retention;
        let is_due =
            self.transact(Access::Read, move |tx| Ok(!tx.overdue(retention)?.is_empty())).await?;
        match is_due {
            true => self.transact(Access::Write, move |tx| tx.prune(retention)).await,
            false => Ok(false),
        }
    }
}

impl Transaction<'_> {
    pub fn keep(&mut self, pipeline: i64, all: &[Finished], retention: Retention) -> Result<()> {
        let (mut kept, mut dropped) = (Vec::new(), Vec::new());
        for it in all {
            match (&it.outcomes, &it.contents) {
                (Some(outcomes), Ok(batch)) => kept.push((*batch, it, outcomes)),
                (Some(outcomes), Err(records)) => {
                    let batch = self.numbers(1)?;
                    self.sql.run("INSERT INTO contents VALUES ($1, $2)", with![batch, records])?;
                    kept.push((batch, it, outcomes));
                }
                (None, batch) => dropped.extend(batch.as_ref().map(|&batch| with![batch])),
            }
        }
        self.sql.run_each("DELETE FROM contents WHERE batch = $1", dropped)?;
        let rows =
            kept.iter().map(|(batch, it, _)| with![*batch, pipeline, self.now, it.bytes, &it.keys]);
        self.sql.run_each("INSERT INTO finished VALUES ($1, $2, $3, $4, $5)", rows)?;
        let rows = kept.iter().map(|&(batch, _, outcomes)| with![batch, outcomes]);
        self.sql.run_each("INSERT INTO outcomes VALUES ($1, $2)", rows)?;
        self.add(WHOLE_STORE, "kept", kept.iter().map(|it| it.1.bytes as i64).sum());
        while self.count(WHOLE_STORE, "kept")?.unsigned_abs() > retention.bytes
            && self.prune(retention)?
        {}
        Ok(())
    }

    /// Some of the oldest finished batches that are over a limit, with their bytes.
    fn overdue(&mut self, retention: Retention) -> Result<Vec<(i64, i64)>> {
        let mut excess = self.count(WHOLE_STORE, "kept")?.saturating_sub_unsigned(retention.bytes);
        let oldest =
            self.now.saturating_sub(retention.time.as_millis().try_into().unwrap_or(i64::MAX));
        let sql = "SELECT batch, bytes, finished_at FROM finished ORDER BY batch LIMIT 64";
        let rows = self
            .sql
            .rows(sql, with![])?
            .into_iter()
            .map(|mut it| (it.number(), it.number(), it.number()));
        let overdue =
            rows.take_while(|&(_, bytes, at)| (excess > 0 || at < oldest, excess -= bytes).0);
        Ok(overdue.map(|(batch, bytes, _)| (batch, bytes)).collect())
    }

    fn prune(&mut self, retention: Retention) -> Result<bool> {
        let overdue = self.overdue(retention)?;
        for sql in [
            "DELETE FROM finished WHERE batch = $1",
            "DELETE FROM contents WHERE batch = $1",
            "DELETE FROM outcomes WHERE batch = $1",
        ] {
            self.sql.run_each(sql, overdue.iter().map(|&(batch, _)| with![batch]))?;
        }
        self.add(WHOLE_STORE, "kept", -overdue.iter().map(|(_, bytes)| bytes).sum::<i64>());
        Ok(!overdue.is_empty())
    }

    fn history(&mut self, pipeline: i64, id: &str) -> Result<Vec<Sighting>> {
        let (key, mut found, mut elsewhere) = (key(id), BTreeMap::new(), Vec::new());
        let bytes = key.to_le_bytes();
        let sought = with![pipeline, &bytes[..], MOST_VERSIONS];
        let sql = "SELECT batch FROM batches WHERE pipeline + 0 = $1 AND instr(keys, $2) > 0
                   ORDER BY batch DESC LIMIT $3";
        for mut row in self.sql.rows(sql, sought)? {
            let batch = row.number();
            let own = (batch..).zip(self.records(batch)?).filter(|(_, record)| record.id == id);
            found.extend(
                own.map(|(sequence, it)| (sequence, (it, Progress::Unstarted { is_held: false }))),
            );
        }
        let sql =
            "SELECT batch, finished_at FROM finished WHERE pipeline + 0 = $1 AND instr(keys, $2) > 0
                   ORDER BY batch DESC LIMIT $3";
        for mut row in self.sql.rows(sql, with![pipeline, &bytes[..], MOST_READ])? {
            let (batch, at) = (row.number(), row.number());
            for (outcome, record) in self.outcomes(batch)?.into_iter().zip(self.records(batch)?) {
                match outcome.ending {
                    _ if !outcome.has_id(id) => {}
                    None => elsewhere.push((outcome.sequence, true)),
                    Some((is_delivered, version, lineage)) => {
                        let progress = Progress::Finished { is_delivered, at, version, lineage };
                        found.insert(outcome.sequence, (record, progress));
                    }
                }
            }
            // Entries are kept in the order in which they finish, but never under a lower number.
            if found.range(batch..).count() >= MOST_VERSIONS {
                break;
            }
        }
        for sql in [
            "SELECT sequence FROM entries WHERE pipeline = $1 AND key = $2 ORDER BY sequence + 0 DESC LIMIT $3",
            "SELECT sequence FROM letters WHERE pipeline = $1 AND key = $2 ORDER BY sequence + 0 DESC LIMIT $3",
        ] {
            let rows = self.sql.rows(sql, with![pipeline, key, MOST_VERSIONS])?;
            elsewhere.extend(rows.into_iter().map(|mut row| (row.number(), false)));
        }
        elsewhere.retain(|(sequence, _)| !found.contains_key(sequence));
        elsewhere.sort_unstable();
        for (sequence, is_known) in elsewhere.into_iter().rev().take(2 * MOST_VERSIONS) {
            let sighted = match self.entry(pipeline, sequence)? {
                None => self.letter(pipeline, sequence)?,
                entry => entry,
            };
            let own = sighted.filter(|(last_id, _)| is_known || last_id == id);
            found.extend(own.map(|(_, it)| (sequence, (it.record, it.progress))));
        }
        let newest = found.into_iter().rev().take(MOST_VERSIONS);
        Ok(newest
            .map(|(sequence, (record, progress))| Sighting { sequence, record, progress })
            .collect())
    }

    pub fn records(&mut self, batch: i64) -> Result<Vec<Record>> {
        let row = self.sql.row("SELECT records FROM contents WHERE batch = $1", with![batch])?;
        row.map_or(Ok(Vec::new()), |mut row| row.decoded())
    }

    pub fn outcomes(&mut self, batch: i64) -> Result<Vec<Outcome>> {
        let row = self.sql.row("SELECT packed FROM outcomes WHERE batch = $1", with![batch])?;
        let Some(packed) = row.map(|mut row| row.bytes()) else { return Ok(Vec::new()) };
        decode(&zstd::decode_all(&*packed).map_err(StoreError::damaged)?)
    }

    /// With its last known id.
    pub fn entry(&mut self, pipeline: i64, sequence: i64) -> Result<Option<(String, Sighting)>> {
        let sql = "SELECT is_held, first_task, tasks, entry FROM entries
                   WHERE pipeline + 0 = $1 AND sequence = $2";
        let Some(mut row) = self.sql.row(sql, with![pipeline, sequence])? else { return Ok(None) };
        let (is_held, first, count) = (row.flag(), row.number(), row.number());
        let Entry { record, later_id, checkpoint } = row.decoded()?;
        let sql = "SELECT max(is_open), max(version) FROM tasks WHERE task >= $1 AND task < $2";
        let tasks = self.sql.row(sql, with![first, first + count])?;
        let (is_open, version) = tasks.map_or((false, 0), |mut row| (row.flag(), row.small()));
        let parts =
            self.parts(std::iter::once(first..first + count))?.into_iter().map(|it| it.1).collect();
        let progress = match checkpoint {
            Some(checkpoint) => {
                Progress::AtStation { is_held, is_open, version, checkpoint, parts }
            }
            None => Progress::Unstarted { is_held },
        };
        let id = later_id.unwrap_or_else(|| record.id.clone());
        Ok(Some((id, Sighting { sequence, record, progress })))
    }
}
