//! Who has taken work, and giving it back.

use super::sql::{Access, with};
use super::{Result, Signal, Store, Transaction};

impl Store {
    /// Gives the number under which a new runner takes work.
    pub async fn add_runner(&self) -> Result<i64> {
        self.transact(Access::Write, |tx| {
            let runner = tx.numbers(1)?;
            tx.sql.run("INSERT INTO runners VALUES ($1, $2)", with![runner, tx.now])?;
            Ok(runner)
        })
        .await
    }

    /// Gives back what a runner has not settled, which counts as no attempt.
    pub async fn release_runner(&self, runner: i64) -> Result<()> {
        self.transact(Access::Write, move |tx| tx.release(runner, true)).await
    }

    /// Gives back the work of the runners that were last known to live before `time`.
    pub(super) async fn release_runners_before(&self, time: i64) -> Result<()> {
        self.transact(Access::Write, move |tx| {
            let dead = tx.sql.rows("SELECT runner FROM runners WHERE until < $1", with![time])?;
            dead.into_iter().try_for_each(|mut row| tx.release(row.number(), false))
        })
        .await
    }

    /// Notes that a document is about to run alone, and gives how often it has without being cleared.
    pub async fn suspect(&self, sequence: i64) -> Result<u32> {
        self.transact(Access::Write, move |tx| {
            let sql = "INSERT INTO suspects VALUES ($1, 0)
                       ON CONFLICT (sequence) DO UPDATE SET crashes = suspects.crashes + 1
                       RETURNING crashes";
            Ok(tx.sql.row(sql, with![sequence])?.map_or(0, |mut row| row.small()))
        })
        .await
    }

    pub async fn clear(&self, sequence: i64) -> Result<()> {
        self.transact(Access::Write, move |tx| tx.clear([sequence])).await
    }
}

impl Transaction<'_> {
    pub fn has_runner(&mut self, runner: i64) -> Result<bool> {
        Ok(self.sql.row("SELECT until FROM runners WHERE runner = $1", with![runner])?.is_some())
    }

    pub fn clear(&mut self, sequences: impl IntoIterator<Item = i64>) -> Result<()> {
        let sets = sequences.into_iter().map(|sequence| with![sequence]);
        self.sql.run_each("DELETE FROM suspects WHERE sequence = $1", sets).map(drop)
    }

    fn release(&mut self, runner: i64, is_forgiven: bool) -> Result<()> {
        self.sql.run("DELETE FROM runners WHERE runner = $1", with![runner])?;
        let sql = "UPDATE batches SET runner = NULL, attempts = attempts - $2 WHERE runner = $1";
        self.sql.run(sql, with![runner, is_forgiven])?;
        // Runners keep no place in their queues, so an old number will do as an offer.
        let sql = "UPDATE tasks SET runner = NULL, offer = task, attempts = attempts - $2 WHERE runner = $1";
        self.sql.run(sql, with![runner, is_forgiven])?;
        for mut row in self.sql.rows("SELECT pipeline FROM pipelines", with![])? {
            self.signal(Signal::Work(row.number()));
        }
        Ok(())
    }
}
