//! Spans, as an OTLP receiver gets them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Bytes;
use axum::http::StatusCode;
use axum::routing::post;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::{Span, status};
use prost::Message;
use tokio::net::TcpListener;
use tokio::sync::{Barrier, Notify};
use tracing::Instrument;
use tracing_subscriber::prelude::*;
use weirline::prelude::*;
use weirline::telemetry::{Logs, Traces};

use crate::{Outcome, subscribe};

/// Starts a receiver that answers with `status`, and an export to it.
async fn receiver(status: StatusCode) -> Outcome<(Traces, Arc<Mutex<Vec<Span>>>)> {
    let spans = Arc::new(Mutex::new(Vec::new()));
    let received = spans.clone();
    let receive = async move |body: Bytes| {
        let resources = ExportTraceServiceRequest::decode(body).unwrap().resource_spans;
        let scopes = resources.into_iter().flat_map(|resource| resource.scope_spans);
        received.lock().unwrap().extend(scopes.flat_map(|scope| scope.spans));
        status
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/v1/traces", listener.local_addr()?);
    let router = axum::Router::new().route("/v1/traces", post(receive));
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok((Traces::to("test", &url)?, spans))
}

fn text<'a>(span: &'a Span, key: &str) -> Option<&'a str> {
    match span.attributes.iter().find(|pair| pair.key == key)?.value.as_ref()?.value.as_ref()? {
        Value::StringValue(text) => Some(text),
        _ => None,
    }
}

/// The spans under `parent` by name, each with its error and its children.
fn tree(spans: &[Span], parent: &[u8]) -> String {
    let describe = |span: &Span| {
        let failed = span.status.as_ref().is_some_and(|s| s.code() == status::StatusCode::Error);
        assert_eq!(failed, text(span, "error").is_some(), "{span:?}");
        let error = text(span, "error").map(|kind| format!("!{kind}")).unwrap_or_default();
        format!("{}{error}({})", span.name, tree(spans, &span.span_id)).replace("()", "")
    };
    let mut children =
        Vec::from_iter(spans.iter().filter(|s| s.parent_span_id == parent).map(describe));
    children.sort();
    children.join(" ")
}

#[step]
async fn meets(#[context("both")] both: &Barrier) {
    both.wait().instrument(tracing::info_span!("waiting")).await;
}

#[sink]
async fn late(#[context("returned")] returned: &Arc<Notify>) {
    returned.notified().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_is_one_tree_with_overlap_nesting_errors_and_background_sinks() -> Outcome {
    let (traces, spans) = receiver(StatusCode::OK).await?;
    let _guard = subscribe(tracing_subscriber::registry().with(traces.layer()));
    let inner = Pipeline::<()>::builder("inner")
        .step(step_fn!(|| 1_u8).with_id("deep"))
        .sink(sink_fn!(|| ()).with_id("inner_behind").background())
        .build()?;
    let pipeline = Pipeline::<()>::builder("outer")
        .tag_resolver(|_, _| Tags::new().with("region", "north"))
        .initializer(initializer_fn!(|| ()).with_id("load"))
        .step(meets.with_id("left"))
        .step(meets.with_id("right"))
        .step(step_fn!(|| Err::<u16, _>("secret")).with_id("broken").optional())
        .step(step_fn!(|| tracing::info_span!("work").in_scope(|| ())).with_id("heavy").offload())
        .step(inner.with_id("nested"))
        .sink(sink_fn!(|| Err::<(), _>("secret")).with_id("behind").background())
        .sink(late.background())
        .overlap(4)
        .build()?;
    let returned = Arc::new(Notify::new());
    let context = Context::new().with("both", Barrier::new(2)).with("returned", returned.clone());
    let run = pipeline.run_async_with((), context).instrument(tracing::info_span!("request"));
    let uid = run.await?.tag().uid().to_string();
    returned.notify_one();
    assert_eq!(pipeline.close_async(Duration::from_secs(60)).await.failed, 1);
    traces.close()?;

    let spans = spans.lock().unwrap();
    assert_eq!(
        tree(&spans, &[]),
        "request(outer(behind!failed broken!failed heavy(work) late left(waiting) load \
         nested(inner(deep inner_behind)) right(waiting)))"
    );
    assert!(spans.iter().all(|span| span.trace_id == spans[0].trace_id));
    assert!(!format!("{spans:?}").contains("secret"));
    let named = |name| spans.iter().find(|span| span.name == name).unwrap();
    let late = named("late");
    assert_eq!(
        ["pipeline", "sink", "run", "tags"].map(|key| text(late, key).unwrap()),
        ["outer", "late", &uid, r#"{"region":"north"}"#]
    );
    assert_eq!(
        ["author", "run", "tags"].map(|key| text(named("outer"), key).unwrap()),
        ["anonymous", &uid, r#"{"region":"north"}"#]
    );
    assert!(named("right").start_time_unix_nano < named("left").end_time_unix_nano);
    // The run's span lasts as long as its caller waited.
    assert!(named("outer").end_time_unix_nano < late.end_time_unix_nano);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_run_holds_its_recovery_and_a_drop_sends_the_last_spans() -> Outcome {
    let (traces, spans) = receiver(StatusCode::OK).await?;
    let file = tempfile::NamedTempFile::new()?;
    let logs = Logs::new().filter("warn").writer(Mutex::new(file.reopen()?));
    let _guard = subscribe(tracing_subscriber::registry().with(traces.layer()).with(logs.layer()?));
    let mend = step_fn!(|| tracing::warn!("mending")).with_id("mend");
    let pipeline = Pipeline::<()>::builder("p")
        .step(step_fn!(|| Err::<u8, _>("no")).with_id("broken"))
        .recover_with(Pipeline::builder("spare").step(mend).build()?)
        .build()?;
    pipeline.run(())?;
    drop(traces);

    let spans = spans.lock().unwrap();
    assert_eq!(tree(&spans, &[]), "p!failed(broken!failed spare(mend))");
    let id = String::from_iter(spans[0].trace_id.iter().map(|byte| format!("{byte:02x}")));
    let line: serde_json::Value = serde_json::from_reader(file)?;
    assert_eq!(line["trace_id"], id);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn close_says_when_the_spans_were_refused() -> Outcome {
    let (traces, _) = receiver(StatusCode::BAD_REQUEST).await?;
    let _guard = subscribe(tracing_subscriber::registry().with(traces.layer()));
    Pipeline::builder("p").build()?.run(())?;
    assert!(traces.close().unwrap_err().to_string().starts_with("cannot export spans"));
    Ok(())
}
