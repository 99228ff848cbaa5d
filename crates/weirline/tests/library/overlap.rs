//! Steps that run at the same time, on a paused clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::stream::{self, StreamExt};
use tokio::time::{Instant, sleep, timeout};
use weirline::prelude::*;
use weirline::wrapper::around;
use weirline::{Builder, Result};

use crate::support::*;

pub async fn wait(millis: u64) {
    sleep(Duration::from_millis(millis)).await;
}

pub fn slow<T: Clone + Send + Sync + 'static>(millis: u64, result: T) -> Step {
    step_fn!(async move || {
        wait(millis).await;
        result.clone()
    })
}

/// The outcome of one run, and the milliseconds that it took.
pub async fn timed(builder: Builder<()>, context: Context) -> (Result<Output>, u128) {
    let (pipeline, start) = (builder.build().unwrap(), Instant::now());
    (pipeline.run_async_with((), context).await, start.elapsed().as_millis())
}

pub async fn millis(builder: Builder<()>) -> u128 {
    let (outcome, millis) = timed(builder, Context::new()).await;
    outcome.unwrap();
    millis
}

#[step]
pub async fn slow_tenfold(a: &A) -> B {
    wait(100).await;
    B(a.0 * 10)
}

#[tokio::test(start_paused = true)]
async fn three_independent_steps_take_the_time_of_one() {
    let three = || plain().step(slow(100, 1_u8)).step(slow(100, 2_u16)).step(slow(100, 3_u32));
    assert_eq!(millis(three()).await, 300);
    assert_eq!(millis(three().overlap(8)).await, 100);
    assert_eq!(millis(three().overlap(2)).await, 200);
}

#[tokio::test(start_paused = true)]
async fn a_hundred_objects_go_twenty_at_a_time_and_keep_their_order() {
    let slow_number = step_fn!(async |#[object] item: &Item| {
        wait(100).await;
        A(item.0)
    });
    let builder = plain().index_owned(|(): &()| (0..100).map(Item).collect()).step(slow_number);
    let (output, millis) = timed(builder.overlap(20), Context::new()).await;
    assert_eq!(millis, 500);
    assert_eq!(all::<A>(&output.unwrap()), Vec::from_iter((0..100).map(A)));
}

#[tokio::test(start_paused = true)]
async fn a_step_waits_only_for_what_it_reads() {
    let quick = step_fn!(|b: &B| b.0 as u8);
    let builder = plain().step(slow(300, 'x')).step(slow(100, A(1))).step(slow_tenfold).step(quick);
    let last = step_fn!(async |byte: &u8| {
        wait(100).await;
        u64::from(*byte)
    });
    let (output, millis) = timed(builder.step(last).overlap(8), Context::new()).await;
    assert_eq!((output.unwrap().get::<u64>(), millis), (Some(&10), 300));
}

#[tokio::test(start_paused = true)]
async fn after_a_view_and_an_evaluator_each_hold_steps_back() {
    let first = || plain().overlap(8).step(slow(100, 1_u8).with_id("first"));
    assert_eq!(millis(first().step(slow(100, 'x').after("first"))).await, 200);
    let viewer = step_fn!(async |results: Results<'_>| {
        wait(100).await;
        assert_eq!(results.len(), 1);
    });
    assert_eq!(millis(first().step(viewer).step(slow(200, 'x'))).await, 200);

    let log = Log::default();
    let seen = log.clone();
    let check = slow(100, Interruption::new("denied")).evaluator(Strategy::Exit.on_interruption());
    assert_eq!(
        millis(first().step(check).step(step_fn!(async move || seen.push("secret")))).await,
        100
    );
    assert!(log.lines().is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_first_error_in_order_wins_whichever_comes_first() {
    let failing = |millis, error: &'static str| {
        step_fn!(async move || {
            wait(millis).await;
            Err::<(), _>(error)
        })
    };
    let builder =
        plain().step(failing(100, "first")).step(failing(10, "second")).step(slow(900, 'x'));
    let (outcome, millis) = timed(builder.overlap(8), Context::new()).await;
    assert_eq!((outcome.unwrap_err().cause().as_str(), millis), ("first", 100));
}

#[tokio::test(start_paused = true)]
async fn a_condition_or_wrapper_that_reads_results_sees_them_all() -> Outcome {
    let answers = around("answers", |next| {
        let a = next.call().results().get::<A>().map_or(0, |a| a.0);
        next.run().then(move |_| Ok(Batch::of(B(a))))
    });
    let pipeline = plain()
        .step(slow(100, A(7)))
        .step(slow(10, 'x').when(|call| call.results().get::<A>().is_some()))
        .step(slow(10, B(0)).wrap(answers))
        .overlap(8)
        .build()?;
    for _ in 0..2 {
        let output = pipeline.run_async(()).await?;
        assert_eq!((output.get(), output.get()), (Some(&'x'), Some(&B(7))));
    }
    Ok(())
}

/// Counts the calls that are under way.
#[derive(Clone, Default)]
pub struct Gauge(Arc<[AtomicUsize; 2]>);

pub struct Inside(Gauge);

impl Gauge {
    pub fn enter(&self) -> Inside {
        self.0[1].fetch_max(self.0[0].fetch_add(1, SeqCst) + 1, SeqCst);
        Inside(self.clone())
    }

    pub fn now(&self) -> usize {
        self.0[0].load(SeqCst)
    }

    pub fn peak(&self) -> usize {
        self.0[1].load(SeqCst)
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        self.0.0[0].fetch_sub(1, SeqCst);
    }
}

#[tokio::test(start_paused = true)]
async fn dropping_the_future_cancels_every_call() -> Outcome {
    let gauge = Gauge::default();
    let own = gauge.clone();
    let step = step_fn!(async move || {
        let _inside = own.enter();
        wait(100).await;
    });
    let pipeline = three_items().step(step).overlap(8).build()?;
    assert!(timeout(Duration::from_millis(50), pipeline.run_async(())).await.is_err());
    assert_eq!((gauge.peak(), gauge.now()), (3, 0));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_stream_of_inputs_is_bounded_and_in_order() -> Outcome {
    let gauge = Gauge::default();
    let own = gauge.clone();
    let step = step_fn!(async move |#[input] millis: &u64| {
        let _inside = own.enter();
        wait(*millis).await;
        if *millis == 20 { Err("twenty") } else { Ok(*millis) }
    });
    let pipeline =
        Pipeline::builder("p").step(step).output(|mut output| output.take::<u64>()).build()?;
    let outcomes = pipeline.run_stream(stream::iter([50_u64, 40, 30, 20, 10]), 3);
    let outcomes: Vec<_> = outcomes.map(Result::ok).collect().await;
    assert_eq!(outcomes, [Some(50), Some(40), Some(30), None, Some(10)]);
    assert_eq!(gauge.peak(), 3);
    Ok(())
}

#[test]
fn after_names_an_earlier_step() {
    let error = |builder: Builder<()>| builder.build().unwrap_err().to_string();
    assert_eq!(
        error(plain().step(one.after("broken")).step(broken.after("none"))),
        "pipeline `p` cannot be built:\n\
         - step `one` is to start after `broken`, which is not before it; move that step up\n\
         - step `broken` is to start after `none`, but no step has that id"
    );
}

#[tokio::test(start_paused = true)]
async fn the_runs_of_a_stream_go_on_while_its_reader_is_busy() -> Outcome {
    let two_waits = step_fn!(async || {
        wait(50).await;
        wait(50).await;
    });
    let pipeline =
        plain().step(two_waits.wrap(Timeout::after(Duration::from_millis(300)))).build()?;
    let mut outcomes = std::pin::pin!(pipeline.run_stream(stream::iter([(); 8]), 4));
    while let Some(outcome) = outcomes.next().await {
        outcome?;
        wait(500).await;
    }
    assert_eq!(pipeline.describe().counts.success, 8);
    Ok(())
}
