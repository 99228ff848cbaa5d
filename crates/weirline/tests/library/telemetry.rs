//! Descriptions, counts and Prometheus text.

use serde_json::json;
use weirline::prelude::*;

use crate::support::*;

#[test]
fn describe_gives_components_modifiers_and_counts() -> Outcome {
    let pipeline = three_items()
        .step(number.pinned().when_present("on"))
        .step(tenfold)
        .step(broken.fallback(|_, _| B(0)))
        .build()?;
    pipeline.run_with((), Context::new().with("on", ()))?;
    let described = serde_json::to_value(pipeline.describe()).unwrap();
    for (path, expected) in [
        ("/objects", json!(["Item"])),
        ("/counts/success", json!(1)),
        ("/counts/timing", json!(null)),
        ("/steps/0/pinned", json!(true)),
        ("/steps/0/conditions", json!(["the context has `on`"])),
        ("/steps/1/reads_from", json!(["number"])),
        ("/steps/1/results", json!({"B": 3})),
        ("/steps/2/error_handlers", json!(1)),
        ("/steps/2/counts/errors", json!({"failed": 3})),
    ] {
        assert_eq!(described.pointer(path), Some(&expected), "{path}");
    }
    Ok(())
}

#[test]
fn a_timed_pipeline_has_timings() -> Outcome {
    let pipeline = three_items().step(number).timed().build()?;
    pipeline.run(())?;
    let description = pipeline.describe();
    let (run, step) = (description.counts.timing, description.steps[0].counts.timing);
    assert!(run.unwrap().total >= step.unwrap().total && step.unwrap().p50 <= step.unwrap().p99);
    Ok(())
}

#[cfg(feature = "prometheus")]
mod prometheus {
    use weirline::Metrics;

    use super::*;

    #[track_caller]
    fn assert_has(text: &str, line: &str) {
        assert!(text.lines().any(|other| other == line), "no {line} in\n{text}");
    }

    #[test]
    fn every_phase_has_its_series() -> Outcome {
        let pipeline = three_items()
            .initializer(initializer_fn!(|| ()).with_id("load"))
            .step(number)
            .sink(sink_fn!(|| Err::<(), _>("secret")).with_id("save"))
            .build()?;
        let metrics = Metrics::new().with(&pipeline)?;
        pipeline.run(()).unwrap_err();
        let text = metrics.text();
        for (phase, label, successes, failures) in [
            ("", "", 0, 1),
            ("_initialization", r#",initializer="load""#, 1, 0),
            ("_step", r#",step="number""#, 3, 0),
            ("_sink", r#",sink="save""#, 0, 1),
        ] {
            let has = |name, more, count| {
                let labels = format!(r#"{{pipeline="p"{label}{more}}}"#);
                assert_has(&text, &format!("pipeline{phase}_run_{name}{labels} {count}"));
            };
            has("total", "", successes + failures);
            has("seconds_count", "", successes + failures);
            has("success_total", "", successes);
            has("failure_total", "", failures);
            if failures > 0 {
                has("error_total", r#",error="failed""#, failures);
            }
        }
        let results = r#"pipeline_step_run_result_total{pipeline="p",step="number",result="A"} 3"#;
        assert_has(&text, results);
        assert!(text.contains(r#"le="+Inf""#) && !text.contains("secret"));
        Ok(())
    }

    #[test]
    fn background_calls_count_under_the_tags_of_their_run_also_when_dropped() -> Outcome {
        let (sender, jobs) = std::sync::mpsc::channel();
        let pipeline = plain()
            .tag_resolver(|_, _| Tags::new().with("zone", "north"))
            .background_executor(move |job| sender.send(job).unwrap())
            .sink(sink_fn!(|| ()).with_id("save").background())
            .build()?;
        pipeline.run(())?;
        jobs.recv().unwrap().run();
        pipeline.run(())?;
        drop(jobs.recv());
        let text = Metrics::new().with(&pipeline)?.text();
        for name in ["success", "failure"] {
            let series = format!("pipeline_sink_run_{name}_total{{");
            let mut lines = text.lines().filter(|line| line.starts_with(&series));
            assert!(lines.any(|it| it.contains(r#"zone="north""#) && it.ends_with(" 1")), "{text}");
        }
        Ok(())
    }

    fn tagged(key: &'static str, values: &[&'static str]) -> weirline::Result<String> {
        let builder = Pipeline::<&str>::builder("p").most_tag_sets(2);
        let pipeline =
            builder.tag_resolver(move |input, _| Tags::new().with(key, input)).build()?;
        values.iter().try_for_each(|value| pipeline.run(value).map(drop))?;
        Ok(Metrics::new().with(&pipeline)?.text())
    }

    #[test]
    fn tag_sets_past_the_cap_share_one_series() -> Outcome {
        let text = tagged("user", &["a", "b", "c", "d", "a", "e"])?;
        assert_has(&text, r#"pipeline_run_total{pipeline="p",user="a"} 2"#);
        assert_has(&text, r#"pipeline_run_total{pipeline="p",overflow="true"} 3"#);
        assert_eq!(text.matches("pipeline_run_total{").count(), 3);
        Ok(())
    }

    #[test]
    fn a_tag_cannot_break_the_format() -> Outcome {
        let text = tagged("step", &["a\"b\\c\nd"])?;
        assert_has(&text, r#"pipeline_run_total{pipeline="p",tag_step="a\"b\\c\nd"} 1"#);
        Ok(())
    }

    #[test]
    fn two_pipelines_need_two_ids() -> Outcome {
        let (first, second) = (plain().build()?, plain().build()?);
        let error = Metrics::new().with(&first)?.with(&second).unwrap_err();
        assert_eq!(error.to_string(), "two pipelines have the id `p`; rename one");
        Ok(())
    }
}
