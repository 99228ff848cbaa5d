//! What all pipelines of a server share, and its upkeep.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use weirline_documents::{Allowance, Registry};

use crate::Settings;
use crate::store::Store;

/// How often leases are checked.
const TICK: Duration = Duration::from_millis(100);

pub(crate) struct Core {
    pub store: Store,
    pub settings: Settings,
    pub registry: Registry,
    pub allowance: Allowance,
    /// True once the server has been told to stop.
    pub stopping: watch::Sender<bool>,
}

impl Core {
    /// Ends once the server has been told to stop.
    pub async fn stopped(&self) {
        let _ = self.stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }

    /// Takes back lapsed leases and the work of silent servers, and removes old documents, for ever.
    /// What fails is tried again.
    pub async fn keep_house(self: Arc<Self>) {
        for tick in 0u64.. {
            while let Ok(true) = self.store.lapse().await {}
            if tick % 5 == 0 && self.store.takeover().is_some() {
                let _ = self.store.release_runners_before(None).await;
            }
            while tick % 20 == 0 && self.store.expire().await.unwrap_or(false) {}
            tokio::time::sleep(TICK).await;
        }
    }
}
