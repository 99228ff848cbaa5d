//! The calls of a record.

use std::time::Duration;

use weirline::prelude::*;
use weirline::record::{RunRecord, Shown};
use weirline::{Family, ManualClock};

use super::newest;
use crate::support::*;

#[step]
fn third_time(#[object] item: &Item, call: &Call) -> Result<A, String> {
    match call.attempt() {
        3 => Ok(A(item.0)),
        attempt => Err(format!("attempt {attempt} on {}", item.0)),
    }
}

fn retries(run: &RunRecord, call: usize) -> Vec<(&str, f64)> {
    run.calls[call].retries.iter().map(|retry| (retry.message.as_str(), retry.wait)).collect()
}

#[test]
fn each_retried_attempt_has_its_error_and_wait() -> Outcome {
    let step = third_time.wrap(Retry::times(2).jitter(0.0));
    let pipeline = three_items().step(step).clock(&ManualClock::new()).build()?;
    pipeline.record_runs(Shown::default());
    pipeline.run(())?;

    let run = newest(&pipeline);
    assert!(run.troubled && !run.failed);
    assert_eq!(retries(&run, 1), [("attempt 1 on 2", 0.1), ("attempt 2 on 2", 0.2)]);
    let call = &run.calls[1];
    assert_eq!((call.attempts, &call.error, &call.object), (3, &None, &Some(2.into())));
    assert!(call.start <= call.retries[0].at && call.retries[1].at <= run.calls[2].start);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn overlapped_calls_keep_their_own_times_and_retries() -> Outcome {
    let slow = step_fn!(async || tokio::time::sleep(Duration::from_secs(9)).await);
    let quick = step_fn!(async || Err::<A, _>("busy")).wrap(Retry::times(1).jitter(0.0));
    let pipeline = plain().step(slow).step(quick.optional()).overlap(4).build()?;
    pipeline.record_runs(Shown::default());
    pipeline.run_async(()).await?;

    let run = newest(&pipeline);
    let (slow, quick) = (&run.calls[0], &run.calls[1]);
    assert!(slow.start < quick.start);
    assert!(quick.start + quick.seconds < slow.start + slow.seconds, "though it is settled later");
    assert_eq!(retries(&run, 1), [("busy", 0.1)]);
    Ok(())
}

#[test]
fn every_family_is_listed_with_what_became_of_its_error() -> Outcome {
    let pipeline = plain()
        .initializer(initializer_fn!(|| Err::<u8, _>("no start")).fallback(|_, _| 1_u8))
        .step(broken.fallback(|_, _| B(0)))
        .step(broken.with_id("spare").optional())
        .step(one.when(|_| false))
        .sink(sink_fn!(|| ()).background())
        .sink(sink_fn!(|| Err::<(), _>("full")))
        .build()?;
    pipeline.record_runs(Shown::default());
    pipeline.run(()).unwrap_err();

    let run = newest(&pipeline);
    let seen = run.calls.iter().map(|call| {
        (call.family, call.error.as_ref().map(|error| error.message.as_str()), call.recovered)
    });
    let expected = [
        (Family::Initializer, Some("no start"), true),
        (Family::Step, Some("no disk"), true),
        (Family::Step, Some("no disk"), false),
        (Family::Sink, None, false),
        (Family::Sink, Some("full"), false),
    ];
    assert_eq!(Vec::from_iter(seen), expected);
    Ok(())
}

#[test]
fn a_large_run_keeps_500_calls_with_the_failed_ones_and_500_results() -> Outcome {
    for (tolerated, listed) in [(3, 4), (2_000, 500)] {
        let picky =
            step_fn!(move |a: &A| if a.0 > 10_000 - tolerated { Err("no") } else { Ok(()) });
        let pipeline = plain()
            .index_owned(|(): &()| Vec::from_iter((1..=10_000).map(Item)))
            .step(number)
            .step(picky.optional())
            .step(broken)
            .build()?;
        pipeline.record_runs(Shown::default());
        pipeline.run(()).unwrap_err();

        let run = newest(&pipeline);
        assert_eq!((run.calls.len(), run.calls_left_out), (500, 19_501));
        assert_eq!(run.calls.iter().filter(|call| call.error.is_some()).count(), listed);
        assert_eq!(run.calls[499].component, "broken");
        assert_eq!((run.results.len(), run.results_left_out), (500, 9_500));
    }
    Ok(())
}

#[test]
fn endless_attempts_are_noted_up_to_the_limits() -> Outcome {
    let late = step_fn!(|call: &Call| if call.attempt() < 5000 { Err("busy") } else { Ok(A(1)) });
    let pipeline =
        plain().step(late.wrap(Retry::times(5000))).clock(&ManualClock::new()).build()?;
    pipeline.record_runs(Shown::default());
    assert_eq!(pipeline.run(())?.lineage().results[0].attempts, 4095);
    let call = &newest(&pipeline).calls[0];
    assert_eq!((call.attempts, call.retries.len()), (5000, 2000));
    Ok(())
}
