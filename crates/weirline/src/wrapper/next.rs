//! The way from the outermost wrapper down to the component.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Poll, ready};
use std::time::Instant;

use tracing::instrument::WithSubscriber;
use tracing::{Instrument, Span};

use super::Reply;
use super::standby::Standby;
use crate::context::Limit;
use crate::run::spans;
use crate::time::{Mode, Task, block_on, runtime};
use crate::{Batch, Call, Error, ErrorKind, Result};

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
        if call.deadline.is_some() || call.output.run.traced {
            return Self::start_under(call, None);
        }
        descend(call, call.node.wrappers.len())
    }

    /// The same within the run's deadline and in a span, by default a child of the current one.
    #[inline(never)]
    pub(crate) fn start_under(call: &Call<'a>, run: Option<&Span>) -> Reply<'a> {
        let next = Self { call: *call, wrappers_left: call.node.wrappers.len() };
        let start = || match call.deadline {
            None => next.run(),
            Some(end) if call.now() < end => next.run_until(end, passed),
            Some(_) if call.node.optional => Reply::Ready(Err(passed())),
            // It may put together what answered in time, as long as it need not wait.
            Some(end) => cancelled_at(call, end, next.run(), passed),
        };
        match call.output.run.traced {
            true => spans::around_call(call, run.unwrap_or(&Span::current()), start),
            false => start(),
        }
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

    /// Calls what is wrapped, and answers with the error `late` if it has not ended by `end`.
    ///
    /// What waits is cancelled then. A blocking component cannot be, so it sees `end` as its
    /// [`Deadline`](crate::Deadline), and its late answer is dropped.
    pub fn run_until(
        mut self,
        end: Instant,
        late: impl FnOnce() -> Error + Send + 'a,
    ) -> Reply<'a> {
        self.call.deadline = Some(self.call.deadline.map_or(end, |earlier| earlier.min(end)));
        let (timer, node) = (self.call.timer(), self.call.node);
        // A nested pipeline keeps the deadline itself, and answers with what was in time.
        let can_overrun = !node.signature.is_async && node.nested.is_none();
        let in_time = move |_: &Result<Batch>| !(can_overrun && timer.now() > end);
        match self.run() {
            Reply::Ready(outcome) => {
                Reply::Ready(Some(outcome).filter(in_time).unwrap_or_else(|| Err(late())))
            }
            pending => Reply::later(async move {
                timer.until(end, pending).await?.filter(in_time).unwrap_or_else(|| Err(late()))
            }),
        }
    }
}

#[inline(always)]
fn descend<'a>(call: &Call<'a>, wrappers_left: usize) -> Reply<'a> {
    if let Some(wrappers_left) = wrappers_left.checked_sub(1) {
        return wrapped(call, wrappers_left);
    }
    match call.deadline {
        None => component(call),
        Some(end) => component_by(call, end),
    }
}

/// The run's deadline strikes here first, so that wrappers see a timeout and are not just dropped.
/// A breaker could otherwise never open on a service that hangs.
#[inline(never)]
fn component_by<'a>(call: &Call<'a>, end: Instant) -> Reply<'a> {
    let is_the_runs =
        matches!(call.context().deadline.as_deref(), Some(&Limit::Until(own)) if own == end);
    match is_the_runs && !call.node.wrappers.is_empty() {
        true => cancelled_at(call, end, component(call), passed),
        false => component(call),
    }
}

fn cancelled_at<'a>(
    call: &Call<'a>,
    end: Instant,
    reply: Reply<'a>,
    late: impl FnOnce() -> Error + Send + 'a,
) -> Reply<'a> {
    let timer = call.timer();
    match reply {
        ready @ Reply::Ready(_) => ready,
        pending => {
            Reply::later(
                async move { timer.until(end, pending).await?.unwrap_or_else(|| Err(late())) },
            )
        }
    }
}

fn passed() -> Error {
    Error::of_kind(ErrorKind::Timeout, "the run's deadline passed")
}

#[inline(always)]
fn component<'a>(call: &Call<'a>) -> Reply<'a> {
    let node = call.node;
    call.notes.count_attempt();
    if node.offloaded && call.mode == Mode::Async {
        return Reply::guarded(|| offload(call));
    }
    node.body.call(call)
}

/// Goes through the wrapper at `outer`, and at once through the next if both stand by.
#[inline(never)]
fn wrapped<'a>(call: &Call<'a>, outer: usize) -> Reply<'a> {
    let wrappers = &call.node.wrappers;
    let Some(first) = wrappers[outer].stand_by() else { return enter(call, outer) };
    match outer.checked_sub(1).and_then(|inner| wrappers[inner].stand_by()) {
        Some(second) => pass_over(call, outer - 1, [second, first]),
        None => pass_over(call, outer, [first]),
    }
}

#[inline(never)]
fn enter<'a>(call: &Call<'a>, wrappers_left: usize) -> Reply<'a> {
    Reply::guarded(|| call.node.wrappers[wrappers_left].call(Next { call: *call, wrappers_left }))
}

/// Calls what is inside the wrappers that stand by, of which the innermost is at `inner`.
#[inline(always)]
fn pass_over<'a, const N: usize>(
    call: &Call<'a>,
    inner: usize,
    idle: [Standby<'a>; N],
) -> Reply<'a> {
    // Changed in place: taking the reply apart and putting it together again doubles the cost.
    let mut reply = descend(call, inner);
    if !(matches!(reply, Reply::Ready(Ok(_))) && all_hold(&idle)) {
        watch(call, inner, idle, &mut reply);
    }
    reply
}

#[inline]
fn all_hold(idle: &[Standby<'_>]) -> bool {
    idle.iter().all(|standby| standby.holds())
}

/// Hands the outcome, once it is there, to the wrappers that stood by, if it concerns them.
#[inline(always)]
fn watch<'a, const N: usize>(
    call: &Call<'a>,
    inner: usize,
    idle: [Standby<'a>; N],
    reply: &mut Reply<'a>,
) {
    *reply = match std::mem::replace(reply, Reply::Ready(Ok(Batch::new()))) {
        Reply::Ready(outcome) => resume(call, inner, &{ idle }, outcome),
        mut pending => {
            let (call, mut idle) = (*call, Some(idle));
            Reply::later(poll_fn(move |cx| {
                loop {
                    let outcome = ready!(Pin::new(&mut pending).poll(cx));
                    match idle.take() {
                        Some(idle) if outcome.is_err() || !all_hold(&idle) => {
                            pending = resume(&call, inner, &idle, outcome);
                        }
                        _ => return Poll::Ready(outcome),
                    }
                }
            }))
        }
    };
}

#[cold]
fn resume<'a>(
    call: &Call<'a>,
    inner: usize,
    idle: &[Standby<'a>],
    outcome: Result<Batch>,
) -> Reply<'a> {
    (inner..).zip(idle).fold(Reply::Ready(outcome), |reply, (wrappers_left, &since)| {
        let next = Next { call: *call, wrappers_left };
        Reply::guarded(|| call.node.wrappers[wrappers_left].resume(since, reply, next))
    })
}

/// Calls a blocking component on Tokio's blocking threads. It keeps its own hold on the run, so
/// that the run can go on without it after a timeout.
#[inline(never)]
fn offload<'a>(call: &Call<'a>) -> Reply<'a> {
    let runtime = match runtime("an offloaded component") {
        Ok(runtime) => runtime,
        Err(error) => return Reply::Ready(Err(error)),
    };
    let (detached, places) = (call.detach(), super::concurrency::held());
    let work = async move {
        let _places = places;
        let call = detached.call(Mode::Async);
        call.node.body.call(&call).await
    };
    let work = work.in_current_span().with_current_subscriber();
    let task = runtime.spawn_blocking(move || block_on(None, std::pin::pin!(work)));
    Reply::later(Task(task).outcome())
}
