use serde_json::{Value, json};
use weirline_admin::Admin;

use crate::support::*;

#[test]
fn counts_are_sampled_in_the_background() {
    let pipeline = pipeline("a");
    let responder = local(Admin::new().with(&pipeline));
    assert_eq!(api(&responder, "kpi/a")["success_rate"], Value::Null);
    let succeeded = ["a", "b", "c", ""].map(|sentence| pipeline.run(sentence.into()).is_ok());
    assert_eq!(succeeded, [true, true, true, false]);

    wait_until(|| api(&responder, "kpi/a")["samples"].as_array().unwrap().len() > 2);
    let kpi = api(&responder, "kpi/a");
    assert_eq!((&kpi["success_rate"], &kpi["counts"]["total"]), (&json!(0.75), &json!(4)));
    let [first, second, .., last] = &kpi["samples"].as_array().unwrap()[..] else { panic!() };
    let numbers = |sample: &Value| ["total", "failure", "timed"].map(|it| sample[it].clone());
    assert_eq!(numbers(first), [0, 0, 0]);
    assert_eq!(numbers(last), [4, 1, 4]);
    assert!(last["seconds"].as_f64().unwrap() > 0.0);
    assert!(second["at"].as_u64().unwrap() - first["at"].as_u64().unwrap() >= 1990);
}

#[test]
fn runs_are_listed_newest_first_and_show_only_chosen_values() {
    let pipeline = pipeline("a");
    let responder = local(Admin::new().with(&pipeline).show::<First>());
    pipeline.run("visible private".into()).unwrap();
    pipeline.run(String::new()).unwrap_err();

    let runs = api(&responder, "runs/a");
    assert_eq!([&runs[0]["failed"], &runs[1]["failed"]], [true, false]);
    assert!(runs[0]["error"].to_string().contains("it has no words"), "{runs}");
    let run = api(&responder, &format!("runs/a/{}", runs[1]["uid"].as_str().unwrap())).to_string();
    assert!(run.contains("visible") && !run.contains("private"), "{run}");
    assert_refused(get(&responder, "/api/runs/a/other", &[]), 404, "is not kept");
}
