//! What a request is answered with.

use serde::Serialize;
use serde_json::json;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// The header that holds a status which [`hides_status`].
pub const STATUS_HEADER: &str = "weirline-status";

/// Whether a refusal goes out as 200, given the request's `Prefer`. The page asks for that, since a
/// browser logs an error for each, also for a mistyped id or a file that is still being edited.
pub fn hides_status(status: u16, prefer: Option<&[u8]>) -> bool {
    (400..500).contains(&status) && prefer == Some(b"status=200")
}

/// An HTTP response, in the types of no framework.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// Each header's lower-case name and its value.
    pub headers: Vec<(&'static str, String)>,
    /// The body.
    pub body: Vec<u8>,
}

impl Response {
    pub(crate) fn new(status: u16, media_type: &str, caching: &str, body: Vec<u8>) -> Self {
        Self { status, headers: Vec::new(), body }
            .with("content-type", media_type)
            .with("cache-control", caching)
            .with("content-security-policy", POLICY)
            .with("x-content-type-options", "nosniff")
            .with("referrer-policy", "no-referrer")
    }

    pub(crate) fn json(value: &impl Serialize) -> Self {
        match serde_json::to_vec(value) {
            Ok(body) => Self::new(200, "application/json", "no-store", body),
            Err(why) => Self::error(500, &format!("{why}; this is a bug in Weirline")),
        }
    }

    pub(crate) fn error(status: u16, error: &str) -> Self {
        Self::new(
            status,
            "application/json",
            "no-store",
            json!({ "error": error }).to_string().into(),
        )
    }

    pub(crate) fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}
