//! Telemetry as its receivers see it. It is a binary of its own, since subscribers affect a process.

mod example;
mod logs;
mod metrics;
mod traces;

use std::sync::LazyLock;

use tracing::Dispatch;
use tracing::subscriber::{DefaultGuard, NoSubscriber};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Sets this thread's subscriber. Each test that runs a pipeline calls it first.
fn subscribe(subscriber: impl tracing::Subscriber + Send + Sync) -> DefaultGuard {
    // With only one subscriber, `tracing` lets the first thread at a call site decide for all.
    static SECOND: LazyLock<Dispatch> = LazyLock::new(|| Dispatch::new(NoSubscriber::new()));
    LazyLock::force(&SECOND);
    tracing::subscriber::set_default(subscriber)
}

/// A client that stays on this machine, whatever proxy the environment names.
fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}
