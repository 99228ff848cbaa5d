//! Times things in turns, because only ratios from one run mean anything on a noisy machine.

use std::time::{Duration, Instant};

const ROUNDS: usize = 15;
const ROUND: Duration = Duration::from_millis(20);

/// Something that does its work the given number of times.
pub type Contender<'a> = &'a dyn Fn(u64);

/// Calls `work` with the numbers up to a count.
pub fn repeated<T>(work: impl Fn(u64) -> T) -> impl Fn(u64) {
    move |times| (0..times).for_each(|n| drop(std::hint::black_box(work(std::hint::black_box(n)))))
}

fn time(contender: Contender<'_>, times: u64) -> Duration {
    // The allocator puts off part of a large run's clean-up. This charges it to the one at fault.
    contender(1);
    let start = Instant::now();
    contender(times);
    start.elapsed()
}

/// The median nanoseconds that each contender takes for its work once.
pub fn in_turns<const N: usize>(contenders: [Contender<'_>; N]) -> [f64; N] {
    let counts = contenders.map(|contender| {
        let mut counts = (0..40).map(|power| 1 << power);
        counts.find(|&times| time(contender, times) >= ROUND).unwrap_or(1)
    });
    let mut rounds = [[0.0; ROUNDS]; N];
    for round in 0..ROUNDS {
        for ((contender, times), taken) in contenders.iter().zip(counts).zip(&mut rounds) {
            taken[round] = time(contender, times).as_nanos() as f64 / times as f64;
        }
    }
    rounds.map(|mut taken| {
        taken.sort_by(f64::total_cmp);
        taken[ROUNDS / 2]
    })
}

/// Prints a figure beside its baseline, and whether it is within `most` times that.
pub fn report(name: &str, nanos: f64, baseline: f64, most: Option<f64>) {
    let ratio = nanos / baseline;
    let verdict = match most {
        Some(most) if ratio <= most => format!("meets the target of {most:.2}x"),
        Some(most) => format!("MISSES the target of {most:.2}x"),
        None => String::new(),
    };
    println!("{name:<52} {nanos:>8.1} ns {ratio:>6.2}x  {verdict}");
}
