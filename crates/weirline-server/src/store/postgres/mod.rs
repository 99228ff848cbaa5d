//! The database that several servers share.
//!
//! Every transaction that writes holds one advisory lock, so the store's logic sees what it does on
//! SQLite. Only claims and renewals go without it, and skip the rows that others have locked.

mod address;
mod growth;
mod listener;
mod statement;
mod tls;

use std::time::{Duration, Instant};

use hashbrown::HashMap;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, SimpleQueryMessage};

pub(super) use self::address::Address;
use self::address::Failure;
use self::growth::Growth;
pub(super) use self::listener::Listener;
use self::statement::Prepared;
use super::sql::{Access, Parameter, Row, Sql};
use super::{Result, Signal, StoreError};

/// How long a server that starts waits for the database.
const AT_THE_START: Duration = Duration::from_secs(30);
/// So many times `lock_timeout` is waited for the lock, which a migration may hold for long.
const LOCK_ATTEMPTS: u32 = 10;

/// A queue's tables swing between empty and huge, so their statistics mislead. Every statement has
/// an index to use, and the planner is left no other choice. With the usual `work_mem`, the arrays of
/// a full load would pass through a temporary file.
const SESSION: &str = "
    SET search_path = weirline; SET synchronous_commit = on;
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off;
    SET enable_mergejoin = off; SET plan_cache_mode = force_generic_plan; SET jit = off;
    SET lock_timeout = '3s'; SET idle_in_transaction_session_timeout = '10s';
    SET tcp_user_timeout = '10s'; SET statement_timeout = 0; SET work_mem = '32MB';";

/// Any other encoding would refuse some ids and causes, and with them all that is in their batch.
const ENCODING: &str = "
    DO $$ BEGIN IF getdatabaseencoding() NOT IN ('UTF8', 'SQL_ASCII') THEN
        RAISE 'the database is in %, which cannot hold all text; make one in UTF8',
            getdatabaseencoding();
    END IF; END $$";

const NOW: &str = "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint";
const LOCK: &str = "SELECT pg_advisory_xact_lock(2003134834, 1818848869)";

/// A server that is frozen inside a transaction would hold up all others.
const EVICT: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN pg_locks USING (pid)
    WHERE locktype = 'advisory' AND classid = 2003134834 AND objid = 1818848869 AND granted
    AND datname = current_database() AND wait_event_type = 'Client'
    AND state_change < clock_timestamp() - interval '2 seconds'";

/// Documents are many and short-lived, so compressing them costs more than it saves. One that fits in
/// a page stays in its row, where from 2 kB on it would be cut into rows of another table.
const UNCOMPRESSED: &str = "
    DO $$ DECLARE blob record; BEGIN
        FOR blob IN SELECT attrelid::regclass AS owner, attname FROM pg_attribute JOIN pg_class ON attrelid = oid
            WHERE relnamespace = 'weirline'::regnamespace AND relkind = 'r'
            AND atttypid = 'bytea'::regtype AND attstorage = 'x'
        LOOP EXECUTE format('ALTER TABLE %s ALTER %I SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160)',
            blob.owner, blob.attname); END LOOP;
    END $$";

/// Unlike `IF NOT EXISTS`, this needs no right to create where the schema has been made for us.
const SCHEMA: &str = "
    DO $$ BEGIN IF to_regnamespace('weirline') IS NULL THEN CREATE SCHEMA weirline; END IF; END $$";

/// A connection that is made again when it is lost. It must not be used on an async thread.
pub(super) struct Postgres {
    address: Address,
    /// Tells this server's own notifications from others'.
    server: u64,
    session: Option<Session>,
    /// The database's time when the transaction began.
    now: i64,
    growth: Growth,
    runtime: Runtime,
}

struct Session {
    client: Client,
    statements: HashMap<&'static str, Prepared>,
}

impl Postgres {
    pub fn open(address: &Address, server: u64) -> Result<Self> {
        let mut own = Self {
            address: address.clone(),
            server,
            session: None,
            now: 0,
            growth: Growth::default(),
            runtime: runtime()?,
        };
        let (started, mut has_said) = (Instant::now(), false);
        loop {
            match own.connect() {
                Err(Failure { error, is_outage: true }) if started.elapsed() < AT_THE_START => {
                    if !std::mem::replace(&mut has_said, true) {
                        tracing::warn!("{error}; waiting up to {AT_THE_START:?} for it");
                    }
                    std::thread::sleep(Duration::from_millis(250));
                }
                connected => return Ok(connected.map(|()| own)?),
            }
        }
    }

    fn connect(&mut self) -> std::result::Result<(), Failure> {
        self.session = None;
        let client = self.runtime.block_on(async {
            let (client, connection) = self.address.connect().await?;
            tokio::spawn(connection);
            client.batch_execute(&[SESSION, ENCODING].concat()).await?;
            Ok::<_, Failure>(client)
        })?;
        self.session = Some(Session { client, statements: HashMap::new() });
        Ok(())
    }

    /// Runs statements that have no parameters in one round trip, and gives the last one's value.
    fn simply(&self, script: &str) -> Option<std::result::Result<i64, tokio_postgres::Error>> {
        let replies = self.runtime.block_on(self.session.as_ref()?.client.simple_query(script));
        let value = |reply: &SimpleQueryMessage| match reply {
            SimpleQueryMessage::Row(row) => row.get(0)?.parse().ok(),
            _ => None,
        };
        Some(replies.map(|replies| replies.iter().rev().find_map(value).unwrap_or_default()))
    }

    fn script(&self, script: &str) -> Result<()> {
        Ok(self.simply(script).ok_or_else(lost)?.map(drop)?)
    }
}

impl Sql for Postgres {
    fn begin(&mut self, access: Access) -> Result<()> {
        let script = match access {
            Access::Read => format!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {NOW}"),
            Access::Claim => format!(
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = off; {NOW}"
            ),
            // The database can crash while its servers live on, so what they have taken must last too.
            Access::Write | Access::Durable => {
                format!("BEGIN ISOLATION LEVEL READ COMMITTED; {LOCK}; {NOW}")
            }
        };
        let mut is_new = false;
        for _ in 0..LOCK_ATTEMPTS {
            match self.simply(&script) {
                Some(Ok(now)) => {
                    self.now = now;
                    return Ok(());
                }
                Some(Err(error)) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
                    self.roll_back();
                    // It takes a right that the login may lack, and then a timeout ends the other.
                    drop(self.script(EVICT));
                }
                Some(Err(error)) if is_new => return Err(error.into()),
                _ => is_new = self.connect().map(|()| true)?,
            }
        }
        Err(StoreError(
            "another server has held the store's lock for 30 s; it may be migrating".into(),
        ))
    }

    fn commit(&mut self, signals: &[Signal]) -> Result<()> {
        self.script(&format!("{}COMMIT", listener::notification(self.server, signals)))?;
        // Its failure costs only speed.
        drop(self.growth.script().map(|script| self.script(&script)));
        Ok(())
    }

    fn roll_back(&mut self) {
        if self.script("ROLLBACK").is_err() {
            self.session = None;
        }
    }

    fn call(
        &mut self,
        sql: &'static str,
        parameters: &[Parameter<'_>],
        width: usize,
        found: &mut dyn FnMut(usize, Row),
    ) -> Result<u64> {
        let Session { client, statements } = self.session.as_mut().ok_or_else(lost)?;
        let changed = self.runtime.block_on(async {
            if !statements.contains_key(sql) {
                statements.insert(sql, Prepared::new(client, sql).await?);
            }
            statements[sql].call(client, parameters, width, found).await
        });
        changed.inspect(|rows| self.growth.note(sql, *rows))
    }

    fn define(&mut self, script: &str) -> Result<()> {
        let script = script.replace(" INTEGER", " BIGINT").replace(" BLOB", " BYTEA");
        self.script(&format!("SET LOCAL lock_timeout = 0; {SCHEMA};\n{script}\n; {UNCOMPRESSED}"))
    }

    fn now(&mut self) -> Result<i64> {
        Ok(self.now)
    }
}

fn runtime() -> Result<Runtime> {
    let runtime = Builder::new_current_thread().enable_all().build();
    runtime.map_err(|why| StoreError(format!("cannot start a runtime: {why}")))
}

fn lost() -> StoreError {
    StoreError("the connection to PostgreSQL was lost".into())
}
