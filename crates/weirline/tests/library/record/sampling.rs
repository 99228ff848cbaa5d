//! Which runs are kept.

use std::time::Duration;

use weirline::ManualClock;
use weirline::prelude::*;
use weirline::record::Shown;

use crate::support::*;

/// A pipeline that fails on negative numbers.
fn recorded(clock: &ManualClock) -> weirline::Result<Pipeline<i32>> {
    let step = step_fn!(|#[input] n: &i32| u32::try_from(*n));
    let pipeline = Pipeline::builder("p").step(step).clock(clock).build()?;
    pipeline.record_runs(Shown::default().with::<i32>());
    Ok(pipeline)
}

fn inputs(pipeline: &Pipeline<i32>, failed: bool) -> Vec<i32> {
    let runs = pipeline.recent_runs().into_iter().filter(|run| run.failed == failed);
    runs.map(|run| run.input.as_ref().unwrap().parse().unwrap()).collect()
}

#[test]
fn a_flood_is_sampled_at_50_and_then_2_a_second_of_each_kind() -> Outcome {
    let clock = ManualClock::new();
    let pipeline = recorded(&clock)?;
    let flood = || (1..=1_000).flat_map(|n| [n, -n]).for_each(|n| drop(pipeline.run(n)));
    let kept = || [false, true].map(|failed| inputs(&pipeline, failed).len());
    flood();
    assert_eq!(kept(), [50, 50]);
    clock.advance(Duration::from_secs(3));
    flood();
    assert_eq!(kept(), [56, 56]);
    Ok(())
}

#[test]
fn a_slow_pipeline_keeps_its_last_100_and_they_push_out_no_failure() -> Outcome {
    let clock = ManualClock::new();
    let pipeline = recorded(&clock)?;
    for n in -1..300 {
        drop(pipeline.run(n));
        clock.advance(Duration::from_millis(500));
    }
    assert_eq!(inputs(&pipeline, false), Vec::from_iter((200..300).rev()));
    assert_eq!(inputs(&pipeline, true), [-1]);
    Ok(())
}

#[test]
fn threads_share_the_tokens() -> Outcome {
    let pipeline = recorded(&ManualClock::new())?;
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..100).for_each(|n| drop(pipeline.run(n))));
        }
    });
    let runs = pipeline.recent_runs();
    assert_eq!(runs.len(), 50);
    assert!(runs.iter().all(|run| run.calls.len() == 1));
    Ok(())
}
