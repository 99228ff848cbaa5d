//! Where a store is, and opening it.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use super::sql::Sql;
use super::threads::Threads;
use super::{Result, Retention, Signals, Store, format, sqlite};

/// Where a server keeps its store.
#[derive(Clone)]
#[non_exhaustive]
pub enum Data {
    /// In SQLite, in this folder, for one server.
    Folder(PathBuf),
    /// In the PostgreSQL database with this URL, for any number.
    #[cfg(feature = "postgres")]
    Postgres(String),
}

impl FromStr for Data {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match text.split_once("://") {
            #[cfg(feature = "postgres")]
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(text.into())),
            None if !text.contains("password=") && !text.starts_with("postgres:") => {
                Ok(Self::Folder(text.into()))
            }
            _ => Err("expected a folder, or a URL such as postgres://user@host/database"),
        }
    }
}

impl Data {
    pub(crate) fn folder(&self) -> Option<&Path> {
        match self {
            Self::Folder(folder) => Some(folder),
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => None,
        }
    }
}

type Connection = Box<dyn Sql>;

impl Store {
    /// `takeover` is how long a server that has gone silent keeps its work, where there are several.
    /// It blocks, so it is not for an async thread.
    pub fn open(data: &Data, retention: Retention, takeover: Duration) -> Result<Self> {
        Self::open_through(data, retention, takeover, |sql| sql)
    }

    /// `wrap` gets each connection, which lets a test give them its own clock.
    #[cfg_attr(not(feature = "postgres"), expect(unused_variables))]
    pub(super) fn open_through(
        data: &Data,
        retention: Retention,
        takeover: Duration,
        wrap: impl Fn(Connection) -> Connection,
    ) -> Result<Self> {
        let signals = Arc::<Signals>::default();
        match data {
            Data::Folder(folder) => {
                let locked = sqlite::lock_folder(folder)?;
                let connect = |cache_mib| {
                    sqlite::Sqlite::open(folder, cache_mib).map(|it| wrap(Box::new(it)))
                };
                let store =
                    Self::start(connect(24)?, || connect(2), signals, retention, Box::new(locked))?;
                // No other server can be here, so whatever is taken was taken by one that died.
                pollster::block_on(store.release_runners_before(Some(i64::MAX)))?;
                Ok(store)
            }
            #[cfg(feature = "postgres")]
            Data::Postgres(url) => {
                use super::postgres::{Address, Listener, Postgres};
                let (address, server) =
                    (Address::parse(url)?, uuid::Uuid::now_v7().as_u64_pair().1);
                let connect = || Postgres::open(&address, server).map(|it| wrap(Box::new(it)));
                let (writer, claimer) = (connect()?, connect()?);
                let listener = Listener::start(address.clone(), server, Arc::clone(&signals))?;
                let claimer = Some(Threads::start("claimer", vec![claimer], &signals)?);
                let store = Self::start(writer, connect, signals, retention, Box::new(listener))?;
                Ok(Self { claimer, takeover: Some(takeover), ..store })
            }
        }
    }

    fn start(
        mut writer: Connection,
        reader: impl Fn() -> Result<Connection>,
        signals: Arc<Signals>,
        retention: Retention,
        held: Box<dyn Send + Sync>,
    ) -> Result<Self> {
        format::migrate(&mut *writer, &format::MIGRATIONS)?;
        Ok(Self {
            readers: Threads::start("reader", vec![reader()?, reader()?, reader()?], &signals)?,
            writer: Threads::start("writer", vec![writer], &signals)?,
            claimer: None,
            signals,
            retention,
            takeover: None,
            _held: held,
        })
    }
}
