//! Whether threads that share a pipeline slow each other down.

use std::thread;

use weirline::Metrics;

use crate::measure::{in_turns, repeated};

const TARGET: f64 = 1.7;

pub fn two() {
    let pipeline = crate::chain10_pipeline();
    let metrics = Metrics::new().with(&pipeline).unwrap();
    let runs = &repeated(|n| pipeline.run(n).unwrap());
    // Each thread does all the runs, so perfect scaling takes the same time as one thread.
    let on = |threads| {
        move |times| {
            thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(move || runs(times))))
        }
    };
    let [one, two] = in_turns([&on(1), &on(2)]);
    assert!(metrics.text().contains("pipeline_step_run_seconds_bucket"));
    let gain = 2.0 * one / two;
    let verdict = if gain >= TARGET { "meets" } else { "MISSES" };
    println!("{:<52} {one:>8.1} ns   1.00x", "threads, chain10 with metrics on one");
    println!(
        "{:<52} {:>8.1} ns {gain:>6.2}x  the runs; {verdict} the target of {TARGET:.2}x",
        "threads, chain10 with metrics on two",
        two / 2.0
    );
}
