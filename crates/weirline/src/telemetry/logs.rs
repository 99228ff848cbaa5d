//! Which log lines are written, and where.

use std::{env, io};

use tracing::{Level, Subscriber};
use tracing_subscriber::filter::{FilterExt, Targets, filter_fn};
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::fmt::format::JsonFields;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::layer::{Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use super::json::{FlatJson, is_engine_span};
use crate::{Error, Result};

/// Writes `tracing` events as JSON, one flat object a line.
#[derive(Debug)]
#[must_use]
pub struct Logs {
    filter: String,
    writer: BoxMakeWriter,
}

impl Default for Logs {
    fn default() -> Self {
        Self::new()
    }
}

impl Logs {
    /// Logs on standard error, filtered by `RUST_LOG`, or else from `info` up.
    pub fn new() -> Self {
        let filter = env::var("RUST_LOG").unwrap_or_default();
        Self { filter, writer: BoxMakeWriter::new(io::stderr) }
    }

    /// Sets the filter: a level, and levels by target, such as `info,my_crate=debug`.
    /// Without a level, other targets log from `warn` up.
    pub fn filter(self, filter: impl Into<String>) -> Self {
        Self { filter: filter.into(), ..self }
    }

    /// Writes somewhere else than to standard error.
    pub fn writer(self, writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) -> Self {
        Self { writer: BoxMakeWriter::new(writer), ..self }
    }

    /// Makes these logs the process's subscriber.
    ///
    /// # Errors
    ///
    /// If the filter is not valid, or the process has a subscriber.
    pub fn install(self) -> Result<()> {
        install(tracing_subscriber::registry().with(self.layer()?))
    }

    /// Like [`install`](Self::install), and exports spans too. Lines then carry a `trace_id`.
    #[cfg(feature = "otlp")]
    pub fn install_with(self, traces: &super::Traces) -> Result<()> {
        install(tracing_subscriber::registry().with(traces.layer()).with(self.layer()?))
    }

    /// These logs as a layer, for a subscriber of your own.
    ///
    /// # Errors
    ///
    /// If the filter is not valid.
    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(self) -> Result<impl Layer<S>> {
        // The engine's spans pass at any level, because a warning needs their fields too.
        let engine = filter_fn(is_engine_span).with_max_level_hint(Level::INFO);
        let filter = targets(&self.filter)?.or(engine);
        let layer = tracing_subscriber::fmt::layer().fmt_fields(JsonFields::new());
        let layer = layer.event_format(FlatJson).with_writer(self.writer);
        // It would report a failed write on standard error, and panic if that is what failed.
        Ok(layer.log_internal_errors(false).with_filter(filter))
    }
}

fn targets(filter: &str) -> Result<Targets> {
    // `Targets` would take a space as part of a name, and then silently match nothing.
    let compact = filter.replace(char::is_whitespace, "");
    let directives = Vec::from_iter(compact.split(',').filter(|part| !part.is_empty()));
    if directives.is_empty() {
        return Ok(Targets::new().with_default(Level::INFO));
    }
    let targets: Targets = directives.join(",").parse().map_err(|error| {
        Error::wiring(format!(
            "the log filter `{filter}` is not valid ({error}); write it like `warn,my_crate=debug`"
        ))
    })?;
    // A misspelled level is read as a target, and would otherwise silence even errors.
    let level = targets.default_level().unwrap_or(Level::WARN.into());
    Ok(targets.with_default(level))
}

fn install(subscriber: impl Subscriber + Send + Sync) -> Result<()> {
    tracing::subscriber::set_global_default(subscriber).map_err(|_| {
        Error::wiring("the process already has a `tracing` subscriber; add `Logs::layer` to it")
    })
}
