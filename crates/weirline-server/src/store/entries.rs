//! Documents that wait on their own, and whose turn it is among those with one key.

use std::ops::Range;

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use weirline_documents::serve::{Checkpoint, Part, Record, Stop};

use super::claim::Line;
use super::sql::{decode, encode, with};
use super::task::Notes;
use super::{Result, Signal, StoreError, Transaction, key, ranges};

/// The queue of entries that have not started, which the newest version takes.
pub(super) const START: &str = "start";
/// That of replays whose id a stage gave. Any batch under way may turn out to have a later version.
pub(super) const RENAMED: &str = "start:renamed";

/// The queue of entries that go on from a station of this version.
pub(super) fn ready_queue(version: u32) -> String {
    format!("ready:{version}")
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub record: Record,
    pub later_id: Option<String>,
    /// None if it has not started.
    pub checkpoint: Option<Checkpoint>,
}

/// An entry that is ready to be written.
pub(super) struct Parking {
    sequence: i64,
    pub key: i64,
    /// It is an entry already, so its turn has come.
    has_turn: bool,
    entry: Vec<u8>,
    /// 0 if it has not started.
    version: u32,
    stage: String,
    /// For each task: whether it is open, its queue, and its notes, if it has a part.
    tasks: Vec<(bool, Option<String>, Vec<u8>)>,
    files: Vec<(i64, Vec<u8>)>,
}

impl Parking {
    /// `stop` comes with the version that got it there. `own_key` is that of its earlier entry.
    pub fn new(
        (sequence, record, later_id): (i64, Record, Option<String>),
        stop: Option<(Stop, u32)>,
        own_key: Option<i64>,
    ) -> Self {
        let id = later_id.as_deref().unwrap_or(&record.id);
        let (key, has_turn) = (own_key.unwrap_or_else(|| key(id)), own_key.is_some());
        let (mut tasks, mut files, mut checkpoint, mut version) = (Vec::new(), Vec::new(), None, 0);
        if let Some((stop, own_version)) = stop {
            let line =
                if stop.is_pool { Line::Pool } else { Line::Remote(stop.checkpoint.stage.clone()) };
            tasks.extend(stop.parts.into_iter().map(|part| {
                let is_open = part.is_wanted;
                (is_open, is_open.then(|| line.queue()), encode(&Notes::new(id, part)))
            }));
            (files, checkpoint, version) = (stop.files, Some(stop.checkpoint), own_version);
        }
        if tasks.is_empty() {
            tasks.push((false, None, Vec::new()));
        }
        if !tasks.iter().any(|(is_open, ..)| *is_open) {
            let start = if later_id.is_some() { RENAMED } else { START };
            tasks[0].1 = Some(if version == 0 { start.into() } else { ready_queue(version) });
        }
        let stage = checkpoint.as_ref().map(|it| it.stage.clone()).unwrap_or_default();
        let entry = encode(&Entry { record, later_id, checkpoint });
        Self { sequence, key, has_turn, entry, version, stage, tasks, files }
    }
}

impl Transaction<'_> {
    /// Those of `keys` that entries have.
    pub fn keys_of_entries(&mut self, pipeline: i64, keys: Vec<i64>) -> Result<HashSet<i64>> {
        if keys.is_empty() || !self.has_entries(pipeline)? {
            return Ok(HashSet::new());
        }
        let sql = "SELECT key FROM entries WHERE pipeline = $1 AND key = $2 LIMIT 1";
        let found = self.sql.rows_each(sql, keys.iter().map(|&key| with![pipeline, key]))?;
        Ok(found.into_iter().map(|(at, _)| keys[at]).collect())
    }

    pub fn has_renamed_replays(&mut self, pipeline: i64) -> Result<bool> {
        let sql = "SELECT task FROM tasks WHERE pipeline = $1 AND queue = $2 AND offer > 0 LIMIT 1";
        Ok(self.sql.row(sql, with![pipeline, RENAMED])?.is_some())
    }

    fn has_entries(&mut self, pipeline: i64) -> Result<bool> {
        let sql = "SELECT key FROM entries WHERE pipeline = $1 LIMIT 1";
        Ok(self.sql.row(sql, with![pipeline])?.is_some())
    }

    /// Writes entries with their tasks, and gives the keys of those that are held: behind another
    /// entry, or as their key is among `busy`.
    pub fn park(
        &mut self,
        pipeline: i64,
        all: &[Parking],
        mut busy: HashSet<i64>,
    ) -> Result<Vec<i64>> {
        if all.is_empty() {
            return Ok(Vec::new());
        }
        let new_keys = all.iter().filter(|it| !it.has_turn).map(|it| it.key).collect();
        busy.extend(self.keys_of_entries(pipeline, new_keys)?);
        let mut next = self.numbers(all.iter().map(|it| it.tasks.len()).sum())?;
        let placed = Vec::from_iter(all.iter().map(|it| {
            let first = next;
            next += it.tasks.len() as i64;
            (it, first, !it.has_turn && !busy.insert(it.key))
        }));
        self.sql.run_each(
            "INSERT INTO entries VALUES ($1, $2, $3, $4, 0, $5, $6, $7)",
            placed.iter().map(|&(it, first, is_held)| {
                with![it.sequence, pipeline, it.key, is_held, first, it.tasks.len(), &it.entry]
            }),
        )?;
        let tasks = placed.iter().flat_map(|&(it, first, is_held)| {
            (first..).zip(&it.tasks).map(move |(task, (is_open, queue, notes))| {
                let (queue, count) = (queue.as_deref(), it.tasks.len());
                let offer = (queue.is_some() && !is_held).then_some(task);
                with![
                    task,
                    pipeline,
                    it.sequence,
                    first,
                    count,
                    it.version,
                    *is_open,
                    queue,
                    offer,
                    &it.stage,
                    if notes.is_empty() { it.entry.len() } else { notes.len() }
                ]
            })
        });
        self.sql.run_each(
            "INSERT INTO tasks (task, pipeline, sequence, first_task, tasks, version, is_open, queue, offer, stage, bytes)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
            tasks,
        )?;
        let notes = placed.iter().flat_map(|&(it, first, _)| (first..).zip(&it.tasks));
        let notes = notes.filter(|(_, it)| !it.2.is_empty()).map(|(task, it)| with![task, &it.2]);
        self.sql.run_each("INSERT INTO parts VALUES ($1, $2)", notes)?;
        for same in all.chunk_by(|a, b| (a.version, &a.stage) == (b.version, &b.stage)) {
            let open =
                same.iter().flat_map(|it| &it.tasks).filter(|(is_open, ..)| *is_open).count();
            self.add(pipeline, format!("waiting:{}", same[0].stage), open as i64);
            self.count_started(pipeline, same[0].version, same.len() as i64);
        }
        all.iter().try_for_each(|it| self.store_files(it.sequence, &it.files))?;
        let held = Vec::from_iter(placed.iter().filter(|it| it.2).map(|it| it.0.key));
        self.add(pipeline, "held", held.len() as i64);
        self.signal(Signal::Work(pipeline));
        self.signal(Signal::Offer(pipeline));
        Ok(held)
    }

    /// The parts of the entries with these tasks, with their answers.
    pub fn parts(
        &mut self,
        entries: impl IntoIterator<Item = Range<i64>>,
    ) -> Result<Vec<(usize, Part)>> {
        let tasks = entries.into_iter().enumerate();
        let tasks = tasks.flat_map(|(at, own)| own.map(move |task| (task, at)));
        let tasks = Vec::from_iter(tasks);
        let sql = "SELECT task, notes, (SELECT answer FROM tasks WHERE tasks.task = parts.task)
                   FROM parts WHERE task >= $1 AND task < $2 ORDER BY task";
        let sets = ranges(tasks.iter().map(|it| it.0)).into_iter();
        let rows = self.sql.rows_each(sql, sets.map(|[first, end]| with![first, end]))?;
        // The rows come in the order of the tasks, of which some have no part.
        let mut tasks = tasks.into_iter();
        let parts = rows.into_iter().map(|(_, mut row)| {
            let task = row.number();
            let (_, at) = (tasks.find(|it| it.0 == task))
                .ok_or_else(|| StoreError::damaged("a part has no task"))?;
            let (mut part, answer) = (row.decoded::<Notes>()?.part, row.bytes());
            if !answer.is_empty() {
                part.answer(decode(&answer)?);
            }
            Ok((at, part))
        });
        parts.collect()
    }

    /// Counts documents that wait on `version`, or on 0 if they have not started.
    pub fn count_started(&mut self, pipeline: i64, version: u32, amount: i64) {
        match version {
            0 => self.add(pipeline, "unstarted", amount),
            _ => self.add(pipeline, format!("version:{version}"), amount),
        }
    }

    /// For each key that has only held entries, lets the oldest go.
    pub fn wake(&mut self, pipeline: i64, keys: HashSet<i64>) -> Result<()> {
        if keys.is_empty() || self.count(pipeline, "held")? == 0 {
            return Ok(());
        }
        let sql = "SELECT is_held, sequence, first_task, tasks FROM entries
                   WHERE pipeline = $1 AND key = $2 ORDER BY is_held, sequence LIMIT 1";
        let firsts =
            self.sql.rows_each(sql, keys.iter().map(|&key| with![pipeline, key]))?.into_iter();
        let firsts = firsts.map(|(_, mut it)| (it.flag(), it.number(), it.number(), it.size()));
        let mut woken = Vec::from_iter(firsts.filter(|it| it.0));
        if woken.is_empty() {
            return Ok(());
        }
        woken.sort_unstable();
        let sql = "UPDATE entries SET is_held = 0 WHERE sequence = $1";
        self.sql.run_each(sql, woken.iter().map(|it| with![it.1]))?;
        let mut next = self.numbers(woken.iter().map(|it| it.3).sum())?;
        self.sql.run_each(
            "UPDATE tasks SET offer = task + $3 WHERE task >= $1 AND task < $2 AND queue IS NOT NULL",
            woken.iter().map(|&(_, _, first, count)| {
                let shift = next - first;
                next += count as i64;
                with![first, first + count as i64, shift]
            }),
        )?;
        self.add(pipeline, "held", -(woken.len() as i64));
        self.signal(Signal::Work(pipeline));
        self.signal(Signal::Offer(pipeline));
        Ok(())
    }

    /// Marks the replays that wait behind these delivered documents, which they would undo.
    pub fn supersede_entries(&mut self, pipeline: i64, delivered: &[(i64, String)]) -> Result<()> {
        if delivered.is_empty()
            || (self.count(pipeline, "held")? == 0 && !self.has_renamed_replays(pipeline)?)
        {
            return Ok(());
        }
        let sql = "SELECT sequence, entry FROM entries
                   WHERE pipeline = $1 AND key = $2 AND is_held IN (0, 1) AND sequence < $3";
        let sets = delivered.iter().map(|(sequence, id)| with![pipeline, key(id), *sequence]);
        for (at, mut row) in self.sql.rows_each(sql, sets)? {
            let (sequence, entry) = (row.number(), row.decoded::<Entry>()?);
            if entry.checkpoint.is_none()
                && entry.later_id.unwrap_or(entry.record.id) == delivered[at].1
            {
                self.sql.run(
                    "UPDATE entries SET is_superseded = 1 WHERE sequence = $1",
                    with![sequence],
                )?;
            }
        }
        Ok(())
    }
}
