//! Converts amounts. When a step fails, a recovery pipeline goes on from the results so far.

use std::num::ParseIntError;

use weirline::prelude::*;

struct Amount(u64);

#[derive(Debug, PartialEq)]
struct Converted(u64);

#[step]
fn parse(#[input] text: &str) -> Result<Amount, ParseIntError> {
    text.parse().map(Amount)
}

#[step]
fn at_live_rate(_amount: &Amount) -> Result<Converted, &'static str> {
    Err("the rate service is down")
}

#[step]
fn at_stored_rate(#[latest] amount: &Amount, #[context("rate")] rate: &u64) -> Converted {
    Converted(amount.0 * rate)
}

fn pipeline() -> weirline::Result<Pipeline<&'static str>> {
    let offline = Pipeline::<&str>::builder("offline").step(at_stored_rate).build()?;
    Pipeline::builder("convert")
        .step(parse)
        .step(at_live_rate)
        .on_error(move |failure| match failure.error().component() {
            Some("at_live_rate") => failure.recover(&offline),
            _ => Err(failure.into_error()),
        })
        .build()
}

fn main() -> weirline::Result<()> {
    let pipeline = pipeline()?;
    for text in ["12", "twelve"] {
        match pipeline.run_with(text, Context::new().with("rate", 3_u64)) {
            Ok(output) => println!("{}\n{}", output.require::<Converted>()?.0, output.lineage()),
            Err(error) => println!("{error}"),
        }
    }
    Ok(())
}

#[test]
fn only_the_outage_is_recovered() -> weirline::Result<()> {
    let pipeline = pipeline()?;
    let run = |text| pipeline.run_with(text, Context::new().with("rate", 3_u64));
    assert_eq!(run("12")?.get(), Some(&Converted(36)));
    assert!(run("twelve").unwrap_err().downcast_ref::<ParseIntError>().is_some());
    Ok(())
}
