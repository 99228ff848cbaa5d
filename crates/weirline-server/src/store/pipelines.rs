//! Pipelines, their versions and their counts.

use std::collections::BTreeMap;

use weirline_client::wire::Version;

use super::sql::{Access, with};
use super::{Result, Signal, Store, Transaction};

/// A pipeline that a server was started with.
pub(crate) struct Registered {
    pub number: i64,
    pub version: u32,
    /// That of `version`, which is the file's unless another has been applied since it changed.
    pub text: String,
}

/// A pipeline as it stands.
pub(crate) struct Counts {
    pub version: u32,
    pub is_paused: bool,
    amounts: BTreeMap<String, i64>,
}

impl Counts {
    pub fn of(&self, name: &str) -> u64 {
        self.amounts.get(name).map_or(0, |amount| amount.unsigned_abs())
    }

    /// The stations at which anything waits.
    pub fn waiting(&self) -> impl Iterator<Item = (&str, u64)> {
        self.under("waiting:")
    }

    /// The versions on which started documents have yet to finish.
    pub fn versions_in_use(&self) -> impl Iterator<Item = u32> {
        self.under("version:").filter_map(|(version, _)| version.parse().ok())
    }

    fn under(&self, prefix: &'static str) -> impl Iterator<Item = (&str, u64)> {
        let amounts = self.amounts.iter().filter(|(_, amount)| **amount > 0);
        amounts.filter_map(move |(name, amount)| {
            Some((name.strip_prefix(prefix)?, amount.unsigned_abs()))
        })
    }
}

impl Store {
    /// Makes `file` a new version, unless it is as it was at the last start.
    pub async fn register(&self, name: String, file: String) -> Result<Registered> {
        self.transact(Access::Durable, move |tx| {
            let sql = "SELECT pipeline, version, file FROM pipelines WHERE name = $1";
            let (number, mut version, earlier) = match tx.sql.row(sql, with![&name])? {
                Some(mut row) => (row.number(), row.small(), row.bytes()),
                None => {
                    let last = tx.sql.row("SELECT max(pipeline) FROM pipelines", with![])?;
                    let number = last.map_or(0, |mut row| row.number()) + 1;
                    let sql = "INSERT INTO pipelines VALUES ($1, $2, 0, 0, $3)";
                    tx.sql.run(sql, with![number, &name, file.as_bytes()])?;
                    (number, 0, Vec::new())
                }
            };
            let mut text = tx.version(number, version)?.and_then(|it| it.text).unwrap_or_default();
            if earlier != file.as_bytes() {
                let sql = "UPDATE pipelines SET file = $2 WHERE pipeline = $1";
                tx.sql.run(sql, with![number, file.as_bytes()])?;
                if text != file {
                    (version, text) = (version + 1, file);
                    tx.add_version(number, version, "file", &text)?;
                }
            }
            Ok(Registered { number, version, text })
        })
        .await
    }

    /// Makes `text` the version after `newest`, unless there is one already.
    pub async fn apply(
        &self,
        pipeline: i64,
        newest: u32,
        source: String,
        text: String,
    ) -> Result<bool> {
        self.transact(Access::Durable, move |tx| match tx.setup(pipeline)?.0 == newest {
            true => tx.add_version(pipeline, newest + 1, &source, &text).map(|()| true),
            false => Ok(false),
        })
        .await
    }

    pub async fn pause(&self, pipeline: i64, is_paused: bool) -> Result<()> {
        self.transact(Access::Durable, move |tx| {
            let sql = "UPDATE pipelines SET is_paused = $2 WHERE pipeline = $1";
            tx.sql.run(sql, with![pipeline, is_paused])?;
            tx.signal(Signal::Work(pipeline));
            tx.signal(Signal::Offer(pipeline));
            Ok(())
        })
        .await
    }

    pub async fn version(&self, pipeline: i64, version: u32) -> Result<Option<Version>> {
        self.transact(Access::Read, move |tx| tx.version(pipeline, version)).await
    }

    /// The newest thousand, without their texts.
    pub async fn versions(&self, pipeline: i64) -> Result<Vec<Version>> {
        self.transact(Access::Read, move |tx| {
            let sql = "SELECT version, applied_at, source FROM versions WHERE pipeline = $1
                       ORDER BY version DESC LIMIT 1000";
            let versions = tx.sql.rows(sql, with![pipeline])?.into_iter().map(|mut row| Version {
                version: row.small(),
                applied_at: row.number(),
                source: row.text(),
                text: None,
            });
            Ok(versions.collect())
        })
        .await
    }

    pub async fn counts(&self, pipeline: i64) -> Result<Counts> {
        self.transact(Access::Read, move |tx| {
            let (version, is_paused) = tx.setup(pipeline)?;
            let sql = "SELECT name, amount FROM counts WHERE pipeline = $1 AND amount <> 0";
            let amounts = tx.sql.rows(sql, with![pipeline])?.into_iter();
            let amounts = amounts.map(|mut row| (row.text(), row.number())).collect();
            Ok(Counts { version, is_paused, amounts })
        })
        .await
    }

    /// The name of each pipeline that has pending documents, and how many.
    pub async fn backlogs(&self) -> Result<Vec<(String, i64)>> {
        self.transact(Access::Read, |tx| {
            let sql = "SELECT pipelines.name, amount FROM pipelines JOIN counts USING (pipeline)
                       WHERE counts.name = 'pending' AND amount > 0";
            Ok(tx
                .sql
                .rows(sql, with![])?
                .into_iter()
                .map(|mut it| (it.text(), it.number()))
                .collect())
        })
        .await
    }
}

impl Transaction<'_> {
    /// The pipeline's newest version, and whether it is paused.
    pub fn setup(&mut self, pipeline: i64) -> Result<(u32, bool)> {
        let sql = "SELECT version, is_paused FROM pipelines WHERE pipeline = $1";
        Ok(self.sql.row(sql, with![pipeline])?.map_or((0, true), |mut it| (it.small(), it.flag())))
    }

    fn version(&mut self, pipeline: i64, version: u32) -> Result<Option<Version>> {
        let sql =
            "SELECT applied_at, source, file FROM versions WHERE pipeline = $1 AND version = $2";
        Ok(self.sql.row(sql, with![pipeline, version])?.map(|mut row| Version {
            version,
            applied_at: row.number(),
            source: row.text(),
            text: String::from_utf8(row.bytes()).ok(),
        }))
    }

    fn add_version(&mut self, pipeline: i64, version: u32, source: &str, text: &str) -> Result<()> {
        let sql = "INSERT INTO versions VALUES ($1, $2, $3, $4, $5)";
        self.sql.run(sql, with![pipeline, version, self.now, source, text.as_bytes()])?;
        self.sql.run(
            "UPDATE pipelines SET version = $2 WHERE pipeline = $1",
            with![pipeline, version],
        )?;
        self.signal(Signal::Setup(pipeline));
        Ok(())
    }
}
