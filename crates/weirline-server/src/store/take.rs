//! Gives a runner its next work.

use std::ops::Range;

use hashbrown::HashSet;
use weirline_documents::serve::{End, Load, Passage, Record};

use super::entries::{Entry, RENAMED, START, ready_queue};
use super::sql::{Access, Row, with};
use super::{Result, Store, StoreError, Transaction, fitting, ranges, unpack_keys};

/// A smaller load is read at once, which is quicker than waking a reader.
const SMALL_BYTES: usize = 16 << 10;
/// So many batches may be passed over, as they share an id with one that is under way.
const MOST_PASSED_OVER: usize = 32;
/// One crash is more likely a kill than a document's fault, and running alone is slow.
const SUSPECT_AFTER: u32 = 2;

/// A runner of one version of a pipeline.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Taker {
    pub pipeline: i64,
    pub version: u32,
    pub runner: i64,
    /// The most documents in a load, unless one batch has more.
    pub most: usize,
    pub most_bytes: usize,
    /// Then every document stops at one, where it is held behind any earlier version of its id.
    pub has_stations: bool,
}

/// Which of the store's work a load is.
pub(crate) enum Taken {
    /// Each with its number of documents and its bytes.
    Batches(Vec<(i64, usize, usize)>),
    /// For each passage, its entry.
    Entries(Vec<Claimed>),
}

pub(crate) struct Claimed {
    pub(super) key: i64,
    pub(super) tasks: Range<i64>,
    pub(super) has_started: bool,
    /// No earlier document could still get its id.
    pub(super) is_in_turn: bool,
}

/// The task with which an entry is offered to runners.
pub(super) struct Ready {
    pub task: i64,
    pub sequence: i64,
    pub attempts: u32,
    pub bytes: usize,
}

impl Ready {
    pub fn of(row: &mut Row) -> Self {
        Self {
            task: row.number(),
            sequence: row.number(),
            attempts: row.small(),
            bytes: row.size(),
        }
    }
}

struct Chosen {
    /// Batches, or the sequence numbers of entries.
    numbers: Vec<i64>,
    is_entries: bool,
    /// The keys of those batches that entries have.
    busy: HashSet<i64>,
    bytes: usize,
    attempts: u32,
    is_last: bool,
}

impl Store {
    /// What has been started goes first.
    pub async fn take(&self, taker: Taker) -> Result<Option<Load<Taken>>> {
        self.take_so(taker, false).await
    }

    /// If `in_turn`, documents go on from a station only in the order in which they were accepted.
    pub async fn take_so(&self, taker: Taker, in_turn: bool) -> Result<Option<Load<Taken>>> {
        let choose = move |tx: &mut Transaction<'_>| match tx.choose(taker, in_turn)? {
            Some(small) if small.bytes < SMALL_BYTES => Ok(Some(Ok(tx.read(small, in_turn)?))),
            large => Ok(large.map(Err)),
        };
        match self.transact(Access::Write, choose).await?.transpose() {
            Ok(load) => Ok(load),
            // What is taken does not change, so the writer need not wait while it is read.
            Err(large) => {
                self.transact(Access::Read, move |tx| tx.read(large, in_turn)).await.map(Some)
            }
        }
    }
}

impl Transaction<'_> {
    fn read(&mut self, chosen: Chosen, in_turn: bool) -> Result<Load<Taken>> {
        let Chosen { numbers, is_entries, busy, attempts, is_last, .. } = chosen;
        let (tag, passages) = match is_entries {
            true => self.read_entries(&numbers, in_turn)?,
            false => self.read_batches(&numbers, &busy)?,
        };
        Ok(Load {
            tag,
            passages,
            is_suspect: attempts >= SUSPECT_AFTER,
            is_last,
            taken_at: self.now,
        })
    }

    fn choose(&mut self, taker: Taker, in_turn: bool) -> Result<Option<Chosen>> {
        if !self.has_runner(taker.runner)? {
            return Err(StoreError("this server stalled, and its work has gone to another".into()));
        }
        let (newest, is_paused) = self.setup(taker.pipeline)?;
        if is_paused {
            return Ok(None);
        }
        let ready = match in_turn {
            true => self.ready_in_turn(taker)?,
            false => self.ready(taker, &ready_queue(taker.version))?,
        };
        match self.choose_among(taker, ready)? {
            None if newest == taker.version => match self.choose_entries(taker, START)? {
                None if !self.has_renamed_replays(taker.pipeline)? => self.choose_batches(taker),
                None if self.taken_keys(taker.pipeline)?.is_empty() => {
                    self.choose_entries(taker, RENAMED)
                }
                started => Ok(started),
            },
            ready => Ok(ready),
        }
    }

    fn choose_entries(&mut self, taker: Taker, queue: &str) -> Result<Option<Chosen>> {
        let ready = self.ready(taker, queue)?;
        self.choose_among(taker, ready)
    }

    /// No claim touches these, so they need no lock.
    fn ready(&mut self, taker: Taker, queue: &str) -> Result<Vec<Ready>> {
        let sql = "SELECT task, sequence, attempts, bytes * tasks FROM tasks
                   WHERE pipeline = $1 AND queue = $2 AND offer > 0 ORDER BY offer LIMIT $3";
        let mut rows = self.sql.rows(sql, with![taker.pipeline, queue, taker.most])?;
        Ok(rows.iter_mut().map(Ready::of).collect())
    }

    fn choose_among(&mut self, taker: Taker, mut tasks: Vec<Ready>) -> Result<Option<Chosen>> {
        let offered = tasks.len();
        tasks.truncate(fitting(tasks.iter().map(|it| it.bytes), taker.most_bytes));
        tasks.sort_unstable_by_key(|it| it.task);
        self.sql.run_each(
            "UPDATE tasks SET offer = NULL, runner = $3, attempts = attempts + 1
             WHERE task >= $1 AND task < $2",
            (ranges(tasks.iter().map(|it| it.task)).into_iter())
                .map(|[first, end]| with![first, end, taker.runner]),
        )?;
        let mut numbers = Vec::from_iter(tasks.iter().map(|it| it.sequence));
        numbers.sort_unstable();
        let is_last = tasks.len() == offered && offered < taker.most;
        let attempts = tasks.iter().map(|it| it.attempts).max();
        Ok(attempts.map(|attempts| Chosen {
            numbers,
            is_entries: true,
            busy: HashSet::new(),
            bytes: tasks.iter().map(|it| it.bytes).sum(),
            attempts,
            is_last,
        }))
    }

    fn choose_batches(&mut self, taker: Taker) -> Result<Option<Chosen>> {
        const PAGE: usize = 8;
        let sql = "SELECT batch, attempts, bytes, keys FROM batches
                   WHERE pipeline = $1 AND runner IS NULL AND batch > $2 ORDER BY batch LIMIT $3
                   FOR UPDATE SKIP LOCKED";
        let (mut numbers, mut keys, mut attempts, mut bytes) = (Vec::new(), Vec::new(), 0, 0);
        let (mut blocked, mut passed_over, mut after, mut page) = (None, 0, 0, PAGE);
        let is_last = 'pages: loop {
            let rows = self.sql.rows(sql, with![taker.pipeline, after, page])?;
            let is_end = rows.len() < page;
            for mut row in rows {
                let (batch, tried, size, own) =
                    (row.number(), row.small(), row.size(), row.bytes());
                let own = Vec::from_iter(unpack_keys(&own));
                if !keys.is_empty()
                    && (keys.len() + own.len() > taker.most || bytes + size > taker.most_bytes)
                {
                    break 'pages false;
                }
                let blocked = match &mut blocked {
                    Some(known) => known,
                    None => blocked.insert(self.taken_keys(taker.pipeline)?),
                };
                after = batch;
                if own.iter().any(|key| blocked.contains(key)) {
                    blocked.extend(own);
                    passed_over += 1;
                } else {
                    numbers.push(batch);
                    keys.extend(own);
                    (attempts, bytes) = (attempts.max(tried), bytes + size);
                }
            }
            if is_end || passed_over >= MOST_PASSED_OVER {
                break true;
            }
            page *= 2;
        };
        if numbers.is_empty() {
            return Ok(None);
        }
        self.sql.run_each(
            "UPDATE batches SET runner = $2, attempts = attempts + 1 WHERE batch = $1",
            numbers.iter().map(|&batch| with![batch, taker.runner]),
        )?;
        let busy = match taker.has_stations {
            true => HashSet::new(),
            false => self.keys_of_entries(taker.pipeline, keys)?,
        };
        Ok(Some(Chosen { numbers, is_entries: false, busy, bytes, attempts, is_last }))
    }

    /// The keys of the batches that runners have.
    pub fn taken_keys(&mut self, pipeline: i64) -> Result<HashSet<i64>> {
        let sql = "SELECT keys FROM batches WHERE runner > 0 AND runner < 9000000000000000000 AND pipeline + 0 = $1";
        let mut keys = HashSet::new();
        for mut row in self.sql.rows(sql, with![pipeline])? {
            keys.extend(unpack_keys(&row.bytes()));
        }
        Ok(keys)
    }

    fn read_batches(
        &mut self,
        numbers: &[i64],
        busy: &HashSet<i64>,
    ) -> Result<(Taken, Vec<Passage>)> {
        let sql = "SELECT records FROM contents WHERE batch = $1";
        let (mut batches, mut passages) = (Vec::new(), Vec::new());
        for (at, mut row) in self.sql.rows_each(sql, numbers.iter().map(|&batch| with![batch]))? {
            let bytes = row.bytes();
            let records: Vec<Record> = super::sql::decode(&bytes)?;
            batches.push((numbers[at], records.len(), bytes.len()));
            passages.extend((numbers[at]..).zip(records).map(|(sequence, record)| Passage {
                is_left_out: !busy.is_empty() && busy.contains(&super::key(&record.id)),
                ..Passage::new(sequence, record, None)
            }));
        }
        Ok((Taken::Batches(batches), passages))
    }

    fn read_entries(
        &mut self,
        sequences: &[i64],
        is_in_turn: bool,
    ) -> Result<(Taken, Vec<Passage>)> {
        let sql = "SELECT sequence, key, first_task, first_task + tasks, is_superseded, entry
                   FROM entries WHERE sequence >= $1 AND sequence < $2 ORDER BY sequence";
        let sets =
            ranges(sequences.iter().copied()).into_iter().map(|[first, end]| with![first, end]);
        let (mut claimed, mut passages) = (Vec::new(), Vec::new());
        for (_, mut row) in self.sql.rows_each(sql, sets)? {
            let (sequence, key, tasks, is_superseded) =
                (row.number(), row.number(), row.number()..row.number(), row.flag());
            let Entry { record, later_id, checkpoint } = row.decoded()?;
            claimed.push(Claimed { key, tasks, has_started: checkpoint.is_some(), is_in_turn });
            let resumes = checkpoint.map(|checkpoint| (checkpoint, Vec::new()));
            let mut passage = Passage { later_id, ..Passage::new(sequence, record, resumes) };
            if is_superseded {
                (passage.is_left_out, passage.end) = (true, End::Discarded);
            }
            passages.push(passage);
        }
        for (at, part) in self.parts(claimed.iter().map(|it| it.tasks.clone()))? {
            passages[at]
                .resumes
                .iter_mut()
                .zip([part])
                .for_each(|((_, parts), part)| parts.push(part));
        }
        Ok((Taken::Entries(claimed), passages))
    }
}
