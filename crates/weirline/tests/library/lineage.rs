//! Where results came from.

use serde_json::{Value, json};
use weirline::prelude::*;

use crate::support::*;

fn two_steps() -> weirline::Result<Output> {
    let builder = three_items().uid_generator(|_| Uid::from("run"));
    builder.step(number).step(tenfold.with_id("\"ten\"")).build()?.run(())
}

#[test]
fn as_text_it_leads_back_to_the_input() -> Outcome {
    assert_eq!(
        two_steps()?.lineage_of::<B>().to_string(),
        "B #5 of `3`: by `\"ten\"` from A #2\nA #2 of `3`: by `number` from the input"
    );
    assert_eq!(two_steps()?.lineage_of::<u8>().to_string(), "no result");
    Ok(())
}

#[test]
fn as_json() -> Outcome {
    let json: Value = serde_json::from_str(&two_steps()?.lineage_of::<B>().to_json()).unwrap();
    assert_eq!(json["results"][0]["read"], json!([{"kind": "input"}]));
    let expected = json!({
        "id": 5, "type": "B", "name": "B", "object": "3", "step": "\"ten\"", "pipeline": "p",
        "run": "run", "current": true, "attempts": 1, "recovered": false,
        "read": [{"kind": "result", "id": 2}],
    });
    assert_eq!(json["results"][1], expected);
    Ok(())
}

#[test]
fn as_a_graph() -> Outcome {
    let expected = r#"digraph lineage {
  rankdir=LR;
  r2 [shape=box, label="A #2 of `3`
number"];
  "the input" -> r2;
  r5 [shape=box, label="B #5 of `3`
\"ten\""];
  r2 -> r5;
}
"#;
    assert_eq!(two_steps()?.lineage_of::<B>().to_dot(), expected);
    Ok(())
}

#[test]
fn it_names_initializers_entries_handlers_and_earlier_runs() -> Outcome {
    let first = plain()
        .initializer(initializer_fn!(|#[input] _input: &()| Item(1)).with_id("load"))
        .step(number)
        .step(step_fn!(|| 0_u8))
        .build()?
        .run(())?;
    let fails = step_fn!(|#[latest] _a: &A, #[context("k")] _k: Option<&u8>| Err::<B, _>("no"));
    let second = Pipeline::builder("second").step(fails.fallback(|_, _| B(0))).build()?;
    assert_eq!(
        second.run_with((), Context::new().inherit(first))?.lineage().to_string(),
        "B #2: by the error handler of `step_1` from the context's `k`, A #0\n\
         A #0: by `number` in an earlier run of `p` from the payload (by `load` from the input)"
    );
    Ok(())
}

#[test]
fn the_results_of_one_call_do_not_come_from_each_other() -> Outcome {
    let twice = step_fn!(|a: &A| Many(vec![A(a.0 + 1), A(a.0 + 2)]));
    let lineage = json!(plain().step(one).step(twice).build()?.run(())?.lineage());
    assert_eq!(lineage["results"][2]["read"], json!([{"kind": "result", "id": 0}]));
    Ok(())
}
