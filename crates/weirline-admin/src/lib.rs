//! The admin page of Weirline: pipelines as live graphs, with their recent runs and lineage.
//!
//! ```
//! use weirline::prelude::*;
//! use weirline_admin::Admin;
//!
//! #[step]
//! fn length(#[input] sentence: &str) -> usize {
//!     sentence.len()
//! }
//!
//! let pipeline = Pipeline::<String>::builder("sentences").step(length).build()?;
//! let page = Admin::new().with(&pipeline).serve("127.0.0.1:0")?;
//! println!("open {}", page.url());
//! # Ok::<(), weirline::Error>(())
//! ```
//!
//! Start at [`Admin`]. The page is compiled in, and loads nothing from elsewhere.

mod admin;
mod assets;
mod catalog;
pub mod guard;
mod kpi;
mod program;
mod responder;
mod response;
mod router;
mod server;

pub use admin::Admin;
pub use catalog::Catalog;
pub use responder::{Access, Responder};
pub use response::{Response, STATUS_HEADER, hides_status};
pub use server::{AdminServer, url};

/// Where the page lies, under whatever prefix it is mounted at.
pub const PATH: &str = "/pipeline-admin";

#[cfg(doctest)]
#[doc = include_str!("../../../docs/admin.md")]
struct Guide;
