//! The counts as Prometheus text.

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, prometheus_text};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge};
use prometheus_client::registry::Registry;
use weirline_client::wire::Stats;
use weirline_documents::StageCounts;

pub(crate) fn reply(all: Vec<(Stats, Vec<StageCounts>)>) -> impl IntoResponse {
    let (mut registry, mut text) = (Registry::default(), String::new());
    registry.register_collector(Box::new(Scrape(all)));
    // Writing to a string cannot fail.
    let _ = prometheus_text::encode(&mut text, &registry);
    ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text)
}

#[derive(Debug)]
struct Scrape(Vec<(Stats, Vec<StageCounts>)>);

/// A pipeline's series of one metric, each with its labels.
type Series<'a> = Vec<(Vec<(&'static str, &'a str)>, f64)>;
type Metric = (
    &'static str,
    &'static str,
    MetricType,
    for<'a> fn(&'a Stats, &'a [StageCounts]) -> Series<'a>,
);

fn one(value: u64) -> Series<'static> {
    vec![(Vec::new(), value as f64)]
}

const METRICS: [Metric; 12] = [
    ("documents_received", "Documents that were accepted", Counter, |it, _| one(it.received)),
    ("documents_delivered", "Documents that every output accepted", Counter, |it, _| {
        one(it.delivered)
    }),
    ("documents_discarded", "Documents that were dropped on purpose", Counter, |it, _| {
        one(it.discarded)
    }),
    ("documents_dead", "Dead letters", Gauge, |it, _| one(it.dead)),
    ("documents_pending", "Documents that have not finished", Gauge, |it, _| one(it.pending)),
    ("pipeline_version", "The version on which documents start", Gauge, |it, _| {
        one(it.version.into())
    }),
    ("pipeline_paused", "1 while it is paused", Gauge, |it, _| one(it.paused.into())),
    ("pipeline_problem", "1 while this server cannot deliver", Gauge, |it, _| {
        one(it.problem.is_some().into())
    }),
    ("stage_waiting", "Documents at a remote or pool stage", Gauge, |it, _| {
        it.stages.iter().map(|it| (vec![("stage", &*it.stage)], it.waiting as f64)).collect()
    }),
    ("stage_leased", "Documents that workers have", Gauge, |it, _| {
        it.stages.iter().map(|it| (vec![("stage", &*it.stage)], it.leased as f64)).collect()
    }),
    (
        "stage_runs",
        "Documents that a stage of the newest version ran on in this process",
        Counter,
        |_, stages| {
            let outcomes = stages.iter().flat_map(|it| {
                let failed = it.failed + it.skipped;
                [("success", it.ran.saturating_sub(failed)), ("failure", failed)]
                    .map(|(outcome, count)| (it, outcome, count))
            });
            outcomes
                .map(|(it, outcome, count)| {
                    (vec![("stage", &*it.id), ("outcome", outcome)], count as f64)
                })
                .collect()
        },
    ),
    ("stage_seconds", "The time of those runs", Counter, |_, stages| {
        stages
            .iter()
            .map(|it| (vec![("stage", &*it.id)], it.time.unwrap_or_default().as_secs_f64()))
            .collect()
    }),
];

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder<'_>) -> std::fmt::Result {
        for (name, help, kind, series) in METRICS {
            let name = format!("weirline_{name}");
            let mut metric = out.encode_descriptor(&name, help, None, kind)?;
            for (stats, stages) in &self.0 {
                for (mut labels, value) in series(stats, stages) {
                    labels.insert(0, ("pipeline", &stats.name));
                    let mut sample = metric.encode_family(&labels)?;
                    match kind {
                        Counter => sample
                            .encode_counter::<prometheus_client::encoding::NoLabelSet, _, u64>(
                                &value, None,
                            )?,
                        _ => sample.encode_gauge(&value)?,
                    }
                }
            }
        }
        Ok(())
    }
}
