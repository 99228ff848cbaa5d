//! Brings answers to the server.

use std::collections::HashSet;
use std::time::Duration;

use super::desk::Desk;
use super::{LARGEST_BATCH, Worker};
use crate::wire::{Answer, RefusedAnswer, Verdict};
use crate::{Error, retrying};

/// A request takes no more answers once it has so many bytes.
const FULL_BYTES: usize = 8 << 20;

/// What to send next. Extensions come first, as they cannot wait.
pub(super) fn next(desk: &mut Desk) -> Vec<Answer> {
    let (mut answers, mut bytes) = (desk.extensions(LARGEST_BATCH), 0);
    while answers.len() < LARGEST_BATCH
        && bytes < FULL_BYTES
        && let Some(answer) = desk.answers.pop_front()
    {
        let values = answer.edits.iter().filter_map(|edit| edit.value.as_ref());
        bytes += values.map(|value| value.get().len()).sum::<usize>();
        answers.push(answer);
    }
    answers
}

/// What follows from the answers that the server has refused.
#[derive(Default)]
pub(super) struct Refusals {
    pub ended: HashSet<String>,
    /// In place of faulty answers.
    pub failures: Vec<Answer>,
}

/// Sends them until the server has replied. One that it has stored before is refused as late.
pub(super) async fn send(worker: &Worker, answers: Vec<Answer>) -> Result<Refusals, Error> {
    let (mut refused, mut parts) = (Vec::new(), vec![&answers[..]]);
    while let Some(part) = parts.pop() {
        match retrying(Duration::MAX, || worker.pipeline.answer(&worker.name, part)).await {
            Ok(answered) => refused.extend(answered.refused),
            // One answer has spoiled the request, so halves are sent until it is alone.
            Err(error) if error.is_about_body() => match part {
                [alone] => {
                    let (lease, cause) = (alone.lease.clone(), error.to_string());
                    refused.push(RefusedAnswer { lease, late: false, cause });
                }
                _ => parts.extend(part.chunks(part.len().div_ceil(2)).rev()),
            },
            Err(error) if error.status() == Some(500) => {
                tracing::warn!("{error} (the documents come again when their leases end)");
            }
            Err(error) => return Err(error),
        }
    }
    let mut refusals = Refusals::default();
    for RefusedAnswer { lease, late, cause } in refused {
        let is_result = |it: &Answer| {
            matches!(it.verdict, Verdict::Done | Verdict::Processed | Verdict::Discard)
        };
        if !late && answers.iter().any(|it| it.lease == lease && is_result(it)) {
            let cause = format!("the server refused the worker's answer: {cause}");
            refusals.failures.push(Answer::failure(lease, cause, true));
        } else {
            refusals.ended.insert(lease);
        }
    }
    if !refusals.ended.is_empty() {
        tracing::warn!(leases = refusals.ended.len(), "answers came after their leases had ended");
    }
    Ok(refusals)
}
