//! The way from the outermost wrapper down to the component.

use std::time::Instant;

use super::Reply;
use crate::time::{Mode, runtime};
use crate::{Call, Error, ErrorKind};

/// What a wrapper wraps: the wrappers inside it, then the component.
#[derive(Clone, Copy)]
pub struct Next<'a> {
    call: Call<'a>,
    wrappers_left: usize,
}

impl<'a> Next<'a> {
    /// Calls the component through all its wrappers.
    #[inline(always)]
    pub(crate) fn start(call: &Call<'a>) -> Reply<'a> {
        descend(call, call.node.wrappers.len())
    }

    /// Calls what is wrapped, once.
    #[inline]
    pub fn run(&self) -> Reply<'a> {
        descend(&self.call, self.wrappers_left)
    }

    /// The call: its object, input, payload, results and context.
    #[inline]
    pub fn call(&self) -> &Call<'a> {
        &self.call
    }

    /// Shows what is wrapped a deadline of `end`, unless it has an earlier one.
    #[must_use]
    pub fn with_deadline(mut self, end: Instant) -> Self {
        self.call.deadline = Some(self.call.deadline.map_or(end, |earlier| earlier.min(end)));
        self
    }
}

#[inline(always)]
fn descend<'a>(call: &Call<'a>, wrappers_left: usize) -> Reply<'a> {
    let node = call.node;
    if let Some(wrappers_left) = wrappers_left.checked_sub(1) {
        return wrapped(call, wrappers_left);
    }
    call.notes.count_attempt();
    if node.offloaded && call.mode == Mode::Async {
        return Reply::guarded(|| offload(call));
    }
    node.body.call(call)
}

#[inline(never)]
fn wrapped<'a>(call: &Call<'a>, wrappers_left: usize) -> Reply<'a> {
    Reply::guarded(|| call.node.wrappers[wrappers_left].call(Next { call: *call, wrappers_left }))
}

/// Calls a blocking component on Tokio's blocking threads. It keeps its own hold on the run, so
/// that the run can go on without it after a timeout.
#[inline(never)]
fn offload<'a>(call: &Call<'a>) -> Reply<'a> {
    let runtime = match runtime("an offloaded component") {
        Ok(runtime) => runtime,
        Err(error) => return Reply::Ready(Err(error)),
    };
    let (detached, span) = (call.detach(), tracing::Span::current());
    let task = runtime.spawn_blocking(move || {
        let call = detached.call(Mode::Async);
        span.in_scope(|| crate::time::block_on(None, std::pin::pin!(call.node.body.call(&call))))
    });
    let task = NotAfterDrop(task);
    Reply::later(async move {
        let mut task = task;
        (&mut task.0)
            .await
            .map_err(|_| Error::of_kind(ErrorKind::Closed, "the runtime shut down"))?
    })
}

/// Keeps a task that still waits for a thread from starting once nobody wants its answer.
struct NotAfterDrop<T>(tokio::task::JoinHandle<T>);

impl<T> Drop for NotAfterDrop<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
