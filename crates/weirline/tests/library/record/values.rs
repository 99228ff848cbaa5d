//! The values and the lineage in a record.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use weirline::AnyPipeline;
use weirline::prelude::*;
use weirline::record::Shown;

use super::newest;
use crate::support::*;

fn values(pipeline: &AnyPipeline) -> Vec<Option<String>> {
    newest(pipeline).results.iter().map(|result| result.value.clone()).collect()
}

#[test]
fn only_the_types_of_the_latest_opt_in_are_shown() -> Outcome {
    let pipeline = plain().step(one).step(tenfold).build()?;
    pipeline.record_runs(Shown::default().with::<A>());
    pipeline.run(())?;
    assert_eq!(values(&pipeline), [Some("A(1)".into()), None]);
    pipeline.record_runs(Shown::default().with_text::<B>(|b| format!("{} in all", b.0)));
    pipeline.run(())?;
    assert_eq!(values(&pipeline), [None, Some("10 in all".into())]);
    assert_eq!(newest(&pipeline).input, None);
    Ok(())
}

#[test]
fn a_long_value_is_cut_without_being_formatted_to_its_end() -> Outcome {
    static WRITTEN: AtomicUsize = AtomicUsize::new(0);
    struct Long;
    impl fmt::Debug for Long {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            (0..1_000_000)
                .try_for_each(|_| f.write_str("é").map(|()| _ = WRITTEN.fetch_add(1, Relaxed)))
        }
    }
    let pipeline = plain().step(step_fn!(|| Long)).step(one).build()?;
    pipeline.record_runs(Shown::default().with::<Long>().with_text::<A>(|_| "é".repeat(2_000)));
    pipeline.run(())?;
    assert_eq!(values(&pipeline), [Some("é".repeat(1_999) + "…"), Some("é".repeat(2_000))]);
    assert_eq!(WRITTEN.load(Relaxed), 2_000);
    Ok(())
}

#[test]
fn a_formatter_that_panics_costs_only_its_value() -> Outcome {
    let pipeline = plain().step(one).step(tenfold).build()?;
    pipeline.record_runs(Shown::default().with_text::<A>(|_| panic!("no text")).with::<B>());
    pipeline.run(())?;
    assert_eq!(values(&pipeline), [None, Some("B(10)".into())]);
    Ok(())
}

#[test]
fn a_record_keeps_no_value_or_error_alive() -> Outcome {
    #[derive(Debug)]
    struct Holding(Arc<()>);
    impl fmt::Display for Holding {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "one of {}", Arc::strong_count(&self.0))
        }
    }
    impl std::error::Error for Holding {}

    let failing = step_fn!(|#[input] held: &Arc<()>| Err::<B, _>(Holding(held.clone())));
    let pipeline = Pipeline::<Arc<()>>::builder("p")
        .step(one)
        .step(failing.wrap(Retry::times(1)).optional())
        .clock(&weirline::ManualClock::new())
        .build()?;
    pipeline.record_runs(Shown::default().with::<A>().with::<Arc<()>>());
    let held = Arc::new(());
    assert_eq!(pipeline.run(held.clone())?.take::<A>()?, A(1));
    assert_eq!((Arc::strong_count(&held), pipeline.recent_runs().len()), (1, 1));
    Ok(())
}

#[test]
fn results_have_the_lineage_of_the_output_back_into_earlier_runs() -> Outcome {
    let first = plain().step(step_fn!(|| "never read")).step(one).build()?.run(())?;
    let pipeline = plain().step(step_fn!(|#[latest] a: &A| B(a.0))).build()?;
    pipeline.record_runs(Shown::default());
    let output = pipeline.run_with((), Context::new().inherit(first))?;
    let origins = Vec::from_iter(newest(&pipeline).results.iter().map(|r| r.origin.clone()));
    assert_eq!(origins.len(), 2);
    assert_eq!(origins, output.lineage().results);
    Ok(())
}
