use futures_util::future::join_all;
use tokio::time::{Instant, timeout};

use super::Do::Answer;
use super::*;
use crate::support::{Log, Outcome};

/// Starts runs together, each dropped after its patience. Gives when and how each ended.
async fn together(
    pipeline: &Pipeline<Do>,
    order: Do,
    patience: &[u64],
) -> Vec<(u128, &'static str)> {
    let start = Instant::now();
    let run = async |patience: &u64| {
        let outcome = timeout(ms(*patience), pipeline.run_async(order)).await;
        let end = outcome.map_or("dropped", |run| kind(run).map_or("ok", ErrorKind::as_str));
        (start.elapsed().as_millis(), end)
    };
    join_all(patience.iter().map(run)).await
}

#[test]
fn no_period_holds_more_starts_than_the_rate() -> Outcome {
    let (clock, log) = (ManualClock::new(), Log::default());
    let (own, starts) = (clock.clone(), log.clone());
    let sink = sink_fn!(move || starts.push(own.elapsed().as_millis()));
    let pipeline = plain().clock(&clock).sink(sink.wrap(RateLimit::per_second(2))).build()?;
    for pause in [0, 900, 0, 0, 0, 5000, 0, 0] {
        clock.advance(ms(pause));
        pipeline.run(())?;
    }
    assert_eq!(log.lines(), ["0", "900", "1000", "1900", "2000", "7000", "7000", "8000"]);
    Ok(())
}

#[test]
fn a_turn_that_would_come_too_late_is_refused_at_once() {
    let (clock, limit) = (ManualClock::new(), RateLimit::per_second(1));
    let (patient, hasty) = (service(&clock, limit.clone()), service(&clock, limit.max_wait(ms(0))));
    assert_eq!(kind(patient.run(Answer(0))), None);
    assert_eq!(kind(hasty.run(Answer(0))), Some(ErrorKind::RateLimited));
    let bounded = patient.run_with(Answer(0), Context::new().within(ms(500)));
    assert_eq!((kind(bounded), clock.elapsed()), (Some(ErrorKind::RateLimited), ms(0)));
}

#[tokio::test(start_paused = true)]
async fn calls_wait_for_the_rate_in_order_and_up_to_the_bound() {
    let pipeline = async_service(RateLimit::new(2, ms(100)).max_wait(ms(100)));
    let ends = together(&pipeline, Answer(0), &[999; 5]).await;
    assert_eq!(ends, [(0, "ok"), (0, "ok"), (100, "ok"), (100, "ok"), (0, "rate_limited")]);
    assert_eq!(Vec::from_iter(described(&pipeline).events), [("delayed", 2), ("refused", 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_run_gives_its_turn_to_the_next() {
    let pipeline = async_service(RateLimit::new(1, ms(100)).max_wait(ms(200)));
    for _ in 0..3 {
        let ends = together(&pipeline, Answer(0), &[999, 50, 999]).await;
        assert_eq!(ends, [(0, "ok"), (50, "dropped"), (100, "ok")]);
        tokio::time::advance(ms(100)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn concurrent_calls_wait_up_to_the_bound() {
    let pipeline = async_service(ConcurrencyLimit::new(2).max_wait(ms(150)));
    let ends = together(&pipeline, Answer(100), &[999; 5]).await;
    assert_eq!(ends, [(100, "ok"), (100, "ok"), (200, "ok"), (200, "ok"), (150, "overloaded")]);
    let pipeline = async_service(ConcurrencyLimit::new(1).max_wait(ms(0)));
    assert_eq!(together(&pipeline, Answer(100), &[999; 2]).await, [(100, "ok"), (0, "overloaded")]);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_run_gives_back_its_place_running_or_waiting() {
    let pipeline = async_service(ConcurrencyLimit::new(1));
    let ends = together(&pipeline, Answer(100), &[30, 10, 999]).await;
    assert_eq!(ends, [(30, "dropped"), (10, "dropped"), (130, "ok")]);
    assert_eq!(described(&pipeline).state, Some("free"));
}

#[test]
fn a_blocking_call_holds_its_place_until_it_ends_even_by_a_panic() -> Outcome {
    let (clock, limit) = (ManualClock::new(), ConcurrencyLimit::new(1));
    let inner = service(&clock, limit.clone());
    assert_eq!(kind(inner.run(Do::Panic)), Some(ErrorKind::Panicked));
    let outer = sink_fn!(move || inner.run(Answer(0)).map(drop)).wrap(limit.clone());
    assert_eq!(kind(plain().sink(outer).build()?.run(())), Some(ErrorKind::Overloaded));
    assert_eq!(clock.elapsed(), ms(30_000));
    assert_eq!(kind(service(&clock, limit).run(Answer(0))), None);
    Ok(())
}

#[tokio::test]
async fn an_offloaded_call_holds_its_place_until_its_thread_ends() -> Outcome {
    let (started, mut has_started) = tokio::sync::mpsc::unbounded_channel();
    let gate = std::sync::Arc::new(std::sync::Barrier::new(2));
    let (own, limit) = (gate.clone(), ConcurrencyLimit::new(1));
    let stuck = step_fn!(move || _ = (started.send(()), own.wait()));
    let pipeline = plain().step(stuck.offload().wrap(limit.clone())).build()?;
    tokio::select! {
        _ = pipeline.run_async(()) => panic!("the step did not wait"),
        _ = has_started.recv() => {}
    }
    let state = pipeline.describe().steps[0].wrappers[0].state;
    gate.wait();
    assert_eq!(state, Some("full"));
    assert_eq!(kind(async_service(limit).run_async(Answer(0)).await), None);
    Ok(())
}
