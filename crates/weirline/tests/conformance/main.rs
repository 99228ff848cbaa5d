//! The engine against 300 cases recorded from the Java library data-pipeline 0.32 (illuin-tech).
//! Each gives a pipeline, its runs, and the calls, results and counts that followed.

mod case;
mod scripted;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use case::{Case, Input};
use scripted::{Log, object_id};
use serde_json::{Map, Value, json};
use weirline::{Context, Counts, Description, Output, Pipeline};

fn observe_run(outcome: &weirline::Result<Output>, log: Vec<Value>) -> Value {
    let output = match outcome {
        Ok(output) => output,
        Err(error) => return json!({"log": log, "outcome": {"error": error.cause()}}),
    };
    let mut results = Map::new();
    for stored in output.results().latest().iter() {
        let entry = json!([
            stored.type_name(),
            scripted::value(&stored),
            stored.step(),
            stored.is_current()
        ]);
        let of_object = results.entry(object_id(stored.object())).or_insert(json!([]));
        of_object.as_array_mut().unwrap().push(entry);
    }
    let objects = Vec::from_iter(output.objects().map(object_id));
    json!({"log": log, "outcome": "ok", "objects": objects, "results": results})
}

fn observe_counters(pipeline: &Description) -> Value {
    let count = |counts: &Counts| {
        let errors: u64 = counts.errors.values().sum();
        json!({"total": counts.total, "success": counts.success, "failure": counts.failure, "errors": errors})
    };
    let steps = pipeline.steps.iter().map(|step| {
        let mut counts = count(&step.counts);
        let made = step.results.iter().filter(|(_, count)| **count > 0);
        counts["results"] = made.map(|(ty, count)| (ty.clone(), *count)).collect();
        (step.id.clone(), counts)
    });
    let sinks = pipeline.sinks.iter().map(|sink| (sink.id.clone(), count(&sink.counts)));
    json!({
        "pipeline": count(&pipeline.counts),
        "initialization": count(&pipeline.initializer.as_ref().unwrap().counts),
        "steps": Map::from_iter(steps),
        "sinks": Map::from_iter(sinks),
    })
}

fn observe(
    case: &Case,
    pipeline: &Pipeline<Input>,
    log: &Log,
    run: impl Fn(Input, Context) -> weirline::Result<Output>,
) -> Value {
    let mut previous = None;
    let runs = Vec::from_iter(case.runs.iter().map(|spec| {
        let inherited = previous.take().filter(|_| spec.inherit);
        let outcome =
            run(spec.input.clone(), inherited.into_iter().fold(Context::new(), Context::inherit));
        let observed = observe_run(&outcome, log.take());
        previous = outcome.ok();
        observed
    }));
    json!({"runs": runs, "counters": observe_counters(&pipeline.describe())})
}

/// Gives each case to `compare`, which returns what it saw and what it expected.
fn check_all(compare: impl Fn(&Case) -> (Value, Value)) {
    let cases = case::load();
    let wrong = Vec::from_iter(cases.iter().filter_map(|case| {
        let (got, expected) = compare(case);
        (got != expected).then(|| format!("{}\n     got {got}\nexpected {expected}", case.name))
    }));
    assert!(
        wrong.is_empty(),
        "{} of {} cases differ. The first: {}",
        wrong.len(),
        cases.len(),
        wrong[0]
    );
    println!("{} cases agree", cases.len());
}

fn watched(case: &Case) -> (Pipeline<Input>, Log) {
    let log = Log::default();
    let builder = scripted::builder(&case.pipeline, &log, |step| scripted::watching(step, &log));
    (builder.build().unwrap(), log)
}

fn paused_runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

#[test]
fn blocking_runs_agree_with_the_recorded_cases() {
    check_all(|case| {
        let (pipeline, log) = watched(case);
        (
            observe(case, &pipeline, &log, |input, context| pipeline.run_with(input, context)),
            case.expected.clone(),
        )
    });
}

#[test]
fn async_runs_agree_with_the_recorded_cases() {
    let runtime = paused_runtime();
    check_all(|case| {
        let (pipeline, log) = watched(case);
        let run = |input, context| runtime.block_on(pipeline.run_async_with(input, context));
        (observe(case, &pipeline, &log, run), case.expected.clone())
    });
}

/// The log is left out: the order of calls is what overlap changes.
fn without_logs(mut observed: Value) -> Value {
    observed["runs"].as_array_mut().unwrap().iter_mut().for_each(|run| run["log"] = Value::Null);
    observed
}

#[test]
fn overlapped_runs_agree_with_the_recorded_cases_under_shuffled_delays() {
    let runtime = paused_runtime();
    for seed in 0..3 {
        let overlaps = Arc::new(AtomicUsize::new(0));
        check_all(|case| {
            let (log, delays) = (Log::default(), scripted::Delays::new(seed, &overlaps));
            let builder = scripted::builder(&case.pipeline, &log, |step| delays.step(step));
            let pipeline = builder.overlap([2, 4, 64][seed as usize]).build().unwrap();
            let run = |input, context| runtime.block_on(pipeline.run_async_with(input, context));
            (without_logs(observe(case, &pipeline, &log, run)), without_logs(case.expected.clone()))
        });
        assert!(overlaps.load(Relaxed) > 0, "no calls overlapped");
    }
}
