//! `weirline run`.

use std::io::{self, IsTerminal};

use weirline_documents::run::{InputSpec, Job, OutputSpec, RunError, Unfinished};
use weirline_documents::{PipelineFile, Registry};

use crate::arguments::RunArguments;
use crate::progress::Bar;
use crate::signals::Signals;
use crate::{Status, fail, say};

pub(crate) fn run(arguments: RunArguments, registry: &Registry) -> Result<Status, Status> {
    let file = PipelineFile::load(&arguments.pipeline, registry).map_err(fail)?;
    let job = job(file, arguments).map_err(fail)?;

    let is_typed = io::stdin().is_terminal() && job.inputs().iter().any(InputSpec::is_standard);
    let is_shown = io::stdout().is_terminal() && job.outputs().iter().any(OutputSpec::is_standard);
    if is_typed {
        say("reading documents from the terminal, one JSON object a line; Ctrl-D ends the input");
    }
    // A bar would garble documents that share its terminal.
    let bar = (io::stderr().is_terminal() && !is_typed && !is_shown).then(Bar::new);

    let signals = Signals::watch(job.stopper())
        .map_err(|error| fail(format_args!("cannot watch for signals: {error}")))?;
    let result = job.run(|progress| bar.iter().for_each(|bar| bar.show(progress)));
    drop(bar);

    match result {
        Ok(summary) => {
            say(&summary);
            Ok(if summary.counts.rejected > 0 { Status::Rejects } else { Status::Done })
        }
        Err(unfinished) => {
            let status = report(&unfinished);
            signals.end_process_if_caught();
            Err(status)
        }
    }
}

fn job(file: PipelineFile, arguments: RunArguments) -> Result<Job, RunError> {
    let mut job = Job::new(file, arguments.pipeline);
    if !arguments.inputs.is_empty() {
        let inputs = arguments.inputs.into_iter().map(InputSpec::for_path);
        job = job.with_inputs(inputs.collect::<Result<_, _>>()?);
    }
    if let Some(path) = arguments.output {
        job = job.with_output(OutputSpec::for_path(path)?);
    }
    if let Some(path) = arguments.rejects {
        job = job.with_rejects(path);
    }
    Ok(job)
}

fn report(unfinished: &Unfinished) -> Status {
    let status = match &unfinished.error {
        RunError::OutputClosed => Status::OutputClosed,
        RunError::Stopped => {
            say("interrupted; no output file was replaced");
            Status::Failed
        }
        error => fail(error),
    };
    if let Some(name) = &unfinished.rejects_name {
        say(format_args!("the rejects so far are in {name}"));
    }
    status
}
