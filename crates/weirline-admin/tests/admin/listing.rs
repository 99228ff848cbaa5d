use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use weirline::AnyPipeline;
use weirline::prelude::*;
use weirline_admin::{Admin, Responder};

use crate::support::*;

fn ids(responder: &Responder) -> Vec<String> {
    let of = |path| {
        let all = api(responder, path);
        Vec::from_iter(all.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().into()))
    };
    assert_eq!(of("pipeline"), of("kpi"));
    of("pipeline")
}

#[test]
fn a_pipeline_is_described_under_its_encoded_id() {
    let responder = local(Admin::new().with(&pipeline("a/b ü?")));
    let described = api(&responder, "pipeline/a%2Fb%20%C3%BC%3F");
    assert_eq!(described["steps"][1]["reads_from"], json!(["words"]));
    assert_eq!(api(&responder, "pipeline"), json!([described]));
}

#[test]
fn nested_pipelines_are_listed_and_pruned() {
    let middle = Pipeline::<String>::builder("middle").step(pipeline("inner")).build().unwrap();
    let outer = Pipeline::<String>::builder("outer").step(middle.clone()).build().unwrap();
    let admin = Admin::new().with(&outer).with(&middle);
    assert_eq!(ids(&local(admin.clone())), ["outer", "middle", "inner"]);
    assert_eq!(ids(&local(admin.clone().include(["inner"]))), ["inner"]);

    let pruned = local(admin.include(["outer", "middle", "inner"]).exclude(["inner"]));
    assert_eq!(ids(&pruned), ["outer", "middle"]);
    let step = &api(&pruned, "pipeline/outer")["steps"][0]["pipeline"]["steps"][0];
    assert_eq!((&step["id"], &step["pipeline"]), (&json!("inner"), &Value::Null));
    assert_refused(get(&pruned, "/api/runs/inner", &[]), 404, "there is no pipeline");
}

#[test]
fn a_provider_s_pipelines_come_and_go() {
    let (current, is_closed) =
        (Arc::<Mutex<Vec<AnyPipeline>>>::default(), Arc::new(AtomicBool::new(false)));
    let (provided, closing) = (Arc::clone(&current), Arc::clone(&is_closed));
    let responder = local(Admin::new().provider(move || provided.lock().unwrap().clone()));
    assert!(ids(&responder).is_empty());

    let late = Pipeline::<String>::builder("late").step(pipeline("inner"));
    let late = late.on_close(move || {
        closing.store(true, Ordering::SeqCst);
        Ok(())
    });
    let late = late.build().unwrap();
    current.lock().unwrap().push((&late).into());
    assert_eq!(ids(&responder), ["late", "inner"]);
    late.run("a weir".into()).unwrap();
    assert_eq!(api(&responder, "runs/late").as_array().unwrap().len(), 1);

    drop(late);
    current.lock().unwrap().clear();
    wait_until(|| is_closed.load(Ordering::SeqCst));
    assert!(ids(&responder).is_empty());
}

#[test]
fn a_provider_that_panics_costs_only_its_own_pipelines() {
    let admin = Admin::new().with(&pipeline("fixed")).provider(|| panic!("on purpose"));
    assert_eq!(ids(&local(admin)), ["fixed"]);
}

#[test]
fn the_sampler_ends_with_the_page() {
    let held = Arc::new(());
    let own = Arc::clone(&held);
    let responder = local(Admin::new().provider(move || (Vec::new(), &own).0));
    assert_eq!(Arc::strong_count(&held), 2);
    drop(responder);
    wait_until(|| Arc::strong_count(&held) == 1);
}
