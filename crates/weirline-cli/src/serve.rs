//! `weirline serve`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use tracing::Level;
use weirline_documents::Registry;
use weirline_server::{Retention, Server, Settings, Tokens};

use crate::messages::say;
use crate::{Status, fail};

#[derive(Args)]
#[command(
    after_help = "Tokens come from WEIRLINE_SEND_TOKEN, WEIRLINE_WORK_TOKEN and WEIRLINE_ADMIN_TOKEN."
)]
pub(crate) struct ServeArguments {
    /// The pipeline files (YAML)
    #[arg(value_name = "PIPELINE", required = true)]
    pipelines: Vec<PathBuf>,
    /// The folder of the store, or a postgres:// URL that several servers can share
    #[arg(long, value_name = "DIR_OR_URL", default_value = "weirline-data")]
    data: String,
    /// With PostgreSQL, how long this server may be silent before others take its work over
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = length)]
    takeover_after: Duration,
    /// The address of the API; any but loopback needs a token
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7340", value_parser = address)]
    listen: SocketAddr,
    /// Also speak Hydra's protocol for the first pipeline, at this address (Hydra's port is 12001)
    #[arg(long, value_name = "ADDR", value_parser = address)]
    hydra_listen: Option<SocketAddr>,
    /// Let --hydra-listen be other than loopback, although that protocol has no login
    #[arg(long, requires = "hydra_listen")]
    hydra_without_login: bool,
    /// Let pipelines that are sent over the API use this environment variable
    #[arg(long, value_name = "NAME")]
    allow_env: Vec<String>,
    /// Let pipelines that are sent over the API read and write files in this folder
    #[arg(long, value_name = "DIR")]
    allow_dir: Vec<PathBuf>,
    /// Let workers get this environment variable's value in their parameters
    #[arg(long, value_name = "NAME")]
    share_env: Vec<String>,
    /// With this many documents pending, a pipeline accepts no more
    #[arg(long, value_name = "COUNT", default_value_t = Settings::default().max_backlog, value_parser = clap::value_parser!(u64).range(1..))]
    max_backlog: u64,
    /// How long finished documents can be looked up, such as 90m or 48h
    #[arg(long, value_name = "TIME", default_value = "168h", value_parser = length)]
    keep_for: Duration,
    /// How much of the store finished documents may take up
    #[arg(long, value_name = "MIB", default_value_t = (Settings::default().retention.bytes >> 20) as u32)]
    keep_mib: u32,
}

pub(crate) fn serve(arguments: ServeArguments, registry: &Registry) -> Result<Status, Status> {
    let mut settings = Settings::default();
    settings.pipelines = arguments.pipelines;
    // Parsed here, since clap would quote a wrong one with its password.
    settings.data = arguments.data.parse().map_err(|why| fail(format_args!("--data: {why}")))?;
    settings.takeover = arguments.takeover_after;
    settings.listen = arguments.listen;
    settings.hydra_listen = arguments.hydra_listen;
    settings.hydra_without_login = arguments.hydra_without_login;
    settings.tokens = Tokens::from_environment();
    settings.allowed_variables = arguments.allow_env;
    settings.allowed_folders = arguments.allow_dir;
    settings.shared_variables = arguments.share_env;
    settings.max_backlog = arguments.max_backlog;
    settings.retention =
        Retention { bytes: u64::from(arguments.keep_mib) << 20, time: arguments.keep_for };
    let farewell = "stopping; what is not delivered stays in the store";
    host(settings, registry, farewell, async |_| std::future::pending().await)
}

/// Runs a server and `beside` it, until a signal comes or that ends.
pub(crate) fn host(
    settings: Settings,
    registry: &Registry,
    farewell: &str,
    beside: impl AsyncFnOnce(&Server) -> Result<(), Status>,
) -> Result<Status, Status> {
    until_signal(async |mut signals| {
        let server = tokio::select! {
            started = Server::start(settings, registry.clone()) => started.map_err(fail)?,
            () = signals.next() => return Ok(Status::Done),
        };
        if let Some(address) = server.hydra_address() {
            say(Level::INFO, format_args!("Hydra's stages can connect to {address}"));
        }
        let names = server.pipelines().map(|(name, version)| format!("{name} (version {version})"));
        let (names, address) = (Vec::from_iter(names).join(", "), server.address());
        say(Level::INFO, format_args!("serving {names} on http://{address}"));
        say(Level::INFO, format_args!("the admin page is at {}", server.page_url()));
        let ended = tokio::select! {
            () = signals.next() => Ok(()),
            ended = beside(&server) => ended,
        };
        say(Level::INFO, farewell);
        tokio::select! {
            () = server.stop() => ended.map(|()| Status::Done),
            () = signals.next() => Err(fail("stopped at once; nothing that was acknowledged is lost")),
        }
    })
}

/// Runs `work` on a runtime, with the signals that tell it to stop.
pub(crate) fn until_signal(
    work: impl AsyncFnOnce(Signals) -> Result<Status, Status>,
) -> Result<Status, Status> {
    let runtime = tokio::runtime::Runtime::new()
        .map_err(|why| fail(format_args!("cannot start a thread: {why}")))?;
    let ended = runtime.block_on(async {
        let unwatched = |why| fail(format_args!("cannot watch for signals: {why}"));
        work(Signals::watch().map_err(unwatched)?).await
    });
    // A stage that is stuck must not keep the process alive.
    runtime.shutdown_timeout(Duration::from_secs(1));
    ended
}

/// A port alone is on loopback.
pub(crate) fn address(text: &str) -> Result<SocketAddr, String> {
    let text = if text.parse::<u16>().is_ok() { &format!("127.0.0.1:{text}") } else { text };
    let found = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "expected a host and a port, as in 127.0.0.1:7340".into())
}

fn length(text: &str) -> Result<Duration, String> {
    let span = text.parse::<jiff::Span>().ok();
    let signed =
        span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
    signed
        .and_then(|it| it.try_into().ok())
        .ok_or_else(|| "expected a number and a unit, as in 90m, 48h or 7d".into())
}

#[cfg(unix)]
pub(crate) struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    pub fn watch() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        // Catching SIGXFSZ turns a limit on file size into an ordinary error of the write.
        drop(signal(SignalKind::from_raw(signal_hook::consts::SIGXFSZ))?);
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(not(unix))]
pub(crate) struct Signals;

#[cfg(not(unix))]
impl Signals {
    pub fn watch() -> std::io::Result<Self> {
        Ok(Self)
    }

    pub async fn next(&mut self) {
        let _ = tokio::signal::ctrl_c().await;
    }
}
