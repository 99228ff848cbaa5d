//! The files of a waiting document.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;
use weirline_documents::serve::File;

use super::document::text;
use super::request::Asked;
use super::{ids, timestamp};
use crate::pipeline::Pipeline;
use crate::refusal::{Refusal, Result};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Upload<'a> {
    file_name: Option<String>,
    #[serde(borrow)]
    stream: Cow<'a, str>,
    encoding: Option<String>,
    mimetype: Option<String>,
}

/// One file, or the names of all.
pub(super) async fn read(pipeline: &Pipeline, asked: &Asked<'_>) -> Result<String> {
    let (id, name, store) = (id(asked)?, asked.optional("filename")?, &pipeline.core.store);
    let task = store.task(pipeline.number, ids::handle(pipeline, &id).await?).await?;
    let task = task.ok_or_else(ids::unknown)?;
    let files = &task.notes.part.files;
    let Some(name) = name else {
        let names = indexmap::IndexSet::<_>::from_iter(files.iter().map(|file| &file.name));
        return Ok(json!(names).to_string());
    };
    let file = files.iter().rfind(|file| file.name == name).ok_or_else(|| no_file(&name))?;
    let content = store.file(task.sequence, file.key).await?.ok_or_else(ids::unknown)?;
    let reply = json!({
        "documentId": id,
        "fileName": name,
        "stream": BASE64_STANDARD.encode(content),
        // The client decodes `stream` with it.
        "encoding": file.encoding.as_deref().unwrap_or("UTF-8"),
        "mimetype": file.media_type,
        "savedByStage": null,
        "uploadDate": timestamp(file.saved_at),
    });
    Ok(reply.to_string())
}

pub(super) async fn save(pipeline: &Pipeline, asked: &Asked<'_>) -> Result<String> {
    let (id, Upload { file_name, stream, encoding, mimetype }) = (id(asked)?, asked.json("file")?);
    let name = file_name.map_or_else(|| asked.required("filename"), Ok)?;
    let content = BASE64_STANDARD.decode(&*stream);
    let content = content.map_err(|why| Refusal::bad(format!("`stream` is not base64: {why}")))?;
    let file = File { encoding, ..File::new(name, mimetype, content.len(), crate::now()) };
    let saved = ids::revise(pipeline, &id, |task| {
        task.check_room(&file.name).map(|()| task.attach(file, content)).map_err(Refusal::bad)
    });
    saved.await.map(|()| text("saved"))
}

pub(super) async fn delete(pipeline: &Pipeline, asked: &Asked<'_>) -> Result<String> {
    let (id, name) = (id(asked)?, asked.required("filename")?);
    let deleted = ids::revise(pipeline, &id, move |task| {
        task.detach(&name).then_some(()).ok_or_else(|| no_file(&name))
    });
    deleted.await.map(|()| text("deleted"))
}

fn id(asked: &Asked<'_>) -> Result<String> {
    asked.stage()?;
    match serde_json::from_str(&asked.required("docid")?) {
        Ok(serde_json::Value::String(id)) => Ok(id),
        Ok(_) => Err(ids::unknown()),
        Err(_) => Err(Refusal::bad("`docid` is the JSON of an `_id`; keep its quotes")),
    }
}

fn no_file(name: &str) -> Refusal {
    Refusal::not_found(format!("the document has no file `{name:.200}`"))
}
