//! Counts the distinct and the blacklisted words of sentences: two steps and a sink.

use std::collections::HashSet;

use weirline::prelude::*;

pub(crate) const SENTENCES: [&str; 2] = [
    "This is a relatively short and mostly meaningless sentence.",
    "This is a much longer sentence that should go through the blacklist unscathed.",
];

struct Tokens(Vec<String>);

#[derive(Debug, PartialEq)]
pub(crate) struct Matches {
    pub(crate) distinct: usize,
    pub(crate) blacklisted: usize,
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
    println!("{} distinct words, {} blacklisted", matches.distinct, matches.blacklisted);
}

pub(crate) fn steps() -> weirline::Builder<&'static str> {
    Pipeline::builder("sentences")
        .step(tokenizer)
        .step(Matcher { blacklist: ["mostly", "relatively"].into() })
}

fn main() -> weirline::Result<()> {
    let pipeline = steps().sink(logger).build()?;
    for sentence in SENTENCES {
        println!("{}\n", pipeline.run(sentence)?.lineage_of::<Matches>());
    }
    Ok(())
}

#[test]
fn counts_the_words() -> weirline::Result<()> {
    let pipeline = steps().sink(logger).build()?;
    let matches = |sentence| pipeline.run(sentence)?.take::<Matches>();
    assert_eq!(matches(SENTENCES[0])?, Matches { distinct: 9, blacklisted: 2 });
    assert_eq!(matches(SENTENCES[1])?, Matches { distinct: 13, blacklisted: 0 });
    Ok(())
}
