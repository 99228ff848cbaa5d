//! The outcome of a call, now or later.

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::error::guarded;
use crate::{Batch, Result};

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// The outcome of a call, ready or to be waited for. Either form can be awaited, also in a
/// blocking run; a ready one costs no allocation.
#[must_use]
pub enum Reply<'a> {
    /// The call has ended.
    Ready(Result<Batch>),
    /// The call ends when this future does.
    Later(Pin<Box<dyn Future<Output = Result<Batch>> + Send + 'a>>),
}

impl<'a> Reply<'a> {
    /// A reply that `future` will give.
    pub fn later(future: impl Future<Output = Result<Batch>> + Send + 'a) -> Self {
        Self::Later(Box::pin(future))
    }

    /// Passes the outcome through `then` once it is there.
    #[inline]
    pub fn then(self, then: impl FnOnce(Result<Batch>) -> Result<Batch> + Send + 'a) -> Self {
        match self {
            Self::Ready(outcome) => Self::Ready(then(outcome)),
            later => Self::later(async move { then(later.await) }),
        }
    }

    /// Calls a user's code, and makes its panic the outcome.
    #[inline]
    pub(crate) fn guarded(code: impl FnOnce() -> Self) -> Self {
        guarded(code).unwrap_or_else(|panic| Self::Ready(Err(panic)))
    }
}

impl Future for Reply<'_> {
    type Output = Result<Batch>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.get_mut() {
            Self::Ready(outcome) => Poll::Ready(std::mem::replace(outcome, Ok(Batch::new()))),
            Self::Later(future) => guarded_poll(future, cx),
        }
    }
}

/// Awaits a user's future, and makes an error of its panic.
pub(crate) async fn guarded_future<T>(mut future: BoxFuture<'_, Result<T>>) -> Result<T> {
    std::future::poll_fn(|cx| guarded_poll(&mut future, cx)).await
}

fn guarded_poll<T>(future: &mut BoxFuture<'_, Result<T>>, cx: &mut Context<'_>) -> Poll<Result<T>> {
    guarded(|| future.as_mut().poll(cx)).unwrap_or_else(|panic| Poll::Ready(Err(panic)))
}
