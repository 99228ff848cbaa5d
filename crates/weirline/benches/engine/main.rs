//! `cargo bench -p weirline --features prometheus [-- NAME]`. Lineage is on in all of them, as it
//! is in every run.

mod by_hand;
mod measure;
mod threads;
mod wrappers;

use std::collections::HashSet;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use by_hand::Value;
use measure::{in_turns, repeated, report};
use weirline::Metrics;
use weirline::prelude::*;
use weirline::record::Shown;

#[step]
fn first(#[input] input: &u64) -> Value<1> {
    Value(input + 1)
}

#[step]
fn link<const FROM: usize, const TO: usize>(from: &Value<FROM>) -> Value<TO> {
    Value(from.0 + 1)
}

fn chain10_pipeline() -> Pipeline<u64> {
    let pipeline = Pipeline::builder("chain10")
        .step(first)
        .step(link::<1, 2>.with_id("2"))
        .step(link::<2, 3>.with_id("3"))
        .step(link::<3, 4>.with_id("4"))
        .step(link::<4, 5>.with_id("5"))
        .step(link::<5, 6>.with_id("6"))
        .step(link::<6, 7>.with_id("7"))
        .step(link::<7, 8>.with_id("8"))
        .step(link::<8, 9>.with_id("9"))
        .step(link::<9, 10>.with_id("10"))
        .sink(sink_fn!(|last: &Value<10>| _ = black_box(last.0)))
        .build()
        .unwrap();
    let output = pipeline.run(5).unwrap();
    assert_eq!(output.get::<Value<10>>().unwrap().0, 15);
    assert_eq!(output.lineage_of::<Value<10>>().results.len(), 10);
    pipeline
}

fn chain10() {
    let (counted, timed) = (chain10_pipeline(), chain10_pipeline());
    let metrics = Metrics::new().with(&timed).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let asynchronous = |times| {
        runtime.block_on(async {
            for n in 0..times {
                black_box(counted.run_async(black_box(n)).await.unwrap());
            }
        });
    };
    let [by_hand, counts, timings, asynchronous] = in_turns([
        &repeated(by_hand::chain10()),
        &repeated(|n| counted.run(n).unwrap()),
        &repeated(|n| timed.run(n).unwrap()),
        &asynchronous,
    ]);
    assert!(metrics.text().contains("pipeline_step_run_seconds_bucket"));
    report("chain10, by hand", by_hand, by_hand, None);
    report("chain10, counts", counts, by_hand, Some(1.0));
    report("chain10, timings and Prometheus metrics", timings, by_hand, Some(1.5));
    report("chain10, counts, run_async", asynchronous, by_hand, None);
}

struct Tokens(Vec<String>);

struct Matches {
    distinct: usize,
    blacklisted: usize,
}

fn tokenize(sentence: &str) -> Tokens {
    let words = sentence.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    Tokens(words.map(str::to_lowercase).collect())
}

fn find(blacklist: &HashSet<&str>, tokens: &Tokens) -> Matches {
    let distinct: HashSet<&str> = tokens.0.iter().map(String::as_str).collect();
    let blacklisted = distinct.iter().filter(|token| blacklist.contains(*token)).count();
    Matches { distinct: distinct.len(), blacklisted }
}

fn count(matches: &Matches) {
    static SEEN: AtomicUsize = AtomicUsize::new(0);
    SEEN.fetch_add(black_box(matches.distinct + matches.blacklisted), Relaxed);
}

fn sentences() {
    let sentence = |n: u64| match n % 2 {
        0 => "This is a relatively short and mostly meaningless sentence.",
        _ => "This is a much longer sentence that should go through the blacklist unscathed.",
    };
    let blacklist = HashSet::from(["mostly", "relatively"]);
    let [pipeline, timed, recorded] = [(); 3].map(|()| {
        let blacklist = blacklist.clone();
        Pipeline::builder("sentences")
            .step(step_fn!(|#[input] sentence: &str| tokenize(sentence)))
            .step(step_fn!(move |tokens: &Tokens| find(&blacklist, tokens)))
            .sink(sink_fn!(|matches: &Matches| count(matches)))
            .build()
            .unwrap()
    });
    let _metrics = [&timed, &recorded].map(|pipeline| Metrics::new().with(pipeline).unwrap());
    recorded.record_runs(Shown::default().with::<&str>());
    let [direct, piped, with_metrics, with_records] = in_turns([
        &repeated(|n| count(&find(&blacklist, &tokenize(sentence(n))))),
        &repeated(|n| pipeline.run(sentence(n)).unwrap()),
        &repeated(|n| timed.run(sentence(n)).unwrap()),
        &repeated(|n| recorded.run(sentence(n)).unwrap()),
    ]);
    assert!(recorded.recent_runs().len() >= 50);
    report("sentences, direct calls", direct, direct, None);
    report("sentences", piped, direct, Some(1.3));
    report("sentences, metrics", with_metrics, with_metrics, None);
    report("sentences, metrics and recorded runs", with_records, with_metrics, Some(1.1));
}

struct Item(u64);

impl Indexable for Item {
    fn uid(&self) -> Uid {
        self.0.into()
    }
}

fn fanout_pipeline() -> Pipeline<u64> {
    Pipeline::builder("fanout")
        .initializer(initializer_fn!(|#[input] count: &u64| Vec::from_iter((0..*count).map(Item))))
        .index_many(|items: &Vec<Item>| items)
        .step(step_fn!(|#[object] item: &Item| Value::<1>(item.0)))
        .step(link::<1, 2>.with_id("2"))
        .step(link::<2, 3>.with_id("3"))
        .step(link::<3, 4>.with_id("4"))
        .step(link::<4, 5>.with_id("5"))
        .build()
        .unwrap()
}

fn fanout() {
    let pipeline = fanout_pipeline();
    assert_eq!(pipeline.run(100).unwrap().results().of(7).get::<Value<5>>().unwrap().0, 11);
    let sizes = [100, 10_000, 1_000_000];
    let pipeline = &pipeline;
    let runs = sizes.map(|objects| repeated(move |_| pipeline.run(objects).unwrap()));
    let nanos = in_turns([&runs[0], &runs[1], &runs[2]]);
    for (objects, run) in sizes.into_iter().zip(nanos) {
        let name = format!("fanout, {objects} objects, for one object and step");
        report(&name, run / (objects * 5) as f64, nanos[0] / 500.0, Some(2.0));
    }
}

fn large_record() {
    let (timed, recorded) = (fanout_pipeline(), fanout_pipeline());
    timed.start_timing();
    recorded.record_runs(Shown::default());
    let [plain, kept] = in_turns([
        &repeated(|_| timed.run(1_000_000).unwrap()),
        &repeated(|_| recorded.run(1_000_000).unwrap()),
    ]);
    assert_eq!(recorded.recent_runs()[0].calls.len(), 500);
    report("large_record, 1,000,000 objects, timed", plain / 5e6, plain / 5e6, None);
    report("large_record, the same recorded", kept / 5e6, plain / 5e6, Some(1.1));
}

fn main() {
    let wanted = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let benchmarks: [(&str, fn()); _] = [
        ("chain10", chain10),
        ("sentences", sentences),
        ("fanout", fanout),
        ("large_record", large_record),
        ("wrappers", wrappers::idle),
        ("threads", threads::two),
    ];
    for (name, benchmark) in benchmarks {
        if wanted.as_ref().is_none_or(|wanted| name.contains(wanted)) {
            benchmark();
        }
    }
}
