//! Recent and failed runs.

mod calls;
mod sampling;
mod values;

use std::sync::Arc;

use serde_json::{Value, json};
use weirline::AnyPipeline;
use weirline::prelude::*;
use weirline::record::{RunRecord, Shown};

use crate::support::*;

fn newest(pipeline: &AnyPipeline) -> Arc<RunRecord> {
    pipeline.recent_runs().remove(0)
}

#[test]
fn a_record_has_this_json() -> Outcome {
    let pipeline = Pipeline::builder("p")
        .uid_generator(|_| Uid::from("r"))
        .author_resolver(|_, _| "ada".to_owned())
        .tag_resolver(|_, _| Tags::new().with("zone", "north"))
        .step(one)
        .step(broken)
        .build()?;
    pipeline.record_runs(Shown::default().with::<A>().with::<u8>());
    pipeline.run(7_u8).unwrap_err();

    let mut run = json!(*newest(&pipeline));
    let mut take = |path: &str| run.pointer_mut(path).map(Value::take).unwrap().as_f64().unwrap();
    assert!(take("/started_at") > 1.6e12);
    let (first, second) = (take("/calls/0/start"), take("/calls/1/start"));
    assert!((first + take("/calls/0/seconds") - second).abs() < 1e-8);
    assert!(second + take("/calls/1/seconds") <= take("/seconds") + 1e-8);
    let call = |component, error| {
        json!({"component": component, "family": "step", "object": null, "start": null,
               "seconds": null, "attempts": 1, "error": error, "recovered": false, "retries": []})
    };
    let expected = json!({
        "uid": "r", "started_at": null, "seconds": null, "author": "ada", "tags": {"zone": "north"},
        "failed": true, "troubled": true, "input": "7",
        "error": {"kind": "failed", "component": "broken", "message": "no disk"},
        "calls": [call("one", json!(null)), call("broken", json!({"kind": "failed", "message": "no disk"}))],
        "calls_left_out": 0,
        "results": [{"id": 0, "type": "A", "name": "A", "object": "payload", "step": "one",
                     "pipeline": "p", "run": "r", "current": true, "attempts": 1,
                     "recovered": false, "read": [], "value": "A(1)"}],
        "results_left_out": 0,
    });
    assert_eq!(run, expected);
    Ok(())
}

#[test]
fn nothing_is_kept_before_recording_starts() -> Outcome {
    let pipeline = plain().step(one).timed().build()?;
    pipeline.run(())?;
    pipeline.record_runs(Shown::default());
    assert!(pipeline.recent_runs().is_empty());
    let output = pipeline.run(())?;
    assert_eq!(newest(&pipeline).uid, *output.tag().uid());
    Ok(())
}

#[test]
fn nested_and_recovery_pipelines_are_recorded_too() -> Outcome {
    let inner = Pipeline::builder("inner").step(one).build()?;
    let rescue = Pipeline::builder("rescue").step(one).build()?;
    let outer = plain().step(inner).step(broken).recover_with(rescue).build()?;
    outer.record_runs(Shown::default());
    outer.run(())?;

    assert!(newest(&outer).failed, "although a handler recovered");
    let inner = outer.inner();
    let seen = inner.iter().map(|inner| (inner.id(), newest(inner).failed));
    assert_eq!(Vec::from_iter(seen), [("inner", false), ("rescue", false)]);
    Ok(())
}

#[test]
fn a_failing_output_factory_fails_the_record_however_many_runs_came_before() -> Outcome {
    let pipeline = Pipeline::builder("p")
        .step(step_fn!(|#[input] makes: &bool| makes.then_some(A(1))))
        .output(|mut output| output.take::<A>())
        .clock(&weirline::ManualClock::new())
        .build()?;
    pipeline.record_runs(Shown::default());
    for _ in 0..2 {
        pipeline.run(false).unwrap_err();
        let run = newest(&pipeline);
        assert_eq!((run.error.as_ref().unwrap().kind, run.calls.len()), ("missing", 1));
        (0..60).try_for_each(|_| pipeline.run(true).map(drop))?;
    }
    assert_eq!(pipeline.recent_runs().iter().filter(|run| run.failed).count(), 2);
    Ok(())
}

#[test]
fn a_description_has_every_edge_of_the_data_flow() -> Outcome {
    let edges = |pipeline: &AnyPipeline, id| {
        let part = pipeline.describe().component(id).cloned().unwrap();
        (part.reads_input, part.reads_payload, part.reads_from.join(" "))
    };
    let pipeline = Pipeline::<u32>::builder("p")
        .initializer(initializer_fn!(|#[input] n: &u32| vec![Item(*n)]).with_id("start"))
        .index_many(|items: &Vec<Item>| items)
        .step(number)
        .step(tenfold)
        .sink(sink_fn!(|_b: &B| ()).with_id("some"))
        .sink(sink_fn!(|_output: &Output| ()).with_id("all"))
        .build()?;
    assert_eq!(edges(&pipeline, "start"), (true, false, "".into()));
    assert_eq!(edges(&pipeline, "number"), (false, true, "".into()));
    assert_eq!(edges(&pipeline, "some"), (false, false, "tenfold".into()));
    assert_eq!(edges(&pipeline, "all"), (true, true, "number tenfold".into()));
    let uninitialized = three_items().step(number).build()?;
    assert_eq!(edges(&uninitialized, "number"), (true, false, "".into()));
    Ok(())
}
