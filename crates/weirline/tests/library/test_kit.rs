//! What users test their own steps and pipelines with.

use weirline::prelude::*;
use weirline::testing::Trial;

use crate::support::*;

#[tokio::test]
async fn a_trial_gives_a_step_each_kind_of_argument() -> Outcome {
    #[step]
    async fn total(
        #[input] input: &u32,
        #[payload] payload: &B,
        #[object] item: &Item,
        #[context("extra")] extra: &u32,
        #[named("fee")] fee: &A,
        absent: Option<&char>,
    ) -> A {
        A(input + payload.0 + item.0 + extra + fee.0 + absent.map_or(0, |_| 1))
    }
    let trial = Trial::new(1_u32).payload(B(20)).object(Item(300)).given_named("fee", A(50_000));
    let made = trial.context(Context::new().with("extra", 4000_u32)).run_async(total).await?;
    assert_eq!(Vec::from_iter(made.all::<A>()), [&A(54_321)]);
    Ok(())
}

#[test]
fn a_trial_gives_the_steps_error() {
    assert_eq!(Trial::new(()).run(broken.optional()).unwrap_err().cause(), "no disk");
    assert_eq!(Trial::new(()).run(tenfold).unwrap_err().kind(), ErrorKind::Missing);
}

#[test]
fn a_stand_in_keeps_the_id_the_objects_and_the_modifiers() -> Outcome {
    let log = Log::default();
    let real = || {
        let builder = three_items().index_owned(|(): &()| vec![Label("x")]);
        builder
            .step(number.fallback(|_, _| A(9)))
            .step(tenfold.only::<Item>())
            .sink(log.sink("real"))
    };
    let pipeline = real()
        .replace_step("number", step_fn!(|| A(4)))
        .replace_sink("sink_1", log.sink("stand-in"));
    let output = pipeline.build()?.run(())?;
    assert_eq!(all::<B>(&output), [B(40), B(40), B(40)]);
    assert_eq!(output.lineage_of::<A>().results[0].step, "number");
    assert_eq!(log.lines(), ["stand-in"]);

    let output =
        real().replace_step("number", step_fn!(|| Err::<(), _>("down"))).build()?.run(())?;
    assert_eq!(all::<B>(&output), [B(90), B(90), B(90)]);
    Ok(())
}

#[test]
fn a_stand_in_for_no_step_is_a_mistake() {
    assert_eq!(
        plain().step(one).replace_step("won", one).build().unwrap_err().to_string(),
        "pipeline `p` cannot be built: it has no step `won` to replace; its steps are: `one`"
    );
}
