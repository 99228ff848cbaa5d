//! A log line as one flat JSON object.
//!
//! The stock JSON format nests the fields of spans, and merging them all would label the lines of
//! an inner pipeline with the outer one's step and tags.

use std::fmt;

use serde::Serializer;
use serde_json::{Map, Value};
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::fmt::format::{JsonFields, Writer};
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, FormattedFields};
use tracing_subscriber::registry::LookupSpan;

const OF_LINE: [&str; 5] = ["timestamp", "level", "target", "message", "trace_id"];
const OF_CALL: [&str; 7] = ["pipeline", "author", "run", "initializer", "step", "sink", "object"];

type Fields = Map<String, Value>;

pub(super) struct FlatJson;

pub(super) fn is_engine_span(metadata: &Metadata<'_>) -> bool {
    metadata.is_span() && metadata.target() == "weirline"
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, JsonFields> for FlatJson {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, JsonFields>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let (mut timestamp, mut own) = (String::new(), String::new());
        SystemTime.format_time(&mut Writer::new(&mut timestamp))?;
        context.format_fields(Writer::new(&mut own), event)?;
        let (mut own, metadata) = (parse(&own), event.metadata());

        let mut line = Line::default();
        line.add("timestamp", timestamp);
        line.add("level", metadata.level().as_str().to_ascii_lowercase());
        line.add("target", metadata.target());
        line.add("message", own.remove("message").unwrap_or_else(|| "".into()));
        #[cfg(feature = "otlp")]
        super::traces::current_id().into_iter().for_each(|id| line.add("trace_id", id));

        let (mut call, mut around) = (None, Fields::new());
        for span in context.event_scope().into_iter().flatten() {
            let extensions = span.extensions();
            let Some(text) = extensions.get::<FormattedFields<JsonFields>>() else { continue };
            if is_engine_span(span.metadata()) {
                call.get_or_insert_with(|| parse(text));
            } else {
                parse(text)
                    .into_iter()
                    .for_each(|(key, value)| _ = around.entry(key).or_insert(value));
            }
        }
        // The engine's own lines, such as a background sink's failure, say themselves where they are.
        if metadata.target() == "weirline" && own.contains_key("pipeline") {
            line.add_call(&mut own);
        } else if let Some(call) = &mut call {
            line.add_call(call);
        }
        around.extend(own);
        around.into_iter().for_each(|(key, value)| line.add(key, value));
        writeln!(writer, "{}", line.to_json()?)
    }
}

fn parse(json: &str) -> Fields {
    serde_json::from_str(json).unwrap_or_default()
}

#[derive(Default)]
struct Line(Vec<(String, Value)>);

impl Line {
    /// A key that is taken gets a prefix, so that no value is lost and no label is overwritten.
    fn add(&mut self, key: impl Into<String>, value: impl Into<Value>) {
        let (mut key, value) = (key.into(), value.into());
        while let Some((_, taken)) = self.0.iter().find(|(other, _)| *other == key) {
            if *taken == value {
                return;
            }
            key.insert_str(0, "field_");
        }
        self.0.push((key, value));
    }

    fn add_call(&mut self, call: &mut Fields) {
        for key in OF_CALL {
            call.remove(key).into_iter().for_each(|value| self.add(key, value));
        }
        let tags = call.remove("tags");
        for (key, value) in parse(tags.as_ref().and_then(Value::as_str).unwrap_or("{}")) {
            let is_ours = OF_LINE.contains(&&*key) || OF_CALL.contains(&&*key);
            self.add(if is_ours { format!("tag_{key}") } else { key }, value);
        }
    }

    fn to_json(&self) -> Result<String, fmt::Error> {
        let mut json = Vec::new();
        let entries = self.0.iter().map(|(key, value)| (key, value));
        serde_json::Serializer::new(&mut json).collect_map(entries).map_err(|_| fmt::Error)?;
        String::from_utf8(json).map_err(|_| fmt::Error)
    }
}
