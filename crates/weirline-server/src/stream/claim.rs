//! Who has a partition. A claim is one message, which is only replaced by one who has read it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::site::Site;
use super::{Error, PAUSE, Result};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Claim {
    /// The process, unless it has let go.
    pub holder: Option<String>,
    /// Tells which stream of that name the positions are of.
    pub epoch: i64,
    /// All up to this position is settled. It outlasts the consumer, which is made anew at times.
    pub floor: u64,
    /// How many holders in a row have died before they had settled all up to `held_to`.
    pub deaths: u32,
    pub held_to: u64,
}

/// Where a partition's claim and consumer are.
pub(super) struct Names {
    pub number: u32,
    pub subject: String,
    pub claim: String,
    pub durable: String,
    /// `STREAM.DURABLE`.
    pub consumer: String,
}

impl Names {
    pub fn new(site: &Site, token: &str, number: u32) -> Self {
        let (durable, claim) =
            (format!("{token}-{number}"), format!("{}.claim.{token}.{number}", site.claims()));
        let consumer = format!("{}.{durable}", site.stream.name);
        Self { number, subject: site.stream.subject(number), claim, durable, consumer }
    }

    pub async fn consumer_info(&self, site: &Site) -> Result<Option<Value>> {
        let info = site.nats.call(&format!("CONSUMER.INFO.{}", self.consumer), Value::Null).await;
        Error::allow(Error::NO_CONSUMER, info)
    }

    /// Waits until no other process can be at work on it. Gives the revision to replace, and with what.
    pub async fn wait_for(&self, site: &Site, me: &str, lease: Duration) -> Result<(u64, Claim)> {
        let (revision, old) = site.read::<Claim>(&self.claim).await?.unwrap_or_default();
        let has_died = old.holder.as_ref().is_some_and(|holder| holder != me);
        let seen_at = Instant::now();
        while has_died && seen_at.elapsed() < lease {
            sleep(PAUSE).await;
            match site.read::<Claim>(&self.claim).await? {
                Some((same, _)) if same == revision => {}
                Some((_, Claim { holder: Some(holder), .. })) => return Err(self.taken(&holder)),
                _ => return Err(Error::Outage("another process has just let go".into())),
            }
        }
        let is_current = old.epoch == site.epoch && old.floor <= site.stream.last;
        let old = if is_current { old } else { Claim::default() };
        let info = self.consumer_info(site).await?.unwrap_or_default();
        let position = |key: &str| info[key]["stream_seq"].as_u64().unwrap_or(0);
        let floor = old.floor.max(position("ack_floor"));
        let mut claim = Claim { holder: Some(me.into()), epoch: site.epoch, floor, ..old };
        if floor >= claim.held_to {
            claim.deaths = 0;
        }
        if has_died && info["num_ack_pending"].as_u64() > Some(0) {
            claim.deaths = claim.deaths.saturating_add(1);
            claim.held_to = claim.held_to.max(position("delivered"));
        }
        Ok((revision, claim))
    }

    pub fn taken(&self, holder: &str) -> Error {
        Error::Fatal(format!(
            "another process ({holder}) runs this pipeline on partition {}; give each process its \
             own with --partitions",
            self.number
        ))
    }
}
