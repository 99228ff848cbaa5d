//! `weirline send`.

mod recipient;
mod sender;

use std::io::{self, IsTerminal};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use tracing::Level;
use weirline_client::{Connection, RemotePipeline, retrying};
use weirline_documents::run::{Documents, InputSpec, Rejects, RunError, WholeRecord};
use weirline_documents::{Action, FieldPath, PipelineFile, Registry};
use weirline_server::stream::{self, Address};

use self::recipient::Recipient;
use self::sender::{Sender, Tally};
use super::{Server, failed, names, only, printable, usage};
use crate::arguments::Reading;
use crate::messages::{is_json, say};
use crate::{Status, fail};

/// So many blocks are read ahead of the request under way.
const BLOCKS_AHEAD: usize = 16;

#[derive(Args)]
pub(crate) struct SendArguments {
    /// The pipeline's name on the server [default: its only one], or the stream's on NATS
    pipeline: Option<PathBuf>,
    /// Any input that `run` reads; a folder's files are attached; - is standard input [default: -]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// What the outputs are to do with the documents
    #[arg(long, default_value = "add")]
    action: ActionName,
    /// A new file for rejected documents [default: a free name, given in the summary]
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// How long to try each request again while the server is away or full
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    retry_for: u64,
    /// How many partitions a stream on NATS has [default: as many as it has, or 8 for a new one]
    #[arg(long, value_name = "COUNT")]
    partitions: Option<NonZero<u32>>,
    /// The field whose value picks the partition of a stream on NATS [default: id]
    #[arg(long, value_name = "FIELD")]
    id_field: Option<FieldPath>,
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Clone, Copy, ValueEnum)]
enum ActionName {
    Add,
    Update,
    Delete,
}

type Block = Result<Vec<WholeRecord>, RunError>;

pub(super) async fn send(arguments: SendArguments) -> Result<Status, Status> {
    let SendArguments {
        pipeline,
        mut inputs,
        action,
        rejects,
        retry_for,
        partitions,
        id_field,
        server,
        reading,
    } = arguments;
    let (started, patience) = (Instant::now(), Duration::from_secs(retry_for));
    let pipeline = match server.nats() {
        Some(urls) => {
            let name = pipeline.ok_or_else(|| usage("name the stream, and then the inputs"))?;
            let address =
                Address::new(&urls, &name.to_string_lossy(), partitions).map_err(usage)?;
            let id_field = id_field.unwrap_or_else(|| FieldPath::key("id"));
            let sender = stream::Sender::open(&address, id_field, patience).await;
            Recipient::Stream(Box::new(sender.map_err(failed)?))
        }
        None if partitions.is_some() || id_field.is_some() => {
            return Err(usage(
                "--partitions and --id-field are for a stream; add --server nats://...",
            ));
        }
        None => {
            Recipient::Server(choose(&server.connect()?, pipeline, &mut inputs, patience).await?)
        }
    };
    if inputs.is_empty() {
        inputs.push("-".into());
    }
    let settings = reading.into();
    let inputs = inputs.into_iter().map(|path| InputSpec::for_path(path).with_settings(&settings));
    let inputs = Vec::from_iter(inputs);
    let rejects = Rejects::new(rejects.as_deref(), pipeline.name(), &inputs).map_err(fail)?;
    let blocks = read(&inputs, &rejects)?;
    let action = match action {
        ActionName::Add => Action::Add,
        ActionName::Update => Action::Update,
        ActionName::Delete => Action::Delete,
    };
    let mut sender = Sender::new(&pipeline, action, patience, rejects);
    let sent = sender.send_all(&blocks).await;
    let tally = sender.finish();
    report(pipeline.name(), &tally, started.elapsed());
    sent.map_err(|error| fail(printable(error)))?;
    Ok(if tally.rejected > 0 { Status::Rejects } else { Status::Done })
}

/// The first argument is the pipeline if one has that name, and otherwise an input.
async fn choose(
    server: &Connection,
    first: Option<PathBuf>,
    inputs: &mut Vec<PathBuf>,
    patience: Duration,
) -> Result<RemotePipeline, Status> {
    let names = retrying(patience, || names(server)).await.map_err(failed)?;
    let name = first.as_ref().map(|first| first.display().to_string()).unwrap_or_default();
    if names.contains(&name) {
        return Ok(server.pipeline(name));
    }
    let is_input = |it: &PathBuf| it.exists() || name == "-" || name.contains(['*', '?', '[', '{']);
    if !first.as_ref().is_none_or(is_input) || name.ends_with(".yaml") || name.ends_with(".yml") {
        return Err(fail(printable(format_args!(
            "there is no pipeline `{name}`, and it is no input; the server has `{}`",
            names.join("`, `")
        ))));
    }
    inputs.splice(..0, first);
    only(server, &names)
}

fn read(inputs: &[InputSpec], rejects: &Rejects) -> Result<mpsc::Receiver<Block>, Status> {
    let bare = PipelineFile::parse("stages: []", "send", &Registry::standard()).map_err(fail)?;
    let mut blocks = Documents::open(inputs, &Arc::new(bare)).map_err(fail)?.in_blocks(rejects);
    if io::stdin().is_terminal() && inputs.iter().any(InputSpec::is_standard) {
        let hint = "one JSON object a line; Ctrl-D ends the input";
        say(Level::INFO, format_args!("reading documents from the terminal, {hint}"));
    }
    let (give, given) = mpsc::sync_channel(BLOCKS_AHEAD);
    let reader = thread::Builder::new().name("reader".into());
    (reader.spawn(move || blocks.try_for_each(|block| give.send(block)).is_ok()))
        .map_err(|error| fail(format_args!("cannot start a thread: {error}")))?;
    Ok(given)
}

fn report(pipeline: &str, tally: &Tally, elapsed: Duration) {
    let Tally { read, accepted, rejected, .. } = *tally;
    let (unsent, seconds) = (read.saturating_sub(accepted + rejected), elapsed.as_secs_f64());
    let (first, rejects) = (tally.first_reject.as_deref(), tally.rejects_name.as_deref());
    if is_json() {
        tracing::info!(target: "weirline", pipeline, read, accepted, rejected, unsent, seconds, "send finished");
        if rejected > 0 {
            tracing::warn!(target: "weirline", pipeline, rejected, first, rejects, "documents were rejected");
        }
    } else {
        let level = if accepted < read { Level::WARN } else { Level::INFO };
        let unsent = if unsent > 0 { format!(" + {unsent} unsent") } else { String::new() };
        let sum = format!("{read} read = {accepted} accepted + {rejected} rejected{unsent}");
        say(level, format_args!("{}: {sum}, in {seconds:.2} s", printable(pipeline)));
        first.iter().for_each(|first| say(level, format_args!("first reject: {first}")));
        rejects.iter().for_each(|name| say(level, format_args!("rejects are in {name}")));
    }
    if let Some(place) = &tally.first_unsent {
        say(Level::WARN, format_args!("nothing was acknowledged from {} on", printable(place)));
    }
}
