//! What each stage has done so far.

use std::time::Duration;

use weirline::ComponentDescription;

use super::step::{OnError, StageSpec};

/// How many documents a stage has seen, by what it did to them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StageCounts {
    /// The stage's id.
    pub id: String,
    /// The stage's kind.
    pub kind: String,
    /// Those that reached it and met its `when`.
    pub ran: u64,
    /// Those that it edited, or made children of.
    pub changed: u64,
    /// Those left alone because its `from` was missing.
    pub missing: u64,
    /// Those that it discarded, also through `on_error: discard`.
    pub discarded: u64,
    /// Those rejected because it failed.
    pub failed: u64,
    /// Those on which it failed, and which went on through `on_error: skip`.
    pub skipped: u64,
    /// Its time on all threads together, once it has run with [timing](DocumentPipeline::start_timing).
    pub time: Option<Duration>,
}

impl StageCounts {
    /// Adds up the stage's steps, of which it has one in each segment that holds it.
    pub(super) fn of<'a>(
        stage: &StageSpec,
        steps: impl Iterator<Item = &'a ComponentDescription>,
    ) -> Self {
        let mut sum = Self { id: stage.id.clone(), kind: stage.kind.clone(), ..Self::default() };
        for step in steps {
            let made = |result: &str| step.results.get(result).copied().unwrap_or(0);
            sum.ran += step.counts.total;
            sum.changed += made("Edits") + made("Children");
            sum.missing += made("Missing");
            sum.discarded += made("Discarded");
            sum.failed += step.counts.failure.saturating_sub(made("Recovered"));
            sum.skipped += if stage.on_error == OnError::Skip { made("Recovered") } else { 0 };
            if let Some(timing) = step.counts.timing {
                *sum.time.get_or_insert_default() += Duration::from_secs_f64(timing.total);
            }
        }
        sum
    }
}
