//! The one error type.

use std::any::Any;
use std::error::Error as StdError;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use smol_str::SmolStr;

use crate::{Family, Uid};

/// A result whose error is Weirline's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) type BoxError = Box<dyn StdError + Send + Sync>;

/// What sort of thing went wrong. It is also the `error` label of the metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The component returned an error of its own, which is the source.
    Failed,
    /// The component, or one of its modifiers, panicked.
    Panicked,
    /// A required result or context entry was not there.
    Missing,
    /// A time limit or the run's deadline passed.
    Timeout,
    /// A circuit breaker refused the call.
    CircuitOpen,
    /// A rate limit refused the call.
    RateLimited,
    /// A limit on concurrent calls refused the call.
    Overloaded,
    /// The pipeline was closed.
    Closed,
    /// The pipeline was put together or called in a way that cannot work.
    Wiring,
}

impl ErrorKind {
    pub(crate) const ALL: [Self; 9] = [
        Self::Failed,
        Self::Panicked,
        Self::Missing,
        Self::Timeout,
        Self::CircuitOpen,
        Self::RateLimited,
        Self::Overloaded,
        Self::Closed,
        Self::Wiring,
    ];

    /// The kind as metrics and logs spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Panicked => "panicked",
            Self::Missing => "missing",
            Self::Timeout => "timeout",
            Self::CircuitOpen => "circuit_open",
            Self::RateLimited => "rate_limited",
            Self::Overloaded => "overloaded",
            Self::Closed => "closed",
            Self::Wiring => "wiring",
        }
    }
}

/// An error from building or running a pipeline: its kind, where it arose, and its cause.
#[derive(Clone)]
pub struct Error(Arc<Inner>);

#[derive(Clone)]
struct Inner {
    kind: ErrorKind,
    message: Option<String>,
    source: Option<Arc<dyn StdError + Send + Sync>>,
    place: Option<Place>,
}

#[derive(Clone)]
pub(crate) struct Place {
    pub family: Family,
    pub component: SmolStr,
    pub object: Option<Uid>,
}

impl Error {
    /// Wraps your own error, or a message, as [`ErrorKind::Failed`]. One of Weirline's errors
    /// keeps its kind.
    #[cold]
    pub fn new(source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        let (kind, source): (_, BoxError) = match source.into().downcast::<Self>() {
            Ok(own) if own.0.place.is_none() => return *own,
            Ok(of_another_run) => (of_another_run.kind(), of_another_run),
            Err(source) => (ErrorKind::Failed, source),
        };
        Self(Arc::new(Inner { kind, message: None, source: Some(source.into()), place: None }))
    }

    /// An error of the given kind, for wrappers that refuse or cut short a call.
    #[cold]
    pub fn of_kind(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Inner { kind, message: Some(message.into()), source: None, place: None }))
    }

    /// Puts `message` before the cause. The kind, the place and the source stay.
    #[must_use]
    pub fn context(mut self, message: impl fmt::Display) -> Self {
        let inner = Arc::make_mut(&mut self.0);
        inner.message = Some(match &inner.message {
            Some(earlier) => format!("{message}: {earlier}"),
            None => message.to_string(),
        });
        self
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The id of the component that failed.
    pub fn component(&self) -> Option<&str> {
        self.0.place.as_ref().map(|place| place.component.as_str())
    }

    /// The uid of the indexed object on which a step failed.
    pub fn object(&self) -> Option<&Uid> {
        self.0.place.as_ref()?.object.as_ref()
    }

    /// What went wrong, without the place.
    pub fn cause(&self) -> String {
        match (&self.0.message, &self.0.source) {
            (Some(message), Some(source)) => format!("{message}: {source}"),
            (Some(message), None) => message.clone(),
            (None, Some(source)) => source.to_string(),
            (None, None) => String::new(),
        }
    }

    /// The first error of type `E` in the chain of sources.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        std::iter::successors(self.source(), |&error| error.source())
            .find_map(|error| error.downcast_ref())
    }

    #[cold]
    pub(crate) fn wiring(message: impl Into<String>) -> Self {
        Self::of_kind(ErrorKind::Wiring, message)
    }

    #[cold]
    pub(crate) fn panicked(panic: Box<dyn Any + Send>) -> Self {
        let text = panic.downcast_ref::<&str>().copied();
        let text = text.or(panic.downcast_ref::<String>().map(String::as_str));
        Self::of_kind(ErrorKind::Panicked, format!("panicked: {}", text.unwrap_or("no message")))
    }

    pub(crate) fn at(mut self, place: impl FnOnce() -> Place) -> Self {
        if self.0.place.is_none() {
            Arc::make_mut(&mut self.0).place = Some(place());
        }
        self
    }
}

/// Calls a user's code, and makes an error of its panic.
#[inline]
pub(crate) fn guarded<T>(code: impl FnOnce() -> T) -> Result<T> {
    // A run's state is only borrowed while a user's code runs, so a panic cannot leave it torn.
    catch_unwind(AssertUnwindSafe(code)).map_err(Error::panicked)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Place { family, component, object }) = &self.0.place {
            write!(f, "{family} `{component}` failed")?;
            if let Some(object) = object {
                write!(f, " on object `{object}`")?;
            }
            f.write_str(": ")?;
        }
        f.write_str(&self.cause())
    }
}

// `main` and `unwrap` print this form, so it is the message too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}
