//! A database for one test, on the server that `.ci/postgres` has started.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use reqwest::Url;

use crate::support::Server;

/// A crash hits every database, so a test that causes one runs alone.
static TURNS: RwLock<()> = RwLock::new(());

type Turn = Result<RwLockReadGuard<'static, ()>, RwLockWriteGuard<'static, ()>>;

/// It starts empty, and goes with this value.
pub struct Database {
    pub url: Url,
    name: String,
    turn: Turn,
}

impl Database {
    pub fn new() -> Self {
        Self::create(Ok(TURNS.read().unwrap_or_else(PoisonError::into_inner)))
    }

    pub fn to_crash() -> Self {
        Self::create(Err(TURNS.write().unwrap_or_else(PoisonError::into_inner)))
    }

    fn create(turn: Turn) -> Self {
        let (mut url, name) = (superuser(), unique_name());
        psql(&url, &format!("CREATE DATABASE {name}")).unwrap();
        url.set_path(&name);
        Self { url, name, turn }
    }

    #[track_caller]
    pub fn ask(&self, sql: &str) -> String {
        psql(&self.url, sql).unwrap()
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.url.host_str().unwrap(), self.url.port().unwrap())
    }

    /// One that has yet to be started.
    pub fn server(&self, pipeline: &str) -> Server {
        server_at(&self.url, pipeline)
    }

    pub fn certificate(&self, name: &str) -> PathBuf {
        PathBuf::from(self.ask("SHOW ssl_cert_file")).with_file_name(name)
    }

    /// Returns once it has recovered.
    pub fn crash(&self) {
        assert!(self.turn.is_err(), "other tests are using it");
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.ci/postgres");
        let port = self.url.port().unwrap().to_string();
        assert!(Command::new(script).args(["restart", &port]).status().unwrap().success());
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let _ = psql(&superuser(), &format!("DROP DATABASE {} WITH (FORCE)", self.name));
    }
}

pub fn server_at(url: &Url, pipeline: &str) -> Server {
    Server::prepare(pipeline).with_arguments(&format!("--data {url}"))
}

pub fn unique_name() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("weirline_test_{}_{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed))
}

fn superuser() -> Url {
    std::env::var("WEIRLINE_POSTGRES_URL").expect("WEIRLINE_POSTGRES_URL is unset").parse().unwrap()
}

fn psql(url: &Url, sql: &str) -> Result<String, String> {
    let ran = Command::new("psql").args(["-XAtc", sql, url.as_str()]).output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if ran.status.success() { Ok(text(&ran.stdout)) } else { Err(text(&ran.stderr)) }
}
