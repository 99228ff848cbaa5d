//! `weirline run`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use tracing::Level;
use weirline_documents::run::{InputSpec, Job, OutputSpec, RunError, Summary, Unfinished};
use weirline_documents::{PipelineFile, Registry};

use crate::arguments::{Reporting, RunArguments};
use crate::messages::{is_json, say};
use crate::progress::Bar;
use crate::signals::Signals;
use crate::{Status, fail, stream, summary};

pub(crate) fn run(
    arguments: RunArguments,
    reporting: Reporting,
    registry: &Registry,
) -> Result<Status, Status> {
    let file = PipelineFile::load(&arguments.pipeline, registry).map_err(fail)?;
    if let Some(address) = stream::input_of(&file, &arguments)? {
        return stream::run(address, arguments, registry);
    }
    let is_timed = reporting.verbose > 0;
    if is_timed {
        file.pipeline().start_timing();
    }
    let is_lineage_unnamed = arguments.lineage == Some(None);
    let is_json_file = |path: &PathBuf| path.extension().is_some_and(|it| it == "json");
    let reads_json_file = arguments.inputs.iter().any(is_json_file);
    let job = job(file, arguments).map_err(fail)?;

    let is_typed = io::stdin().is_terminal() && job.inputs().iter().any(InputSpec::is_standard);
    let is_shown = io::stdout().is_terminal() && job.outputs().iter().any(OutputSpec::is_standard);
    if is_typed {
        say(
            Level::INFO,
            "reading documents from the terminal, one JSON object a line; Ctrl-D ends the input",
        );
    }
    // A bar would garble documents and log lines that share its terminal.
    let is_plain = !is_json() && reporting.level() == Level::INFO;
    let bar = (is_plain && io::stderr().is_terminal() && !is_typed && !is_shown).then(Bar::new);

    let signals = Signals::watch(job.stopper())
        .map_err(|error| fail(format_args!("cannot watch for signals: {error}")))?;
    let lineage = job.lineage_name();
    let result = job.run(|progress| bar.iter().for_each(|bar| bar.show(progress)));
    drop(bar);

    match result {
        Ok(summary) => {
            summary::report(&summary, is_timed);
            if reads_json_file && seems_wrapped(&summary) {
                say(
                    Level::WARN,
                    "the input is one document, without the fields that the stages read; if it \
                     wraps a list of documents, take that out first, as `jq .items` does",
                );
            }
            if let Some(name) = lineage {
                say(Level::INFO, format_args!("the lineage is in {name}"));
            }
            Ok(if summary.counts.rejected > 0 { Status::Rejects } else { Status::Done })
        }
        Err(unfinished) => {
            let status = report(&unfinished);
            if is_lineage_unnamed && is_missing_input(&unfinished.error) {
                say(Level::WARN, "to name the lineage file, write --lineage=FILE");
            }
            signals.end_process_if_caught();
            Err(status)
        }
    }
}

fn job(file: PipelineFile, arguments: RunArguments) -> Result<Job, RunError> {
    let mut job = Job::new(file, arguments.pipeline);
    let inputs = match arguments.inputs.is_empty() {
        true => job.inputs().to_vec(),
        false => arguments.inputs.into_iter().map(InputSpec::for_path).collect(),
    };
    let settings = arguments.reading.into();
    job = job.with_inputs(inputs.into_iter().map(|input| input.with_settings(&settings)).collect());
    match (arguments.output, arguments.output_format) {
        (path, Some(format)) => {
            job = job.with_output(OutputSpec::new(path.unwrap_or("-".into()), format))
        }
        (Some(path), None) => job = job.with_output(OutputSpec::for_path(path)?),
        (None, None) => {}
    }
    if let Some(path) = arguments.rejects {
        job = job.with_rejects(path);
    }
    if let Some(path) = arguments.lineage {
        job = job.with_lineage(path);
    }
    if let Some(path) = arguments.state {
        job = job.with_state(path);
    }
    Ok(job)
}

fn seems_wrapped(summary: &Summary) -> bool {
    let is_lone = summary.counts.read() == 1 && summary.counts.children() == 0;
    is_lone && summary.stages.iter().any(|stage| stage.missing > 0)
}

fn is_missing_input(error: &RunError) -> bool {
    matches!(error, RunError::Io { action, source }
        if action.starts_with("read") && source.kind() == io::ErrorKind::NotFound)
}

fn report(unfinished: &Unfinished) -> Status {
    let status = match &unfinished.error {
        RunError::OutputClosed => Status::OutputClosed,
        RunError::Stopped => {
            say(Level::ERROR, "interrupted; no output file was replaced");
            Status::Failed
        }
        error => fail(error),
    };
    if let Some(name) = &unfinished.rejects_name {
        say(Level::WARN, format_args!("the rejects so far are in {name}"));
    }
    status
}
