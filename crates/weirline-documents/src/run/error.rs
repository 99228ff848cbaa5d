//! Why a run could not start or finish.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;

use crate::PipelineFile;

/// Why a run could not start or finish. A bad document is never one of these: it is rejected.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// Going on would destroy or misread a file. The text says which, and what to try.
    #[error("{0}")]
    Refused(String),
    /// The operating system refused something.
    #[error("cannot {action}: {source}")]
    Io {
        /// What was tried, such as `read in.jsonl`.
        action: String,
        /// The system's answer.
        source: io::Error,
    },
    /// A service cannot be reached, or its settings are wrong. The text says which, and what to try.
    #[error("{0}")]
    Undeliverable(String),
    /// The reader of the only output went away, as `head` does.
    #[error("the output was closed")]
    OutputClosed,
    /// A [`Stopper`](super::Stopper) ended the run.
    #[error("interrupted")]
    Stopped,
    /// A fault in Weirline itself.
    #[error("a worker thread panicked; this is a bug in Weirline")]
    Panicked,
}

impl RunError {
    /// For `map_err`: formats nothing until there is an error.
    pub(crate) fn io(verb: &str, what: impl Display) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action: format!("{verb} {what}"), source }
    }

    /// Without the values that `file` took from the environment.
    pub(crate) fn redacted(self, file: &PipelineFile) -> Self {
        match self {
            Self::Refused(why) => Self::Refused(file.redact(&why)),
            Self::Undeliverable(why) => Self::Undeliverable(file.redact(&why)),
            Self::Io { action, source } => Self::Io { action: file.redact(&action), source },
            other => other,
        }
    }
}

/// A run that did not finish. The files that it would have replaced are as they were.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
#[non_exhaustive]
pub struct Unfinished {
    /// What ended it.
    pub error: RunError,
    /// The file that holds the documents rejected until then, if there were any.
    pub rejects: Option<PathBuf>,
    /// That file as a message may name it, without values from the environment.
    pub rejects_name: Option<String>,
}

impl From<RunError> for Unfinished {
    fn from(error: RunError) -> Self {
        Self { error, rejects: None, rejects_name: None }
    }
}
