//! What an `_id` stands for.
//!
//! It is the handle of a task, without a claim: the same for all workers of a pool, and new once
//! the task has been taken back from one. A document that has no task yet when it is acknowledged
//! is named by its sequence number.

use std::time::Duration;

use axum::http::StatusCode;
use tokio::time::{Instant, sleep_until};

use crate::pipeline::Pipeline;
use crate::refusal::{Refusal, Result};
use crate::store::{Handle, Signal, Task};

/// How long a request waits for a new document to pass the stages before its first station.
const ARRIVAL: Duration = Duration::from_secs(5);
const OF_SEQUENCE: &str = "new-";

pub(super) fn of_task(task: &Task) -> String {
    Handle { claim: None, ..task.handle() }.to_string()
}

/// Waits until a poll can find the document, and gives its `_id`.
pub(super) async fn of_new(pipeline: &Pipeline, sequence: i64) -> String {
    // It has been acknowledged, so no failure here may make the client send it again.
    match arrival(pipeline, sequence).await {
        Ok(Some(task)) => of_task(&task),
        _ => format!("{OF_SEQUENCE}{sequence}"),
    }
}

pub(super) async fn handle(pipeline: &Pipeline, id: &str) -> Result<Handle> {
    let handle = match id.strip_prefix(OF_SEQUENCE).and_then(|number| number.parse().ok()) {
        Some(sequence) => {
            let task = arrival(pipeline, sequence).await?;
            task.map(|task| Handle { turn: 0, claim: None, ..task.handle() })
        }
        None => id.parse().ok().filter(|handle: &Handle| handle.claim.is_none()),
    };
    handle.ok_or_else(unknown)
}

/// Changes the task that `id` names, durably.
pub(super) async fn revise(
    pipeline: &Pipeline,
    id: &str,
    change: impl FnOnce(&mut Task) -> Result<()> + Send + 'static,
) -> Result<()> {
    let items = vec![(handle(pipeline, id).await?, change)];
    let store = &pipeline.core.store;
    let results =
        store.revise(pipeline.number, items, |task, change| change(task.ok_or_else(unknown)?));
    results.await?.into_iter().collect()
}

pub(super) fn unknown() -> Refusal {
    Refusal::not_found(
        "no waiting document has this `_id`; it has gone on, or its lease ran out and it has another",
    )
}

/// Its first task, unless it has passed or will reach no station.
async fn arrival(pipeline: &Pipeline, sequence: i64) -> Result<Option<Task>> {
    if pipeline.newest().served.stations().is_empty() {
        return Ok(None);
    }
    let (store, deadline) = (&pipeline.core.store, Instant::now() + ARRIVAL);
    let mut work = store.watch(Signal::Work(pipeline.number));
    let mut is_paused = None;
    loop {
        work.mark_unchanged();
        if let Some(task) = store.first_task(sequence).await? {
            return Ok(task);
        }
        if is_paused.is_none() {
            is_paused = Some(store.counts(pipeline.number).await?.is_paused);
        }
        tokio::select! {
            biased;
            () = std::future::ready(()), if is_paused == Some(true) => break,
            () = sleep_until(deadline) => break,
            () = pipeline.core.stopped() => break,
            _ = work.changed() => {}
        }
    }
    let error = "the document is stored, but its pipeline is paused or behind; try again later";
    Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error))
}
