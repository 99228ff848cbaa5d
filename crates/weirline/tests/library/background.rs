//! Background sinks, and closing.

use std::pin::pin;
use std::sync::mpsc::{Receiver, channel};
use std::task::Waker;
use std::time::Duration;

use weirline::prelude::*;
use weirline::{Builder, Job};

use crate::overlap::{slow, wait};
use crate::support::*;

/// A pipeline whose jobs wait until the test runs them.
fn held() -> (Builder<()>, Receiver<Job>) {
    let (sender, jobs) = channel();
    (plain().background_executor(move |job| sender.send(job).unwrap()), jobs)
}

#[test]
fn a_full_queue_holds_the_run_back() -> Outcome {
    let (log, (builder, jobs)) = (Log::default(), held());
    let pipeline = builder.background_queue(1).sink(log.sink("ran").background()).build()?;
    pipeline.run(())?;
    let mut second = pin!(pipeline.run_async(()));
    let mut poll = || second.as_mut().poll(&mut std::task::Context::from_waker(Waker::noop()));
    assert!(poll().is_pending() && log.lines().is_empty());
    jobs.recv().unwrap().run();
    assert!(poll().is_ready());
    jobs.recv().unwrap().run();
    assert_eq!(log.lines(), ["ran", "ran"]);
    Ok(())
}

#[test]
fn errors_reach_the_handler_the_counts_and_the_report() -> Outcome {
    let log = Log::default();
    let seen = log.clone();
    let sink = sink_fn!(|| Err::<(), _>("no")).background().on_error(move |error, _| {
        seen.push(&error);
        Err(error)
    });
    let pipeline = plain().sink(sink).build()?;
    pipeline.run(())?;
    assert_eq!(pipeline.close(LONG).failed, 1);
    assert_eq!(log.lines(), ["sink `sink_1` failed: no"]);
    assert_eq!(pipeline.describe().sinks[0].counts.failure, 1);
    Ok(())
}

#[test]
fn close_drains_then_calls_its_handlers_once_in_order() -> Outcome {
    let log = Log::default();
    let builder = plain().sink(log.sink("sink").background());
    let pipeline = builder.on_close(log.closer("a")).on_close(log.closer("b")).build()?;
    (0..50).try_for_each(|_| pipeline.run(()).map(drop))?;
    assert!(pipeline.close(LONG).is_clean() && pipeline.close(LONG).is_clean());
    assert_eq!(log.lines()[49..], ["sink", "a", "b"]);
    assert_eq!(pipeline.run(()).unwrap_err().kind(), ErrorKind::Closed);
    Ok(())
}

#[test]
fn close_reports_unfinished_and_dropped_calls() -> Outcome {
    let (builder, jobs) = held();
    let pipeline = builder.sink(sink_fn!(|| ()).with_id("slow").background()).build()?;
    pipeline.run(())?;
    pipeline.run(())?;
    drop(jobs.recv());
    assert_eq!(
        pipeline.close(Duration::ZERO).into_result().unwrap_err().to_string(),
        "closed; unfinished calls of sink `slow`: 1; failed calls of background sinks: 1, \
         first: sink `slow` failed: its executor dropped the call; \
         close the pipeline before the executor ends"
    );
    Ok(())
}

#[test]
fn dropping_a_pipeline_closes_it_and_those_inside() -> Outcome {
    let log = Log::default();
    let inner = Pipeline::builder("inner").sink(log.sink("sink").background());
    let inner = inner.on_close(log.closer("inner")).build()?;
    plain().step(inner).on_close(log.closer("outer")).build()?.run(())?;
    assert_eq!(log.lines(), ["sink", "inner", "outer"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_async_sink_runs_on_the_callers_runtime() -> Outcome {
    let log = Log::default();
    let (written, closing) = (log.clone(), log.closer::<String>("closed"));
    let slow = sink_fn!(async move |a: &A| {
        tokio::time::sleep(Duration::from_secs(5)).await;
        written.push(a.0);
    });
    let builder = plain().step(one).sink(slow.background());
    let pipeline = builder.on_close_async(async { closing() }).build()?;
    pipeline.run_async(()).await?;
    assert!(log.lines().is_empty());
    pipeline.close_async(LONG).await.into_result()?;
    assert_eq!(log.lines(), ["1", "closed"]);
    Ok(())
}

#[test]
fn dropping_outside_a_runtime_closes_a_pipeline_with_an_async_sink() -> Outcome {
    let (closed, heard) = std::sync::mpsc::channel();
    let pipeline = Pipeline::builder("p")
        .sink(sink_fn!(async || {}).background())
        .background_executor(Job::run)
        .on_close(move || Ok(closed.send(())?))
        .build()?;
    pipeline.run(())?;
    drop(pipeline);
    assert_eq!(heard.try_recv(), Ok(()));
    Ok(())
}

#[test]
fn a_call_that_is_unfinished_or_failed_or_a_failing_handler_each_spoil_the_report() -> Outcome {
    for (has_ended, sink_fails, handler_fails) in
        [(false, false, false), (true, true, false), (true, false, true)]
    {
        let (builder, jobs) = held();
        let pipeline = builder
            .sink(sink_fn!(move || if sink_fails { Err("no") } else { Ok(()) }).background())
            .on_close(move || if handler_fails { Err("no".into()) } else { Ok(()) })
            .build()?;
        pipeline.run(())?;
        if has_ended {
            jobs.recv().unwrap().run();
        }
        let report = pipeline.close(Duration::ZERO);
        assert!(!report.is_clean(), "{report}");
    }
    Ok(())
}

#[test]
fn a_shared_inner_pipeline_closes_with_the_last_that_holds_it() -> Outcome {
    let log = Log::default();
    let inner = Pipeline::builder("inner").on_close(log.closer("inner")).build()?;
    let (first, second) = (plain().step(inner.clone()).build()?, plain().step(inner).build()?);
    assert!(first.close(LONG).is_clean() && first.close(LONG).is_clean());
    second.run(())?;
    assert!(log.lines().is_empty());
    second.close(LONG).into_result()?;
    assert_eq!(log.lines(), ["inner"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_run_that_outlasts_the_close_fails_before_its_background_sink() -> Outcome {
    let (builder, jobs) = held();
    let builder = builder.step(slow(100, A(1)));
    let pipeline = builder.sink(sink_fn!(|| ()).background()).build()?;
    let (outcome, report) = tokio::join!(pipeline.run_async(()), async {
        wait(50).await;
        pipeline.close_async(LONG).await
    });
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Closed);
    assert!(report.is_clean() && jobs.try_recv().is_err());
    Ok(())
}
