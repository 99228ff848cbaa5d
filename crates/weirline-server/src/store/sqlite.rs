//! The embedded database.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql};

use super::sql::{Access, Cell, Parameter, Row, Sql};
use super::{Result, Signal, StoreError};

/// Large pages suit batches of documents. The log is copied back when it holds 32 MiB.
const SETTINGS: &str = "
    PRAGMA page_size = 16384;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA fullfsync = ON;
    PRAGMA wal_autocheckpoint = 2048;
    PRAGMA journal_size_limit = 67108864;
    PRAGMA temp_store = MEMORY;";

pub(super) const DATABASE: &str = "weirline.db";
/// Its name once it has been moved to another database.
pub(super) const MOVED: &str = "moved.db";

pub(super) struct Sqlite {
    connection: Connection,
    /// Each statement in SQLite's spelling.
    spellings: HashMap<&'static str, String>,
    is_durable: bool,
}

/// Makes the folder if need be, and keeps other servers out of it while the result lives.
pub(super) fn lock_folder(folder: &Path) -> Result<File> {
    let name = folder.display();
    let failed = |why| {
        StoreError(format!("cannot use {name} for the store: {why}; choose another with --data"))
    };
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map_err(failed)?;
    if folder.join(MOVED).exists() {
        return Err(StoreError(format!(
            "the store in {name} has been moved to PostgreSQL; give --data that database's URL"
        )));
    }
    let lock = File::create(folder.join("lock")).map_err(failed)?;
    // A server that was just killed takes a moment to go.
    let started = Instant::now();
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::Error(why)) => return Err(failed(why)),
            Err(_) if started.elapsed() < Duration::from_millis(500) => {
                std::thread::sleep(Duration::from_millis(20));
            }
            Err(_) => {
                return Err(StoreError(format!(
                    "another server is using the store in {name}; stop it, or choose another \
                     folder with --data"
                )));
            }
        }
    }
}

impl Sqlite {
    pub fn open(folder: &Path, cache_mib: u32) -> Result<Self> {
        let path = folder.join(DATABASE);
        // The store holds documents, and any password that a pipeline file spells out.
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        // Only a new file is opened here, since closing one drops SQLite's locks on it.
        drop(options.write(true).create_new(true).open(&path));
        let connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(10))?;
        connection.set_prepared_statement_cache_capacity(128);
        connection.execute_batch(SETTINGS)?;
        connection.pragma_update(None, "cache_size", -1024 * i64::from(cache_mib))?;
        Ok(Self { connection, spellings: HashMap::new(), is_durable: false })
    }

    fn simply(&self, sql: &str) -> Result<()> {
        Ok(self.connection.prepare_cached(sql)?.raw_execute().map(drop)?)
    }
}

impl Sql for Sqlite {
    fn begin(&mut self, access: Access) -> Result<()> {
        if self.is_durable != (access == Access::Durable) {
            let level = if self.is_durable { "NORMAL" } else { "FULL" };
            self.connection.pragma_update(None, "synchronous", level)?;
            self.is_durable = !self.is_durable;
        }
        self.simply(if access == Access::Read { "BEGIN" } else { "BEGIN IMMEDIATE" })
    }

    fn commit(&mut self, _: &[Signal]) -> Result<()> {
        self.simply("COMMIT")
    }

    fn roll_back(&mut self) {
        // After some errors SQLite has done so itself.
        let _ = self.simply("ROLLBACK");
    }

    fn call(
        &mut self,
        sql: &'static str,
        parameters: &[Parameter<'_>],
        width: usize,
        found: &mut dyn FnMut(usize, Row),
    ) -> Result<u64> {
        // With one writer, there are no rows to lock.
        let respell =
            || sql.replace('$', "?").replace(" FOR UPDATE", "").replace(" SKIP LOCKED", "");
        let mut statement =
            self.connection.prepare_cached(self.spellings.entry(sql).or_insert_with(respell))?;
        let (columns, mut changed) = (statement.column_count(), 0);
        for run in 0..parameters.len().checked_div(width).unwrap_or(1) {
            for (index, parameter) in (1usize..).zip(&parameters[run * width..][..width]) {
                statement.raw_bind_parameter(index, parameter)?;
            }
            if columns == 0 {
                changed += statement.raw_execute()? as u64;
                continue;
            }
            let mut rows = statement.raw_query();
            while let Some(row) = rows.next()? {
                let cells = (0..columns).map(|column| row.get_ref(column).map_or(Cell::Null, cell));
                found(run, Row(Vec::from_iter(cells).into_iter()));
            }
        }
        Ok(changed)
    }

    fn define(&mut self, script: &str) -> Result<()> {
        Ok(self.connection.execute_batch(script)?)
    }

    fn now(&mut self) -> Result<i64> {
        Ok(crate::now())
    }
}

fn cell(value: ValueRef<'_>) -> Cell {
    match value {
        ValueRef::Integer(number) => Cell::Number(number),
        ValueRef::Text(text) => Cell::Text(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => Cell::Bytes(bytes.to_vec()),
        ValueRef::Null | ValueRef::Real(_) => Cell::Null,
    }
}

impl ToSql for Parameter<'_> {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        match *self {
            Self::Null => to.assign_null(),
            Self::Number(number) => to.assign_int(number),
            Self::Text(text) => text.to_sql(to),
            Self::Bytes(bytes) => bytes.to_sql(to),
        }
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self("the store's disk is full; free some space".into()),
            Some(ErrorCode::SystemIoFailure) => Self(format!(
                "the store cannot be written ({error}); its disk may be full, or its files at a limit"
            )),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::damaged(error),
            _ => Self(format!("the store failed: {error}")),
        }
    }
}
