//! The durable server of Weirline.
//!
//! A [`Server`] stores the documents that it is sent, runs their local stages through the driver of
//! `weirline run`, leases them to workers at `remote` and `pool` stages, and delivers them.
//!
//! ```no_run
//! use weirline_documents::Registry;
//! use weirline_server::{Server, Settings, StartError};
//!
//! #[tokio::main]
//! async fn main() -> Result<(), StartError> {
//!     let mut settings = Settings::default();
//!     settings.pipelines.push("news.yaml".into());
//!     let server = Server::start(settings, Registry::standard()).await?;
//!     println!("the admin page is at {}", server.page_url());
//!     std::future::pending().await
//! }
//! ```
//!
//! # Features
//!
//! None is on by default. Optional stages and outputs are features of `weirline-documents`.
//!
//! | Feature | Adds |
//! |---|---|
//! | `nats` | The module `stream`, which runs a pipeline on the partitions of a NATS JetStream stream |
//! | `postgres` | A store in PostgreSQL, which several servers can share, and `move_store` |

mod api;
mod http;
mod hydra;
mod metrics;
mod page;
mod pipeline;
mod refusal;
mod server;
mod service;
mod settings;
mod shared;
mod store;
#[cfg(feature = "nats")]
pub mod stream;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

#[cfg(feature = "postgres")]
pub use server::move_store;
pub use server::{Server, StartError};
pub use settings::{Settings, Tokens};
pub use store::{Data, Retention};

/// In milliseconds since 1970.
fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}

/// Nothing here is left half changed by a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
