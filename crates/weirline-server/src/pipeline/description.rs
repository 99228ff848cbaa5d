//! A pipeline as the admin page draws it.

use std::time::{Duration, Instant};

use weirline::{Counts, Description};

use super::Pipeline;
use crate::lock;
use crate::store::Result;

/// How often, and from how many documents, a version learns the fields of its stages.
const PAUSE: Duration = Duration::from_secs(5);
const SAMPLE: usize = 40;

impl Pipeline {
    /// Of the documents that have finished.
    pub async fn counts(&self) -> Result<Counts> {
        let (stored, mut counts) = (self.core.store.counts(self.number).await?, Counts::default());
        counts.success = stored.of("delivered") + stored.of("discarded");
        counts.failure = stored.of("dead");
        counts.total = counts.success + counts.failure;
        counts.timing = self.newest().served.timing();
        Ok(counts)
    }

    /// Of its newest version. It parses lineage, so it is not for an async thread.
    pub async fn description(&self) -> Result<Description> {
        let newest = self.newest();
        if self.is_sample_due() {
            let sample = self.core.store.recent_lineage(self.number, SAMPLE).await?;
            let own = sample.iter().filter(|(version, _)| *version == newest.number);
            own.for_each(|(_, lineage)| newest.served.learn_from(lineage));
        }
        let mut description = newest.served.describe();
        description.counts = self.counts().await?;
        Ok(description)
    }

    fn is_sample_due(&self) -> bool {
        let mut sampled_at = lock(&self.sampled_at);
        sampled_at.take_if(|at| at.elapsed() >= PAUSE);
        let is_due = sampled_at.is_none();
        sampled_at.get_or_insert_with(Instant::now);
        is_due
    }
}
