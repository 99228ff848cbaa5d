//! The partitions of this process, as the queue of a runner.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use futures_util::future::try_join_all;
use tokio::runtime::Handle;
use tokio::sync::mpsc::Receiver;
use weirline_client::wire::Stats;
use weirline_documents::jetstream::Outgoing;
use weirline_documents::serve::{End, Load, Queue, Served};

use super::letter::bury;
use super::partition::Partition;
use super::site::Site;
use super::{PAUSE, Result};
use crate::lock;

/// How far another process may get in the stream before this one learns that its claim has lapsed.
const HEADROOM: u64 = 10_000_000;

/// What lasts as long as the process.
pub(super) struct Shared {
    pub served: Arc<Served>,
    /// The pipeline's name in subjects.
    pub token: String,
    pub until_empty: bool,
    pub stats: Mutex<Stats>,
    /// Why NATS cannot be used, while it cannot.
    pub unreadable: Mutex<Option<String>>,
}

pub(super) struct Tag {
    pub partition: Arc<Partition>,
    /// The position of the load's last message.
    pub last: u64,
    /// Of each passage.
    pub payloads: Vec<Bytes>,
}

pub(super) struct Feed {
    pub shared: Arc<Shared>,
    pub site: Site,
    pub partitions: Vec<Arc<Partition>>,
    pub loads: Mutex<Receiver<Load<Tag>>>,
    pub runtime: Handle,
    /// The spell is to end without waiting for anything.
    pub is_over: AtomicBool,
}

impl Feed {
    /// Tries until it succeeds or the spell is over.
    fn insist<T>(&self, call: impl AsyncFn() -> Result<T>) -> Option<T> {
        while !self.has_lapsed() {
            match self.runtime.block_on(call()) {
                Ok(result) => return Some(result),
                Err(why) => *lock(&self.shared.unreadable) = Some(why.to_string()),
            }
            std::thread::sleep(PAUSE);
        }
        None
    }

    fn suspect_subject(&self, sequence: i64) -> String {
        format!("{}.suspect.{}.{sequence}", self.site.claims(), self.shared.token)
    }
}

impl Queue for Feed {
    type Tag = Tag;

    fn take(&self) -> Option<Load<Tag>> {
        let mut loads = lock(&self.loads);
        let mut load = loads.blocking_recv()?;
        load.is_last &= loads.is_empty();
        lock(&self.shared.stats).pending += load.passages.len() as u64;
        Some(load)
    }

    fn settle(&self, loads: Vec<Load<Tag>>) {
        for Load { tag, passages, is_suspect, .. } in loads {
            let all = passages.iter().zip(&tag.payloads);
            let dead = Vec::from_iter(all.filter(|(it, _)| matches!(it.end, End::Dead { .. })));
            for some in dead.chunks(32) {
                let bury_all = async || {
                    let each = some.iter().map(|it| bury(&self.shared, &tag.partition, it.0, it.1));
                    try_join_all(each).await
                };
                if self.insist(bury_all).is_none() {
                    return;
                }
            }
            lock(&tag.partition.ledger).settle(tag.last);
            tag.partition.is_due.notify_one();
            dead.iter().filter(|_| is_suspect).for_each(|(it, _)| self.clear(it.sequence));
            let delivered = passages.iter().filter(|it| matches!(it.end, End::Delivered)).count();
            let mut stats = lock(&self.shared.stats);
            stats.pending = stats.pending.saturating_sub(passages.len() as u64);
            stats.delivered += delivered as u64;
            stats.dead += dead.len() as u64;
            stats.discarded += (passages.len() - delivered - dead.len()) as u64;
        }
    }

    fn highest_sequence(&self, load: &Load<Tag>) -> i64 {
        self.site.sequence(self.site.stream.last.max(load.tag.last).saturating_add(HEADROOM))
    }

    fn has_lapsed(&self) -> bool {
        if self.partitions.iter().any(|partition| partition.has_lapsed()) {
            self.is_over.store(true, Relaxed);
        }
        self.is_over.load(Relaxed)
    }

    /// A message has no files.
    fn read_file(&self, _: i64, _: i64) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn suspect(&self, sequence: i64) -> u32 {
        let subject = self.suspect_subject(sequence);
        let read = self.insist(async || self.site.read::<u32>(&subject).await);
        let runs = read.flatten().map_or(0, |(_, runs)| runs);
        let raised = Outgoing::new(subject, runs.saturating_add(1).to_string());
        self.insist(async || self.site.nats.publish(raised.clone()).await);
        runs
    }

    fn clear(&self, sequence: i64) {
        self.insist(async || self.site.erase(&self.suspect_subject(sequence)).await);
    }
}
