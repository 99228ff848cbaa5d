//! Pulls the messages of a consumer, and notices when one has gone missing on the way.

use std::time::Duration;

use async_nats::{HeaderName, Subject, Subscriber};
use futures_util::{FutureExt, StreamExt};
use serde_json::json;
use tokio::time::{Instant, timeout_at};
use weirline_documents::jetstream::Connection;

use super::message::Message;
use super::{Error, Result};

/// The most messages that one request asks for.
pub(super) const BATCH: usize = 1000;
const BATCH_BYTES: usize = 8 << 20;
const EXPIRY: Duration = Duration::from_secs(1);
/// How long after its expiry a request may still bring something.
const GRACE: Duration = Duration::from_millis(100);
/// How long messages wait for the next one.
const LINGER: Duration = Duration::from_millis(2);

pub(super) struct Pull {
    nats: Connection,
    subject: String,
    inbox: String,
    replies: Subscriber,
    /// How many messages the open request may still bring.
    awaited: usize,
    /// When to give up on it, and whether the one before it ended in silence.
    due: Instant,
    was_silent: bool,
    /// The consumer's count of deliveries, as far as they have all arrived.
    pub delivered: u64,
    /// How many messages came after the last one, when that was delivered.
    pub backlog: u64,
    is_broken: bool,
}

impl Pull {
    /// `consumer` is `STREAM.NAME`.
    pub async fn new(nats: &Connection, consumer: &str, delivered: u64) -> Result<Self> {
        let (nats, inbox) = (nats.clone(), nats.client().new_inbox());
        let replies = nats.client().subscribe(inbox.clone()).await.map_err(outage)?;
        let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{consumer}");
        let (due, (awaited, was_silent, backlog, is_broken)) = (Instant::now(), Default::default());
        Ok(Self {
            nats,
            subject,
            inbox,
            replies,
            awaited,
            due,
            was_silent,
            delivered,
            backlog,
            is_broken,
        })
    }

    /// Up to `most` messages, each with the subject that acknowledges it, or none if none came for
    /// a while. After an error it gives no more, since they might overtake a lost one.
    pub async fn next(&mut self, most: usize) -> Result<Vec<(Message, Subject)>> {
        let mut messages = Vec::new();
        if self.awaited == 0 && !self.is_broken {
            self.ask(false).await?;
        }
        while messages.len() < most && self.awaited > 0 && !self.is_broken {
            let reply = match self.replies.next().now_or_never() {
                Some(ready) => ready,
                None => {
                    let due = if messages.is_empty() { self.due } else { Instant::now() + LINGER };
                    timeout_at(due, self.replies.next()).await.ok().flatten()
                }
            };
            match reply {
                None if !messages.is_empty() => break,
                // NATS 2.9 drops a request without a word if a message finds it expired.
                None if !self.was_silent => self.ask(true).await?,
                None => self.is_broken = true,
                Some(reply) => messages.extend(self.read(reply)),
            }
        }
        match self.is_broken && messages.is_empty() {
            true => Err(Error::Outage("the consumer's deliveries have broken off".into())),
            false => Ok(messages),
        }
    }

    async fn ask(&mut self, was_silent: bool) -> Result<()> {
        let client = self.nats.client();
        let (expires, bytes) = (EXPIRY.as_nanos() as u64, BATCH_BYTES + client.max_payload());
        let request = json!({ "batch": BATCH, "max_bytes": bytes, "expires": expires }).to_string();
        let (subject, inbox) = (self.subject.clone(), self.inbox.clone());
        let patience = if was_silent { EXPIRY * 3 } else { EXPIRY + GRACE };
        (self.awaited, self.due, self.was_silent) = (BATCH, Instant::now() + patience, was_silent);
        client.publish_with_reply(subject, inbox, request.into()).await.map_err(outage)
    }

    fn read(&mut self, reply: async_nats::Message) -> Option<(Message, Subject)> {
        if let Some(status) = reply.status {
            let is_full = reply.description.is_some_and(|it| it.contains("MaxBytes"));
            (self.awaited, self.is_broken) = (0, status.as_u16() != 408 && !is_full);
            return None;
        }
        let numbers = reply.reply.as_deref().and_then(numbers);
        let Some([position, _, time, backlog]) = numbers.filter(|it| it[1] == self.delivered + 1)
        else {
            self.is_broken = true;
            return None;
        };
        (self.awaited, self.delivered, self.backlog) =
            (self.awaited - 1, self.delivered + 1, backlog);
        let header =
            |name| Some(reply.headers.as_ref()?.get(HeaderName::from_static(name))?.as_str());
        let message = Message::new((position, (time / 1_000_000) as i64), reply.payload, header);
        Some((message, reply.reply?))
    }
}

/// A delivery's position, count, time and backlog. Later servers put a domain and account first.
fn numbers(subject: &str) -> Option<[u64; 4]> {
    let is_short = subject.bytes().filter(|it| *it == b'.').count() == 8;
    let mut parts = subject.split('.').skip(if is_short { 5 } else { 7 });
    let mut next = || parts.next()?.parse().ok();
    Some([next()?, next()?, next()?, next()?])
}

fn outage(why: impl std::fmt::Display) -> Error {
    Error::Outage(format!("NATS does not answer: {why}"))
}
