//! Makes records of what a client sends, and stores them.

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::StatusCode;
use serde_json::value::RawValue;
use weirline_client::wire::{GivenId, Receipt, RefusedLine};
use weirline_documents::Action;
use weirline_documents::run::MAX_LINE_BYTES;
use weirline_documents::serve::{File, Record, Served};

use super::Pipeline;
use crate::refusal::{Refusal, Result};
use crate::store::Batch;

const BATCH: usize = 512;
const BATCH_BYTES: usize = 256 << 10;
const BOM: &[u8] = "\u{FEFF}".as_bytes();
const MAX_LINES: usize = 1_000_000;
/// A smaller body is read where it arrives, which is quicker than handing it to a thread.
const SMALL_BYTES: usize = 32 << 10;

/// The documents of one request.
pub(crate) struct Sent {
    /// JSON Lines. One object or a list of them may also be spread over lines.
    pub body: Bytes,
    /// Only Hydra's clients leave it out.
    pub action: Option<Action>,
    /// With files, the body must be one document.
    pub files: Vec<(File, Vec<u8>)>,
    /// The worker that is to count as having written them.
    pub sender: Option<String>,
}

impl Pipeline {
    /// Returns once they are on disk, with the sequence number of the first if there is one.
    pub async fn accept(&self, sent: Sent) -> Result<(Receipt, Option<i64>)> {
        let served = Arc::clone(&self.newest().served);
        let (receipt, batches) = match sent.body.len() < SMALL_BYTES {
            true => sent.into_batches(&served)?,
            false => tokio::task::spawn_blocking(move || sent.into_batches(&served)).await??,
        };
        if batches.is_empty() {
            return Ok((receipt, None));
        }
        let most = self.core.settings.max_backlog;
        match self.core.store.accept(self.number, batches, most).await? {
            None => Err(Refusal::new(
                StatusCode::TOO_MANY_REQUESTS,
                format!(
                    "the backlog is full, at {most} documents, so none was accepted; send them again later"
                ),
            )),
            first => Ok((receipt, first)),
        }
    }
}

impl Sent {
    fn into_batches(self, served: &Served) -> Result<(Receipt, Vec<Batch>)> {
        let Self { body, action, files, sender } = self;
        let (files, mut contents): (Vec<_>, Vec<_>) =
            files.into_iter().map(|(it, bytes)| (it.clone(), (it.key, bytes))).unzip();
        let most = served.at_a_time(BATCH);
        let (mut receipt, mut batches, now) = (Receipt::default(), Vec::new(), crate::now());
        let (mut records, mut bytes) = (Vec::new(), 0);
        let relined = as_lines(&body)?;
        for (line, text) in lines(relined.as_ref().map_or(&body, String::as_bytes)) {
            if receipt.accepted as usize + receipt.refused.len() >= MAX_LINES {
                return Err(too_many_lines());
            }
            let identified = match text.len() > MAX_LINE_BYTES {
                true => Err("the line is over 128 MiB; attach large values as files".to_owned()),
                false => served.identify(text, action.unwrap_or_default()),
            };
            let (id, body) = match identified {
                Ok(document) => document,
                Err(cause) => {
                    receipt.refused.push(RefusedLine { line, cause });
                    continue;
                }
            };
            let record = Record::new(id, || uuid::Uuid::now_v7().to_string(), action, body, now);
            receipt.accepted += 1;
            receipt
                .given_ids
                .extend(record.is_id_given.then(|| GivenId { line, id: record.id.clone() }));
            if !files.is_empty() && receipt.accepted > 1 {
                return Err(Refusal::bad(
                    "files go with one document; send each in a request of its own",
                ));
            }
            if records.len() >= most || bytes >= BATCH_BYTES {
                batches.push(Batch::new(&records, Vec::new()));
                (_, bytes) = (records.clear(), 0);
            }
            bytes += text.len();
            records.push(Record { files: files.clone(), sender: sender.clone(), ..record });
        }
        batches.extend(
            (!records.is_empty()).then(|| Batch::new(&records, std::mem::take(&mut contents))),
        );
        Ok((receipt, batches))
    }
}

fn too_many_lines() -> Refusal {
    let error =
        format!("a request may hold {MAX_LINES} lines, so none was accepted; send fewer at a time");
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, error)
}

/// The lines that hold anything, each with its number.
fn lines(body: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    let mut start = 0;
    let lines = memchr::memchr_iter(b'\n', body).chain([body.len()]).map(move |end| {
        let line = &body[std::mem::replace(&mut start, end + 1)..end];
        let line = line.strip_prefix(BOM).unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    });
    (1..).zip(lines).filter(|(_, line)| !line.trim_ascii_start().is_empty())
}

/// JSON Lines for a body that is a list, or whose objects are spread over lines. Each document is
/// then a line. A mistake in such a body refuses all of it, since a line may be part of a document.
fn as_lines(body: &[u8]) -> Result<Option<String>> {
    let mut starts = lines(body).map(|(_, line)| line);
    let first = starts.next().unwrap_or_default().trim_ascii();
    let is_spread = match first {
        [b'{', .., b'}'] => false,
        [b'[', .., b']'] => starts.next().is_none(),
        [b'{'] | [b'[', ..] => true,
        _ => first.starts_with(b"{") && starts.next().is_some_and(|next| !next.starts_with(b"{")),
    };
    if !is_spread {
        return Ok(None);
    }
    let broken =
        |why| Refusal::bad(format!("the body is not valid JSON, so nothing was accepted: {why}"));
    let (mut relined, body) =
        (String::with_capacity(body.len()), body.strip_prefix(BOM).unwrap_or(body));
    for value in serde_json::Deserializer::from_slice(body).into_iter::<&RawValue>() {
        let value = value.map_err(broken)?;
        // Counting takes no memory, while a list of tiny items would take many times its size.
        let count = serde_json::from_str::<Vec<serde::de::IgnoredAny>>(value.get());
        if count.is_ok_and(|items| items.len() > MAX_LINES) {
            return Err(too_many_lines());
        }
        for item in serde_json::from_str(value.get()).unwrap_or_else(|_| vec![value]) {
            // In valid JSON a line break can only be white space.
            relined.extend([&item.get().replace(['\n', '\r'], " "), "\n"]);
        }
    }
    Ok(Some(relined))
}
