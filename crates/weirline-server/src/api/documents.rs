//! Sending documents and looking them up.

use std::convert::Infallible;

use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;
use weirline_client::wire::{History, Receipt, Recent};
use weirline_documents::Action;
use weirline_documents::serve::File;
use weirline_documents::trace::Chain;

use super::extract::{Asked, At};
use crate::http::{Body, Json};
use crate::pipeline::Sent;
use crate::refusal::{Refusal, Result};
use crate::store::MOST_FILES;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sending {
    action: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Sought {
    id: String,
    sequence: Option<i64>,
    #[serde(default)]
    brief: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SoughtField {
    id: String,
    sequence: Option<i64>,
    field: String,
    child: Option<String>,
}

pub(super) async fn send(
    At(pipeline, _): At,
    Asked(asked): Asked<Sending>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Receipt>> {
    let action = match asked.action.map(|word| word.to_lowercase()).as_deref() {
        None | Some("add") => Action::Add,
        Some("update") => Action::Update,
        Some("delete") => Action::Delete,
        Some(other) => {
            return Err(Refusal::bad(format!(
                "`{other:.40}` is no action; use add, update or delete"
            )));
        }
    };
    let media_type = headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok()).unwrap_or_default();
    if media_type.starts_with("text/csv") {
        let error = "the API takes JSON Lines; send CSV with `weirline send`";
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, error));
    }
    let boundary = multer::parse_boundary(media_type).ok();
    let (lines, files) = match boundary {
        Some(boundary) => read_form(body.bytes.clone(), boundary).await?,
        None => (body.bytes.clone(), Vec::new()),
    };
    let sent = Sent { body: lines, action: Some(action), files, sender: None };
    Ok(Json(pipeline.accept(sent).await?.0))
}

async fn read_form(body: Bytes, boundary: String) -> Result<(Bytes, Vec<(File, Vec<u8>)>)> {
    let broken = |why| Refusal::bad(format!("the form is broken: {why}"));
    let mut form =
        multer::Multipart::new(futures_util::stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let (mut document, mut files) = (None, Vec::<(File, _)>::new());
    while let Some(part) = form.next_field().await.map_err(broken)? {
        let media_type = part.content_type().map(ToString::to_string);
        match (part.name(), part.file_name().map(String::from)) {
            (Some("document"), _) if document.is_none() => {
                document = Some(part.bytes().await.map_err(broken)?)
            }
            (_, Some(name)) if files.iter().any(|(file, _)| file.name == name) => {
                return Err(Refusal::bad(format!(
                    "two files are named `{name}`; give each a name of its own"
                )));
            }
            (_, Some(name)) if files.len() < MOST_FILES => {
                let content = Vec::from(part.bytes().await.map_err(broken)?);
                files.push((File::new(name, media_type, content.len(), crate::now()), content));
            }
            _ => {
                return Err(Refusal::bad(format!(
                    "a form has one part `document`, and up to {MOST_FILES} parts with file names"
                )));
            }
        }
    }
    let document = document.filter(|it| !it.trim_ascii().is_empty());
    Ok((
        document
            .ok_or_else(|| Refusal::bad("the form has no part `document`; put the JSON there"))?,
        files,
    ))
}

pub(super) async fn history(
    At(pipeline, _): At,
    Asked(asked): Asked<Sought>,
) -> Result<Json<History>> {
    pipeline.history(&asked.id, asked.sequence, asked.brief).await.map(Json)
}

pub(super) async fn source(
    At(pipeline, _): At,
    Asked(asked): Asked<SoughtField>,
) -> Result<Json<Chain>> {
    pipeline.source((&asked.id, asked.sequence), asked.field, asked.child).await.map(Json)
}

pub(super) async fn recent(At(pipeline, _): At) -> Result<Json<Recent>> {
    pipeline.recent().await.map(Json)
}
