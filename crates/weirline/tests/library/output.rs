//! The output factory, moving results out, and pipelines as steps.

use weirline::prelude::*;

use crate::support::*;

#[test]
fn a_factory_makes_the_users_type_also_after_recovery() -> Outcome {
    let builder = plain().step(one).step(broken).on_error(|failure| Ok(failure.into_output()));
    assert_eq!(builder.output(|mut output| output.take::<A>()).build()?.run(())?, A(1));
    Ok(())
}

#[test]
fn take_moves_results_out_newest_first_and_keeps_their_lineage() -> Outcome {
    let mut output = three_items().step(number).build()?.run(())?;
    assert_eq!([output.take::<A>()?, output.take()?, output.take()?], [A(3), A(2), A(1)]);
    assert_eq!(output.take::<A>().unwrap_err().to_string(), "the output has no `A`");
    assert_eq!(output.lineage().results.len(), 3);
    Ok(())
}

#[test]
fn a_shared_result_stays_where_it_is() -> Outcome {
    let mut output = plain().step(step_fn!(|| "text".to_owned())).build()?.run(())?;
    let clone = output.clone();
    assert_eq!(
        output.take::<String>().unwrap_err().to_string(),
        "`String` cannot be moved out while a background sink, a clone of the output or a \
         context shares it; borrow it with `get`"
    );
    drop(clone);
    assert_eq!(output.take::<String>()?, "text");
    Ok(())
}

fn doubler() -> Pipeline<u32, B> {
    let builder = Pipeline::builder("doubler").step(step_fn!(|#[input] n: &u32| B(n * 2)));
    builder.output(|mut output| output.take()).build().unwrap()
}

#[test]
fn a_pipeline_is_a_step_on_the_input_a_result_or_an_object() -> Outcome {
    assert_eq!(all::<B>(&Pipeline::builder("p").step(doubler()).build()?.run(4)?), [B(8)]);
    let output = three_items()
        .step(number)
        .step(doubler().on_result(|a: &A| a.0 + 10))
        .step(doubler().on_object(|item: &Item| item.0).with_id("again"))
        .build()?
        .run(())?;
    assert_eq!(all::<B>(&output), [22, 24, 26, 2, 4, 6].map(B));
    Ok(())
}

#[test]
fn an_inner_error_names_both_places() -> Outcome {
    let inner = Pipeline::builder("inner").step(broken).build()?;
    let error = plain().step(inner).build()?.run(()).unwrap_err();
    assert_eq!(error.to_string(), "step `inner` failed: step `broken` failed: no disk");
    assert!(error.downcast_ref::<std::io::Error>().is_some());
    Ok(())
}

#[tokio::test]
async fn an_async_inner_pipeline_makes_the_outer_one_async() -> Outcome {
    let inner = Pipeline::builder("inner").step(step_fn!(async || A(1))).build()?;
    let outer = plain().step(inner).build()?;
    assert!(outer.run(()).unwrap_err().to_string().contains("step `inner` is async"));
    assert_eq!(outer.run_async(()).await?.require::<Output>()?.get(), Some(&A(1)));
    Ok(())
}
