//! Publishes documents by id, so that neither a retry nor a lost reply changes their order.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use uuid::Uuid;
use weirline_client::wire::{Receipt, RefusedLine};
use weirline_documents::jetstream::{Connection, Outgoing, Stream, partition_of};
use weirline_documents::{Action, Document, FieldPath};

use super::message::own_id;
use super::{Address, Error, PAUSE, Result};

const MOST_IN_FLIGHT: usize = 1000;

/// Sends documents to a stream, which it creates if that is missing.
pub struct Sender {
    nats: Connection,
    stream: Stream,
    id_field: FieldPath,
    patience: Duration,
}

impl Sender {
    /// Connects. Here and later, an outage is waited out for as long as `patience`.
    ///
    /// # Errors
    /// If it lasts longer, or the stream has other partitions than `address` says.
    pub async fn open(address: &Address, id_field: FieldPath, patience: Duration) -> Result<Self> {
        let nats = retrying(patience, async || Connection::open(address).await).await?;
        let found = retrying(patience, async || nats.stream().await).await;
        let stream = match Error::allow(Error::NO_STREAM, found)? {
            Some(stream) => stream,
            None => {
                tracing::warn!("creating {address}, which nothing reads yet");
                retrying(patience, async || nats.ensure_stream().await).await?
            }
        };
        Ok(Self { nats, stream, id_field, patience })
    }

    /// The stream's name.
    pub fn name(&self) -> &str {
        &self.stream.name
    }

    /// Returns once the stream has them. The receipt numbers them from 1.
    ///
    /// # Errors
    /// If an outage lasts too long. The stream may then have some of them.
    pub async fn send(&self, documents: &[&Document], action: Action) -> Result<Receipt> {
        let (mut receipt, mut ids, mut wave) = (Receipt::default(), HashSet::new(), Vec::new());
        for (line, document) in (1..).zip(documents) {
            let (key, id) = (Uuid::now_v7().to_string(), own_id(document, &self.id_field));
            let fault = match id {
                _ if !document.attachments().is_empty() => Some("a stream carries no files"),
                None if action == Action::Delete => Some("a delete needs an id; see --id-field"),
                _ => None,
            };
            if let Some(cause) = fault {
                receipt.refused.push(RefusedLine { line, cause: cause.into() });
                continue;
            }
            let id = id.unwrap_or_else(|| key.clone());
            // A version leaves only when the stream has the one before it.
            if ids.contains(&id) || wave.len() >= MOST_IN_FLIGHT {
                self.publish(std::mem::take(&mut wave), &mut receipt).await?;
                ids.clear();
            }
            let place = (&self.stream, partition_of(&id, self.stream.partitions));
            let message = Outgoing::document(place, &id, action, document.as_str().to_owned());
            wave.push((line, message.once(key)));
            ids.insert(id);
        }
        self.publish(wave, &mut receipt).await?;
        Ok(receipt)
    }

    async fn publish(&self, wave: Vec<(u64, Outgoing)>, receipt: &mut Receipt) -> Result<()> {
        let each = wave.iter().map(|(_, message)| {
            retrying(self.patience, async || self.nats.publish(message.clone()).await)
        });
        for (result, (line, _)) in join_all(each).await.into_iter().zip(&wave) {
            match result {
                Ok(_) => receipt.accepted += 1,
                Err(Error::Refused(_, cause)) => {
                    receipt.refused.push(RefusedLine { line: *line, cause });
                }
                Err(other) => return Err(other),
            }
        }
        Ok(())
    }
}

async fn retrying<T>(patience: Duration, call: impl AsyncFn() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match call().await {
            Err(Error::Outage(_)) if started.elapsed() < patience => {
                tokio::time::sleep(PAUSE).await
            }
            Err(Error::Outage(why)) => {
                let seconds = patience.as_secs();
                return Err(Error::Outage(format!(
                    "gave up after {seconds} s (--retry-for): {why}"
                )));
            }
            ended => return ended,
        }
    }
}
