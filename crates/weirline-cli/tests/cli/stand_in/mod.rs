//! Servers of the tests' own, on loopback.

mod server;
pub mod solr;

pub use server::{Request, Server};
