use weirline::wrapper::Event;

use super::*;
use crate::support::{LONG, Log, Outcome, all};

fn waits(retry: Retry) -> Vec<u128> {
    let log = Log::default();
    let hook = log.clone();
    let retry = retry.on_event(move |event, _| {
        if let Event::Retried { wait, .. } = event {
            hook.push(wait.as_millis());
        }
    });
    assert_eq!(service(&ManualClock::new(), retry).run(Do::Fail(0)).unwrap_err().cause(), "down");
    log.lines().iter().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn waits_grow_up_to_the_cap() {
    assert_eq!(waits(Retry::times(5).jitter(0.0).max_backoff(ms(500))), [100, 200, 400, 500, 500]);
    assert_eq!(waits(Retry::times(2000).jitter(0.0)).last(), Some(&10_000));
    assert_eq!(waits(Retry::times(2).backoff(ms(0))), [0, 0]);
    assert!(waits(Retry::times(0)).is_empty());
}

#[test]
fn jitter_is_on_by_default() {
    let waits = waits(Retry::times(50).factor(1.0));
    assert!(waits.iter().all(|wait| (50..=100).contains(wait)));
    assert!(waits.iter().any(|wait| *wait != waits[0]));
}

#[test]
fn only_the_chosen_errors_are_retried() {
    let retried = |retry, order| {
        let pipeline = service(&ManualClock::new(), retry);
        assert!(pipeline.run(order).is_err());
        described(&pipeline).events["retried"]
    };
    assert_eq!([Do::Fail(0), Do::Miss, Do::Panic].map(|o| retried(Retry::times(3), o)), [3, 0, 0]);
    let missing = Retry::times(3).if_error(|error| error.kind() == ErrorKind::Missing);
    assert_eq!([Do::Fail(0), Do::Miss].map(|order| retried(missing.clone(), order)), [0, 3]);
}

#[test]
fn only_the_last_attempt_leaves_results_and_lineage_counts_them_all() -> Outcome {
    for (times, last) in [(5, 3), (1, 2)] {
        let step = step_fn!(|call: &Call| A(call.attempt()));
        let step = step.wrap(Retry::times(times).if_result(|a: &A| a.0 < 3));
        let output = plain().clock(&ManualClock::new()).step(step).build()?.run(())?;
        assert_eq!(all::<A>(&output), [A(last)]);
        assert_eq!(u32::from(output.lineage_of::<A>().results[0].attempts), last);
    }
    Ok(())
}

#[test]
fn the_deadline_ends_blocking_retries_with_the_real_error() {
    let clock = ManualClock::new();
    let pipeline = service(&clock, Retry::times(9).jitter(0.0));
    let error = pipeline.run_with(Do::Fail(10), Context::new().within(ms(500))).unwrap_err();
    assert_eq!((&*error.cause(), clock.elapsed()), ("down", ms(330)));
    let events = Vec::from_iter(described(&pipeline).events);
    assert_eq!(events, [("exhausted", 1), ("recovered", 0), ("retried", 2)]);
}

#[tokio::test(start_paused = true)]
async fn the_deadline_ends_async_retries_with_the_real_error() {
    let (pipeline, start) =
        (async_service(Retry::times(9).jitter(0.0)), tokio::time::Instant::now());
    let run = pipeline.run_async_with(Do::Fail(10), Context::new().within(ms(500)));
    assert_eq!((&*run.await.unwrap_err().cause(), start.elapsed()), ("down", ms(330)));
}

#[test]
fn blocking_sinks_are_retried_also_in_the_background() -> Outcome {
    let log = Log::default();
    let sink = || {
        let hook = log.clone();
        sink_fn!(|call: &Call| if call.attempt() < 2 { Err("busy") } else { Ok(()) })
            .wrap(Retry::times(1).on_event(move |event, _| hook.push(event.name())))
    };
    let pipeline =
        plain().clock(&ManualClock::new()).sink(sink()).sink(sink().background()).build()?;
    pipeline.run(())?;
    pipeline.close(LONG).into_result()?;
    assert_eq!(log.lines(), ["retried", "recovered", "retried", "recovered"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_async_sink_that_hangs_once_is_timed_out_and_retried() -> Outcome {
    #[sink]
    async fn save(call: &Call<'_>) {
        if call.attempt() == 1 {
            std::future::pending::<()>().await;
        }
    }
    let sink = save.wrap(Timeout::after(ms(1000))).wrap(Retry::times(1).jitter(0.0));
    let start = tokio::time::Instant::now();
    plain().sink(sink).build()?.run_async(()).await?;
    assert_eq!(start.elapsed(), ms(1100));
    Ok(())
}
