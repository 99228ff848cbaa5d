//! Runs a pipeline on partitions of a NATS JetStream stream, and handles its dead letters.
//!
//! Beside a stream `S` lie `S_claims`, which says who has each partition, and `S_dead`.

mod claim;
mod feed;
mod ledger;
mod letter;
mod letters;
mod message;
mod page;
mod partition;
mod pull;
mod reader;
mod run;
mod sender;
mod site;

pub use letters::{Found, Letters};
pub use run::{Run, RunSettings};
pub use sender::Sender;
pub use weirline_documents::jetstream::{Address, Error};

type Result<T> = std::result::Result<T, Error>;

/// The pause between two attempts in an outage.
const PAUSE: std::time::Duration = std::time::Duration::from_millis(250);
