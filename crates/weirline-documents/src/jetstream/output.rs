//! The `jetstream` output.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use super::{Address, Connection, Error, Outgoing, Stream, partition_of};
use crate::delivery::{Attempt, Batching, Failure, Item, Output, Service, Verdict};
use crate::lock::lock;
use crate::pipeline::IdFields;

pub(super) struct Target {
    pub address: Address,
    pub retry_for: Duration,
}

impl Service for Target {
    fn name(&self) -> String {
        self.address.to_string()
    }

    fn batching(&self) -> Batching {
        let (wait, retry_for) = (Duration::from_millis(5), self.retry_for);
        Batching { items: 500, bytes: 2 << 20, wait, concurrency: 4, retry_for }
    }

    fn output(&self, pipeline: &str, _: &IdFields) -> Result<Arc<dyn Output>, String> {
        let (address, pipeline) = (self.address.clone(), pipeline.to_owned());
        let (opened, unconfirmed) = Default::default();
        Ok(Arc::new(Publisher { address, pipeline, opened, unconfirmed }))
    }
}

struct Publisher {
    address: Address,
    pipeline: String,
    opened: OnceCell<(Connection, Stream)>,
    /// By id, what stands in for the sequence number of a document from a file, so that its next
    /// attempt is known for a repeat. Only one version of an id is under way at a time.
    unconfirmed: Mutex<HashMap<String, i64>>,
}

impl Publisher {
    async fn opened(&self) -> Result<&(Connection, Stream), Failure> {
        let open = async || {
            let connection = Connection::open(&self.address).await?;
            connection.ensure_stream().await.map(|stream| (connection, stream))
        };
        self.opened.get_or_try_init(open).await.map_err(|error| match error {
            Error::Outage(why) => Failure::Outage(why),
            other => Failure::Fatal(other.to_string()),
        })
    }

    /// `twin` counts the children before it that have its id.
    fn key(&self, item: &Item, twin: u32) -> String {
        let version = item.fence.map_or_else(
            || *lock(&self.unconfirmed).entry(item.id.to_string()).or_insert(fastrand::i64(..)),
            |fence| fence.version,
        );
        let named = format!("{version} {twin} {:?} {}", self.pipeline, item.id);
        format!("{:x}", base16ct::HexDisplay(&Sha256::digest(named)[..16]))
    }
}

impl Output for Publisher {
    fn open(&self) -> Attempt<'_, ()> {
        Box::pin(async { self.opened().await.map(drop) })
    }

    fn send<'a>(&'a self, items: &'a [&'a Item]) -> Attempt<'a, Vec<Verdict>> {
        Box::pin(async move {
            let (connection, stream) = self.opened().await?;
            let mut twins = HashMap::new();
            let sent = Vec::from_iter(items.iter().map(|item| {
                let twin = *twins.entry(&item.id).and_modify(|it| *it += 1).or_insert(0);
                let family = item.parent.as_deref().unwrap_or(&item.id);
                let place = (stream, partition_of(family, stream.partitions));
                let message = Outgoing::document(place, &item.id, item.action, item.body.clone());
                connection.publish(message.once(self.key(item, twin)))
            }));
            let mut verdicts = Vec::new();
            for result in join_all(sent).await {
                verdicts.push(match result {
                    Ok(_) => Verdict::Accepted,
                    // All are sent again, and the stream drops those that it has.
                    Err(Error::Outage(why)) => return Err(Failure::Outage(why)),
                    Err(other) => Verdict::Refused(other.to_string()),
                });
            }
            let mut unconfirmed = lock(&self.unconfirmed);
            items.iter().for_each(|item| _ = unconfirmed.remove(item.id.as_str()));
            Ok(verdicts)
        })
    }
}
