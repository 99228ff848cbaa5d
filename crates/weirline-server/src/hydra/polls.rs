//! What a stage asks for: its group, its configuration and documents.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::json;
use weirline_documents::FieldPath;
use weirline_documents::serve::{Station, WorkerSettings};

use super::document::{Fields, HydraAction, object, polled, text};
use super::request::Asked;
use crate::pipeline::{Asking, Pipeline, Version};
use crate::refusal::{Refusal, Result};

/// A stage's clock starts after the poll, and its write comes after the clock has stopped.
const MARGIN: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Query {
    touched: Option<IndexMap<String, bool>>,
    exists: Option<IndexMap<String, bool>>,
    equals: Option<Fields>,
    not_equals: Option<Fields>,
    action: Option<HydraAction>,
}

impl Query {
    /// In the core's language, unless it has no clause.
    fn translated(self) -> Option<String> {
        let path = |key: &str| FieldPath::key(key).to_string();
        let test = |name, json: &str| object([(name, json)]);
        let signed = |query: String, holds| if holds { query } else { test("not", &query) };
        let mut all = Vec::new();
        for (stage, holds) in self.touched.into_iter().flatten() {
            all.push(signed(test("touched", &text(&stage)), holds));
        }
        for (key, holds) in self.exists.into_iter().flatten() {
            // To Hydra a null field is no field.
            let (exists, not_null) = (text(&path(&key)), object([(path(&key), "null")]));
            all.push(signed(object([("exists", exists), ("not_equals", not_null)]), holds));
        }
        for (name, fields) in [("equals", self.equals), ("not_equals", self.not_equals)] {
            let fields = fields.into_iter().flatten();
            all.extend(fields.map(|(key, it)| test(name, &object([(path(&key), it.get())]))));
        }
        all.extend(self.action.map(|it| json!({ "action": it.0 }).to_string()));
        (!all.is_empty()).then(|| test("all", &format!("[{}]", all.join(","))))
    }
}

/// Never waits, as the threads of a stage share two connections.
pub(super) async fn poll(pipeline: &Arc<Pipeline>, asked: &Asked<'_>) -> Result<String> {
    let (worker, query) = (asked.stage()?, asked.json::<Query>("query")?.translated());
    pipeline.expect_worker(&worker).await?;
    let lease = pipeline.lease(&worker).or_else(|| timed_lease(&pipeline.newest(), &worker));
    let tasks = pipeline.claim(Asking { worker, query, most: 1, wait: Duration::ZERO, lease });
    tasks.await?.first().map(polled).ok_or_else(|| Refusal::not_found("no document matches"))
}

/// The workers that are Java stages. If none is, all are named, for the client to say what they lack.
pub(super) fn stages(pipeline: &Pipeline, asked: &Asked<'_>) -> Result<String> {
    let (group, name, newest) = (asked.required("group")?, &pipeline.name, pipeline.newest());
    if group != *name {
        let error = format!("there is no group `{group:.60}`; this server has `{name}`");
        return Err(Refusal::not_found(error));
    }
    let is_java = |worker: &WorkerSettings| parameter(worker, "stageClass").is_some();
    let has_java = workers(&newest).any(is_java);
    let listed = workers(&newest).filter(|worker| !has_java || is_java(worker));
    let names = indexmap::IndexSet::<_>::from_iter(listed.map(|worker| &worker.name));
    Ok(json!(names).to_string())
}

pub(super) fn properties(pipeline: &Pipeline, asked: &Asked<'_>) -> Result<String> {
    Ok(pipeline.parameters(&pipeline.newest(), &asked.stage()?)?.unwrap_or("{}").to_owned())
}

/// The lease that follows from a stage's `processingTimeout`.
fn timed_lease(version: &Version, name: &str) -> Option<Duration> {
    let timeout = parameter(workers(version).find(|it| it.name == name)?, "processingTimeout")?;
    let timeout = Duration::from_millis(timeout.parse().ok().filter(|&millis| millis > 0)?);
    Some(timeout.saturating_add(MARGIN).min(*Station::LEASES.end()))
}

fn workers(version: &Version) -> impl Iterator<Item = &WorkerSettings> {
    version.served.stations().iter().flat_map(|station| &station.workers)
}

fn parameter(worker: &WorkerSettings, name: &str) -> Option<String> {
    let all: Fields = serde_json::from_str(&worker.parameters).ok()?;
    Some(all.get(name)?.get().to_owned())
}
