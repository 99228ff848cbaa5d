//! Errors, their handlers, and recovery pipelines.

use std::io;

use weirline::prelude::*;

use crate::support::*;

#[test]
fn an_error_keeps_its_place_and_its_source() -> Outcome {
    let log = Log::default();
    let error = three_items().step(broken).sink(log.sink("ran")).build()?.run(()).unwrap_err();
    assert_eq!(error.to_string(), "step `broken` failed on object `1`: no disk");
    assert_eq!((error.kind(), error.component()), (ErrorKind::Failed, Some("broken")));
    assert_eq!(error.downcast_ref::<io::Error>().unwrap().kind(), io::ErrorKind::Other);
    assert!(log.lines().is_empty());
    Ok(())
}

#[test]
fn handlers_chain_until_one_recovers() -> Outcome {
    let step = broken
        .on_error(|error, _| Err(error.context("wrapped")))
        .on_error(|error, call| {
            assert_eq!(error.cause(), "wrapped: no disk");
            let (item, a) = (call.object::<Item>().unwrap(), call.results().get::<A>().unwrap());
            let base = call.context().get::<u32>("base").unwrap();
            Ok(if item.0 == 2 { Batch::new() } else { Batch::of(B(base + a.0)) })
        })
        .fallback(|_, _| B(0));
    let pipeline = three_items().step(number).step(step).build()?;
    let output = pipeline.run_with((), Context::new().with("base", 10_u32))?;
    assert_eq!(all::<B>(&output), [B(11), B(13)]);
    Ok(())
}

#[test]
fn initializers_and_sinks_recover_too() -> Outcome {
    let log = Log::default();
    let output = plain()
        .uid_generator(|_| Uid::from("fresh"))
        .initializer(initializer_fn!(|| Err::<Uid, _>("no")).fallback(|_, c| c.uids().generate()))
        .sink(sink_fn!(|| Err::<(), _>("no")).on_error(|_, _| Ok(Batch::new())))
        .sink(log.sink("next"))
        .build()?
        .run(())?;
    assert_eq!((output.payload(), log.lines()), (Some(&Uid::from("fresh")), vec!["next".into()]));
    Ok(())
}

#[test]
fn the_pipelines_handlers_see_the_partial_output() -> Outcome {
    let pipeline = Pipeline::builder("p")
        .step(one)
        .step(broken)
        .on_error(|failure| Err(failure.into_error().context("first")))
        .on_error(|failure| {
            assert_eq!(failure.error().cause(), "first: no disk");
            assert!(failure.input() == Some(&7_u8) && failure.context().contains("key"));
            Ok(failure.into_output())
        });
    let output = pipeline.build()?.run_with(7_u8, Context::new().with("key", ()))?;
    assert_eq!(all::<A>(&output), [A(1)]);
    Ok(())
}

#[test]
fn a_failed_initializer_leaves_no_output() -> Outcome {
    let pipeline =
        plain().initializer(initializer_fn!(|| Err::<u8, _>("no"))).on_error(|failure| {
            assert!(failure.output().is_none());
            Err(failure.into_error())
        });
    let error = pipeline.build()?.run(()).unwrap_err();
    assert_eq!(error.to_string(), "initializer `initializer_1` failed: no");
    Ok(())
}

#[tokio::test]
async fn a_recovery_pipeline_inherits_results_and_entries() -> Outcome {
    let rescue = step_fn!(|#[latest] a: &A, #[context("base")] base: &u32| B(a.0 + base));
    let recovery = Pipeline::builder("recovery").step(rescue).build()?;
    let failing = || plain().step(one).step(broken);
    let (second, third) = (recovery.clone(), recovery.clone());
    for builder in [
        failing().on_error(move |failure| failure.recover(&second)),
        failing().on_error_async(move |failure| {
            let recovery = third.clone();
            async move { failure.recover_async(&recovery).await }
        }),
        failing().recover_with(recovery),
    ] {
        let context = Context::new().with("base", 10_u32);
        let output = builder.build()?.run_async_with((), context).await?;
        assert_eq!((output.tag().pipeline(), all(&output)), ("recovery", vec![B(11)]));
    }
    Ok(())
}

#[test]
fn a_handler_cannot_give_a_payload_of_another_type() -> Outcome {
    let failing = initializer_fn!(|| Err::<u8, _>("no")).on_error(|_, _| Ok(Batch::of('x')));
    let error = plain().initializer(failing).build()?.run(()).unwrap_err();
    assert!(error.cause().ends_with("give `Batch::of` one `u8`"), "{error}");
    Ok(())
}
