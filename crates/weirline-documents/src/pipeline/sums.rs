//! The engine's descriptions of all segments, added up.
//!
//! A description has no histogram, so the percentiles of several segments are only estimates.

use weirline::{ComponentDescription, Timing};

use super::DocumentPipeline;

impl DocumentPipeline {
    /// One for each stage, with its counts and wrappers over the segments that hold it.
    pub(crate) fn steps(&self) -> Vec<ComponentDescription> {
        let segments = Vec::from_iter(self.segments().map(|segment| segment.describe()));
        let steps = self.stages.iter().map(|stage| {
            let all = Vec::from_iter(segments.iter().filter_map(|it| it.component(&stage.spec.id)));
            let mut sum = all.first().copied().cloned().unwrap_or_default();
            all.iter().skip(1).for_each(|step| add(&mut sum, step));
            let timings = || all.iter().filter_map(|step| step.counts.timing);
            sum.counts.timing = shared_by(timings(), timings().map(timed).sum());
            sum
        });
        steps.collect()
    }

    /// The time that one document, with its children, spends in all segments.
    pub(crate) fn timing(&self) -> Option<Timing> {
        let timings = Vec::from_iter(self.segments().map(|it| it.describe().counts.timing));
        // After a restart, more documents may have left a station than have started.
        let legs = timings.iter().take(1).chain(&timings[1 + self.for_children.len()..]);
        let documents = legs.flatten().copied().map(timed).fold(0.0, f64::max);
        shared_by(timings.into_iter().flatten(), documents)
    }
}

fn add(sum: &mut ComponentDescription, step: &ComponentDescription) {
    sum.counts.total += step.counts.total;
    sum.counts.success += step.counts.success;
    sum.counts.failure += step.counts.failure;
    for (kind, count) in &step.counts.errors {
        *sum.counts.errors.entry(kind).or_default() += count;
    }
    for (result, count) in &step.results {
        *sum.results.entry(result.clone()).or_default() += count;
    }
    for (own, wrapper) in sum.wrappers.iter_mut().zip(&step.wrappers) {
        for (event, count) in &wrapper.events {
            *own.events.entry(event).or_default() += count;
        }
    }
}

fn timed(timing: Timing) -> f64 {
    if timing.mean > 0.0 { (timing.total / timing.mean).round() } else { 0.0 }
}

/// What falls to each of `count` calls or documents.
fn shared_by(timings: impl Iterator<Item = Timing>, count: f64) -> Option<Timing> {
    (count > 0.0).then(|| {
        let mut sum = Timing::default();
        for timing in timings {
            let share = timed(timing) / count;
            sum.total += timing.total;
            sum.p50 += timing.p50 * share;
            sum.p95 += timing.p95 * share;
            sum.p99 += timing.p99 * share;
        }
        sum.mean = sum.total / count;
        sum
    })
}
