//! Mutated input for each parser of our own. A test is seeded and quick, unless it is given time:
//!
//! ```sh
//! WEIRLINE_FUZZ_SECONDS=600 cargo test --workspace --all-features --test serve fuzz:: -- --nocapture
//! ```

mod hydra;
mod models;
mod parsers;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

const QUICK_CASES: u32 = 500;
const MOST_BYTES: usize = 4096;
const MOST_KEPT: usize = 2000;

/// What tends to break any parser.
const TROUBLE: &str = "\" \\ \0 \n \r \t é 東 😀 \u{FEFF} \u{2028} - 0 -1 1e999 99999999999999999999 \
                       4294967296 { } [ ] ( ) , : . null true \\u \\ud800 \\u0000";

/// Calls `check`, which says whether the input was valid. Valid ones are mutated further.
fn fuzz(seeds: &[&str], words: &str, mut check: impl FnMut(&[u8]) -> bool) {
    let seconds = std::env::var("WEIRLINE_FUZZ_SECONDS").ok().map(|it| it.parse().unwrap());
    let end = seconds.map(|it| Instant::now() + Duration::from_secs(it));
    let mut dice = if end.is_some() { Rng::new() } else { Rng::with_seed(1) };
    let words = Vec::from_iter(words.split(' ').chain(TROUBLE.split(' ')).chain([" "]));
    let mut kept = Vec::from_iter(seeds.iter().map(|seed| seed.as_bytes().to_vec()));
    let (mut cases, mut valid) = (0, 0);
    while end.map_or(cases < QUICK_CASES, |end| Instant::now() < end) {
        let among = if dice.bool() { seeds.len() } else { kept.len() };
        let mut input = kept[dice.usize(..among)].clone();
        for _ in 0..dice.usize(1..4) {
            mutate(&mut input, &kept, &words, &mut dice);
        }
        let is_valid = catch_unwind(AssertUnwindSafe(|| check(&input)))
            .unwrap_or_else(|_| panic!("on the input b\"{}\"", input.escape_ascii()));
        (cases, valid) = (cases + 1, valid + u32::from(is_valid));
        if is_valid {
            kept.push(input);
        }
        if kept.len() > MOST_KEPT {
            kept.swap_remove(dice.usize(seeds.len()..kept.len()));
        }
    }
    println!("{}: {cases} cases, {valid} valid", std::thread::current().name().unwrap());
    assert!(valid > 0 && valid < cases, "the mutations reach only one side of the parser");
}

fn fuzz_text(seeds: &[&str], words: &str, mut check: impl FnMut(&str) -> bool) {
    fuzz(seeds, words, |input| check(&String::from_utf8_lossy(input)));
}

fn mutate(input: &mut Vec<u8>, others: &[Vec<u8>], words: &[&str], dice: &mut Rng) {
    let part = |bytes: &[u8], dice: &mut Rng| {
        let start = dice.usize(..=bytes.len());
        start..bytes.len().min(start + dice.usize(..12))
    };
    let old = part(input, dice);
    let new = match dice.u8(..8) {
        0 => Vec::new(),
        1 => vec![dice.u8(..)],
        2 => input[old.clone()].repeat(dice.usize(2..300)),
        3 => {
            let other = &others[dice.usize(..others.len())];
            other[part(other, dice)].to_vec()
        }
        _ => words[dice.usize(..words.len())].into(),
    };
    input.splice(if dice.bool() { old } else { old.start..old.start }, new);
    input.truncate(MOST_BYTES);
}
