//! The client of a Weirline server.
//!
//! A [`Worker`] runs a stage as a program of its own. A [`RemotePipeline`] is the way to one pipeline
//! for programs that send documents, or claim them by hand, and its [`Admin`] is the operator's.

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
