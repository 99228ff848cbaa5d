//! Where a stream is, and how to log in there.

use std::fmt;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use super::output::Target;
use crate::OneOrMany;
use crate::delivery::Service;
use crate::file::Length;

const MOST_PARTITIONS: u32 = 1024;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "JetstreamSettings")]
pub(crate) struct Settings {
    /// One server or several, with `nats://` or `tls://`. It may hold `user:password@`.
    #[schemars(required)]
    url: Option<OneOrMany<String>>,
    /// The stream's name. It is created if it is missing.
    stream: String,
    /// How many partitions it has. Default: as many as it has, or 8 for a new one.
    partitions: Option<NonZero<u32>>,
    /// How many servers keep a new stream. Default: 3 on a cluster, and otherwise 1.
    replicas: Option<NonZero<u8>>,
    /// The user to log in as. Default: none.
    #[serde(alias = "user")]
    username: Option<String>,
    /// That user's password, best as `${NAME}`. Default: none.
    password: Option<String>,
    /// A token to log in with. Default: none.
    token: Option<String>,
    /// A `.creds` file to log in with. Default: none.
    credentials: Option<PathBuf>,
    /// A PEM file with the certificates to trust, which makes TLS a must. Default: the system's.
    ca: Option<PathBuf>,
    /// For an input: how long a silent process keeps its partitions. Default: `5s`.
    lease: Option<Length>,
    /// For an output: how long an outage is waited out before the run stops. Default: `1h`.
    retry_for: Option<Length>,
}

/// A stream and the way to it. Having it contacts nothing, and printing it shows no secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    /// Without their logins.
    pub(super) servers: Vec<String>,
    pub(super) login: Option<Login>,
    pub(super) ca: Option<PathBuf>,
    pub(super) partitions: Option<u32>,
    pub(super) replicas: Option<u8>,
    stream: String,
    lease: Duration,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Login {
    User(String, String),
    Token(String),
    Credentials(PathBuf),
}

impl Settings {
    pub fn input(self) -> Result<Address, String> {
        match self.retry_for {
            Some(_) => Err("an input waits out any outage; leave `retry_for` out".into()),
            None => self.check(),
        }
    }

    pub fn service(self) -> Result<Arc<dyn Service>, String> {
        if self.lease.is_some() {
            return Err("only an input has a `lease`; leave it out".into());
        }
        let retry_for = self.retry_for.map_or(Duration::from_secs(3600), |it| it.0);
        Ok(Arc::new(Target { address: self.check()?, retry_for }))
    }

    fn check(self) -> Result<Address, String> {
        let urls = self.url.iter().flat_map(|urls| urls.iter()).cloned();
        let urls = Vec::from_iter(urls).join(",");
        self.check_with(&urls)
    }

    fn check_with(self, urls: &str) -> Result<Address, String> {
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let (mut username, mut password) = (given(self.username), given(self.password));
        let (mut token, mut servers) = (given(self.token), Vec::new());
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        for url in urls.split(',') {
            // An `@` further on is the rest of a password that was cut at its `/`, `?` or `#`.
            let is_whole = |url: &Url| {
                matches!((url.scheme(), url.path()), ("nats" | "tls", "" | "/"))
                    && url.has_host()
                    && url.query().or(url.fragment()).is_none()
            };
            let mut url = Url::parse(url.trim()).ok().filter(is_whole).ok_or(
                "the `url` of NATS is missing or not valid; write it whole, as in \
                 nats://localhost:4222, and percent-encode the special characters of a password",
            )?;
            match (given(Some(decoded(url.username()))), url.password().map(decoded)) {
                (Some(alone), None) if password.is_none() => token = token.or(Some(alone)),
                (name, word) => (username, password) = (username.or(name), password.or(word)),
            }
            let _ = (url.set_password(None), url.set_username(""));
            servers.push(url.to_string());
        }
        let login = match (username, password, token, self.credentials) {
            (None, None, None, None) => None,
            (Some(name), word, None, None) => Some(Login::User(name, word.unwrap_or_default())),
            (None, None, Some(token), None) => Some(Login::Token(token)),
            (None, None, None, Some(path)) => Some(Login::Credentials(path)),
            (None, Some(_), None, None) => return Err("`password` needs a `username`".into()),
            _ => return Err("give only one login: `username`, `token` or `credentials`".into()),
        };
        let is_plain = |it: u8| it.is_ascii_alphanumeric() || b"-_".contains(&it);
        if !(1..=64).contains(&self.stream.len()) || !self.stream.bytes().all(is_plain) {
            return Err(
                "expected a stream's name, of up to 64 ASCII letters, digits, `-` and `_`".into()
            );
        }
        let partitions = self.partitions.map(NonZero::get);
        if partitions > Some(MOST_PARTITIONS) {
            return Err(format!("a stream has at most {MOST_PARTITIONS} partitions; name fewer"));
        }
        let lease = self.lease.map_or(Duration::from_secs(5), |it| it.0);
        if !(Duration::from_secs(1)..=Duration::from_secs(3600)).contains(&lease) {
            return Err("a `lease` lasts from 1 s to 1 h; choose a length in between".into());
        }
        let (replicas, stream) = (self.replicas.map(NonZero::get), self.stream);
        Ok(Address { servers, login, ca: self.ca, partitions, replicas, stream, lease })
    }
}

impl Address {
    /// Whether `server` is meant for NATS.
    pub fn is_url(server: &str) -> bool {
        server.starts_with("nats://") || server.starts_with("tls://")
    }

    /// For a command line. Commas separate `urls`, and `NATS_CREDS` and `NATS_CA` may name files.
    ///
    /// # Errors
    /// If a URL or the name is not valid.
    pub fn new(urls: &str, stream: &str, partitions: Option<NonZero<u32>>) -> Result<Self, String> {
        let path = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let (stream, credentials, ca) = (stream.into(), path("NATS_CREDS"), path("NATS_CA"));
        Settings { stream, partitions, credentials, ca, ..Settings::default() }.check_with(urls)
    }

    /// The URLs without their logins, separated by commas.
    pub fn servers(&self) -> String {
        self.servers.join(",")
    }

    /// The stream's name.
    pub fn stream(&self) -> &str {
        &self.stream
    }

    /// How long a silent process keeps its partitions.
    pub fn lease(&self) -> Duration {
        self.lease
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the stream `{}` at {}", self.stream, self.servers())
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
