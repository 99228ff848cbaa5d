//! A limit on the calls that are under way at once.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::event::Events;
use super::{DEFAULT_WAIT, Event, Next, Reply, Wrapper, WrapperDescription, require};
use crate::time::later;
use crate::{Call, Error, ErrorKind};

tokio::task_local! {
    static HELD: Vec<Arc<OwnedSemaphorePermit>>;
}

/// The places that an offloaded call holds. Its thread keeps them, as it may outlast the call.
pub(super) fn held() -> Vec<Arc<OwnedSemaphorePermit>> {
    HELD.try_with(Vec::clone).unwrap_or_default()
}

fn run_holding(place: OwnedSemaphorePermit, next: Next<'_>) -> Reply<'_> {
    let places = held().into_iter().chain([Arc::new(place)]).collect();
    Reply::later(HELD.scope(places, async move { next.run().await }))
}

/// Lets only so many calls be under way at once. Others wait in order of arrival, and fail with
/// [`ErrorKind::Overloaded`] if that takes too long. Clones share the limit.
#[derive(Clone)]
pub struct ConcurrencyLimit {
    calls: usize,
    longest_wait: Duration,
    places: Arc<Semaphore>,
    events: Events,
}

impl ConcurrencyLimit {
    /// At most `calls` at once.
    pub fn new(calls: usize) -> Self {
        Self {
            calls,
            longest_wait: DEFAULT_WAIT,
            places: Arc::new(Semaphore::new(calls.min(Semaphore::MAX_PERMITS))),
            events: Events::new(&[Event::Delayed, Event::Refused]),
        }
    }

    /// Sets how long a call may wait. The default is 30 seconds; with zero it is refused at once.
    #[must_use]
    pub fn max_wait(self, longest_wait: Duration) -> Self {
        Self { longest_wait, ..self }
    }

    /// Adds a hook for `Delayed` and `Refused`.
    #[must_use]
    pub fn on_event(mut self, hook: impl Fn(Event<'_>, &Call<'_>) + Send + Sync + 'static) -> Self {
        self.events.hook(hook);
        self
    }

    fn refuse(&self, call: &Call<'_>) -> Error {
        self.events.emit(Event::Refused, call);
        let message = format!("the limit of {} concurrent calls is reached", self.calls);
        Error::of_kind(ErrorKind::Overloaded, message)
    }

    #[cold]
    fn wait<'a>(&'a self, next: Next<'a>) -> Reply<'a> {
        let call = *next.call();
        let now = call.now();
        let end = later(now, self.longest_wait);
        let end = call.deadline.map_or(end, |deadline| deadline.min(end));
        if end <= now {
            return Reply::Ready(Err(self.refuse(&call)));
        }
        self.events.emit(Event::Delayed, &call);
        Reply::later(async move {
            match call.timer().until(end, self.places.clone().acquire_owned()).await? {
                Some(Ok(place)) if call.node.offloaded => run_holding(place, next).await,
                Some(Ok(_place)) => next.run().await,
                _ => Err(self.refuse(&call)),
            }
        })
    }
}

impl Wrapper for ConcurrencyLimit {
    fn call<'a>(&'a self, next: Next<'a>) -> Reply<'a> {
        if next.call().node.offloaded {
            let Ok(place) = self.places.clone().try_acquire_owned() else { return self.wait(next) };
            return run_holding(place, next);
        }
        let Ok(place) = self.places.try_acquire() else { return self.wait(next) };
        next.run().then(move |outcome| {
            drop(place);
            outcome
        })
    }

    fn check(&self) -> Result<(), String> {
        require(self.calls > 0, || "it allows no calls; give a limit of 1 or more".into())
    }

    fn describe(&self) -> WrapperDescription {
        let settings = format!("{} at once, waits up to {:?}", self.calls, self.longest_wait);
        let state = if self.places.available_permits() == 0 { "full" } else { "free" };
        let description = self.events.describe("concurrency_limit", settings);
        WrapperDescription { state: Some(state), ..description }
    }
}
