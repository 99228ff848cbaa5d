//! Random pipelines with typed arguments end the same with overlap as without.

use fastrand::Rng;
use serde_json::{Value as Json, json};
use weirline::prelude::*;
use weirline::{Error, Result};

use crate::overlap::{Gauge, wait};
use crate::support::*;

struct V<const N: usize>(u64);

/// What a step does follows from its seed and all that it read, so a wrong read shows.
#[derive(Clone)]
struct Behaviour {
    seed: u64,
    delays: u64,
    gauge: Gauge,
}

impl Behaviour {
    async fn make<const N: usize>(
        &self,
        item: &Item,
        read: impl IntoIterator<Item = u64>,
    ) -> Result<Many<V<N>>> {
        let seed = read
            .into_iter()
            .fold(self.seed ^ u64::from(item.0), |seed, read| Rng::with_seed(seed ^ read).u64(..));
        let _inside = self.gauge.enter();
        wait(Rng::with_seed(seed ^ self.delays).u64(..50)).await;
        let mut rng = Rng::with_seed(seed);
        match rng.u8(..30) {
            0 => Err(Error::new(format!("error {seed}"))),
            roll => Ok((0..[0, 2].get(usize::from(roll) - 1).copied().unwrap_or(1))
                .map(|_| V(rng.u64(..)))
                .collect()),
        }
    }
}

fn typed<const FROM: usize, const TO: usize>(rng: &mut Rng, b: Behaviour) -> Step {
    let step = match rng.u8(..9) {
        0 | 1 => step_fn!(async move |#[object] item: &Item| b.make::<TO>(item, []).await),
        2 => step_fn!(async move |#[object] item: &Item, from: &V<FROM>| b
            .make::<TO>(item, [from.0])
            .await),
        3 => step_fn!(async move |#[object] item: &Item,
                                  from: Option<&V<FROM>>,
                                  own: Option<&V<TO>>| {
            b.make::<TO>(item, [from.map_or(0, |v| v.0), own.map_or(0, |v| v.0)]).await
        }),
        4 => step_fn!(async move |#[object] item: &Item, #[latest] each: Vec<&V<FROM>>| {
            b.make::<TO>(item, Vec::from_iter(each.iter().map(|v| v.0))).await
        }),
        5 => step_fn!(async move |#[object] item: &Item,
                                  #[latest]
                                  #[named("x")]
                                  x: Option<&V<FROM>>| {
            b.make::<TO>(item, x.map(|v| v.0)).await
        }),
        6 => step_fn!(async move |#[object] item: &Item, all: Results<'_>| b
            .make::<TO>(item, [all.len() as u64])
            .await),
        7 => step_fn!(move |from: Option<&V<FROM>>| V::<TO>(b.seed ^ from.map_or(0, |v| v.0))),
        _ => step_fn!(async move |#[object] item: &Item| b.make::<TO>(item, []).await)
            .when(|call| call.results().get::<V<FROM>>().is_none_or(|v| v.0 % 2 == 0)),
    };
    match rng.u8(..12) {
        0 => step.named("x"),
        1 => step.pinned(),
        2 | 3 => step.optional(),
        4 | 5 => step.fallback(|_, call| V::<TO>(call.results().across_objects().len() as u64)),
        6 => step.evaluator(|batch, _| {
            use Strategy::*;
            let strategies = [Skip, DiscardAndContinue, DiscardAndContinue, Stop, Abort, Exit];
            batch
                .get::<V<TO>>()
                .and_then(|v| strategies.get(v.0 as usize % 16).copied())
                .unwrap_or(Continue)
        }),
        _ => step,
    }
}

fn pipeline(seed: u64, delays: u64, limit: Option<usize>, gauge: &Gauge) -> Pipeline<()> {
    let mut rng = Rng::with_seed(seed);
    let items = rng.u32(1..5);
    let mut builder = plain()
        .index_owned(move |(): &()| (0..items).map(Item).collect())
        .step(step_fn!(|| (V::<0>(1), V::<1>(2), V::<2>(3))))
        .on_error(|failure| {
            let seen = failure.output().map(observe);
            Err(failure.into_error().context(json!(seen)))
        });
    let kinds = [
        typed::<0, 0>,
        typed::<0, 1>,
        typed::<0, 2>,
        typed::<1, 0>,
        typed::<1, 2>,
        typed::<2, 0>,
        typed::<2, 1>,
    ];
    for number in 1..rng.usize(3..10) {
        let behaviour = Behaviour { seed: rng.u64(..), delays, gauge: gauge.clone() };
        let step = kinds[rng.usize(..kinds.len())](&mut rng, behaviour);
        builder = builder.step(if rng.u8(..10) == 0 {
            step.after(format!("step_{number}"))
        } else {
            step
        });
    }
    let builder = builder.uid_generator(|_| Uid::from("run"));
    limit.into_iter().fold(builder, weirline::Builder::overlap).build().unwrap()
}

fn observe(output: &Output) -> Json {
    let value = |stored: weirline::Stored<'_>| {
        (stored.get::<V<0>>().map(|v| v.0))
            .or(stored.get::<V<1>>().map(|v| v.0))
            .or(stored.get::<V<2>>().map(|v| v.0))
    };
    let values = Vec::from_iter(output.results().latest().iter().map(value));
    let failures = Vec::from_iter(output.failures().iter().map(Error::to_string));
    json!({"values": values, "lineage": output.lineage(), "failures": failures})
}

/// Two runs, of which the second inherits from the first.
async fn runs(pipeline: &Pipeline<()>) -> Json {
    let (mut seen, mut context) = (Vec::new(), Context::new());
    for _ in 0..2 {
        match pipeline.run_async_with((), std::mem::take(&mut context)).await {
            Ok(output) => {
                seen.push(observe(&output));
                context = context.inherit(output);
            }
            Err(error) => seen.push(json!(error.to_string())),
        }
    }
    let counts =
        pipeline.describe().steps.into_iter().map(|step| json!([step.counts, step.results]));
    json!({"runs": seen, "counts": Vec::from_iter(counts)})
}

#[tokio::test(start_paused = true)]
async fn overlap_changes_nothing_but_the_time() {
    const SEEDS: u64 = 500;
    let (mut overlapped, mut failed) = (0, 0);
    for seed in 0..SEEDS {
        let alone = Gauge::default();
        let expected = runs(&pipeline(seed, 0, None, &alone)).await;
        assert!(alone.peak() <= 1);
        failed += u64::from(expected["runs"][0].is_string());
        for (delays, limit) in [(1, 2), (2, 16)] {
            let gauge = Gauge::default();
            assert_eq!(
                runs(&pipeline(seed, delays, Some(limit), &gauge)).await,
                expected,
                "seed {seed}"
            );
            assert!(gauge.peak() <= limit && gauge.now() == 0, "seed {seed}");
            overlapped += u64::from(limit == 16 && gauge.peak() > 1);
        }
    }
    assert!(overlapped > SEEDS * 3 / 4, "calls overlapped in only {overlapped} pipelines");
    assert!((SEEDS / 10..SEEDS / 2).contains(&failed), "{failed} pipelines failed");
}
