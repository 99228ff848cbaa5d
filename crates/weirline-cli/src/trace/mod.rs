//! `weirline trace`.

mod chain;
mod stages;
mod values;

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use weirline_documents::run::InputSpec;
use weirline_documents::trace::{self, Journey, Selection, Trace};
use weirline_documents::{FieldPath, PipelineFile, Registry};

use crate::arguments::Reading;
use crate::report::printed;
use crate::{Status, fail};

#[derive(Args)]
pub(crate) struct TraceArguments {
    /// The pipeline file (YAML)
    pipeline: PathBuf,
    /// A file of any format that `run` reads, a folder or a glob; - is standard input
    input: PathBuf,
    /// The document or child with this id [default: the first document]
    #[arg(long, conflicts_with = "line")]
    id: Option<String>,
    /// The document that starts on this line or row
    #[arg(long, value_name = "NUMBER")]
    line: Option<u64>,
    /// Show the stages and fields that gave this field its value
    #[arg(long, value_name = "PATH")]
    field: Option<FieldPath>,
    /// Print JSON, with whole values and all children
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

pub(crate) fn trace(arguments: TraceArguments, registry: &Registry) -> Result<Status, Status> {
    let TraceArguments { pipeline, input, id, line, field, json, reading } = arguments;
    let file = Arc::new(PipelineFile::load_without_outputs(pipeline, registry).map_err(fail)?);
    let input = InputSpec::for_path(input).with_settings(&reading.into());
    let selection = id.clone().map(Selection::Id).or(line.map(Selection::Line));
    let mut trace =
        trace::find(&file, &input, &selection.unwrap_or(Selection::First)).map_err(fail)?;

    let text = match (field, json) {
        (None, false) => stages::show(&trace, &descent(&trace, id.as_deref())),
        (None, true) => {
            id.iter().for_each(|id| trace.narrow_to(id));
            serde_json::to_string(&trace).map_err(fail)? + "\n"
        }
        (Some(field), _) => {
            let chosen = descent(&trace, id.as_deref()).len();
            let descent = trace.full_descent(id.as_deref()).or_else(|| trace.full_descent(None));
            let descent = descent.unwrap_or_default();
            let chain = trace.chain(&descent, &field);
            match json {
                true => serde_json::to_string(&chain).map_err(fail)? + "\n",
                false => chain::show(&trace, &descent, descent.len() > chosen, &chain),
            }
        }
    };
    // This drops the colours, unless it is a terminal and `NO_COLOR` is not set.
    printed(anstream::stdout().write_all(text.as_bytes()))
}

fn descent<'a>(trace: &'a Trace, id: Option<&str>) -> Vec<&'a Journey> {
    id.and_then(|id| trace.descent_to(id)).unwrap_or(vec![&trace.journey])
}
