//! Where the database is, and how to reach it.

use std::time::Duration;

use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Client, Config, Connection, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls;
use crate::store::{Result, StoreError};

type Stream = <MakeRustlsConnect as tokio_postgres::tls::MakeTlsConnect<Socket>>::Stream;

/// How long a connection may be silent when it should not be.
const PATIENCE: Duration = Duration::from_secs(10);

/// It holds the password, so nothing of it is ever shown.
#[derive(Clone)]
pub(in crate::store) struct Address {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let wrong = |why: &str| StoreError(format!("the PostgreSQL URL is not valid: {why}"));
        let (start, query) = url.split_once('?').unwrap_or((url, ""));
        // The rest of the password would be looked up as a host.
        if start.matches('@').count() > 1 {
            return Err(wrong("write an @ in the user or the password as %40"));
        }
        // The driver knows neither the modes that verify nor a file of certificates.
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let (usual_mode, usual_roots) = (variable("PGSSLMODE"), variable("PGSSLROOTCERT"));
        let (mut mode, mut roots) = (usual_mode.as_deref(), usual_roots.map(Into::into));
        let mut rest = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", path)) => {
                    roots = Some(percent_encoding::percent_decode_str(path).decode_utf8_lossy());
                }
                _ => rest.push(pair),
            }
        }
        // The driver's own words could quote a part of the password.
        let mut config: Config = format!("{start}?{}", rest.join("&")).parse().map_err(|_| {
            wrong("write it as postgres://user:password@host:5432/database, with special characters percent-encoded")
        })?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(wrong(
                "it names no host; add one, or `?host=/run/postgresql` for a socket",
            ));
        }
        if let (None, Some(password)) = (config.get_password(), variable("PGPASSWORD")) {
            config.password(password);
        }

        let is_near = config.get_hosts().iter().all(is_on_this_machine)
            && config.get_hostaddrs().iter().all(|it| it.is_loopback());
        let (mode, verifies) = match mode {
            None if is_near && roots.is_none() => (SslMode::Disable, false),
            None | Some("verify-full" | "verify-ca") => (SslMode::Require, true),
            Some("require") => (SslMode::Require, roots.is_some()),
            Some("prefer" | "allow") => (SslMode::Prefer, roots.is_some()),
            Some("disable") => (SslMode::Disable, false),
            Some(_) => {
                return Err(wrong(
                    "`sslmode` and PGSSLMODE are disable, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        let roots = roots.as_deref().filter(|path| *path != "system");
        let tls = MakeRustlsConnect::new(tls::settings(verifies, roots).map_err(StoreError)?);
        config.ssl_mode(mode).application_name("weirline").connect_timeout(PATIENCE / 2);
        config
            .tcp_user_timeout(PATIENCE)
            .keepalives_idle(PATIENCE / 2)
            .keepalives_interval(PATIENCE / 5);
        Ok(Self { config, tls })
    }

    /// The connection must be polled for the client to get anywhere.
    pub(super) async fn connect(
        &self,
    ) -> std::result::Result<(Client, Connection<Socket, Stream>), Failure> {
        let connected = tokio::time::timeout(PATIENCE, self.config.connect(self.tls.clone())).await;
        connected.map_err(|_| Failure::silence())?.map_err(Failure::from)
    }
}

fn is_on_this_machine(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

/// What went wrong with the database, in words for its operator.
pub(super) struct Failure {
    pub error: StoreError,
    /// The database is away, and may be back soon.
    pub is_outage: bool,
}

impl Failure {
    fn silence() -> Self {
        Self { error: StoreError("PostgreSQL does not answer".into()), is_outage: true }
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
        let words = Vec::from_iter(causes.map(ToString::to_string)).join(": ");
        let (why, is_outage) = match error.as_db_error() {
            // Without the right to use the schema, the search path skips it.
            Some(db) if matches!(db.code().code(), "42501" | "3F000") => (
                format!(
                    "PostgreSQL says: {}; the user must own the schema `weirline` and its tables, or have CREATE on the database if there is no such schema yet",
                    db.message()
                ),
                false,
            ),
            // Classes 57 and 08 are a shutdown, a start-up and a lost connection.
            Some(db) => (
                format!("PostgreSQL says: {}", db.message()),
                matches!(db.code().code().get(..2), Some("57" | "08")),
            ),
            None if words.contains("password missing") => (
                "PostgreSQL asks for a password; set PGPASSWORD, or put it in the URL".into(),
                false,
            ),
            None if words.contains("TLS") => (
                format!(
                    "PostgreSQL cannot be reached: {words}; name its certificate's authority with `?sslrootcert=FILE`, or choose another `sslmode`"
                ),
                false,
            ),
            None => {
                (format!("PostgreSQL cannot be reached: {words}"), !words.contains("configuration"))
            }
        };
        Self { error: StoreError(why), is_outage }
    }
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        Failure::from(error).error
    }
}
