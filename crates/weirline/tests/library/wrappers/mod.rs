//! The ready wrappers, on clocks that the tests control.

mod breaker;
mod limits;
mod retry;

use std::time::Duration;

use weirline::ManualClock;
use weirline::prelude::*;
use weirline::wrapper::WrapperDescription;

use crate::support::{A, one, plain};

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// What the input tells a service to do, after so many milliseconds.
#[derive(Clone, Copy)]
enum Do {
    Answer(u64),
    Fail(u64),
    Miss,
    Panic,
}

impl Do {
    fn takes(self) -> Duration {
        if let Self::Answer(millis) | Self::Fail(millis) = self { ms(millis) } else { ms(0) }
    }

    fn outcome(self) -> weirline::Result<A> {
        match self {
            Self::Answer(_) => Ok(A(1)),
            Self::Fail(_) => Err(weirline::Error::new("down")),
            Self::Miss => Err(weirline::Error::of_kind(ErrorKind::Missing, "no such thing")),
            Self::Panic => panic!("bug"),
        }
    }
}

#[step]
async fn remote(#[input] order: &Do) -> weirline::Result<A> {
    tokio::time::sleep(order.takes()).await;
    order.outcome()
}

fn async_service(wrapper: impl weirline::wrapper::Wrapper) -> Pipeline<Do> {
    Pipeline::builder("p").step(remote.wrap(wrapper)).build().unwrap()
}

fn service(clock: &ManualClock, wrapper: impl weirline::wrapper::Wrapper) -> Pipeline<Do> {
    let own = clock.clone();
    let step = step_fn!(move |#[input] order: &Do| {
        own.advance(order.takes());
        order.outcome()
    });
    Pipeline::builder("p").clock(clock).step(step.wrap(wrapper)).build().unwrap()
}

fn kind(outcome: weirline::Result<Output>) -> Option<ErrorKind> {
    outcome.err().map(|error| error.kind())
}

fn described(pipeline: &Pipeline<Do>) -> WrapperDescription {
    pipeline.describe().steps.remove(0).wrappers.remove(0)
}

#[test]
fn build_refuses_settings_that_cannot_work() {
    let breaker = CircuitBreaker::new;
    let cases: [(Step, &str); _] = [
        (one.wrap(Retry::times(1).jitter(1.5)), "jitter is 1.5"),
        (one.wrap(Retry::times(1).factor(f64::NAN)), "factor is NaN"),
        (one.wrap(Retry::times(1).max_backoff(ms(1))), "below its backoff"),
        (one.wrap(Timeout::after(ms(0))), "limit is zero"),
        (one.wrap(breaker().failure_rate(50.0)), "failure rate is 50"),
        (one.wrap(breaker().slow_calls(ms(1), 0.0)), "slow-call rate is 0"),
        (one.wrap(breaker().count_window(0)), "`count_window` is zero"),
        (one.wrap(breaker().time_window(ms(0))), "`time_window` is zero"),
        (one.wrap(breaker().trials(0)), "`trials` is zero"),
        (one.wrap(breaker().minimum_calls(101)), "minimum of 101"),
        (one.wrap(RateLimit::per_second(0)), "allows no calls"),
        (one.wrap(RateLimit::new(1, ms(0))), "period is zero"),
        (one.wrap(std::sync::Arc::new(ConcurrencyLimit::new(0))), "allows no calls"),
    ];
    for (step, mistake) in cases {
        let error = plain().step(step).build().err().unwrap().to_string();
        assert!(error.contains("step `one` has a `") && error.contains(mistake), "{error}");
    }
}

#[test]
fn the_largest_settings_work() {
    let step = one
        .wrap(Timeout::after(Duration::MAX))
        .wrap(ConcurrencyLimit::new(usize::MAX).max_wait(Duration::MAX))
        .wrap(RateLimit::new(usize::MAX, Duration::MAX))
        .wrap(CircuitBreaker::new().time_window(Duration::MAX))
        .wrap(Retry::times(u32::MAX).backoff(Duration::MAX));
    let pipeline = plain().step(step).build().unwrap();
    (0..3).for_each(|_| assert_eq!(pipeline.run(()).unwrap().get(), Some(&A(1))));
}

#[test]
fn a_timeout_drops_a_late_blocking_answer() {
    let pipeline = service(&ManualClock::new(), Timeout::after(ms(100)));
    assert_eq!(kind(pipeline.run(Do::Answer(100))), None);
    let error = pipeline.run(Do::Answer(101)).unwrap_err();
    assert_eq!((error.kind(), &*error.cause()), (ErrorKind::Timeout, "timed out after 100ms"));
    assert_eq!(described(&pipeline).events["timed_out"], 1);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_cancels_an_async_call() {
    let (pipeline, start) = (async_service(Timeout::after(ms(100))), tokio::time::Instant::now());
    let error = pipeline.run_async(Do::Answer(5000)).await.unwrap_err();
    assert_eq!((error.kind(), &*error.cause()), (ErrorKind::Timeout, "timed out after 100ms"));
    assert_eq!(start.elapsed(), ms(100));
}
