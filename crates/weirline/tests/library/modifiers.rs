//! Conditions, strategies, wrappers, and which place sets a modifier.

use weirline::prelude::*;
use weirline::wrapper::{Reply, Wrapper, around};

use crate::support::*;

/// The objects with a result of the deciding step, of a later one and of a pinned one, and
/// whether the sink ran.
fn flow(deciding: Step) -> (String, bool) {
    let log = Log::default();
    let pipeline = three_items()
        .step(deciding.named("first"))
        .step(number.named("later"))
        .step(number.with_id("pinned").named("pinned").pinned())
        .sink(log.sink("ran"));
    let output = pipeline.build().unwrap().run(()).unwrap();
    let objects =
        |name| String::from_iter(output.results().named(name).all::<A>().map(|a| a.0.to_string()));
    (["first", "later", "pinned"].map(objects).join("|"), !log.lines().is_empty())
}

#[test]
fn each_strategy_steers_the_run() {
    for (strategy, objects, sinks) in [
        (Strategy::Continue, "123|123|123", true),
        (Strategy::Skip, "13|123|123", true),
        (Strategy::DiscardAndContinue, "123|13|123", true),
        (Strategy::Stop, "12||123", true),
        (Strategy::Abort, "12||", true),
        (Strategy::Exit, "12||", false),
    ] {
        let on_two = number.with_id("first").evaluator(move |batch, _| match batch.get() {
            Some(A(2)) => strategy,
            _ => Strategy::Continue,
        });
        assert_eq!(flow(on_two), (objects.into(), sinks), "{strategy:?}");

        let among_several = step_fn!(|#[object] item: &Item| match item.0 {
            2 => Batch::of(Interruption::new("two")).with(A(2)),
            other => Batch::of(A(other)),
        });
        let ready = among_several.makes::<A>().makes::<Interruption>();
        assert_eq!(flow(ready.evaluator(strategy.on_interruption())), (objects.into(), sinks));
    }
}

#[test]
fn conditions_choose_contexts_and_objects() -> Outcome {
    #[step(when_present = "on", when_equals("mode", "full"), only(Item))]
    fn chosen() -> B {
        B(0)
    }
    let pipeline = three_items()
        .index_owned(|(): &()| vec![Label("x")])
        .step(chosen)
        .step(number.when(|call| call.object::<Item>().is_some_and(|item| item.0 != 2)))
        .build()?;
    let calls = |context| pipeline.run_with((), context).map(|output| all::<B>(&output).len());
    let on = Context::new().with("on", ());
    assert_eq!(calls(on.clone().with("mode", "full".to_owned()))?, 3);
    assert_eq!(calls(on.with("mode", "quick"))?, 0);
    assert_eq!(calls(Context::new().with("mode", "full"))?, 0);
    assert_eq!(all::<A>(&pipeline.run(())?), [A(1), A(3)]);
    Ok(())
}

#[test]
fn the_builder_beats_the_attribute_which_beats_the_default() -> Outcome {
    #[step(id = "attribute", fallback = |_, _| B(2), unpinned)]
    fn declared() -> Result<B, &'static str> {
        Err("no")
    }
    let pipeline = plain()
        .step_defaults(|step| step.fallback(|_, _| B(3)).pinned())
        .sink_defaults(|sink| sink.fallback(|_, _| ()))
        .step(declared.with_id("builder").fallback(|_, _| B(1)).pinned())
        .step(declared)
        .step(broken)
        .sink(sink_fn!(|| Err::<(), _>("no")))
        .build()?;
    assert_eq!(all::<B>(&pipeline.run(())?), [B(1), B(2), B(3)]);
    let steps = pipeline.describe().steps;
    let steps = steps.iter().map(|step| (step.id.as_str(), step.pinned));
    assert!(steps.eq([("builder", true), ("attribute", false), ("broken", true)]));
    Ok(())
}

#[test]
fn a_default_handler_may_give_a_type_that_the_defaults_list() -> Outcome {
    let pipeline = plain().step(broken).step(one).step_defaults(|step| {
        step.makes::<Interruption>()
            .fallback(|error, _| Interruption::new(error.cause()))
            .evaluator(Strategy::Stop.on_interruption())
    });
    let output = pipeline.build()?.run(())?;
    assert_eq!(
        (output.require::<Interruption>()?.message(), all::<A>(&output)),
        ("no disk", vec![])
    );
    Ok(())
}

fn noting(log: &Log, name: &'static str) -> impl Wrapper {
    let log = log.clone();
    around(name, move |next| {
        log.push(format!("{name} {}", next.call().id()));
        next.run()
    })
}

#[test]
fn the_last_wrapper_is_the_outermost() -> Outcome {
    let log = Log::default();
    let sink = log.sink("body").wrap(noting(&log, "inner")).wrap(noting(&log, "outer"));
    plain().sink(sink).build()?.run(())?;
    assert_eq!(log.lines(), ["outer sink_1", "inner sink_1", "body"]);
    Ok(())
}

#[tokio::test]
async fn a_wrapper_calls_again_or_not_at_all() -> Outcome {
    let again = around("again", |next| {
        Reply::later(async move {
            next.run().await?;
            next.run().await
        })
    });
    let instead = around("instead", |next| {
        Reply::Ready(Ok(Batch::of(B(next.call().results().get::<A>().unwrap().0 + 1))))
    });
    let attempt = step_fn!(async |call: &Call| A(call.attempt()));
    let pipeline = plain().step(attempt.wrap(again)).step(broken.wrap(instead)).build()?;
    let output = pipeline.run_async(()).await?;
    assert_eq!((all(&output), all(&output)), (vec![A(2)], vec![B(3)]));
    assert!(output.lineage().results.iter().map(|origin| origin.attempts).eq([2, 0]));
    Ok(())
}

#[test]
fn a_condition_on_an_entry_of_another_type_is_an_error() -> Outcome {
    let pipeline =
        Pipeline::builder("p").step(step_fn!(|| 1_u8).when_equals("limit", 3_i32)).build()?;
    let error = pipeline.run_with((), Context::new().with("limit", 3_usize)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "step `step_1` failed: its condition: the context's entry `limit` is a `usize`, \
         not a `i32`; set and read it as one type"
    );
    Ok(())
}

#[test]
fn a_skipped_result_does_not_leave_its_name_on_an_earlier_one() -> Outcome {
    let skipped = step_fn!(|| Batch::new().with_named("x", A(2))).makes::<A>();
    let output =
        plain().step(one).step(skipped.evaluator(|_, _| Strategy::Skip)).build()?.run(())?;
    assert_eq!((all(&output), output.results().named("x").get::<A>()), (vec![A(1)], None));
    Ok(())
}
