//! What goes to standard error, as text or as JSON lines.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;

use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, filter_fn};
use tracing_subscriber::prelude::*;
use weirline::telemetry::Logs;

use crate::arguments::{LogFormat, Reporting};

static REPORTING: OnceLock<Reporting> = OnceLock::new();

/// Sets the format and the verbosity for the process.
pub(crate) fn start(reporting: Reporting) {
    let level = REPORTING.get_or_init(|| reporting).level();
    // Spans cost more than most stages do, so only the highest verbosity has them.
    let spans = filter_fn(move |metadata| {
        // The client of NATS logs each attempt to connect, and what it is connecting with.
        !metadata.target().starts_with("async_nats")
            && (metadata.is_event() || level >= Level::DEBUG)
    });
    let subscriber = tracing_subscriber::registry().with(spans);
    // A build with its own stages may have set a subscriber, which then gets the lines.
    if is_json() {
        let logs = Logs::new().filter(level.as_str()).layer().expect("a level is a valid filter");
        _ = subscriber.with(logs).try_init();
        std::panic::set_hook(Box::new(|panic| say(Level::ERROR, panic)));
    } else {
        let text = tracing_subscriber::fmt::layer().without_time().with_target(false);
        let text = text.with_ansi(false).with_writer(io::stderr).log_internal_errors(false);
        _ = subscriber.with(text).with(LevelFilter::from_level(level)).try_init();
    }
}

impl Reporting {
    pub fn level(&self) -> Level {
        match self.verbose {
            _ if self.quiet => Level::WARN,
            0 | 1 => Level::INFO,
            _ => Level::DEBUG,
        }
    }
}

pub(crate) fn is_json() -> bool {
    REPORTING.get().is_some_and(|reporting| reporting.log_format == LogFormat::Json)
}

/// A URL with a login may have been typed where a path belongs, and errors quote paths.
pub(crate) fn without_logins(message: String) -> String {
    std::env::args_os().fold(message, |message, argument| {
        match argument.to_string_lossy().split_once("://") {
            Some((_, rest)) if rest.contains('@') || rest.contains("password=") => {
                message.replace(rest, "(hidden)")
            }
            _ => message,
        }
    })
}

/// Unlike `eprintln!`, does not panic when standard error is closed.
pub(crate) fn say(level: Level, message: impl Display) {
    if REPORTING.get().is_some_and(|reporting| level > reporting.level()) {
        return;
    }
    match level {
        _ if !is_json() => _ = io::stderr().write_all(format!("{message}\n").as_bytes()),
        Level::ERROR => tracing::error!(target: "weirline", "{message}"),
        Level::WARN => tracing::warn!(target: "weirline", "{message}"),
        _ => tracing::info!(target: "weirline", "{message}"),
    }
}
