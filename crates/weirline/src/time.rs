//! Time and waiting, the same for blocking and async runs.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::{Error, ErrorKind, Result};

/// A clock for tests of blocking runs: it moves only when told to, or when a run waits, which
/// then takes no real time. Async runs follow Tokio's clock, which tests can pause.
#[derive(Clone, Debug)]
pub struct ManualClock {
    start: Instant,
    elapsed: Arc<Mutex<Duration>>,
}

impl Default for ManualClock {
    fn default() -> Self {
        Self { start: Instant::now(), elapsed: Arc::default() }
    }
}

impl ManualClock {
    /// A clock that stands still. Its clones show the same time.
    pub fn new() -> Self {
        Self::default()
    }

    /// Moves the clock forward.
    pub fn advance(&self, by: Duration) {
        let mut elapsed = lock(&self.elapsed);
        *elapsed = elapsed.saturating_add(by);
    }

    /// How far the clock has moved.
    pub fn elapsed(&self) -> Duration {
        *lock(&self.elapsed)
    }

    fn now(&self) -> Instant {
        later(self.start, self.elapsed())
    }
}

/// Locks a mutex. No user's code runs under the engine's locks, so poison means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `now + by`, for a `by` as large as `Duration::MAX`.
pub(crate) fn later(now: Instant, by: Duration) -> Instant {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    now + by.min(CENTURY)
}

/// What drives a future of the engine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// [`block_on`], on the caller's thread.
    Blocking,
    /// The caller's executor.
    Async,
}

#[derive(Clone, Copy)]
pub(crate) struct Timer<'a> {
    pub mode: Mode,
    pub clock: Option<&'a ManualClock>,
}

thread_local! {
    /// When [`block_on`] must poll again, if nothing wakes it sooner.
    static ALARM: Cell<Option<Instant>> = const { Cell::new(None) };
}

impl Timer<'_> {
    pub fn now(self) -> Instant {
        match self.mode {
            Mode::Async => tokio::time::Instant::now().into_std(),
            Mode::Blocking => self.clock.map_or_else(Instant::now, ManualClock::now),
        }
    }

    pub async fn sleep_until(self, end: Instant) -> Result<()> {
        if self.mode == Mode::Async {
            runtime("waiting in an async run")?;
            tokio::time::sleep_until(end.into()).await;
            return Ok(());
        }
        poll_fn(|_| {
            if self.now() >= end {
                return Poll::Ready(Ok(()));
            }
            ALARM.set(Some(ALARM.get().map_or(end, |earlier| earlier.min(end))));
            Poll::Pending
        })
        .await
    }

    /// Gives what `work` gives, or drops it and gives `None` at `end`. Work that is ready wins.
    pub async fn until<T>(self, end: Instant, work: impl Future<Output = T>) -> Result<Option<T>> {
        let (mut work, mut sleep) = (pin!(work), pin!(self.sleep_until(end)));
        poll_fn(|cx| match work.as_mut().poll(cx) {
            Poll::Ready(done) => Poll::Ready(Ok(Some(done))),
            Poll::Pending => sleep.as_mut().poll(cx).map_ok(|()| None),
        })
        .await
    }
}

pub(crate) fn runtime(what: &str) -> Result<tokio::runtime::Handle> {
    tokio::runtime::Handle::try_current().map_err(|_| {
        Error::wiring(format!("{what} needs a Tokio runtime; call `run_async` from inside one"))
    })
}

/// A Tokio task that is cancelled, or never started, once nobody wants its outcome.
pub(crate) struct Task<T>(pub tokio::task::JoinHandle<Result<T>>);

impl<T> Task<T> {
    pub async fn outcome(mut self) -> Result<T> {
        (&mut self.0).await.map_err(|error| match error.try_into_panic() {
            Ok(panic) => Error::panicked(panic),
            Err(_) => Error::of_kind(ErrorKind::Closed, "the runtime shut down"),
        })?
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Drives a future on this thread. One that never waits costs a single poll.
#[inline]
pub(crate) fn block_on<T>(
    clock: Option<&ManualClock>,
    mut future: Pin<&mut impl Future<Output = T>>,
) -> T {
    // A step may run another pipeline, whose alarms are not ours.
    let outer = ALARM.take();
    let done = match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(done) => done,
        Poll::Pending => park_on(clock, future),
    };
    ALARM.set(outer);
    done
}

#[cold]
fn park_on<T>(clock: Option<&ManualClock>, future: Pin<&mut dyn Future<Output = T>>) -> T {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    // Inside a Tokio task, a spent budget would be refilled only after we return.
    let mut future = pin!(tokio::task::coop::unconstrained(future));
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        ALARM.set(None);
        if let Poll::Ready(done) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return done;
        }
        match (ALARM.get(), clock) {
            (Some(end), Some(clock)) => clock.advance(end.saturating_duration_since(clock.now())),
            (Some(end), None) => {
                thread::park_timeout(end.saturating_duration_since(Instant::now()))
            }
            (None, _) => thread::park(),
        }
    }
}
