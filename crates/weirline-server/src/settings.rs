//! What an operator decides when starting a server.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use weirline_admin::guard;

use crate::{Data, Retention};

/// How a [`Server`](crate::Server) is set up. Start from the default.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// The pipeline files.
    pub pipelines: Vec<PathBuf>,
    /// Where the store is.
    pub data: Data,
    /// Where several servers share it, how long one that has gone silent keeps what it has taken.
    pub takeover: Duration,
    /// The address of the API. Anything but loopback needs [`Tokens`].
    pub listen: SocketAddr,
    /// The address at which the first pipeline speaks Hydra's protocol, if any.
    pub hydra_listen: Option<SocketAddr>,
    /// Whether that may be other than loopback, although the protocol has no login.
    pub hydra_without_login: bool,
    /// Who may do what. With none, everyone who can connect may do all.
    pub tokens: Tokens,
    /// The environment variables that a pipeline sent over the API may use.
    pub allowed_variables: Vec<String>,
    /// The folders whose files a pipeline sent over the API may read and write.
    pub allowed_folders: Vec<PathBuf>,
    /// The environment variables whose values workers may get in their parameters.
    pub shared_variables: Vec<String>,
    /// With this many documents pending, a pipeline accepts no more.
    pub max_backlog: u64,
    /// How long finished documents can be looked up.
    pub retention: Retention,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            pipelines: Vec::new(),
            data: Data::Folder("weirline-data".into()),
            takeover: Duration::from_secs(10),
            listen: (Ipv4Addr::LOCALHOST, 7340).into(),
            hydra_listen: None,
            hydra_without_login: false,
            tokens: Tokens::default(),
            allowed_variables: Vec::new(),
            allowed_folders: Vec::new(),
            shared_variables: Vec::new(),
            max_backlog: 10_000_000,
            retention: Retention { bytes: 512 << 20, time: Duration::from_secs(7 * 24 * 3600) },
        }
    }
}

impl Settings {
    pub(crate) fn check_hydra(&self) -> Result<(), String> {
        match self.hydra_listen.filter(|it| !it.ip().to_canonical().is_loopback()) {
            Some(address) if !self.hydra_without_login => Err(format!(
                "other machines can reach {address}, and Hydra's protocol has no login; use a \
                 loopback address, or pass --hydra-without-login on a network that you trust"
            )),
            _ => Ok(()),
        }
    }
}

/// The secrets that clients send as `Authorization: Bearer`. Once there is one, all need one.
#[derive(Clone, Default)]
pub struct Tokens {
    /// For sending documents.
    pub send: Option<String>,
    /// For workers.
    pub work: Option<String>,
    /// For everything.
    pub admin: Option<String>,
}

impl Tokens {
    /// Those in `WEIRLINE_SEND_TOKEN`, `WEIRLINE_WORK_TOKEN` and `WEIRLINE_ADMIN_TOKEN`.
    pub fn from_environment() -> Self {
        let read = |role| std::env::var(format!("WEIRLINE_{role}_TOKEN")).ok();
        let [send, work, admin] =
            ["SEND", "WORK", "ADMIN"].map(|role| Some(read(role)?.trim().to_owned()));
        Self { send, work, admin }
    }

    pub(crate) fn are_needed(&self) -> bool {
        self.send.is_some() || self.work.is_some() || self.admin.is_some()
    }

    pub(crate) fn check(&self, listen: SocketAddr) -> Result<(), String> {
        if !self.are_needed() && !listen.ip().to_canonical().is_loopback() {
            return Err(format!(
                "other machines can reach {listen}, so it needs a token; set WEIRLINE_ADMIN_TOKEN, \
                 and WEIRLINE_SEND_TOKEN and WEIRLINE_WORK_TOKEN for senders and workers"
            ));
        }
        let all = [("SEND", &self.send), ("WORK", &self.work), ("ADMIN", &self.admin)];
        for (at, (role, token)) in all.iter().enumerate() {
            let Some(text) = token else { continue };
            if !guard::is_fit(text) {
                return Err(format!(
                    "WEIRLINE_{role}_TOKEN needs at least {} ASCII characters and no space; make \
                     one with `openssl rand -hex 16`",
                    guard::LEAST_TOKEN_LENGTH
                ));
            }
            if let Some((other, _)) = all[..at].iter().find(|(_, other)| other == token) {
                return Err(format!(
                    "WEIRLINE_{other}_TOKEN and WEIRLINE_{role}_TOKEN are the same; give each its own"
                ));
            }
        }
        Ok(())
    }
}
