//! Memory under a slow background sink. A process of its own, because it reads that process's size.
#![cfg(target_os = "linux")]

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use weirline::prelude::*;

fn peak_kilobytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

#[test]
fn a_million_runs_into_a_slow_sink_hold_memory_flat() -> weirline::Result<()> {
    const RUNS: u64 = 1_000_000;
    const QUEUE: u64 = 1024;
    let [queued, sunk] = [0, 0].map(|count| Arc::new(AtomicU64::new(count)));
    let (ahead, done) = (queued.clone(), sunk.clone());
    // It ends a call only once hundreds wait behind it, so there is always a backlog.
    let slow = sink_fn!(move |#[input] run: &u64, _: &Vec<u8>| {
        while ahead.load(SeqCst) < RUNS.min(run + QUEUE / 2) {
            std::thread::yield_now();
        }
        done.fetch_add(1, SeqCst);
    });
    let pipeline = Pipeline::builder("slow")
        .step(step_fn!(|| vec![1_u8; 1024]))
        .sink(slow.background())
        .background_threads(1)
        .uid_generator(|_| Uid::from(0))
        .build()?;
    let mut early = 0;
    for run in 0..RUNS {
        pipeline.run(run)?;
        assert!(queued.fetch_add(1, SeqCst) + 1 - sunk.load(SeqCst) <= QUEUE);
        if run == RUNS / 100 {
            early = peak_kilobytes();
        }
    }
    pipeline.close(Duration::from_secs(60)).into_result()?;
    assert_eq!(sunk.load(SeqCst), RUNS);
    let late = peak_kilobytes();
    println!("peak after 10,000 runs: {early} kB; after 1,000,000: {late} kB");
    assert!(late < early + 4096, "grew from {early} kB to {late} kB");
    Ok(())
}
