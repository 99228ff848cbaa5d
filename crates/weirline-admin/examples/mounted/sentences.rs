//! Counts the distinct and the blacklisted words of a sentence.

use std::collections::HashSet;

use weirline::prelude::*;

pub fn sentence(number: usize) -> &'static str {
    match number % 2 {
        0 => "This is a relatively short and mostly meaningless sentence.",
        _ => "This is a much longer sentence that should go through the blacklist unscathed.",
    }
}

struct Tokens(Vec<String>);

#[derive(Debug)]
pub struct Matches {
    distinct: usize,
    blacklisted: usize,
}

#[step]
fn tokenizer(#[input] sentence: &str) -> Tokens {
    let words = sentence.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    Tokens(words.map(str::to_lowercase).collect())
}

struct Matcher {
    blacklist: HashSet<&'static str>,
}

#[step]
impl Matcher {
    fn run(&self, tokens: &Tokens) -> Matches {
        let distinct = HashSet::from_iter(tokens.0.iter().map(String::as_str));
        let blacklisted = distinct.intersection(&self.blacklist).count();
        Matches { distinct: distinct.len(), blacklisted }
    }
}

#[sink]
fn logger(matches: &Matches) {
    tracing::debug!(matches.distinct, matches.blacklisted, "counted a sentence");
}

pub fn pipeline() -> weirline::Result<Pipeline<&'static str>> {
    Pipeline::builder("sentences")
        .step(tokenizer)
        .step(Matcher { blacklist: ["mostly", "relatively"].into() })
        .sink(logger)
        .build()
}
