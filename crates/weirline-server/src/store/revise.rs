//! Reads open tasks, lets a caller change them, and writes them back.

use std::collections::BTreeMap;

use super::claim::Line;
use super::entries::ready_queue;
use super::sql::{Access, Row, decode, encode, with};
use super::task::{Handle, State};
use super::{Result, Signal, Store, Task, Transaction, ranges};

macro_rules! open_task {
    ($lock:literal) => {
        concat!(
            "SELECT task, pipeline, sequence, first_task, tasks, version, queue, offer, worker, until,
             term, claims, attempts, has_lapsed, has_company, stage,
             (SELECT notes FROM parts WHERE parts.task = tasks.task)
             FROM tasks WHERE task >= $1 AND task < $2 AND is_open = 1 ORDER BY task",
            $lock
        )
    };
}

impl Store {
    /// Gives `change` each item with the task that its handle names, or with none if that handle is
    /// out of date. What it does to the tasks is on disk when this returns.
    pub async fn revise<I: Send + 'static, T: Send + 'static>(
        &self,
        pipeline: i64,
        items: Vec<(Handle, I)>,
        mut change: impl FnMut(Option<&mut Task>, I) -> T + Send + 'static,
    ) -> Result<Vec<T>> {
        self.transact(Access::Durable, move |tx| {
            let mut numbers = Vec::from_iter(items.iter().map(|(handle, _)| handle.task));
            numbers.sort_unstable();
            numbers.dedup();
            let mut tasks = tx.read_tasks(numbers, true)?;
            let mut is_changed = vec![false; tasks.len()];
            let results = Vec::from_iter(items.into_iter().map(|(handle, item)| {
                let at = tasks.binary_search_by_key(&handle.task, |task| task.number).ok();
                let at =
                    at.filter(|&at| tasks[at].pipeline == pipeline && tasks[at].answers_to(handle));
                at.into_iter().for_each(|at| is_changed[at] = true);
                change(at.map(|at| &mut tasks[at]), item)
            }));
            let mut is_changed = is_changed.into_iter();
            tasks.retain(|_| is_changed.next() == Some(true));
            tx.write_tasks(&tasks).map(|()| results)
        })
        .await
    }

    /// The task that `handle` names, unless that is out of date.
    pub async fn task(&self, pipeline: i64, handle: Handle) -> Result<Option<Task>> {
        let task =
            self.transact(Access::Read, move |tx| tx.read_tasks([handle.task], false)).await?.pop();
        Ok(task.filter(|task| task.pipeline == pipeline && task.answers_to(handle)))
    }

    /// The first open task of a document. The outer `None` says that it is still in its batch.
    pub async fn first_task(&self, sequence: i64) -> Result<Option<Option<Task>>> {
        self.transact(Access::Read, move |tx| {
            if tx.sql.row("SELECT batch FROM batches WHERE batch = $1", with![sequence])?.is_some()
            {
                return Ok(None);
            }
            let entry = tx
                .sql
                .row("SELECT first_task FROM entries WHERE sequence = $1", with![sequence])?;
            Ok(Some(tx.read_tasks(entry.map(|mut row| row.number()), false)?.pop()))
        })
        .await
    }

    /// Takes back some of the tasks whose lease or rest is over, and gives whether there were any.
    pub async fn lapse(&self) -> Result<bool> {
        let over = |tx: &mut Transaction<'_>| {
            let sql = "SELECT task, bytes FROM tasks WHERE until <= $1 ORDER BY until LIMIT 1000";
            let rows =
                tx.sql.rows(sql, with![tx.now])?.into_iter().map(|mut it| (it.number(), it.size()));
            let mut tasks = Vec::from_iter(rows);
            tasks.truncate(super::fitting(tasks.iter().map(|it| it.1), 16 << 20));
            tasks.sort_unstable();
            Ok(Vec::from_iter(tasks.into_iter().map(|it| it.0)))
        };
        if self.transact(Access::Read, over).await?.is_empty() {
            return Ok(false);
        }
        self.transact(Access::Write, move |tx| {
            let over = over(tx)?;
            let mut tasks = tx.read_tasks(over, true)?;
            tasks.iter_mut().for_each(Task::lapse);
            tx.write_tasks(&tasks).map(|()| true)
        })
        .await
    }
}

impl Transaction<'_> {
    /// Those that are open, in the given order.
    pub fn read_tasks(
        &mut self,
        numbers: impl IntoIterator<Item = i64>,
        to_change: bool,
    ) -> Result<Vec<Task>> {
        let sql = if to_change { open_task!(" FOR UPDATE") } else { open_task!("") };
        let sets = ranges(numbers).into_iter().map(|[first, end]| with![first, end]);
        let rows = self.sql.rows_each(sql, sets)?;
        rows.into_iter().map(|(_, row)| task(row, self.now)).collect()
    }

    fn write_tasks(&mut self, tasks: &[Task]) -> Result<()> {
        let is_ready = |task: &Task| task.state == State::Answered && task.siblings.1 == 1;
        let is_offered = |task: &Task| task.state == State::Offered || is_ready(task);
        let mut offers = self.numbers(tasks.iter().filter(|task| is_offered(task)).count())?..;
        let written = Vec::from_iter(tasks.iter().map(|task| {
            let queue = match task.state {
                State::Answered => is_ready(task).then(|| ready_queue(task.version)),
                _ if task.is_pool => Some(Line::Pool.queue()),
                _ => Some(Line::Remote(task.stage.clone()).queue()),
            };
            (
                task,
                queue,
                is_offered(task).then(|| offers.next()).flatten(),
                task.answer.as_ref().map(encode),
                encode(&task.notes),
            )
        }));
        self.sql.run_each(
            "UPDATE tasks SET is_open = $2, queue = $3, offer = $4, worker = $5, until = $6, term = $7,
             attempts = $8, has_lapsed = $9, answer = $10, bytes = $11 WHERE task = $1",
            written.iter().map(|(task, queue, offer, answer, notes)| {
                let until = match task.state {
                    State::Leased { until, .. } | State::Resting { until } => Some(until),
                    _ => None,
                };
                // Once it is answered, its attempts are those of runners.
                let is_open = task.state != State::Answered;
                let attempts = if is_open { task.attempts } else { 0 };
                let (queue, worker) = (queue.as_deref(), task.holder());
                with![task.number, is_open, queue, *offer, worker, until, task.term, attempts, task.has_lapsed, answer.as_ref(), notes.len()]
            }),
        )?;
        let changed = written.iter().filter(|(task, .., notes)| *notes != task.stored_notes);
        let changed = changed.map(|(task, .., notes)| with![task.number, notes]);
        self.sql.run_each("UPDATE parts SET notes = $2 WHERE task = $1", changed)?;

        let (mut answered, mut families) = (BTreeMap::<_, i64>::new(), BTreeMap::new());
        for task in tasks {
            self.store_files(task.sequence, &task.new_files)?;
            match task.state {
                State::Offered => self.signal(Signal::Offer(task.pipeline)),
                State::Answered => {
                    *answered.entry((task.pipeline, &task.stage)).or_default() += 1;
                    families.extend((!is_ready(task)).then_some((task.siblings, task)));
                }
                _ => {}
            }
        }
        for ((pipeline, stage), count) in answered {
            self.add(pipeline, format!("waiting:{stage}"), -count);
            self.signal(Signal::Work(pipeline));
        }
        families.into_values().try_for_each(|task| self.ready_if_all_are_answered(task))
    }

    fn ready_if_all_are_answered(&mut self, task: &Task) -> Result<()> {
        // From the end, since children are claimed in order.
        let sql = "SELECT task FROM tasks WHERE task >= $1 AND task < $2 AND is_open = 1
                   ORDER BY task DESC LIMIT 1";
        let (first, count) = task.siblings;
        if self.sql.row(sql, with![first, first + count])?.is_none() {
            let (queue, offer) = (ready_queue(task.version), self.numbers(1)?);
            let sql = "UPDATE tasks SET queue = $2, offer = $3 WHERE task = $1";
            self.sql.run(sql, with![task.number, &queue, offer])?;
        }
        Ok(())
    }
}

fn task(mut row: Row, now: i64) -> Result<Task> {
    let (number, pipeline, sequence) = (row.number(), row.number(), row.number());
    let (siblings, version, queue) = ((row.number(), row.number()), row.small(), row.text());
    let state = match (row.maybe_number(), row.maybe_text(), row.maybe_number()) {
        (Some(_), ..) => State::Offered,
        (_, Some(worker), Some(until)) => State::Leased { worker, until },
        (_, None, Some(until)) => State::Resting { until },
        _ => State::Held,
    };
    let (term, claims, attempts) = (row.number(), row.small(), row.small());
    let (has_lapsed, has_company, stage) = (row.flag(), row.flag(), row.text());
    let stored_notes = row.bytes();
    Ok(Task {
        sequence,
        version,
        stage,
        is_pool: queue == "pool",
        attempts,
        term,
        notes: decode(&stored_notes)?,
        stored_notes,
        answer: None,
        now,
        number,
        pipeline,
        siblings,
        state,
        claims,
        has_lapsed,
        has_company,
        new_files: Vec::new(),
    })
}
