//! A stage that counts the words of a field, run as a worker.
//!
//! `cargo run --release --example worker -- PIPELINE WORKER`. The server is `WEIRLINE_SERVER`, or
//! else on this machine, and any token is `WEIRLINE_TOKEN`.

use std::process::ExitCode;

use weirline_client::{RemotePipeline, Worker};
use weirline_documents::{Editor, FieldPath, Lasting, Outcome, Stage, StageError, Value};

/// Counts the words of a field.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(default)]
struct WordCount {
    /// The field with the text.
    from: FieldPath,
    /// The field for the count.
    to: FieldPath,
}

impl Default for WordCount {
    fn default() -> Self {
        Self { from: FieldPath::key("body"), to: FieldPath::key("words") }
    }
}

impl Stage for WordCount {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let Some(value) = document.get(&self.from) else { return Ok(Outcome::Missing) };
        let text =
            value.as_text().ok_or_else(|| Lasting(format!("`{}` is not text", self.from)))?;
        document.set(&self.to, Value::from_serialize(&text.split_whitespace().count())?)?;
        Ok(Outcome::Done)
    }
}

fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let [_, pipeline, name] = &Vec::from_iter(std::env::args())[..] else {
        eprintln!("usage: worker PIPELINE WORKER");
        return ExitCode::from(2);
    };
    let pipeline = RemotePipeline::from_env(pipeline);
    match pipeline.and_then(|pipeline| Worker::new::<WordCount>(pipeline, name).run()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
