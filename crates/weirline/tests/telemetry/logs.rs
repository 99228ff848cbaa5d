//! JSON log lines.

use std::time::Duration;

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tracing::subscriber::DefaultGuard;
use tracing::{info, warn};
use tracing_subscriber::prelude::*;
use weirline::prelude::*;
use weirline::telemetry::Logs;

use crate::{Outcome, subscribe};

fn capture(filter: &str) -> Outcome<(NamedTempFile, DefaultGuard)> {
    let file = NamedTempFile::new()?;
    let logs = Logs::new().filter(filter).writer(std::sync::Mutex::new(file.reopen()?));
    Ok((file, subscribe(tracing_subscriber::registry().with(logs.layer()?))))
}

/// The lines, without what differs from run to run.
fn lines(file: &NamedTempFile) -> Vec<Value> {
    let line = |line| {
        let mut fields: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
        assert!(fields.remove("timestamp").unwrap().as_str().unwrap().ends_with('Z'));
        fields.remove("target").unwrap();
        fields.remove("run");
        Value::Object(fields)
    };
    std::fs::read_to_string(file).unwrap().lines().map(line).collect()
}

#[tokio::test]
async fn a_warning_says_where_it_was_written_on_any_thread() -> Outcome {
    let (file, _guard) = capture("warn")?;
    let pipeline = Pipeline::<()>::builder("p")
        .author_resolver(|_, _| "ada".into())
        .tag_resolver(|_, _| Tags::new().with("region", "north"))
        .initializer(initializer_fn!(|| warn!("here")).with_id("load"))
        .step(step_fn!(|| info!("filtered out")))
        .step(step_fn!(|| warn!("here")).with_id("offloaded").offload())
        .step(waits)
        .sink(sink_fn!(|| warn!("here")).with_id("behind").background())
        .overlap(4)
        .build()?;
    pipeline.run_async(()).await?;
    pipeline.close_async(Duration::from_secs(60)).await.into_result()?;

    let lines = lines(&file);
    let places =
        [("initializer", "load"), ("step", "offloaded"), ("step", "waits"), ("sink", "behind")];
    for (family, id) in places {
        let line = json!({"level": "warn", "message": "here", "pipeline": "p", "author": "ada",
            "region": "north", family: id});
        assert!(lines.contains(&line), "no {line} in {lines:#?}");
    }
    assert_eq!(lines.len(), places.len());
    Ok(())
}

#[step]
async fn waits() {
    tokio::task::yield_now().await;
    warn!("here");
}

#[test]
fn an_inner_pipeline_has_its_own_labels_and_your_spans_add_theirs() -> Outcome {
    let (file, _guard) = capture("")?;
    let inner = Pipeline::<()>::builder("inner").sink(sink_fn!(|| info!(n = 1, "in"))).build()?;
    let outer = Pipeline::<()>::builder("outer").tag_resolver(|_, _| Tags::new().with("a", "b"));
    let outer = outer.step(inner).build()?;
    tracing::info_span!("request", path = "/x").in_scope(|| outer.run(()))?;
    let line = json!({"level": "info", "message": "in", "pipeline": "inner", "author": "anonymous",
        "sink": "sink_1", "n": 1, "path": "/x"});
    assert_eq!(lines(&file), [line]);
    Ok(())
}

#[test]
fn tags_and_fields_cannot_overwrite_a_label_or_break_the_line() -> Outcome {
    let (file, _guard) = capture(" off, telemetry = warn,")?;
    let pipeline = Pipeline::<()>::builder("p")
        .tag_resolver(|_, _| Tags::new().with("level", "a\"\n").with("sink", "s"))
        .step(step_fn!(|| warn!(pipeline = "mine", "two\nlines")))
        .build()?;
    pipeline.run(())?;
    let line = json!({"level": "warn", "message": "two\nlines", "pipeline": "p", "step": "step_1",
        "author": "anonymous", "tag_level": "a\"\n", "tag_sink": "s", "field_pipeline": "mine"});
    assert_eq!(lines(&file), [line]);
    Ok(())
}

#[test]
fn a_background_failure_is_labelled_like_the_sinks_own_lines() -> Outcome {
    let (file, _guard) = capture("error")?;
    let pipeline = Pipeline::<()>::builder("p")
        .tag_resolver(|_, _| Tags::new().with("region", "north"))
        .sink(sink_fn!(|| Err::<(), _>("full")).with_id("save").background())
        .build()?;
    pipeline.run(())?;
    assert_eq!(pipeline.close(Duration::from_secs(60)).failed, 1);
    let line = json!({"level": "error", "message": "background sink `save` failed: full",
        "pipeline": "p", "author": "anonymous", "sink": "save", "region": "north", "kind": "failed"});
    assert_eq!(lines(&file), [line]);
    Ok(())
}

#[test]
fn a_wrong_filter_is_an_error() {
    let error = Logs::new().filter("app=loud").install().unwrap_err().to_string();
    assert!(error.starts_with("the log filter `app=loud` is not valid"), "{error}");
}

#[test]
fn a_filter_without_a_level_keeps_warnings() -> Outcome {
    for (filter, kept) in [("warning", 1), ("app=debug", 1), ("off,app=debug", 0)] {
        let (file, _guard) = capture(filter)?;
        info!("filtered out");
        warn!("here");
        assert_eq!(lines(&file), vec![json!({"level": "warn", "message": "here"}); kept]);
    }
    Ok(())
}
