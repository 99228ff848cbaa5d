//! `retry` and `timeout` beside a stage.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use weirline_documents::{Editor, Outcome, PipelineFile, Registry, Stage, StageError, Value};

use crate::{SECRET, fate, run, try_load};

/// Sets a field named after each call, and then fails in its first calls.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Flaky {
    fails: u32,
    #[serde(skip)]
    calls: AtomicU32,
}

impl Stage for Flaky {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let call = self.calls.fetch_add(1, Relaxed) + 1;
        document.set(&format!("call{call}").parse()?, Value::from_serialize(&true)?)?;
        if call <= self.fails { Err(format!("busy {call}").into()) } else { Ok(Outcome::Done) }
    }
}

fn flaky(fails: u32, settings: &str) -> String {
    let yaml = format!("stages: [{{ flaky: {{ fails: {fails} }}, {settings} }}]");
    let registry = Registry::standard().with::<Flaky>("flaky");
    fate(&PipelineFile::parse(&yaml, "test.yaml", &registry).unwrap(), "{}")
}

#[test]
fn a_retry_keeps_only_the_last_edits_and_comes_before_on_error() {
    let retry = "retry: { times: 2, backoff: 0s }";
    assert_eq!(flaky(2, retry), r#"{"call3":true}"#);
    assert_eq!(flaky(3, retry), "rejected by flaky: after 3 attempts: busy 3");
    assert_eq!(flaky(3, &format!("{retry}, on_error: skip")), "{}");
    assert_eq!(flaky(1, "retry: 1"), r#"{"call2":true}"#);
    assert_eq!(flaky(1, "retry: 0"), "rejected by flaky: busy 1");
}

#[test]
fn a_timeout_drops_late_edits() {
    // Hashing this much outlasts the limit on any clock.
    let line = format!(r#"{{"a":"{}"}}"#, "x".repeat(1 << 20));
    let stage = "hash: { from: a }, timeout: 100us";
    assert_eq!(run(&format!("{{ {stage} }}"), &line), "rejected by hash: timed out after 100µs");
    assert!(run(&format!("{{ {stage}, on_error: skip }}"), &line) == line);
}

#[test]
fn durations_are_read_as_people_write_them() {
    for limit in ["90s", "90 S", "90000ms", "1.5m", "1m 30s", "2 minutes", "1h", "PT90S"] {
        assert_eq!(flaky(0, &format!("timeout: {limit}")), r#"{"call1":true}"#);
    }
}

#[test]
fn mistakes_have_their_line_and_column() {
    for (setting, place, message) in [
        ("timeout: 30", "3:12", "`30` is not a duration; give a number and a unit"),
        ("timeout: -1s", "3:12", "is not a duration"),
        ("timeout: 0s", "3:12", "its limit is zero"),
        ("timeout: ${TOKEN}", "3:12", "${TOKEN}"),
        ("retry: true", "3:10", "the number of retries"),
        ("retry: -1", "3:10", "the number of retries"),
        ("retry: { backoff: 1s }", "3:10", "needs `times`"),
        ("retry: { time: 1 }", "3:12", "`times`"),
        ("retry: { times: 1, max_backoff: 1ms }", "3:35", "below its backoff of 100ms"),
        ("retries: 3", "3:3", "`retry`"),
    ] {
        let error = try_load(&format!("stages:\n- discard: {{}}\n  {setting}")).err().unwrap();
        let error = error.to_string();
        assert!(error.contains(place) && error.contains(message), "{setting}: {error}");
        assert!(!error.contains(SECRET));
    }
}
