//! A stream with the two that lie beside it, and reading single messages from them.

use std::fmt::Write;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use weirline_documents::jetstream::{Connection, Outgoing, Stream};

use super::message::Message;
use super::{Error, Result};

/// Servers of a cluster differ by less than this in when they say a stream was created.
const SAME_CREATION: i64 = 1_000_000;

#[derive(Clone)]
pub(super) struct Site {
    pub nats: Connection,
    pub stream: Stream,
    /// A message's sequence number is this plus its position, so it also rises in a new stream.
    pub epoch: i64,
}

impl Site {
    pub async fn open(nats: Connection, stream: Stream) -> Result<Self> {
        let site = Self { nats, epoch: stream.created, stream };
        for name in [site.claims(), site.dead()] {
            let config = json!({
                "name": name, "subjects": [format!("{name}.>")], "storage": "file",
                "num_replicas": site.stream.replicas, "max_msgs_per_subject": 1,
            });
            site.nats.ensure(config).await?;
        }
        let subject = format!("{}.epoch", site.claims());
        // Of processes that start together, one writes it and the others read it again.
        for _ in 0..3 {
            let old = site.read::<i64>(&subject).await?;
            if let Some((_, epoch)) =
                old.filter(|it| site.epoch <= it.1.saturating_add(SAME_CREATION))
            {
                return Ok(Self { epoch, ..site });
            }
            if site.swap(&subject, old.map_or(0, |it| it.0), &site.epoch).await?.is_some() {
                return Ok(site);
            }
        }
        Err(Error::Outage(format!("{subject} keeps changing")))
    }

    pub fn claims(&self) -> String {
        format!("{}_claims", self.stream.name)
    }

    pub fn dead(&self) -> String {
        format!("{}_dead", self.stream.name)
    }

    pub fn sequence(&self, position: u64) -> i64 {
        self.epoch.saturating_add_unsigned(position)
    }

    pub async fn is_replaced(&self) -> Result<bool> {
        let now = Error::allow(Error::NO_STREAM, self.nats.stream().await)?;
        Ok(now.is_none_or(|now| now.created > self.epoch.saturating_add(SAME_CREATION)))
    }

    /// The first message of these subjects after that position.
    pub async fn next(&self, subjects: &str, after: u64) -> Result<Option<Message>> {
        self.get(subjects, json!({ "seq": after.saturating_add(1), "next_by_subj": subjects }))
            .await
    }

    pub async fn last(&self, subject: &str) -> Result<Option<Message>> {
        self.get(subject, json!({ "last_by_subj": subject })).await
    }

    async fn get(&self, subject: &str, request: serde_json::Value) -> Result<Option<Message>> {
        let reply =
            self.nats.call(&format!("STREAM.MSG.GET.{}", stream_of(subject)), request).await;
        Ok(Error::allow(Error::NO_MESSAGE, reply)?.map(|it| Message::stored(&it["message"])))
    }

    /// The value at a subject, with its revision.
    pub async fn read<T: DeserializeOwned>(&self, subject: &str) -> Result<Option<(u64, T)>> {
        let Some(message) = self.last(subject).await? else { return Ok(None) };
        let value = serde_json::from_slice(&message.payload).map_err(|why| {
            Error::Fatal(format!("the message at {subject} is not Weirline's: {why}; purge it"))
        })?;
        Ok(Some((message.position, value)))
    }

    /// Gives the new revision, or `None` if the subject no longer has the `old` one.
    pub async fn swap(&self, subject: &str, old: u64, new: &impl Serialize) -> Result<Option<u64>> {
        let message = Outgoing::new(subject.into(), json!(new).to_string());
        let message = message.with("Nats-Expected-Last-Subject-Sequence", old);
        Error::allow(Error::CHANGED, self.nats.publish(message).await)
    }

    pub async fn erase(&self, subject: &str) -> Result<()> {
        let Some(Message { position, .. }) = self.last(subject).await? else { return Ok(()) };
        let path = format!("STREAM.MSG.DELETE.{}", stream_of(subject));
        self.nats.call(&path, json!({ "seq": position, "no_erase": true })).await.map(drop)
    }
}

fn stream_of(subject: &str) -> &str {
    subject.split('.').next().unwrap_or(subject)
}

/// A pipeline's name as a part of a subject or of a consumer's name.
pub(super) fn token(pipeline: &str) -> String {
    pipeline.bytes().fold(String::new(), |mut token, byte| {
        match byte.is_ascii_alphanumeric() || b"-_".contains(&byte) {
            true => token.push(byte.into()),
            false => _ = write!(token, "~{byte:02X}"),
        }
        token
    })
}
