//! `weirline dead`.

use clap::{Args, Subcommand};
use serde_json::value::RawValue;
use tracing::Level;
use weirline_client::wire::{DeadLetter, Handled, Json, Selection};
use weirline_documents::Query;

use super::letters::Letters;
use super::shown::{self, print_json, time};
use super::{Server, usage};
use crate::messages::say;
use crate::report::{counted, print};
use crate::{Status, fail};

const NO_SUCH_LETTER: &str = "there is no such dead letter; `weirline dead list` has them all";

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List dead letters, oldest first
    List(DeadArguments),
    /// Show dead letters with their documents and what each stage did
    Show(DeadArguments),
    /// Start dead letters again, as they were sent and on the newest version [default: all]
    Replay(DeadArguments),
    /// Remove dead letters for good
    Remove(DeadArguments),
}

#[derive(Args)]
pub(crate) struct DeadArguments {
    /// The pipeline's name on the server [default: its only one]; on NATS, STREAM or STREAM/PIPELINE
    pipeline: Option<String>,
    /// The letters with these sequence numbers
    #[arg(value_name = "SEQUENCE")]
    sequences: Vec<i64>,
    /// Those with this id
    #[arg(long)]
    id: Option<String>,
    /// Those that died at this stage, or at `outputs`
    #[arg(long, value_name = "ID")]
    stage: Option<String>,
    /// Those whose id or cause holds this text, in any letter case
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    text: Option<String>,
    /// Those whose document, as it was sent, meets this query: '{ equals: { lang: en } }'
    #[arg(long, value_parser = query)]
    query: Option<Json>,
    /// All of them
    #[arg(long, conflicts_with_all = ["sequences", "id", "stage", "text", "query"])]
    all: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

fn query(text: &str) -> Result<Json, String> {
    RawValue::from_string(Query::to_json(text)?).map_err(|error| error.to_string())
}

impl DeadArguments {
    /// `verb` is given where all letters are taken only with `--all`.
    async fn select(self, verb: Option<&str>) -> Result<(Letters, Selection), Status> {
        let Self { pipeline: name, mut sequences, id, stage, text, query, all, server, .. } = self;
        let pipeline = Letters::open(&server, name, &mut sequences).await?;
        let is_open = sequences.is_empty()
            && query.is_none()
            && [&id, &stage, &text].iter().all(|it| it.is_none());
        if let (Some(verb), true, false) = (verb, is_open, all) {
            return Err(usage(format_args!(
                "say which dead letters to {verb}: give sequence numbers, --id, --stage, --text, \
                 --query or --all"
            )));
        }
        let chosen = Selection { sequences, id, stage, text, query, ..Selection::default() };
        Ok((pipeline, Selection { all: is_open, ..chosen }))
    }
}

pub(super) async fn run(command: Command) -> Result<Status, Status> {
    match command {
        Command::List(arguments) => list(arguments).await,
        Command::Show(arguments) => show(arguments).await,
        Command::Replay(arguments) => {
            let (json, (pipeline, selection)) = (arguments.json, arguments.select(None).await?);
            let is_numbered = !selection.sequences.is_empty();
            let handled = pipeline.replay(selection).await?;
            report(&pipeline, "replayed", (handled, is_numbered), json)
        }
        Command::Remove(arguments) => {
            let json = arguments.json;
            let (pipeline, selection) = arguments.select(Some("remove")).await?;
            let is_numbered = !selection.sequences.is_empty();
            let handled = pipeline.remove(selection).await?;
            report(&pipeline, "removed", (handled, is_numbered), json)
        }
    }
    .map(|()| Status::Done)
}

async fn list(arguments: DeadArguments) -> Result<(), Status> {
    let (json, (pipeline, selection)) = (arguments.json, arguments.select(None).await?);
    let count = pipeline.each_page(selection, async |letters| match json {
        true => print_json(letters),
        false => print(letters.iter().map(line)),
    });
    say(Level::INFO, counted(count.await? as u64, "dead letter"));
    Ok(())
}

fn line(letter: &DeadLetter) -> String {
    let DeadLetter { sequence, id, stage, cause, died_at, .. } = letter;
    let superseded = if letter.superseded { " (superseded)" } else { "" };
    let pipeline = letter.pipeline.as_ref().map(|name| format!("{name}  ")).unwrap_or_default();
    format!("{sequence}  {}  {pipeline}{id}{superseded}  {stage}: {cause}", time(*died_at))
}

async fn show(arguments: DeadArguments) -> Result<(), Status> {
    let (json, (pipeline, selection)) = (arguments.json, arguments.select(Some("show")).await?);
    let count = pipeline.each_version(selection, |version| match json {
        true => print_json(&[version]),
        false => print(shown::version(&version)),
    });
    match count.await? {
        0 => Err(fail(NO_SUCH_LETTER)),
        _ => Ok(()),
    }
}

fn report(
    pipeline: &Letters,
    verb: &str,
    (handled, is_numbered): (Handled, bool),
    json: bool,
) -> Result<(), Status> {
    if is_numbered && handled.handled + handled.superseded == 0 {
        return Err(fail(NO_SUCH_LETTER));
    }
    if json {
        return print_json(&[handled]);
    }
    let mut line =
        format!("{}: {} {verb}", pipeline.name(), counted(handled.handled, "dead letter"));
    if handled.superseded > 0 {
        line += &format!(", {} skipped as superseded by a later version", handled.superseded);
    }
    print([line])
}
