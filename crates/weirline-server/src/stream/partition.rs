//! A partition that this process has: keeps its claim, its deadlines and its acknowledgements.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::claim::{Claim, Names};
use super::ledger::Ledger;
use super::site::Site;
use super::{Error, PAUSE, Result};
use crate::lock;

/// After so many deaths in a row, the messages that were held run one at a time.
const SUSPECT_DEATHS: u32 = 2;

pub(super) struct Partition {
    pub site: Site,
    pub names: Names,
    pub ledger: Mutex<Ledger>,
    /// There may be something to acknowledge.
    pub is_due: Notify,
    /// How many messages wait in the stream.
    pub backlog: AtomicU64,
    lease: Duration,
    claim: Claim,
    /// The claim's revision, and when it was sent.
    renewed: Mutex<(u64, Instant)>,
}

impl Partition {
    pub async fn claim(
        site: Site,
        names: Names,
        (revision, claim): (u64, Claim),
        lease: Duration,
    ) -> Result<Self> {
        let sent_at = Instant::now();
        let revision = site.swap(&names.claim, revision, &claim).await?;
        let revision = revision.ok_or_else(|| {
            Error::Outage(format!("another process has just claimed partition {}", names.number))
        })?;
        let (ledger, renewed) = (Ledger::at(claim.floor).into(), (revision, sent_at).into());
        let (is_due, backlog) = Default::default();
        Ok(Self { site, names, ledger, is_due, backlog, lease, claim, renewed })
    }

    /// It says so a little before another process may take over.
    pub fn has_lapsed(&self) -> bool {
        lock(&self.renewed).1.elapsed() > self.lease * 4 / 5
    }

    pub fn is_suspect(&self, position: u64) -> bool {
        self.claim.deaths >= SUSPECT_DEATHS && position <= self.claim.held_to
    }

    /// How long the consumer waits for word of a message.
    pub fn deadline(&self) -> Duration {
        self.lease * 4
    }

    /// Runs until the claim has lapsed.
    pub async fn keep(&self) {
        let renew = async {
            while !self.has_lapsed() {
                sleep(self.lease / 6).await;
                let _ = timeout(self.lease / 2, self.write(self.claim.holder.clone())).await;
            }
        };
        let acknowledge = async {
            loop {
                self.is_due.notified().await;
                while self.acknowledge().await.is_none() {
                    sleep(PAUSE).await;
                }
            }
        };
        let extend = async {
            loop {
                sleep(self.lease).await;
                let subjects = lock(&self.ledger).unacknowledged();
                for subject in subjects {
                    let _ = self.site.nats.client().publish(subject, "+WPI".into()).await;
                }
            }
        };
        tokio::select! { () = renew => {}, () = acknowledge => {}, () = extend => {} }
    }

    /// Lets the next process start at once.
    pub async fn release(&self) -> Result<()> {
        self.acknowledge().await;
        self.write(None).await
    }

    async fn acknowledge(&self) -> Option<()> {
        let Some((position, subject)) = lock(&self.ledger).due() else { return Some(()) };
        self.site.nats.client().request(subject, "+ACK".into()).await.ok()?;
        lock(&self.ledger).acknowledged(position);
        Some(())
    }

    async fn write(&self, holder: Option<String>) -> Result<()> {
        let claim = Claim { holder, floor: lock(&self.ledger).floor, ..self.claim.clone() };
        let (mut revision, sent_at) = (lock(&self.renewed).0, Instant::now());
        loop {
            if let Some(revision) = self.site.swap(&self.names.claim, revision, &claim).await? {
                *lock(&self.renewed) = (revision, sent_at);
                return Ok(());
            }
            // The reply to an earlier renewal may have been lost.
            match self.site.read::<Claim>(&self.names.claim).await? {
                Some((own, found)) if found.holder == self.claim.holder && own != revision => {
                    revision = own;
                }
                _ => return Err(self.names.taken("unknown")),
            }
        }
    }
}
