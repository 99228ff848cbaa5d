//! The library's example, with a sink that does not print.

#[allow(dead_code, reason = "it is also a program")]
#[path = "../../../weirline/examples/sentences.rs"]
mod example;

pub(crate) use example::Matches;
use weirline::prelude::*;

pub fn sentence(number: usize) -> &'static str {
    example::SENTENCES[number % 2]
}

#[sink]
fn logger(matches: &Matches) {
    tracing::debug!(matches.distinct, matches.blacklisted, "counted a sentence");
}

pub fn pipeline() -> weirline::Result<Pipeline<&'static str>> {
    example::steps().sink(logger).build()
}
