//! The bodies of the API's requests and replies. Their doc comments are the text of `/openapi.json`.
//!
//! Documents and values travel as raw JSON, so that numbers and keys keep their spelling. Times are
//! milliseconds since 1970.

mod dead;
mod documents;
mod pipelines;
mod workers;

pub use dead::*;
pub use documents::*;
pub use pipelines::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use workers::*;

/// The most bytes in the body of a request.
pub const MAX_BODY_BYTES: usize = 256 << 20;

/// Any JSON value, as the text it came as.
pub type Json = Box<serde_json::value::RawValue>;

/// The body of every reply that is no success. The statuses 429 and 503 are worth a retry.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// What went wrong, and what to try.
    pub error: String,
    /// The line of the mistake in a pipeline file, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// Its column, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
}

fn is_false(flag: &bool) -> bool {
    !flag
}
