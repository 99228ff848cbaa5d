//! Results from earlier runs.

use weirline::prelude::*;

use crate::support::*;

#[step]
fn count(#[latest] before: Option<&A>) -> A {
    A(before.map_or(1, |before| before.0 + 1))
}

fn generations(pipeline: &Pipeline<()>, runs: u32) -> weirline::Result<Output> {
    let next = |output, _| pipeline.run_with((), Context::new().inherit(output));
    (1..runs).try_fold(pipeline.run(())?, next)
}

#[test]
fn latest_covers_other_pipelines_and_current_does_not() -> Outcome {
    #[step]
    fn reads(#[latest] a: &A, #[latest] each: Vec<&A>, #[object] view: Results) -> B {
        assert_eq!((each, view.get::<A>(), view.latest().get()), (vec![a], None, Some(a)));
        B(a.0)
    }
    let first = three_items().step(number).build()?.run(())?;
    let second = three_items().step(reads).build()?;
    let output = second.run_with((), Context::new().inherit(first.clone()))?;
    assert_eq!((all::<A>(&output), all(&output)), (vec![], vec![B(1), B(2), B(3)]));
    assert_eq!(first.results().latest().len(), 3);
    Ok(())
}

// Quadratic work would not end at this size, and recursion would overflow the stack.
#[test]
fn a_hundred_thousand_generations_are_read_traced_and_dropped() -> Outcome {
    let output = generations(&plain().step(count).build()?, 100_000)?;
    assert_eq!(all::<A>(&output), [A(100_000)]);
    assert_eq!(output.lineage_of::<A>().results.len(), 100_000);
    Ok(())
}

#[test]
fn so_are_those_of_a_pipeline_with_a_nested_one() -> Outcome {
    let inner = Pipeline::builder("inner").step(count).build()?;
    let lift = step_fn!(|inner: Results| inner.get::<Output>()?.get::<A>().cloned());
    let output = generations(&plain().step(inner).step(lift).build()?, 100_000)?;
    assert_eq!(all::<A>(&output), [A(100_000)]);
    let second = output.results().latest().all::<Output>().nth(1).unwrap();
    assert_eq!(second.get(), Some(&A(2)));
    Ok(())
}

#[test]
fn so_are_those_whose_outputs_are_still_shared() -> Outcome {
    let pipeline = Pipeline::builder("counter").step(count).build()?;
    let first = pipeline.run(())?;
    let mut output = first.clone();
    for _ in 1..20_000 {
        output = pipeline.run_with((), Context::new().inherit(output.clone()))?;
    }
    let all = Vec::from_iter(output.results().latest().all::<A>().map(|a| a.0));
    assert_eq!(all.len(), 20_000);
    assert!(all.windows(2).all(|pair| pair[1] == pair[0] + 1));
    assert_eq!(first.results().latest().len(), 1);
    Ok(())
}
