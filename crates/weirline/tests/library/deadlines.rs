//! Whatever answered in time: deadlines and optional steps.

use std::time::Duration;

use weirline::prelude::*;
use weirline::{Builder, ManualClock};

use crate::overlap::{slow, timed};
use crate::support::*;

fn within(millis: u64) -> Context {
    Context::new().within(Duration::from_millis(millis))
}

fn failures(output: &Output) -> Vec<(ErrorKind, &str)> {
    output.failures().iter().map(|error| (error.kind(), error.component().unwrap())).collect()
}

#[step]
fn sum(each: Vec<&A>) -> B {
    B(each.iter().map(|a| a.0).sum())
}

fn three_services() -> Builder<()> {
    [("quick", 50, 1), ("stuck", 5000, 10), ("fair", 80, 100)]
        .into_iter()
        .fold(plain(), |builder, (id, millis, a)| {
            builder.step(slow(millis, A(a)).with_id(id).optional())
        })
        .step(sum)
}

#[tokio::test(start_paused = true)]
async fn a_run_answers_at_its_deadline_with_what_it_has() {
    let log = Log::default();
    let (output, millis) =
        timed(three_services().sink(log.sink("sunk")).overlap(8), within(100)).await;
    let output = output.unwrap();
    assert_eq!((output.get(), millis), (Some(&B(101)), 100));
    assert_eq!(failures(&output), [(ErrorKind::Timeout, "stuck")]);
    assert_eq!(log.lines(), ["sunk"]);
}

#[tokio::test(start_paused = true)]
async fn optional_steps_are_not_called_after_the_deadline() {
    let (output, millis) = timed(three_services(), within(100)).await;
    let output = output.unwrap();
    assert_eq!((output.get(), millis), (Some(&B(1)), 100));
    assert_eq!(failures(&output), [(ErrorKind::Timeout, "stuck"), (ErrorKind::Timeout, "fair")]);
}

#[tokio::test(start_paused = true)]
async fn a_required_step_that_is_late_ends_the_run() {
    let (outcome, millis) = timed(plain().step(slow(5000, A(1))), within(100)).await;
    let error = outcome.unwrap_err();
    assert_eq!((error.kind(), millis), (ErrorKind::Timeout, 100));
    assert_eq!(error.to_string(), "step `step_1` failed: the run's deadline passed");
}

#[tokio::test(start_paused = true)]
async fn a_nested_pipeline_has_the_outer_deadline() -> Outcome {
    let inner = three_services().overlap(8).build()?.with_id("inner");
    let (output, millis) = timed(plain().step(slow(10, 'x')).step(inner), within(100)).await;
    assert_eq!((output?.require::<Output>()?.get(), millis), (Some(&B(101)), 100));
    Ok(())
}

#[test]
fn a_blocking_step_sees_its_deadline_and_its_late_result_is_dropped() -> Outcome {
    let clock = ManualClock::new();
    let own = clock.clone();
    let overruns = step_fn!(move |deadline: &Deadline| {
        assert_eq!(deadline.remaining(), Some(Duration::from_millis(100)));
        own.advance(Duration::from_millis(101));
        assert!(deadline.has_passed());
        A(5)
    });
    let pipeline = plain().step(one).step(overruns.optional()).step(sum).clock(&clock).build()?;
    let output = pipeline.run_with((), within(100))?;
    assert_eq!(
        (output.get(), failures(&output)),
        (Some(&B(1)), vec![(ErrorKind::Timeout, "step_2")])
    );
    Ok(())
}

#[tokio::test]
async fn a_run_goes_on_without_an_offloaded_step_that_is_late() -> Outcome {
    let (release, released) = std::sync::mpsc::channel::<()>();
    let released = std::sync::Mutex::new(released);
    let stuck = step_fn!(move |a: &A| released.lock().unwrap().recv().map(|()| A(a.0)));
    let pipeline = plain().step(one).step(stuck.offload().optional()).step(sum).build()?;
    let output = pipeline.run_async_with((), within(20)).await?;
    assert_eq!((output.get(), output.failures().len()), (Some(&B(1)), 1));
    drop(release);
    Ok(())
}

#[test]
fn an_optional_step_lists_each_object_that_it_failed_on() -> Outcome {
    let odd =
        step_fn!(|#[object] item: &Item| if item.0 == 2 { Err("even") } else { Ok(A(item.0)) });
    let pipeline = three_items().step(odd.optional()).build()?;
    let output = pipeline.run(())?;
    assert_eq!(all::<A>(&output), [A(1), A(3)]);
    assert_eq!(output.failures()[0].to_string(), "step `step_1` failed on object `2`: even");
    assert_eq!(
        (pipeline.describe().counts.success, pipeline.describe().steps[0].counts.failure),
        (1, 1)
    );
    Ok(())
}

#[test]
fn what_only_an_optional_step_makes_is_read_as_an_option() {
    assert_eq!(
        plain().step(one.optional()).step(tenfold).build().unwrap_err().to_string(),
        "pipeline `p` cannot be built: step `tenfold` needs `A`, but step `one` is optional \
         and may leave none; ask for `Option<&A>`"
    );
    assert!(plain().step(one.optional()).step(tenfold.optional()).build().is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_breaker_counts_calls_that_the_deadline_cut_short() -> Outcome {
    let guarded = slow(5000, A(1)).wrap(Timeout::after(Duration::from_millis(500)));
    let pipeline = plain().step(guarded.wrap(CircuitBreaker::new().count_window(2))).build()?;
    let mut kinds = Vec::new();
    for _ in 0..3 {
        kinds.push(pipeline.run_async_with((), within(100)).await.unwrap_err().kind());
    }
    assert_eq!(kinds, [ErrorKind::Timeout, ErrorKind::Timeout, ErrorKind::CircuitOpen]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_optional_step_that_need_not_wait_is_not_called_at_the_deadline_either() {
    let builder = plain().step(slow(5000, 'x').optional()).step(one.optional());
    let output = timed(builder, within(100)).await.0.unwrap();
    assert_eq!(failures(&output), [(ErrorKind::Timeout, "step_1"), (ErrorKind::Timeout, "one")]);
}

#[test]
fn a_blocking_nested_pipeline_that_overruns_gives_what_was_in_time() -> Outcome {
    let clock = ManualClock::new();
    let own = clock.clone();
    let overruns = step_fn!(move || own.advance(Duration::from_millis(101)));
    let inner = Pipeline::builder("inner").step(one).step(overruns.optional()).clock(&clock);
    let output = plain().step(inner.build()?).clock(&clock).build()?.run_with((), within(100))?;
    assert_eq!(output.require::<Output>()?.get(), Some(&A(1)));
    Ok(())
}

#[test]
fn a_step_sees_the_earlier_of_its_timeout_and_the_runs_deadline() -> Outcome {
    let left = step_fn!(|deadline: &Deadline| deadline.remaining().unwrap().as_millis());
    let step = left.wrap(Timeout::after(Duration::from_millis(100)));
    let pipeline = plain().step(step).clock(&ManualClock::new()).build()?;
    for (context, millis) in [(Context::new(), 100_u128), (within(500), 100), (within(40), 40)] {
        assert_eq!(pipeline.run_with((), context)?.get(), Some(&millis));
    }
    Ok(())
}
