//! A document as a message.

use async_nats::{HeaderMap, HeaderValue};
use bytes::Bytes;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::Stream;
use crate::Action;

/// The document's id, percent-encoded. It counts where the document has none of its own.
pub const ID_HEADER: &str = "Weirline-Id";
/// `add`, `update` or `delete`. Without it, `add`.
pub const ACTION_HEADER: &str = "Weirline-Action";

const ENCODED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

/// The CRC-32 of the id's UTF-8 (that of zlib), modulo the number of partitions.
pub fn partition_of(id: &str, partitions: u32) -> u32 {
    let mut sum = flate2::Crc::new();
    sum.update(id.as_bytes());
    sum.sum() % partitions.max(1)
}

/// The id that an [`ID_HEADER`] gives.
pub fn decode_id(header: &str) -> String {
    percent_decode_str(header).decode_utf8_lossy().into_owned()
}

/// A message to be published.
#[derive(Clone)]
pub struct Outgoing {
    pub(super) subject: String,
    pub(super) headers: HeaderMap,
    pub(super) payload: Bytes,
}

impl Outgoing {
    /// One without headers.
    pub fn new(subject: String, payload: impl Into<Bytes>) -> Self {
        Self { subject, headers: HeaderMap::new(), payload: payload.into() }
    }

    /// A document for this partition.
    pub fn document(
        (stream, partition): (&Stream, u32),
        id: &str,
        action: Action,
        body: impl Into<Bytes>,
    ) -> Self {
        let action = match action {
            Action::Add => "add",
            Action::Update => "update",
            Action::Delete => "delete",
        };
        Self::new(stream.subject(partition), body)
            .with(ID_HEADER, utf8_percent_encode(id, ENCODED))
            .with(ACTION_HEADER, action)
    }

    /// The same with this header.
    #[must_use]
    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        let name = async_nats::HeaderName::from_static(name);
        self.headers.insert(name, HeaderValue::from_lossy(&value.to_string()));
        self
    }

    /// The stream takes only one message with this key within its duplicate window.
    #[must_use]
    pub fn once(self, key: impl ToString) -> Self {
        self.with("Nats-Msg-Id", key)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_partition_is_that_of_zlibs_crc32() {
        assert_eq!(super::partition_of("123456789", 1000), 0xCBF4_3926_u32 % 1000);
    }
}
