//! What the engine logs.

use std::fmt::Debug;

use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber, field::Field};
use weirline::prelude::*;

use crate::support::*;

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event()
    }

    fn event(&self, event: &Event<'_>) {
        let mut fields = Vec::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            fields.push(format!("{field}={value:?}"));
        });
        self.push(fields.join(" "));
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn background_errors_are_logged_and_too_many_tags_warn_once() -> Outcome {
    let log = Log::default();
    tracing::subscriber::set_global_default(log.clone()).unwrap();
    // Other tests may have logged while there was no subscriber.
    tracing::callsite::rebuild_interest_cache();
    let pipeline = Pipeline::<u8>::builder("logged")
        .tag_resolver(|n, _| Tags::new().with("n", n.to_string()))
        .sink(sink_fn!(|#[input] n: &u8| if *n == 7 { Err("no") } else { Ok(()) }).background())
        .build()?;
    (0..200).try_for_each(|n| pipeline.run(n).map(drop))?;
    assert_eq!(pipeline.close(LONG).failed, 1);

    let lines = log.lines();
    let with = |text| lines.iter().filter(|l| l.contains("\"logged\"") && l.contains(text)).count();
    assert_eq!(with("more than 100 sets of tags"), 1);
    assert_eq!(with("background sink `sink_1` failed: no"), 1);
    assert_eq!(with("closed; failed calls of background sinks: 1"), 1);
    assert_eq!(with(r#"author="anonymous" sink="sink_1" tags={"n":"7"} kind="failed""#), 1);
    Ok(())
}
