//! A pipeline as data.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::build::plan::{Node, Plan};
use crate::component::signature::View;
use crate::metrics::{BOUNDS, RUN, Row, Totals};
use crate::wrapper::WrapperDescription;
use crate::{ErrorKind, Family};

/// A pipeline's components and modifiers, with their counts and timings so far.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Description {
    /// The pipeline's id.
    pub id: String,
    /// The type of its input.
    pub input: String,
    /// The types of its objects.
    pub objects: Vec<String>,
    /// Its initializer.
    pub initializer: Option<ComponentDescription>,
    /// Its steps.
    pub steps: Vec<ComponentDescription>,
    /// Its sinks.
    pub sinks: Vec<ComponentDescription>,
    /// How many error handlers the pipeline itself has.
    pub error_handlers: usize,
    /// How many calls of a run may overlap, if any may.
    pub overlap: Option<usize>,
    /// Its runs.
    pub counts: Counts,
}

/// One component of a [`Description`].
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ComponentDescription {
    /// Its id.
    pub id: String,
    /// The part that it plays.
    pub family: Family,
    /// Whether it is async.
    pub is_async: bool,
    /// The results that it asks for, by name.
    pub reads: Vec<String>,
    /// The steps whose results it can read.
    pub reads_from: Vec<String>,
    /// Whether it reads the input. Without an initializer, the payload and its objects count as that.
    pub reads_input: bool,
    /// Whether it reads what the initializer made: the payload, or an object in it.
    pub reads_payload: bool,
    /// The types that it makes.
    pub makes: Vec<String>,
    /// The name that it gives its results.
    pub name: Option<String>,
    /// Its conditions, in words.
    pub conditions: Vec<String>,
    /// Whether it is pinned.
    pub pinned: bool,
    /// Whether its failure lets the run go on.
    pub optional: bool,
    /// The steps that it was told to start after.
    pub after: Vec<String>,
    /// Whether it runs off the async threads.
    pub offloaded: bool,
    /// Whether it is a background sink.
    pub background: bool,
    /// Whether it has an evaluator.
    pub evaluator: bool,
    /// How many error handlers it has.
    pub error_handlers: usize,
    /// Its wrappers, innermost first.
    pub wrappers: Vec<WrapperDescription>,
    /// The pipeline that it runs, if it is one.
    pub pipeline: Option<Box<Description>>,
    /// Its calls.
    pub counts: Counts,
    /// How many results it made of each type, dropped ones too.
    pub results: BTreeMap<String, u64>,
}

/// How runs or calls ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// How many ended.
    pub total: u64,
    /// How many succeeded.
    pub success: u64,
    /// How many failed. A step, sink or run that a handler recovered has still failed.
    pub failure: u64,
    /// The failures, by [kind](ErrorKind::as_str).
    pub errors: BTreeMap<&'static str, u64>,
    /// How long they took, once any was [timed](crate::Builder::timed).
    pub timing: Option<Timing>,
}

/// Durations in seconds. The percentiles are estimates from a histogram.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Timing {
    /// The sum.
    pub total: f64,
    /// The mean.
    pub mean: f64,
    /// The median.
    pub p50: f64,
    /// The 95th percentile.
    pub p95: f64,
    /// The 99th percentile.
    pub p99: f64,
}

impl Description {
    pub(crate) fn of(plan: &Plan) -> Self {
        let totals = plan.metrics.totals(plan.metrics.all_series());
        let describe = |node| ComponentDescription::of(plan, node, &totals);
        Self {
            id: plan.id.to_string(),
            input: plan.input.to_string(),
            objects: plan.objects.iter().map(ToString::to_string).collect(),
            initializer: plan.initializer().map(describe),
            steps: plan.steps().iter().map(describe).collect(),
            sinks: plan.sinks().iter().map(describe).collect(),
            error_handlers: plan.handlers.len(),
            overlap: plan.overlap,
            counts: Counts::of(&totals.rows[RUN]),
        }
    }

    /// The component with this id.
    pub fn component(&self, id: &str) -> Option<&ComponentDescription> {
        self.initializer.iter().chain(&self.steps).chain(&self.sinks).find(|part| part.id == id)
    }
}

impl ComponentDescription {
    fn of(plan: &Plan, node: &Node, totals: &Totals) -> Self {
        let signature = &node.signature;
        let earlier = plan.steps().iter().filter(|step| step.index < node.index);
        let read_from = earlier.filter(|step| {
            signature.view != View::None || signature.reads.iter().any(|read| step.can_make(read))
        });
        let initialized = plan.initializer().is_some();
        Self {
            id: node.id.to_string(),
            family: node.family,
            is_async: signature.is_async,
            reads: (signature.reads.iter())
                .map(|read| read.name.map_or_else(|| read.ty.to_string(), String::from))
                .collect(),
            reads_from: read_from.map(|step| step.id.to_string()).collect(),
            reads_input: signature.input || (!initialized && signature.reads_payload()),
            reads_payload: initialized
                && node.family != Family::Initializer
                && signature.reads_payload(),
            makes: signature.makes.iter().map(ToString::to_string).collect(),
            name: node.name.as_deref().map(String::from),
            conditions: node.conditions.iter().map(|c| c.description.clone()).collect(),
            pinned: node.pinned,
            optional: node.optional,
            after: node.after_ids.iter().map(ToString::to_string).collect(),
            offloaded: node.offloaded,
            background: node.background,
            evaluator: node.evaluator.is_some(),
            error_handlers: node.handlers.len(),
            wrappers: node.wrappers.iter().map(|wrapper| wrapper.describe()).collect(),
            pipeline: node.nested.as_ref().map(|inner| Box::new(inner.describe())),
            counts: Counts::of(&totals.rows[node.index + 1]),
            results: totals.results_of(plan, node),
        }
    }
}

impl Counts {
    fn of(row: &Row) -> Self {
        let errors = ErrorKind::ALL.iter().map(|kind| kind.as_str()).zip(row.errors);
        Self {
            total: row.success + row.failure(),
            success: row.success,
            failure: row.failure(),
            errors: errors.filter(|(_, count)| *count > 0).collect(),
            timing: Timing::of(row),
        }
    }
}

impl Timing {
    fn of(row: &Row) -> Option<Self> {
        let (count, total) = (row.buckets.iter().sum::<u64>() as f64, row.nanos as f64 / 1e9);
        let percentile = |share: f64| {
            let (mut rank, mut lower) = (share * count, 0.0);
            for (&micros, &inside) in BOUNDS.iter().zip(&row.buckets) {
                let (upper, inside) = (micros as f64 / 1e6, inside as f64);
                if rank <= inside {
                    return (lower + (upper - lower) * rank / inside).min(total);
                }
                (rank, lower) = (rank - inside, upper);
            }
            lower
        };
        (count > 0.0).then(|| Self {
            total,
            mean: total / count,
            p50: percentile(0.5),
            p95: percentile(0.95),
            p99: percentile(0.99),
        })
    }
}
