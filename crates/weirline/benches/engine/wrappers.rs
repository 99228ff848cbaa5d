//! What a retry and a breaker cost while nothing fails.

use std::hint::black_box;
use std::sync::Mutex;

use backon::{BlockingRetryable, ExponentialBuilder, Retryable};
use weirline::input::Input;
use weirline::prelude::*;

use crate::measure::{in_turns, repeated, report};

/// Enough that the difference between two pipelines stands out from the noise.
const STEPS: u32 = 20;

static COUNT: Mutex<u64> = Mutex::new(0);

type Answer = Result<u64, std::io::Error>;

#[inline(never)]
fn service(input: u64) -> Answer {
    black_box(Ok(input + 1))
}

fn backoff() -> ExponentialBuilder {
    ExponentialBuilder::new().with_max_times(3).with_jitter()
}

#[step]
fn bare(#[input] input: &u64) -> Answer {
    service(*input)
}

#[step]
fn with_backon(#[input] input: &u64) -> Answer {
    let attempt = || {
        *COUNT.lock().unwrap() += 1;
        service(*input)
    };
    BlockingRetryable::retry(attempt, backoff()).call()
}

#[step]
async fn bare_async(#[input] input: &u64) -> Answer {
    service(*input)
}

#[step]
async fn with_backon_async(#[input] input: &u64) -> Answer {
    let attempt = || async {
        *COUNT.lock().unwrap() += 1;
        service(*input)
    };
    Retryable::retry(attempt, backoff()).await
}

fn chain(step: impl Fn(String) -> Step<Input<u64>>) -> Pipeline<u64> {
    let steps = (0..STEPS).map(|n| step(n.to_string()));
    steps.fold(Pipeline::builder("wrappers"), |builder, step| builder.step(step)).build().unwrap()
}

fn guard(step: Step<Input<u64>>) -> Step<Input<u64>> {
    step.wrap(CircuitBreaker::new()).wrap(Retry::times(3))
}

fn compare(form: &str, nanos: [f64; 3]) {
    let [bare, peer, own] = nanos.map(|run| run / f64::from(STEPS));
    report(&format!("wrappers, {form}, a bare step"), bare, bare, None);
    report(
        &format!("wrappers, {form}, added by backon and a mutex"),
        peer - bare,
        peer - bare,
        None,
    );
    report(
        &format!("wrappers, {form}, added by retry and breaker"),
        own - bare,
        peer - bare,
        Some(1.0),
    );
}

pub fn idle() {
    let blocking = [
        chain(|id| bare.with_id(id)),
        chain(|id| with_backon.with_id(id)),
        chain(|id| guard(bare.with_id(id))),
    ];
    let [a, b, c] = blocking.each_ref().map(|pipeline| repeated(|n| pipeline.run(n).unwrap()));
    compare("blocking", in_turns([&a, &b, &c]));

    let runtime = &tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let asynchronous = [
        chain(|id| bare_async.with_id(id)),
        chain(|id| with_backon_async.with_id(id)),
        chain(|id| guard(bare_async.with_id(id))),
    ];
    let [a, b, c] = asynchronous.each_ref().map(|pipeline| {
        move |times| {
            runtime.block_on(async {
                for n in 0..times {
                    black_box(pipeline.run_async(black_box(n)).await.unwrap());
                }
            });
        }
    });
    compare("async", in_turns([&a, &b, &c]));
}
