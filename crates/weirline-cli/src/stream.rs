//! `weirline run` on a stream.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::time::Instant;

use clap::Args;
use tracing::Level;
use weirline_client::wire::Stats;
use weirline_documents::serve::Served;
use weirline_documents::{PipelineFile, Registry};
use weirline_server::Tokens;
use weirline_server::stream::{Address, Run, RunSettings};

use crate::arguments::RunArguments;
use crate::messages::{is_json, say};
use crate::serve::{Signals, address, until_signal};
use crate::{Status, fail};

#[derive(Args)]
#[command(next_help_heading = "Reading a stream")]
pub(crate) struct Streaming {
    /// The partitions that this process reads, as in 0-3,7 [default: all]
    #[arg(long, value_name = "LIST", value_parser = partitions)]
    partitions: Option<BTreeSet<u32>>,
    /// The address of the metrics and the admin page; any but loopback needs WEIRLINE_ADMIN_TOKEN [default: a free port]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// End once the partitions have no more messages
    #[arg(long)]
    until_empty: bool,
}

fn partitions(text: &str) -> Result<BTreeSet<u32>, &'static str> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last): (u16, u16) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        (first <= last).then(|| u32::from(first)..=u32::from(last))
    };
    let ranges = text.split(',').map(range).collect::<Option<Vec<_>>>();
    Ok(ranges
        .ok_or("expected numbers and rising ranges, as in 0-3,7")?
        .into_iter()
        .flatten()
        .collect())
}

/// The stream that this run reads, if it reads one.
pub(crate) fn input_of(
    file: &PipelineFile,
    arguments: &RunArguments,
) -> Result<Option<Address>, Status> {
    let RunArguments { inputs, output, output_format, rejects, lineage, state, .. } = arguments;
    let Streaming { partitions, listen, until_empty } = &arguments.streaming;
    let stream = match file.inputs() {
        [only] if inputs.is_empty() => only.stream(),
        _ => None,
    };
    let is_for_files = [output, rejects, state].iter().any(|it| it.is_some())
        || output_format.is_some()
        || lineage.is_some();
    fail(match stream {
        None if partitions.is_some() || listen.is_some() || *until_empty => {
            "--partitions, --listen and --until-empty are for a pipeline whose only input is \
             `jetstream`; leave them out"
        }
        Some(_) if is_for_files => {
            "a run on a stream writes to the pipeline's `outputs` and keeps dead letters; leave out \
             --output, --output-format, --rejects, --lineage and --state"
        }
        _ => return Ok(stream.cloned()),
    });
    Err(Status::Usage)
}

pub(crate) fn run(
    address: Address,
    arguments: RunArguments,
    registry: &Registry,
) -> Result<Status, Status> {
    let text = PipelineFile::read_text(&arguments.pipeline).map_err(fail)?;
    let origin = arguments.pipeline.display().to_string();
    let served = Served::parse(&text, &origin, registry).map_err(fail)?;
    served.check_folders().map_err(fail)?;
    let Streaming { partitions, listen, until_empty } = arguments.streaming;
    let (listen, admin_token) =
        (listen.unwrap_or((Ipv4Addr::LOCALHOST, 0).into()), Tokens::from_environment().admin);
    let settings = RunSettings { address, partitions, listen, admin_token, until_empty };
    until_signal(async |signals| run_until_signal(served, settings, signals).await)
}

async fn run_until_signal(
    served: Served,
    settings: RunSettings,
    mut signals: Signals,
) -> Result<Status, Status> {
    let (address, file) = (&settings.address, served.file());
    let letters = format!("{}/{}", address.stream(), file.name());
    let hint = format!("weirline dead list --server {} {}", address.servers(), quoted(&letters));
    let (started, run) = (Instant::now(), Run::new(served, settings).await.map_err(fail)?);
    say(Level::INFO, format_args!("the admin page is at {}", run.page_url()));
    let mut running = pin!(run.run());
    let (ended, is_empty) = tokio::select! {
        ended = &mut running => (ended, true),
        () = signals.next() => {
            say(Level::INFO, "stopping; what is not delivered stays in the stream");
            run.stop();
            tokio::select! {
                ended = running => (ended, false),
                () = signals.next() => return Err(fail("stopped at once; nothing is lost")),
            }
        }
    };
    let stats = run.stats();
    if ended.is_ok() || stats.delivered + stats.discarded + stats.dead > 0 {
        report(&stats, &hint, started.elapsed().as_secs_f64());
    }
    ended.map_err(fail)?;
    Ok(if is_empty && stats.dead > 0 { Status::Rejects } else { Status::Done })
}

/// As one word of a shell.
fn quoted(word: &str) -> String {
    match word.chars().all(|it| it.is_alphanumeric() || "/-_.".contains(it)) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

fn report(stats: &Stats, hint: &str, seconds: f64) {
    let Stats { name: ref pipeline, delivered, discarded, dead, .. } = *stats;
    let read = delivered + discarded + dead;
    if is_json() {
        tracing::info!(target: "weirline", pipeline, read, delivered, discarded, dead, seconds, "run finished");
    } else {
        let sum =
            format!("{read} read = {delivered} delivered + {discarded} discarded + {dead} dead");
        say(Level::INFO, format_args!("{pipeline}: {sum}, in {seconds:.2} s"));
    }
    if dead > 0 {
        say(Level::WARN, format_args!("there are dead letters; see `{hint}`"));
    }
}
