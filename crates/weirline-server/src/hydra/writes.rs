//! Inserts, writes and marks.

use std::time::Duration;

use axum::http::StatusCode;
use weirline_documents::serve::{Answer, Change};

use super::document::{Written, is_pending, mark_pending, object, text};
use super::request::Asked;
use super::{echo, ids};
use crate::pipeline::{Pipeline, Sent};
use crate::refusal::{Refusal, Result};
use crate::store::Task;

/// Hydra hides a pending document for ever, which strands it if its stage dies.
const PENDING_LEASE: Duration = Duration::from_secs(3600);

/// Why a document is sent.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    /// If it `is_kept`, the stage's turn goes on.
    Save {
        is_partial: bool,
        is_kept: bool,
    },
    Processed,
    Discarded,
    Failed,
    Pending,
    Release,
}

pub(super) async fn write(
    pipeline: &Pipeline,
    asked: &Asked<'_>,
    purpose: Purpose,
) -> Result<String> {
    let (stage, mut written) = (asked.stage()?, Written::read(asked)?);
    match (written.id.take(), purpose) {
        (Some(id), _) => {
            pipeline.hear(&stage);
            let change = move |task: &mut Task| carry_out(task, &stage, &written, purpose);
            ids::revise(pipeline, &id, change).await.map(|()| text("saved"))
        }
        (None, Purpose::Save { is_partial: false, is_kept }) => {
            insert(pipeline, (!is_kept).then_some(stage), written).await
        }
        _ => Err(Refusal::bad("`_id` is missing; a new document is sent whole, with `partial=0`")),
    }
}

async fn insert(pipeline: &Pipeline, sender: Option<String>, written: Written) -> Result<String> {
    let (body, action) = (written.line().into(), written.action);
    let (mut receipt, sequence) =
        pipeline.accept(Sent { body, action, files: Vec::new(), sender }).await?;
    let refused = || Refusal::bad(receipt.refused.pop().map(|it| it.cause).unwrap_or_default());
    let id = ids::of_new(pipeline, sequence.ok_or_else(refused)?).await;
    if !written.metadata.is_empty() {
        // Only a task has metadata, and the document is acknowledged whether or not it has one.
        let note =
            move |task: &mut Task| written.merged_metadata(task).map(|it| task.notes.metadata = it);
        let _ = ids::revise(pipeline, &id, note).await;
    }
    Ok(object([("_id", text(&id))]))
}

/// After an error the task is as it was.
fn carry_out(task: &mut Task, stage: &str, written: &Written, purpose: Purpose) -> Result<()> {
    if task.is_held() && !matches!(purpose, Purpose::Save { .. } | Purpose::Release) {
        let error =
            "an earlier version of its id has to finish first; mark it once a poll gives it";
        return Err(Refusal::new(StatusCode::CONFLICT, error));
    }
    let change = |task: &Task, is_partial| {
        echo::change(task.notes.part.body(), &written.contents, is_partial)
    };
    let metadata = written.merged_metadata(task)?;
    let merged = match purpose {
        Purpose::Save { is_partial, is_kept: true } => {
            let change = change(task, is_partial);
            task.notes.part.save(stage, &change).map(|()| task.extend())
        }
        Purpose::Save { is_partial, .. } => write_back(task, stage, change(task, is_partial)),
        Purpose::Processed => task.finish(stage, change(task, true), Answer::Done),
        Purpose::Discarded => task.finish(stage, change(task, true), |_| Answer::Discard),
        Purpose::Release => {
            return write_back(task, stage, Change::default()).map_err(Refusal::bad);
        }
        Purpose::Failed => {
            task.fail(&written.cause(stage), true);
            return Ok(());
        }
        Purpose::Pending => {
            task.keep(stage, PENDING_LEASE);
            mark_pending(task);
            return Ok(());
        }
    };
    merged.map_err(Refusal::bad)?;
    task.notes.metadata = metadata;
    task.notes.part.action = match purpose {
        // A delete outlives a discard, and would leave a pool without meeting its output stage.
        Purpose::Discarded => None,
        _ => written.action.or(task.notes.part.action),
    };
    Ok(())
}

/// Anyone who has the `_id` may write, as a feeder does after its insert. That ends no other's turn.
fn write_back(task: &mut Task, stage: &str, change: Change) -> std::result::Result<(), String> {
    let is_its_station = task.is_pool || task.stage == stage;
    if is_its_station && !task.is_held() && !is_pending(task) {
        return task.done(stage, change);
    }
    task.notes.part.save(stage, &change).map(|()| task.notes.part.pass(stage))
}
