//! Makes loads of a partition's messages, strictly in the order of the stream.
//!
//! JetStream redelivers a lost message only after later ones. So whenever the consumer has
//! delivered something that did not arrive here, it is made anew from the last settled position.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};
use tokio::sync::mpsc::Sender;
use tokio::time::sleep;
use weirline_documents::serve::{End, Load, Passage};

use super::feed::{Shared, Tag};
use super::message::Message;
use super::partition::Partition;
use super::pull::{BATCH, Pull};
use super::{Error, PAUSE, Result};
use crate::lock;

const MOST_UNACKNOWLEDGED: usize = 20 * BATCH;

pub(super) struct Reader {
    partition: Arc<Partition>,
    shared: Arc<Shared>,
    /// The last position that is in a load.
    taken: u64,
    /// For replays: a range of positions, and the last one of each id in it.
    versions: (u64, u64, HashMap<String, u64>),
}

impl Reader {
    pub fn new(partition: Arc<Partition>, shared: Arc<Shared>) -> Self {
        let taken = lock(&partition.ledger).floor;
        Self { partition, shared, taken, versions: Default::default() }
    }

    /// Waits out every outage that leaves the stream as it was.
    pub async fn run(mut self, loads: Sender<Load<Tag>>) -> Result<()> {
        let mut arrived = None;
        loop {
            let site = &self.partition.site;
            let read = match self.attach(arrived.take()).await {
                Ok(mut pull) => {
                    let read = self.read(&mut pull, &loads).await;
                    arrived = Some(pull.delivered);
                    read
                }
                Err(_) if site.is_replaced().await.unwrap_or(false) => {
                    return Err(Error::Outage("the stream was deleted".into()));
                }
                Err(error) => Err(error),
            };
            match read {
                Err(Error::Outage(why) | Error::Refused(_, why)) => {
                    tracing::debug!("partition {}: {why}", self.partition.names.number);
                    *lock(&self.shared.unreadable) = Some(why);
                    sleep(PAUSE).await;
                }
                ended => return ended,
            }
        }
    }

    /// `arrived` is the count of deliveries that are all in loads.
    async fn attach(&self, arrived: Option<u64>) -> Result<Pull> {
        let Partition { site, names, ledger, .. } = &*self.partition;
        let count = |info: &Value| info["delivered"]["consumer_seq"].as_u64().unwrap_or(0);
        if site.is_replaced().await? {
            return Err(Error::Outage("the stream was deleted".into()));
        }
        if let Some(info) = names.consumer_info(site).await? {
            let is_idle = info["num_ack_pending"] == 0 && info["config"]["ack_policy"] == "all";
            // A new leader may have used the same counts for other messages.
            let is_whole = arrived == Some(count(&info))
                && info["delivered"]["stream_seq"].as_u64() <= Some(self.taken);
            if is_idle || is_whole {
                return Pull::new(&site.nats, &names.consumer, count(&info)).await;
            }
            site.nats.call(&format!("CONSUMER.DELETE.{}", names.consumer), Value::Null).await?;
        }
        lock(ledger).forget_deliveries();
        let config = json!({
            "durable_name": names.durable, "filter_subject": names.subject,
            "deliver_policy": "by_start_sequence", "opt_start_seq": lock(ledger).floor + 1,
            "ack_policy": "all", "ack_wait": self.partition.deadline().as_nanos() as u64,
            "max_ack_pending": MOST_UNACKNOWLEDGED,
        });
        let request = json!({ "stream_name": site.stream.name, "config": config });
        site.nats.call(&format!("CONSUMER.DURABLE.CREATE.{}", names.consumer), request).await?;
        Pull::new(&site.nats, &names.consumer, 0).await
    }

    async fn read(&mut self, pull: &mut Pull, loads: &Sender<Load<Tag>>) -> Result<()> {
        let (partition, shared) = (Arc::clone(&self.partition), Arc::clone(&self.shared));
        let most = shared.served.at_a_time(BATCH);
        loop {
            if shared.until_empty
                && pull.backlog == 0
                && partition.site.next(&partition.names.subject, self.taken).await?.is_none()
            {
                return Ok(());
            }
            let (pulled, mut messages) = (pull.next(most).await?, Vec::new());
            *lock(&shared.unreadable) = None;
            partition.backlog.store(pull.backlog, Relaxed);
            let mut last = self.taken;
            for (message, subject) in pulled {
                lock(&partition.ledger).note_delivery(message.position, subject);
                if message.position > last {
                    last = message.position;
                    messages.push(message);
                }
            }
            if messages.is_empty() {
                partition.is_due.notify_one();
                continue;
            }
            let mut load = self.load(messages, last).await;
            load.is_last = pull.backlog == 0;
            lock(&partition.ledger).open(last);
            self.taken = last;
            if loads.send(load).await.is_err() {
                return Ok(());
            }
        }
    }

    async fn load(&mut self, mut messages: Vec<Message>, last: u64) -> Load<Tag> {
        let token = &self.shared.token;
        messages.retain(|it| it.replay.as_ref().is_none_or(|(_, own)| own == token));
        let mut passages = Vec::with_capacity(messages.len());
        for message in &messages {
            let sequence = self.partition.site.sequence(message.position);
            let mut passage = message.passage(sequence, &self.shared.served);
            while self.drop_if_superseded(message, &mut passage).await.is_err() {
                sleep(PAUSE).await;
            }
            passages.push(passage);
        }
        let is_suspect = messages.first().is_some_and(|it| self.partition.is_suspect(it.position));
        let payloads = messages.into_iter().map(|message| message.payload).collect();
        let tag = Tag { partition: Arc::clone(&self.partition), last, payloads };
        Load { tag, passages, is_suspect, is_last: false, taken_at: crate::now() }
    }

    /// A later version may have come between the check before a replay and the replay itself.
    async fn drop_if_superseded(&mut self, message: &Message, passage: &mut Passage) -> Result<()> {
        let Some((checked, _)) = message.replay else { return Ok(()) };
        let Partition { site, names, .. } = &*self.partition;
        if !(self.versions.0..=self.versions.1).contains(&checked) {
            self.versions = (checked, checked, HashMap::new());
        }
        let (_, end, versions) = &mut self.versions;
        while *end < message.position
            && let Some(next) = site.next(&names.subject, *end).await?
        {
            *end = next.position;
            versions.extend(next.version_of(self.shared.served.id_field()).map(|id| (id, *end)));
        }
        if versions.get(&passage.record.id).is_some_and(|last| *last > checked) {
            (passage.is_left_out, passage.end) = (true, End::Discarded);
        }
        Ok(())
    }
}
