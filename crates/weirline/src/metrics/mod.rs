//! Counts and timings. Each thread writes a shard of its own, and a reader adds the shards up.

mod meter;
#[cfg(feature = "prometheus")]
pub(crate) mod prometheus;

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::atomic::{
    AtomicBool, AtomicU64,
    Ordering::{Acquire, Relaxed, Release},
};
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::fast::RandomState;
use thread_local::ThreadLocal;

pub(crate) use self::meter::{Meter, Stopwatch};
use crate::build::plan::{Node, Plan};
use crate::time::lock;
use crate::{ErrorKind, Tags};

/// The row that counts whole runs. A component's row is its index plus one.
pub(crate) const RUN: usize = 0;

/// The upper bounds of the histogram's buckets in microseconds. One more bucket has no bound.
pub(crate) const BOUNDS: [u64; 22] = [
    1,
    5,
    25,
    100,
    250,
    500,
    1_000,
    2_500,
    5_000,
    10_000,
    25_000,
    50_000,
    100_000,
    250_000,
    500_000,
    1_000_000,
    2_500_000,
    5_000_000,
    10_000_000,
    30_000_000,
    60_000_000,
    300_000_000,
];

/// The counts of one component, or of whole runs.
#[derive(Clone, Default)]
#[repr(C)]
pub(crate) struct Row<N = u64> {
    // First, so that a quick call touches one cache line.
    pub success: N,
    pub nanos: N,
    pub buckets: [N; BOUNDS.len() + 1],
    pub errors: [N; ErrorKind::ALL.len()],
}

impl Row {
    pub fn failure(&self) -> u64 {
        self.errors.iter().sum()
    }

    fn add(&mut self, shard: &Row<Count>) {
        self.success += shard.success.get();
        self.nanos = self.nanos.wrapping_add(shard.nanos.get());
        let sums = self.buckets.iter_mut().chain(&mut self.errors);
        sums.zip(shard.buckets.iter().chain(&shard.errors)).for_each(|(sum, n)| *sum += n.get());
    }
}

/// A number that one thread writes and any may read, so adding needs no locked instruction.
#[derive(Default)]
struct Count(AtomicU64);

impl Count {
    #[inline]
    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    fn add(&self, n: u64) {
        self.0.store(self.get().wrapping_add(n), Relaxed);
    }
}

/// Keeps what one thread writes off the cache lines of whatever was allocated next to it.
#[derive(Default)]
#[repr(align(128))]
struct Apart<T>(T);

const COUNTS_APART: usize = 16;

struct Shard {
    rows: Box<[Apart<Row<Count>>]>,
    results: Box<[Apart<[Count; COUNTS_APART]>]>,
}

/// The counts of the runs with one set of tags.
pub(crate) struct Series {
    pub tags: Tags,
    shards: ThreadLocal<Shard>,
}

/// The sums of some series.
pub(crate) struct Totals {
    pub rows: Vec<Row>,
    /// By the plan's products.
    pub results: Vec<u64>,
}

impl Totals {
    /// How many results a step made, by the name of their type.
    pub fn results_of(&self, plan: &Plan, node: &Node) -> BTreeMap<String, u64> {
        let mut counts = BTreeMap::new();
        for product in node.products.clone() {
            let name = plan.products[product].type_name.to_string();
            *counts.entry(name).or_default() += self.results[product];
        }
        counts
    }
}

/// The counts of one pipeline.
pub(crate) struct Counters {
    rows: usize,
    products: usize,
    clock: OnceLock<quanta::Clock>,
    untagged: Arc<Series>,
    overflow: Arc<Series>,
    /// An open-addressed table that only grows, so that finding a series writes nothing.
    tagged: Box<[OnceLock<Arc<Series>>]>,
    hasher: RandomState,
    places_left: Mutex<usize>,
    overflowed: AtomicBool,
}

impl Counters {
    pub fn new(components: usize, products: usize, most_tag_sets: Option<usize>) -> Self {
        Self {
            rows: components + 1,
            products,
            clock: OnceLock::new(),
            untagged: Series::new(Tags::new()),
            overflow: Series::new(Tags::new().with("overflow", "true")),
            tagged: (0..most_tag_sets.map_or(0, |most| most * 2 + 1))
                .map(|_| OnceLock::new())
                .collect(),
            hasher: RandomState::default(),
            places_left: most_tag_sets.unwrap_or(0).into(),
            overflowed: false.into(),
        }
    }

    pub fn start_timing(&self) {
        self.clock.get_or_init(quanta::Clock::new);
    }

    #[inline]
    fn shard<'a>(&self, series: &'a Series) -> &'a Shard {
        series.shards.get_or(|| Shard {
            rows: (0..self.rows).map(|_| Apart::default()).collect(),
            results: (0..self.products.div_ceil(COUNTS_APART)).map(|_| Apart::default()).collect(),
        })
    }

    pub fn series_for(&self, tags: &Tags, pipeline: &str) -> &Arc<Series> {
        if tags.is_empty() {
            return &self.untagged;
        }
        let start = self.hasher.hash_one(tags) as usize % self.tagged.len();
        let find = || {
            let mut cells = self.tagged[start..].iter().chain(&self.tagged[..start]);
            cells.find(|cell| cell.get().is_none_or(|series| series.tags == *tags))
        };
        // Read before the search: once it is set, the table is complete.
        let full = self.overflowed.load(Acquire);
        match find().and_then(OnceLock::get) {
            Some(series) => return series,
            None if full => return &self.overflow,
            None => {}
        }
        let mut places_left = lock(&self.places_left);
        if let Some(cell) = find().filter(|cell| cell.get().is_some() || *places_left > 0) {
            return cell.get_or_init(|| {
                *places_left -= 1;
                Series::new(tags.clone())
            });
        }
        if !self.overflowed.swap(true, Release) {
            tracing::warn!(
                target: "weirline",
                pipeline,
                "the tag resolver gave more than {} sets of tags; further ones are counted under \
                 overflow=\"true\". Use tags with fewer values, or raise `most_tag_sets`",
                self.tagged.len() / 2
            );
        }
        &self.overflow
    }

    pub fn all_series(&self) -> impl Iterator<Item = &Series> {
        let overflow = self.overflowed.load(Relaxed).then_some(&self.overflow);
        let tagged = self.tagged.iter().filter_map(OnceLock::get);
        [&self.untagged].into_iter().chain(tagged).chain(overflow).map(|series| &**series)
    }

    pub fn totals<'a>(&self, series: impl IntoIterator<Item = &'a Series>) -> Totals {
        let (mut rows, mut results) = (vec![Row::default(); self.rows], vec![0; self.products]);
        for shard in series.into_iter().flat_map(|series| &series.shards) {
            rows.iter_mut().zip(&shard.rows).for_each(|(sum, row)| sum.add(&row.0));
            results
                .iter_mut()
                .zip(shard.results.iter().flat_map(|counts| &counts.0))
                .for_each(|(sum, n)| *sum += n.get());
        }
        Totals { rows, results }
    }
}

impl Series {
    fn new(tags: Tags) -> Arc<Self> {
        Arc::new(Self { tags, shards: ThreadLocal::new() })
    }
}
