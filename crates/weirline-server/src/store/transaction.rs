//! What the jobs of one commit share: the time, the counter, the counts and the signals.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::sql::{Access, Sql, with};
use super::{Result, Signal, StoreError, format};

pub(super) struct Transaction<'a> {
    pub sql: &'a mut dyn Sql,
    pub now: i64,
    /// The counter as it was read, and as it stands.
    next: Option<(i64, i64)>,
    counted: BTreeMap<(i64, Cow<'static, str>), i64>,
    signals: Vec<Signal>,
}

/// The number under which the counts of the whole store are kept.
pub(super) const WHOLE_STORE: i64 = 0;

impl<'a> Transaction<'a> {
    pub fn begin(sql: &'a mut dyn Sql, access: Access) -> Result<Self> {
        sql.begin(access)?;
        let now = sql.now()?;
        let root =
            (access >= Access::Write).then(|| sql.row("SELECT format, next FROM store", with![]));
        let root = root.transpose()?.flatten().map(|mut row| (row.size(), row.number()));
        // A newer server may have migrated the store since this one started.
        root.map(|(found, _)| format::check(found, format::MIGRATIONS.len())).transpose()?;
        Ok(Self {
            sql,
            now,
            next: root.map(|(_, next)| (next, next)),
            counted: BTreeMap::new(),
            signals: Vec::new(),
        })
    }

    /// The first of `count` new numbers. They follow the clock, a thousand to the millisecond, so
    /// that they go on rising in a new store and stay exact in JavaScript.
    pub fn numbers(&mut self, count: usize) -> Result<i64> {
        let Some((_, next)) = &mut self.next else {
            return Err(StoreError("a claim asked for a number; this is a bug in Weirline".into()));
        };
        let first = (*next).max(self.now.saturating_mul(1000));
        *next = first + count as i64;
        Ok(first)
    }

    pub fn add(&mut self, pipeline: i64, name: impl Into<Cow<'static, str>>, amount: i64) {
        if amount != 0 {
            *self.counted.entry((pipeline, name.into())).or_default() += amount;
        }
    }

    /// With what this transaction has added.
    pub fn count(&mut self, pipeline: i64, name: &'static str) -> Result<i64> {
        let sql = "SELECT amount FROM counts WHERE pipeline = $1 AND name = $2";
        let stored = self.sql.row(sql, with![pipeline, name])?.map_or(0, |mut row| row.number());
        Ok(stored + self.counted.get(&(pipeline, name.into())).unwrap_or(&0))
    }

    pub fn signal(&mut self, signal: Signal) {
        if !self.signals.contains(&signal) {
            self.signals.push(signal);
        }
    }

    /// Gives the signals, which only now are true.
    pub fn commit(self) -> Result<Vec<Signal>> {
        if let Some((_, next)) = self.next.filter(|(read, next)| read != next) {
            self.sql.run("UPDATE store SET next = $1", with![next])?;
        }
        let counted = self.counted.iter().filter(|(_, amount)| **amount != 0);
        self.sql.run_each(
            "INSERT INTO counts VALUES ($1, $2, $3)
             ON CONFLICT (pipeline, name) DO UPDATE SET amount = counts.amount + excluded.amount",
            counted.map(|((pipeline, name), amount)| with![*pipeline, &**name, *amount]),
        )?;
        self.sql.commit(&self.signals).map(|()| self.signals)
    }
}
