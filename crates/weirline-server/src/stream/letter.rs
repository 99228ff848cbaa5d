//! A dead letter as a message of the stream `S_dead`.

use axum::body::Bytes;
use serde::{Deserialize, Serialize};
use weirline_client::wire::Json;
use weirline_documents::Action;
use weirline_documents::jetstream::Outgoing;
use weirline_documents::serve::{End, Passage};

use super::feed::Shared;
use super::partition::Partition;
use super::site::{Site, token};
use super::{Error, Result};

/// So many characters of an id or a cause are kept where the whole would not fit.
const SHORT: usize = 200;

#[derive(Serialize, Deserialize)]
pub(super) struct Letter {
    pub pipeline: String,
    pub sequence: i64,
    pub partition: u32,
    pub id: String,
    pub id_field: String,
    /// None if its header named no action that there is.
    pub action: Option<Action>,
    pub stage: String,
    pub cause: String,
    pub accepted_at: i64,
    pub died_at: i64,
    /// The payload, unless it lies in a message of its own for being too large or no UTF-8.
    pub original: Option<String>,
    pub trace: Option<Json>,
}

impl Letter {
    /// `part` is `letter` or `payload`.
    pub fn subject(&self, site: &Site, part: &str) -> String {
        format!("{}.{part}.{}.{}", site.dead(), token(&self.pipeline), self.sequence)
    }

    pub async fn payload(&self, site: &Site) -> Result<Bytes> {
        if let Some(original) = &self.original {
            return Ok(original.clone().into());
        }
        let subject = self.subject(site, "payload");
        let gone = || Error::Fatal(format!("{subject} is gone; remove its dead letter"));
        Ok(site.last(&subject).await?.ok_or_else(gone)?.payload)
    }
}

/// A subject keeps one message, so doing it again makes no second letter.
pub(super) async fn bury(
    Shared { served, .. }: &Shared,
    Partition { site, names, .. }: &Partition,
    passage: &Passage,
    payload: &Bytes,
) -> Result<()> {
    let Passage { sequence, record, lineage, end: End::Dead { stage, cause }, .. } = passage else {
        return Ok(());
    };
    let trace = (!lineage.is_empty()).then(|| served.trace(record, lineage).ok()).flatten();
    let mut letter = Letter {
        pipeline: served.file().name().into(),
        sequence: *sequence,
        partition: names.number,
        id: record.id.clone(),
        id_field: served.id_field().to_string(),
        action: record.action,
        stage: stage.clone(),
        cause: cause.clone(),
        accepted_at: record.accepted_at,
        died_at: crate::now(),
        original: str::from_utf8(payload).ok().map(String::from),
        trace: trace.and_then(|trace| serde_json::value::to_raw_value(&trace).ok()),
    };
    let text = |letter: &Letter| serde_json::to_vec(letter).unwrap_or_default();
    let room = site.nats.client().max_payload().saturating_sub(SHORT + letter.pipeline.len() * 3);
    let fits = |letter: &Letter| text(letter).len() <= room;
    if letter.original.is_none() || !fits(&letter) {
        letter.original = None;
        site.nats.publish(Outgoing::new(letter.subject(site, "payload"), payload.clone())).await?;
    }
    if !fits(&letter) {
        letter.trace = None;
    }
    if !fits(&letter) {
        (letter.id, letter.cause) = (format!("{:.SHORT$}", letter.id), format!("{cause:.SHORT$}"));
    }
    let subject = letter.subject(site, "letter");
    site.nats.publish(Outgoing::new(subject.clone(), text(&letter)).once(subject)).await.map(drop)
}
