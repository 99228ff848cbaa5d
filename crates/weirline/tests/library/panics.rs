//! A panic in a user's code is an error, and the pipeline goes on working.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use weirline::Builder;
use weirline::prelude::*;
use weirline::wrapper::around;

use crate::support::*;

static ARMED: AtomicBool = AtomicBool::new(false);

fn trip<T>(value: T) -> T {
    assert!(!ARMED.load(SeqCst), "boom");
    value
}

#[tokio::test]
async fn in_any_code_of_a_run() -> Outcome {
    let background = || sink_fn!(|| ()).background();
    let builders: [(Builder<()>, &str); 17] = [
        (plain().initializer(initializer_fn!(|| trip(1))), "initializer `initializer_1` failed: "),
        (plain().index_owned(|(): &()| trip(vec![Item(1)])), "indexing failed: "),
        (plain().step(step_fn!(|| trip(1))), "step `step_1` failed: "),
        (plain().step(step_fn!(async || trip(1))), "step `step_1` failed: "),
        (plain().step(step_fn!(|| trip(1)).offload()), "step `step_1` failed: "),
        (plain().step(one.when(|_| trip(true))), "step `one` failed: its condition: "),
        (
            plain().step(one.evaluator(|_, _| trip(Strategy::Stop))),
            "step `one` failed: its evaluator: ",
        ),
        (plain().step(broken.fallback(|_, _| trip(B(1)))), "step `broken` failed: "),
        (plain().step(one.wrap(around("w", |next| trip(next).run()))), "step `one` failed: "),
        (plain().sink(sink_fn!(|| trip(()))), "sink `sink_1` failed: "),
        (plain().step(broken).on_error(|failure| Ok(trip(failure).into_output())), ""),
        (plain().step(broken).on_error_async(async |failure| Ok(trip(failure).into_output())), ""),
        (plain().output(|output| Ok(trip(output))), ""),
        (plain().author_resolver(|_, _| trip(String::new())), "the author resolver: "),
        (plain().tag_resolver(|_, _| trip(Tags::new())), "the tag resolver: "),
        (
            plain().uid_generator(|_| trip(Uid::from(1))).sink(background()),
            "sink `sink_1` failed: ",
        ),
        (
            plain().background_executor(|job| trip(job).run()).sink(background()),
            "sink `sink_1` failed: ",
        ),
    ];
    for (builder, place) in builders {
        let pipeline = builder.build()?;
        ARMED.store(true, SeqCst);
        let error = pipeline.run_async(()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Panicked);
        assert_eq!(error.to_string(), format!("{place}panicked: boom"));
        ARMED.store(false, SeqCst);
        pipeline.run_async(()).await?;
        assert_eq!(pipeline.close(LONG).unfinished, []);
    }
    Ok(())
}

#[test]
fn in_background_sinks_and_on_close_handlers() -> Outcome {
    let log = Log::default();
    let pipeline = plain()
        .background_threads(1)
        .sink(sink_fn!(|| -> () { panic!("boom") }).background())
        .sink(log.sink("next sink").background())
        .on_close(|| panic!("bang"))
        .on_close(log.closer("next handler"))
        .build()?;
    pipeline.run(())?;
    assert_eq!(
        pipeline.close(LONG).to_string(),
        "closed; failed calls of background sinks: 1, first: sink `sink_1` failed: \
         panicked: boom; an on-close handler failed: panicked: bang"
    );
    assert_eq!(log.lines(), ["next sink", "next handler"]);
    Ok(())
}
