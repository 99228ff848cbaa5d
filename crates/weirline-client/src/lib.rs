//! The client of a Weirline server.
//!
//! A [`Worker`] runs a stage as a program of its own. A [`RemotePipeline`] is the way to one pipeline
//! for programs that send documents, or claim them by hand, and its [`Admin`] is the operator's.
//!
//! ```no_run
//! # async fn example() -> Result<(), weirline_client::Error> {
//! use weirline_client::Connection;
//! use weirline_documents::Action;
//!
//! let news = Connection::new("http://127.0.0.1:7340", None)?.pipeline("news");
//! let article = serde_json::json!({ "id": "a", "title": "Harbour news" });
//! let receipt = news.send(&[article], Action::Add).await?;
//! println!("{} on disk, {} refused", receipt.accepted, receipt.refused.len());
//! # Ok(())
//! # }
//! ```
//!
//! # Features
//!
//! There are none to choose.

mod admin;
mod connection;
mod error;
mod leased;
mod multipart;
mod pipeline;
mod retry;
pub mod wire;
mod worker;

pub use admin::Admin;
pub use connection::Connection;
pub use error::Error;
pub use pipeline::RemotePipeline;
pub use retry::retrying;
pub use worker::{Stopper, Worker};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/workers.md")]
struct Manual;
