//! Why a call failed.

use std::time::Duration;

use weirline_documents::WrongParameter;

use crate::wire::Problem;

/// Why a call failed. No message holds the token.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No reply came. The request may or may not have taken effect.
    #[error("cannot reach {server}: {cause}; check the address, and that `weirline serve` runs")]
    Unreachable {
        /// The server's address.
        server: String,
        /// What happened.
        cause: String,
    },
    /// The server has refused the request.
    #[error("{}{}", .problem.error, token_hint(*.status))]
    Refused {
        /// The HTTP status.
        status: u16,
        /// The server's words.
        problem: Problem,
        /// How long the server asks to wait.
        retry_after: Option<Duration>,
    },
    /// The pipeline file's parameters do not fit the stage.
    #[error("the worker `{worker}` cannot use version {version} of its pipeline: {wrong}")]
    Parameters {
        /// The worker's name.
        worker: String,
        /// The version of the pipeline.
        version: u32,
        /// The mistake, with its path.
        wrong: WrongParameter,
    },
    /// A setting, a value or a reply cannot be used. The text says which, and what to try.
    #[error("{0}")]
    Invalid(String),
    /// The operating system has refused something.
    #[error("cannot {action}: {source}")]
    Io {
        /// What was tried.
        action: String,
        /// The system's answer.
        source: std::io::Error,
    },
}

fn token_hint(status: u16) -> &'static str {
    if matches!(status, 401 | 403) { " (the token is taken from WEIRLINE_TOKEN)" } else { "" }
}

impl Error {
    /// The HTTP status, if the server has refused the request.
    pub fn status(&self) -> Option<u16> {
        if let Self::Refused { status, .. } = self { Some(*status) } else { None }
    }

    /// Whether the same request may succeed later.
    pub fn is_retryable(&self) -> bool {
        matches!(self, Self::Unreachable { .. })
            || matches!(self.status(), Some(408 | 429 | 502..=504))
    }

    /// Whether the server has refused what the request holds, so that another may succeed.
    pub fn is_about_body(&self) -> bool {
        matches!(self.status(), Some(400 | 413 | 422))
    }

    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io { action: action.into(), source }
    }
}
