//! When a call starts ahead of its turn, and what it then sees.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use weirline::prelude::*;
use weirline::wrapper::around;

use crate::overlap::{millis, slow, slow_tenfold, timed, wait};
use crate::support::*;

fn fails_after(millis: u64) -> Step {
    step_fn!(async move || {
        wait(millis).await;
        Err::<A, _>("no")
    })
}

/// Its first step takes 300 ms, so the others run ahead of their turns.
fn behind_a_slow_step() -> weirline::Builder<()> {
    plain().overlap(8).step(slow(300, 'x'))
}

#[tokio::test(start_paused = true)]
async fn after_waits_for_its_step_to_start_and_end_and_for_no_other() {
    let then = || slow(100, 1_u8).after("first");
    let first = slow(100, A(1)).with_id("first");
    assert_eq!(millis(behind_a_slow_step().step(first).step(then())).await, 300);
    let waiting = plain().overlap(8).step(slow(100, A(1))).step(slow_tenfold.with_id("first"));
    assert_eq!(millis(waiting.step(then())).await, 300);
}

#[tokio::test(start_paused = true)]
async fn the_reader_of_a_failed_call_goes_ahead_only_if_nothing_can_come_of_the_failure() {
    for (failing, reads, time) in [
        (fails_after(10), &[][..], 300),
        (fails_after(10).optional(), &["None"], 300),
        (fails_after(10).optional().fallback(|_, _| A(7)), &["Some(A(7))"], 400),
    ] {
        let log = Log::default();
        let seen = log.clone();
        let reader = step_fn!(async move |a: Option<&A>| {
            seen.push(format!("{a:?}"));
            wait(100).await;
        });
        let builder = behind_a_slow_step().step(failing).step(reader);
        assert_eq!(timed(builder, Context::new()).await.1, time);
        assert_eq!(log.lines(), reads);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_ahead_reads_each_result_once_and_under_its_name() -> Outcome {
    let named = |n| step_fn!(async move || Batch::new().with_named("x", A(n))).makes::<A>();
    let reader = step_fn!(async |#[named("x")] x: Vec<&A>, b: &B, each: Vec<&A>| {
        format!("{x:?} {b:?} {each:?}")
    });
    let settled = plain().overlap(8).step(named(2)).step(one).step(tenfold);
    let pipeline = settled.step(slow(300, 'x')).step(named(3)).step(reader).build()?;
    let output = pipeline.run_async(()).await?;
    assert_eq!(output.require::<String>()?, "[A(2), A(3)] B(10) [A(2), A(1), A(3)]");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn calls_ahead_have_the_uid_of_their_run() -> Outcome {
    let uid = || step_fn!(async |run: &PipelineTag| run.uid().clone());
    let output = behind_a_slow_step().step(uid()).step(uid()).build()?.run_async(()).await?;
    assert_eq!(all::<Uid>(&output), vec![output.tag().uid().clone(); 2]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn objects_of_another_type_are_passed_over_and_hold_nothing_up() {
    let items = step_fn!(async |#[object] _item: &Item| wait(100).await);
    let labels = step_fn!(async |#[object] _label: &Label| wait(100).await);
    let builder = three_items().index_owned(|(): &()| vec![Label("x")]).overlap(8);
    assert_eq!(millis(builder.step(items).step(labels)).await, 100);
}

#[tokio::test(start_paused = true)]
async fn a_call_whose_wrapper_reads_results_is_made_twice_only_in_the_first_run() -> Outcome {
    let log = Log::default();
    let seen = log.clone();
    let reads = around("reads", move |next| {
        seen.push(next.call().results().len());
        next.run()
    });
    let pipeline = behind_a_slow_step().step(slow(10, B(0)).wrap(reads)).build()?;
    pipeline.run_async(()).await?;
    pipeline.run_async(()).await?;
    assert_eq!(log.lines(), ["0", "1", "1"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_waits_of_blocking_steps_overlap_in_a_wrapper_or_a_nested_pipeline() -> Outcome {
    let retry = || Retry::times(1).backoff(Duration::from_millis(100)).jitter(0.0);
    let retried = || broken.wrap(retry()).optional();
    let other = || slow(100, 'x');
    assert_eq!(millis(plain().overlap(8).step(retried()).step(other())).await, 100);
    let inner = Pipeline::builder("inner").step(retried()).build()?;
    assert_eq!(millis(plain().overlap(8).step(inner).step(other())).await, 100);
    Ok(())
}

#[tokio::test]
async fn offloaded_steps_overlap_in_an_async_run() -> Outcome {
    let both = Arc::new(Barrier::new(2));
    let meets = |both: Arc<Barrier>| step_fn!(move || both.wait().is_leader()).offload();
    let pipeline = plain().overlap(2).step(meets(both.clone())).step(meets(both)).build()?;
    assert_eq!(all::<bool>(&pipeline.run_async(()).await?).len(), 2);
    Ok(())
}

#[test]
fn a_blocking_run_makes_the_calls_one_by_one_and_needs_no_runtime() -> Outcome {
    let pipeline = plain().overlap(8).step(one.offload()).step(tenfold).build()?;
    assert_eq!(pipeline.run(())?.get(), Some(&B(10)));
    Ok(())
}
