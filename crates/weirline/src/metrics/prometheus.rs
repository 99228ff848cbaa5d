//! The counts and timings of pipelines, for Prometheus.

use std::collections::BTreeMap;
use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::{BOUNDS, RUN, Row};
use crate::build::plan::{Node, Plan};
use crate::{AnyPipeline, Error, ErrorKind, Family, Result, Tags};

/// The metrics of some pipelines. It is a collector for a `prometheus-client` registry.
///
/// ```
/// # use weirline::{Metrics, Pipeline};
/// let pipeline = Pipeline::builder("demo").build()?;
/// let metrics = Metrics::new().with(&pipeline)?;
/// pipeline.run(())?;
/// assert!(metrics.text().contains(r#"pipeline_run_total{pipeline="demo"} 1"#));
/// # Ok::<(), weirline::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    pipelines: Vec<AnyPipeline>,
}

impl Metrics {
    /// The content type of [`text`](Self::text).
    pub const CONTENT_TYPE: &str = prometheus_text::CONTENT_TYPE;

    /// The metrics of no pipeline.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a pipeline and those inside it, and starts their timing.
    ///
    /// # Errors
    ///
    /// If another pipeline here has the same id, since their series could not be told apart.
    pub fn with(mut self, pipeline: &AnyPipeline) -> Result<Self> {
        match self.pipelines.iter().find(|other| other.id() == pipeline.id()) {
            Some(same) if std::ptr::eq(same.plan(), pipeline.plan()) => return Ok(self),
            Some(_) => {
                let id = pipeline.id();
                return Err(Error::wiring(format!("two pipelines have the id `{id}`; rename one")));
            }
            None => self.pipelines.push(pipeline.clone()),
        }
        pipeline.start_timing();
        pipeline.plan().inner_pipelines().try_fold(self, Self::with)
    }

    /// Adds these metrics to your own registry.
    pub fn register(&self, registry: &mut Registry) {
        registry.register_collector(Box::new(self.clone()));
    }

    /// The metrics as they stand, in Prometheus's text format, which every scraper reads.
    pub fn text(&self) -> String {
        let (mut registry, mut text) = (Registry::default(), String::new());
        self.register(&mut registry);
        // Writing to a string cannot fail.
        let _ = prometheus_text::encode(&mut text, &registry);
        text
    }
}

type Labels = Vec<(String, String)>;

enum Sample {
    Counter(u64),
    /// A gauge that is 1, and exists while its labels are true.
    State,
    Histogram(Box<Row>),
}

/// The samples by metric, because the format wants each metric's series together.
#[derive(Default)]
struct Samples(BTreeMap<String, Metric>);

/// A metric's help text and series.
type Metric = (&'static str, Vec<(Labels, Sample)>);

impl Samples {
    fn add(&mut self, name: String, help: &'static str, labels: Labels, sample: Sample) {
        self.0.entry(name).or_insert((help, Vec::new())).1.push((labels, sample));
    }

    fn add_plan(&mut self, plan: &Plan) {
        plan.nodes.iter().for_each(|node| self.add_wrappers(plan, node));
        for series in plan.metrics.all_series() {
            let totals = plan.metrics.totals([series]);
            let runs = &totals.rows[RUN];
            if series.tags.is_empty()
                && plan.tag_resolver.is_some()
                && runs.success + runs.failure() == 0
            {
                continue;
            }
            let labels = labels(&plan.id, &series.tags);
            self.add_row("pipeline_run", &labels, runs);
            for node in &plan.nodes {
                let phase = match node.family {
                    Family::Initializer => "initialization",
                    other => other.as_str(),
                };
                let labels = with(&labels, node.family.as_str(), &node.id);
                self.add_row(
                    &format!("pipeline_{phase}_run"),
                    &labels,
                    &totals.rows[node.index + 1],
                );
                for (name, count) in totals.results_of(plan, node) {
                    let (metric, labels) =
                        ("pipeline_step_run_result", with(&labels, "result", &name));
                    self.add(metric.into(), "Results, by type.", labels, Sample::Counter(count));
                }
            }
        }
    }

    fn add_wrappers(&mut self, plan: &Plan, node: &Node) {
        let component = with(&labels(&plan.id, &Tags::new()), "component", &node.id);
        let mut seen = BTreeMap::new();
        for wrapper in node.wrappers.iter().map(|wrapper| wrapper.describe()) {
            // Two of a kind would otherwise be one series given twice.
            let name = match seen.entry(wrapper.name.clone()).and_modify(|n| *n += 1).or_insert(1) {
                1 => wrapper.name,
                nth => format!("{}#{nth}", wrapper.name),
            };
            let labels = with(&component, "wrapper", &name);
            for (event, count) in wrapper.events {
                let (labels, count) = (with(&labels, "event", event), Sample::Counter(count));
                self.add("pipeline_wrapper_event".into(), "What wrappers did.", labels, count);
            }
            if let Some(state) = wrapper.state {
                let (help, labels) =
                    ("The state that a wrapper is in.", with(&labels, "state", state));
                self.add("pipeline_wrapper_state".into(), help, labels, Sample::State);
            }
        }
    }

    fn add_row(&mut self, name: &str, labels: &Labels, row: &Row) {
        let mut count = |suffix: &str, help, labels, count| {
            self.add(format!("{name}{suffix}"), help, labels, Sample::Counter(count));
        };
        count("", "How many ended.", labels.clone(), row.success + row.failure());
        count("_success", "How many succeeded.", labels.clone(), row.success);
        count("_failure", "How many failed.", labels.clone(), row.failure());
        for (kind, &errors) in ErrorKind::ALL.iter().zip(&row.errors).filter(|(_, n)| **n > 0) {
            count("_error", "Failures, by kind.", with(labels, "error", kind.as_str()), errors);
        }
        let timings = Sample::Histogram(Box::new(row.clone()));
        self.add(format!("{name}_seconds"), "How long they took.", labels.clone(), timings);
    }
}

fn with(labels: &Labels, key: &str, value: &str) -> Labels {
    labels.iter().cloned().chain([(key.into(), value.into())]).collect()
}

/// A tag's key is made a valid label that differs from every other, or the whole scrape would fail.
fn labels(pipeline: &str, tags: &Tags) -> Labels {
    const OURS: [&str; 7] = ["initializer", "step", "sink", "error", "result", "le", "quantile"];
    let mut labels = vec![("pipeline".to_owned(), pipeline.to_owned())];
    for (key, value) in tags.iter() {
        let mut key = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        while !key.starts_with(|c: char| c.is_ascii_alphabetic())
            || OURS.contains(&key.as_str())
            || labels.iter().any(|(other, _)| *other == key)
        {
            key.insert_str(0, "tag_");
        }
        labels.push((key, value.into()));
    }
    labels
}

impl Sample {
    fn metric_type(&self) -> MetricType {
        match self {
            Self::Counter(_) => MetricType::Counter,
            Self::State => MetricType::Gauge,
            Self::Histogram(_) => MetricType::Histogram,
        }
    }

    fn encode(&self, mut encoder: MetricEncoder<'_>) -> fmt::Result {
        match self {
            Self::Counter(count) => encoder.encode_counter::<NoLabelSet, _, u64>(count, None),
            Self::State => encoder.encode_gauge(&1_i64),
            Self::Histogram(row) => {
                let bounds =
                    BOUNDS.iter().map(|&micros| micros as f64 / 1e6).chain([f64::INFINITY]);
                let buckets = Vec::from_iter(bounds.zip(row.buckets));
                let (seconds, count) = (row.nanos as f64 / 1e9, row.buckets.iter().sum());
                encoder.encode_histogram::<NoLabelSet>(seconds, count, &buckets, None)
            }
        }
    }
}

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mut samples = Samples::default();
        self.pipelines.iter().for_each(|pipeline| samples.add_plan(pipeline.plan()));
        for (name, (help, series)) in &samples.0 {
            let Some((_, first)) = series.first() else { continue };
            let mut metric = encoder.encode_descriptor(name, help, None, first.metric_type())?;
            for (labels, sample) in series {
                sample.encode(metric.encode_family(labels)?)?;
            }
        }
        Ok(())
    }
}
