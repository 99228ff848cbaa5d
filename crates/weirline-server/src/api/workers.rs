//! The requests of workers.

use std::fmt;
use std::time::Duration;

use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use weirline_client::wire::{
    self, Answered, Claim, Claimed, FileInfo, Leased, Parameters, RefusedAnswer, Verdict,
};
use weirline_documents::serve::{Answer, Change, File, Station};
use weirline_documents::{Action, Value};

use super::extract::{Asked, At};
use crate::http::{Body, Json};
use crate::pipeline::Asking;
use crate::refusal::{Refusal, Result};
use crate::store::{Handle, Task};

const MOST_CLAIMED: u32 = 1000;
const MOST_ANSWERS: usize = 10_000;
const LONGEST_WAIT_MS: u64 = 60_000;
const LATE: &str = "the lease has ended, so the document may be with another worker";

pub(super) async fn claim(
    At(pipeline, worker): At,
    Json(claim): Json<Claim>,
) -> Result<Json<Claimed>> {
    pipeline.expect_worker(&worker).await?;
    let lease = claim.lease_ms.map(Duration::from_millis);
    if lease.is_some_and(|lease| !Station::LEASES.contains(&lease)) || claim.most == Some(0) {
        return Err(Refusal::bad("`lease_ms` is from 100 to 86400000, and `most` from 1"));
    }
    let tasks = pipeline.claim(Asking {
        worker,
        query: claim.query.map(|query| query.get().to_owned()),
        most: claim.most.unwrap_or(1).min(MOST_CLAIMED) as usize,
        wait: Duration::from_millis(claim.wait_ms.unwrap_or(0).min(LONGEST_WAIT_MS)),
        lease,
    });
    Ok(Json(Claimed { documents: tasks.await?.into_iter().map(leased).collect() }))
}

fn leased(task: Task) -> Leased {
    let (lease, part) = (task.handle().to_string(), task.notes.part);
    let info = |it: &File| FileInfo {
        name: it.name.clone(),
        media_type: it.media_type.clone(),
        bytes: it.bytes,
    };
    Leased {
        lease,
        lease_ms: task.term.unsigned_abs(),
        id: task.notes.id,
        action: part.action.unwrap_or_default(),
        version: task.version,
        attempt: task.attempts + 1,
        files: part.files.iter().map(info).collect(),
        document: RawValue::from_string(part.into_body()).unwrap_or_default(),
    }
}

/// [`wire::Answers`], read no further than the limit.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Answers {
    /// None if there are too many.
    #[serde(deserialize_with = "within_limit")]
    answers: Option<Vec<wire::Answer>>,
}

fn within_limit<'de, D: Deserializer<'de>>(
    from: D,
) -> std::result::Result<Option<Vec<wire::Answer>>, D::Error> {
    struct List;

    impl<'de> Visitor<'de> for List {
        type Value = Option<Vec<wire::Answer>>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of answers")
        }

        fn visit_seq<A: SeqAccess<'de>>(
            self,
            mut list: A,
        ) -> std::result::Result<Self::Value, A::Error> {
            let mut answers = Vec::new();
            while let Some(answer) = list.next_element()? {
                if answers.len() == MOST_ANSWERS {
                    return IgnoredAny.visit_seq(list).map(|_| None);
                }
                answers.push(answer);
            }
            Ok(Some(answers))
        }
    }

    from.deserialize_seq(List)
}

pub(super) async fn answer(
    At(pipeline, worker): At,
    Json(Answers { answers }): Json<Answers>,
) -> Result<Json<Answered>> {
    let Some(answers) = answers else {
        let error = format!("a request may hold {MOST_ANSWERS} answers; send fewer at a time");
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, error));
    };
    pipeline.hear(&worker);
    let (mut items, mut refused) = (Vec::new(), Vec::new());
    for answer in answers {
        match (lease(&answer.lease), change(&answer)) {
            (Some(handle), Ok(change)) => items.push((handle, (answer, change))),
            (None, _) => refused.push(RefusedAnswer {
                lease: answer.lease,
                late: true,
                cause: "this is no lease".into(),
            }),
            (_, Err(cause)) => {
                refused.push(RefusedAnswer { lease: answer.lease, late: false, cause })
            }
        }
    }
    let refusals =
        pipeline.core.store.revise(pipeline.number, items, move |task, (answer, change)| {
            let (late, cause) = match task.filter(|task| task.holder() == Some(&worker)) {
                Some(task) => (false, carry_out(task, &worker, &answer, change).err()?),
                None => (true, LATE.to_owned()),
            };
            Some(RefusedAnswer { lease: answer.lease, late, cause })
        });
    refused.extend(refusals.await?.into_iter().flatten());
    Ok(Json(Answered { refused }))
}

fn change(answer: &wire::Answer) -> std::result::Result<Change, String> {
    if !answer.edits.is_empty()
        && matches!(answer.verdict, Verdict::Extend | Verdict::Release | Verdict::Fail)
    {
        return Err("this verdict takes no `edits`; `save` them first".into());
    }
    let mut change = Change::default();
    answer.reads.iter().for_each(|field| change.read(field));
    for edit in &answer.edits {
        let field = &edit.field;
        if edit.value.is_some() == edit.removed {
            return Err(format!(
                "the edit of `{field}` needs either `value` or `\"removed\": true`"
            ));
        }
        let value = edit.value.as_ref().map(|json| Value::from_json(json.get())).transpose();
        change.edit(field, value.map_err(|why| format!("the value of `{field}`: {why}"))?.as_ref());
    }
    Ok(change)
}

fn carry_out(
    task: &mut Task,
    worker: &str,
    answer: &wire::Answer,
    change: Change,
) -> std::result::Result<(), String> {
    match answer.verdict {
        Verdict::Extend => task.extend(),
        Verdict::Save => task.notes.part.save(worker, &change).map(|()| task.extend())?,
        Verdict::Done => task.done(worker, change)?,
        Verdict::Processed => task.finish(worker, change, Answer::Done)?,
        // A filter must not swallow a delete, nor take it past a worker that is the output.
        Verdict::Discard if task.notes.part.action == Some(Action::Delete) && task.is_pool => {
            task.done(worker, change)?
        }
        Verdict::Discard => task.finish(worker, change, |_| Answer::Discard)?,
        Verdict::Fail => {
            task.fail(answer.cause.as_deref().unwrap_or("the worker gave no cause"), answer.lasting)
        }
        Verdict::Release => task.release(),
    }
    Ok(())
}

#[derive(Deserialize)]
pub(super) struct OfVersion {
    version: Option<u32>,
}

pub(super) async fn parameters(
    At(pipeline, worker): At,
    Asked(asked): Asked<OfVersion>,
) -> Result<Json<Parameters>> {
    pipeline.expect_worker(&worker).await?;
    let version =
        pipeline.version(asked.version.unwrap_or_else(|| pipeline.newest().number)).await?;
    let json = pipeline.parameters(&version, &worker)?.unwrap_or("{}");
    let parameters = RawValue::from_string(json.to_owned()).unwrap_or_default();
    Ok(Json(Parameters { version: version.number, parameters }))
}

#[derive(Deserialize)]
pub(super) struct Named {
    name: String,
}

pub(super) async fn read_file(
    At(pipeline, text): At,
    Asked(Named { name }): Asked<Named>,
) -> Result<Response> {
    let store = &pipeline.core.store;
    let task =
        store.task(pipeline.number, lease(&text).ok_or_else(late)?).await?.ok_or_else(late)?;
    let file = task
        .notes
        .part
        .files
        .iter()
        .rfind(|file| file.name == name)
        .ok_or_else(|| no_file(&name))?;
    let content = store.file(task.sequence, file.key).await?.ok_or_else(late)?;
    let media_type = file.media_type.as_ref().and_then(|it| HeaderValue::try_from(it).ok());
    let media_type = media_type.unwrap_or(HeaderValue::from_static("application/octet-stream"));
    Ok(([(CONTENT_TYPE, media_type)], content).into_response())
}

pub(super) async fn write_file(
    At(pipeline, text): At,
    Asked(Named { name }): Asked<Named>,
    headers: HeaderMap,
    body: Body,
) -> Result<StatusCode> {
    let media_type = headers.get(CONTENT_TYPE).and_then(|it| Some(it.to_str().ok()?.to_owned()));
    let file = File::new(name, media_type, body.bytes.len(), crate::now());
    let items = vec![(lease(&text).ok_or_else(late)?, (file, body.bytes.to_vec()))];
    let attached = pipeline.core.store.revise(pipeline.number, items, |task, (file, content)| {
        let task = task.ok_or_else(late)?;
        task.check_room(&file.name).map(|()| task.attach(file, content)).map_err(Refusal::bad)
    });
    attached.await?.into_iter().collect::<Result<()>>().map(|()| StatusCode::NO_CONTENT)
}

pub(super) async fn delete_file(
    At(pipeline, text): At,
    Asked(Named { name }): Asked<Named>,
) -> Result<StatusCode> {
    let items = vec![(lease(&text).ok_or_else(late)?, name)];
    let detached = pipeline.core.store.revise(pipeline.number, items, |task, name| {
        task.ok_or_else(late)?.detach(&name).then_some(()).ok_or_else(|| no_file(&name))
    });
    detached.await?.into_iter().collect::<Result<()>>().map(|()| StatusCode::NO_CONTENT)
}

fn lease(text: &str) -> Option<Handle> {
    text.parse().ok().filter(|handle: &Handle| handle.claim.is_some())
}

fn late() -> Refusal {
    Refusal::new(StatusCode::CONFLICT, LATE)
}

fn no_file(name: &str) -> Refusal {
    Refusal::not_found(format!("the document has no file `{name}`"))
}
