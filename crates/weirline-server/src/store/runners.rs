//! Who has taken work, and giving it back.

use super::sql::{Access, with};
use super::task::millis;
use super::{Result, Signal, Store, Transaction};

impl Store {
    /// Gives the number under which a new runner takes work.
    pub async fn add_runner(&self) -> Result<i64> {
        let term = self.takeover.map_or(0, millis);
        self.transact(Access::Write, move |tx| {
            let runner = tx.numbers(1)?;
            tx.sql.run(
                "INSERT INTO runners VALUES ($1, $2)",
                with![runner, tx.now.saturating_add(term)],
            )?;
            Ok(runner)
        })
        .await
    }

    /// Gives back what a runner has not settled, which counts as no attempt.
    pub async fn release_runner(&self, runner: i64) -> Result<()> {
        self.transact(Access::Write, move |tx| tx.release(runner, true)).await
    }

    /// Lets a runner keep its work for another while, and gives whether it still had it.
    pub async fn renew_runner(&self, runner: i64) -> Result<bool> {
        let term = self.takeover.map_or(0, millis);
        self.transact(Access::Claim, move |tx| {
            let sql = "UPDATE runners SET until = $2 WHERE runner IN
                       (SELECT runner FROM runners WHERE runner = $1 FOR UPDATE SKIP LOCKED)";
            Ok(tx.sql.run(sql, with![runner, tx.now.saturating_add(term)])? > 0)
        })
        .await
    }

    /// Gives back the work of the runners whose time ended before `time`, by default now.
    pub async fn release_runners_before(&self, time: Option<i64>) -> Result<()> {
        let any = move |tx: &mut Transaction<'_>| {
            tx.sql.row(
                "SELECT runner FROM runners WHERE until < $1 LIMIT 1",
                with![time.unwrap_or(tx.now)],
            )
        };
        if self.transact(Access::Read, any).await?.is_none() {
            return Ok(());
        }
        self.transact(Access::Write, move |tx| {
            let sql = "SELECT runner FROM runners WHERE until < $1 FOR UPDATE";
            let dead = tx.sql.rows(sql, with![time.unwrap_or(tx.now)])?;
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
