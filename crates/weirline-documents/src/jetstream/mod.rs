//! Streams of documents on NATS JetStream: what the `jetstream` output and all readers share.
//!
//! Partition `N` of the stream `S` is the subject `S.N`. A message's payload is one document, and
//! its headers may give an id and an action.

mod address;
mod connection;
mod message;
mod output;

pub use address::Address;
pub(crate) use address::Settings;
pub use connection::{Connection, Stream};
pub use message::{ACTION_HEADER, ID_HEADER, Outgoing, decode_id, partition_of};

/// Why a request to NATS came to nothing.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// It may pass.
    #[error("{0}")]
    Outage(String),
    /// JetStream will not do it, and gives this number for the reason.
    #[error("{1}")]
    Refused(u64, String),
    /// A setting is wrong.
    #[error("{0}")]
    Fatal(String),
}

impl Error {
    /// There is no such consumer.
    pub const NO_CONSUMER: u64 = 10014;
    /// There is no such message.
    pub const NO_MESSAGE: u64 = 10037;
    /// The message is larger than the server or the stream allows.
    pub const TOO_LARGE: u64 = 10054;
    /// There is no such stream.
    pub const NO_STREAM: u64 = 10059;
    /// The subject's last message is not the expected one.
    pub const CHANGED: u64 = 10071;

    /// `None` in place of a refusal with this number.
    ///
    /// # Errors
    /// Any other error of `result`.
    pub fn allow<T>(number: u64, result: Result<T, Self>) -> Result<Option<T>, Self> {
        match result {
            Err(Self::Refused(own, _)) if own == number => Ok(None),
            other => other.map(Some),
        }
    }
}
