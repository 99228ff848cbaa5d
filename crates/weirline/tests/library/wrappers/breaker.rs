use std::sync::mpsc;

use tokio::time::{advance, sleep, timeout};
use weirline::wrapper::Wrapper;

use super::Do::{Answer, Fail};
use super::*;
use crate::support::{Log, Outcome};

const REFUSED: Option<ErrorKind> = Some(ErrorKind::CircuitOpen);
const NEVER: u64 = 1_000_000_000;

fn touchy() -> CircuitBreaker {
    CircuitBreaker::new().count_window(1).open_for(ms(1000))
}

fn state(pipeline: &Pipeline<Do>) -> &'static str {
    described(pipeline).state.unwrap()
}

fn after(pipeline: &Pipeline<Do>, orders: &[Do]) -> &'static str {
    orders.iter().for_each(|order| _ = pipeline.run(*order));
    state(pipeline)
}

async fn due_for_a_trial(breaker: CircuitBreaker) -> Pipeline<Do> {
    let pipeline = async_service(breaker);
    _ = pipeline.run_async(Fail(0)).await;
    assert_eq!(kind(pipeline.run_async(Answer(0)).await), REFUSED);
    advance(ms(1000)).await;
    pipeline
}

#[test]
fn a_count_window_slides() {
    let pipeline = service(&ManualClock::new(), CircuitBreaker::new().count_window(4));
    assert_eq!(after(&pipeline, &[Answer(0); 50]), "closed");
    assert_eq!(after(&pipeline, &[Fail(0), Answer(0), Answer(0), Answer(0), Fail(0)]), "closed");
    assert_eq!(after(&pipeline, &[Do::Miss; 9]), "closed");
    assert_eq!(after(&pipeline, &[Fail(0)]), "open");
}

#[test]
fn a_time_window_forgets_and_needs_its_minimum() {
    let clock = ManualClock::new();
    let pipeline = service(&clock, CircuitBreaker::new().time_window(ms(6000)).minimum_calls(3));
    assert_eq!(after(&pipeline, &[Fail(0); 2]), "closed");
    clock.advance(ms(6000));
    assert_eq!(after(&pipeline, &[Fail(2000); 2]), "closed");
    assert_eq!(after(&pipeline, &[Answer(2000)]), "open");
}

#[test]
fn slow_calls_open_it_and_fail_a_trial() {
    let clock = ManualClock::new();
    let pipeline = service(&clock, touchy().count_window(2).slow_calls(ms(50), 1.0));
    assert_eq!(after(&pipeline, &[Answer(50), Answer(50), Answer(51)]), "closed");
    assert_eq!(after(&pipeline, &[Answer(51)]), "open");
    clock.advance(ms(1000));
    assert_eq!(after(&pipeline, &[Answer(51)]), "open");
}

#[test]
fn all_trials_must_succeed_and_hooks_may_use_the_breaker() {
    let (clock, log, breaker) = (ManualClock::new(), Log::default(), touchy().trials(2));
    let (hook, seen) = (log.clone(), breaker.clone());
    let breaker = breaker.on_event(move |event, _| {
        hook.push(format!("{} {}", event.name(), seen.describe().state.unwrap()));
    });
    let pipeline = service(&clock, breaker);
    for orders in [[Fail(0), Answer(0)], [Answer(0), Fail(0)], [Answer(0), Answer(0)]] {
        after(&pipeline, &orders);
        clock.advance(ms(1000));
    }
    let half = "half_opened half_open";
    let expected = ["opened open", "refused open", half, "opened open", half, "closed closed"];
    assert_eq!(log.lines(), expected);
}

#[test]
fn a_sink_and_a_step_share_a_clone() -> Outcome {
    let (clock, breaker) = (ManualClock::new(), touchy());
    let sink = sink_fn!(|| Err::<(), _>("down")).wrap(breaker.clone());
    assert!(plain().clock(&clock).sink(sink).build()?.run(()).is_err());
    assert_eq!(kind(service(&clock, breaker).run(Answer(0))), REFUSED);
    Ok(())
}

#[test]
fn a_blocking_trial_frees_its_slot_on_an_uncounted_error_or_a_panic() {
    let buggy = touchy().if_error(|error| error.kind() == ErrorKind::Failed || panic!("bug"));
    for (breaker, order) in [(touchy(), Do::Miss), (touchy(), Do::Panic), (buggy, Do::Miss)] {
        let clock = ManualClock::new();
        let pipeline = service(&clock, breaker);
        assert_eq!(after(&pipeline, &[Fail(0)]), "open");
        clock.advance(ms(1000));
        assert_eq!(after(&pipeline, &[order]), "half_open");
        assert_eq!(after(&pipeline, &[Answer(0)]), "closed");
    }
}

#[tokio::test(start_paused = true)]
async fn an_async_trial_frees_its_slot_on_an_uncounted_error_a_panic_or_a_cancel() {
    for order in [Do::Miss, Do::Panic, Answer(NEVER)] {
        let pipeline = due_for_a_trial(touchy()).await;
        _ = timeout(ms(5), pipeline.run_async(order)).await;
        assert_eq!(state(&pipeline), "half_open");
        assert_eq!(kind(pipeline.run_async(Answer(0)).await), None);
        assert_eq!(state(&pipeline), "closed");
    }
}

#[tokio::test(start_paused = true)]
async fn an_async_trial_that_never_returns_times_out() {
    let pipeline = due_for_a_trial(touchy()).await;
    let mut stuck = std::pin::pin!(pipeline.run_async(Answer(NEVER)));
    assert!(timeout(ms(29_999), &mut stuck).await.is_err());
    assert_eq!(kind(pipeline.run_async(Answer(0)).await), REFUSED);
    advance(ms(1)).await;
    assert_eq!(kind(pipeline.run_async(Answer(0)).await), None);
    assert_eq!((state(&pipeline), described(&pipeline).events["trial_timed_out"]), ("closed", 1));
}

#[test]
fn a_blocking_trial_that_hangs_times_out_and_its_late_failure_is_not_counted() -> Outcome {
    let (clock, breaker) = (ManualClock::new(), touchy());
    let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = std::sync::Mutex::new(released);
    let hang = sink_fn!(move || {
        entered.send(()).unwrap();
        released.lock().unwrap().recv()
    });
    let hanging = plain().clock(&clock).sink(hang.wrap(breaker.clone())).build()?;
    let pipeline = service(&clock, breaker);
    after(&pipeline, &[Fail(0)]);
    clock.advance(ms(1000));
    let trial = std::thread::spawn(move || kind(hanging.run(())));
    has_entered.recv().unwrap();
    assert_eq!(kind(pipeline.run(Answer(0))), REFUSED);
    clock.advance(ms(30_000));
    assert_eq!(after(&pipeline, &[Answer(0)]), "closed");
    drop(release);
    assert_eq!(trial.join().unwrap(), Some(ErrorKind::Failed));
    assert_eq!(state(&pipeline), "closed");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_success_from_before_it_opened_is_no_trial() {
    let pipeline = async_service(touchy());
    let others = async {
        _ = pipeline.run_async(Fail(1)).await;
        sleep(ms(1000)).await;
        _ = pipeline.run_async(Fail(5000)).await;
    };
    let early = async {
        assert_eq!(kind(pipeline.run_async(Answer(2000)).await), None);
        assert_eq!(state(&pipeline), "half_open");
    };
    tokio::join!(early, others);
    assert_eq!(state(&pipeline), "open");
}

#[tokio::test(start_paused = true)]
async fn calls_that_began_while_all_was_well_count_in_their_own_state() {
    let pipeline = async_service(touchy().count_window(2).failure_rate(1.0));
    let run = async |order| _ = pipeline.run_async(order).await;
    tokio::join!(run(Answer(0)), run(Answer(0)));
    tokio::join!(run(Fail(1)), run(Answer(2)), run(Fail(3)));
    assert_eq!(state(&pipeline), "closed");
    tokio::join!(run(Answer(0)), run(Answer(0)));
    let outage = async {
        tokio::join!(run(Fail(1)), run(Fail(1)));
        sleep(ms(1000)).await;
        run(Answer(0)).await;
        run(Fail(0)).await;
    };
    tokio::join!(run(Fail(5000)), outage);
    assert_eq!((state(&pipeline), described(&pipeline).events["opened"]), ("closed", 1));
}

#[test]
fn a_blocking_call_that_began_while_all_was_well_counts_after_a_failure_beside_it() -> Outcome {
    let breaker = touchy().count_window(2).failure_rate(1.0);
    let beside = service(&ManualClock::new(), breaker.clone());
    assert_eq!(after(&beside, &[Answer(0), Answer(0)]), "closed");
    let own = beside.clone();
    let meanwhile = step_fn!(move || own.run(Fail(0)).is_err());
    plain().step(meanwhile.wrap(breaker)).build()?.run(())?;
    assert_eq!(after(&beside, &[Fail(0)]), "closed");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn after_a_healthy_time_the_order_with_a_retry_still_decides_what_it_counts() -> Outcome {
    let breaker = || touchy().count_window(2).failure_rate(1.0);
    let inside = remote.wrap(breaker()).wrap(Retry::times(3));
    let outside = remote.wrap(Retry::times(3)).wrap(breaker());
    for (step, end) in [(inside, REFUSED), (outside, Some(ErrorKind::Failed))] {
        let pipeline = Pipeline::builder("p").step(step).build()?;
        for _ in 0..5 {
            pipeline.run_async(Answer(1)).await?;
        }
        assert_eq!(kind(pipeline.run_async(Fail(1)).await), end);
    }
    Ok(())
}
