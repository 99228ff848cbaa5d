//! `weirline status`, `pause` and `resume`.

use clap::Args;
use weirline_client::wire::{Backlog, Stats};

use super::shown::{self, print_json, time};
use super::{Target, failed};
use crate::Status;
use crate::report::{counted, print};

#[derive(Args)]
#[command(mut_arg("pipeline", |it| it.help("The pipeline's name on the server [default: all]")))]
pub(crate) struct StatusArguments {
    #[command(flatten)]
    target: Target,
    /// Show what has become of the documents with this id, newest first
    #[arg(long)]
    id: Option<String>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub(super) async fn status(arguments: StatusArguments) -> Result<Status, Status> {
    let StatusArguments { target, id, json } = arguments;
    if let Some(id) = id {
        let history = target.pipeline().await?.history(&id).await.map_err(failed)?;
        match json {
            true => print_json(&[history])?,
            false => print(history.versions.iter().flat_map(shown::version))?,
        }
        return Ok(Status::Done);
    }
    let pipelines = match target.pipeline {
        Some(_) => vec![target.pipeline().await?.stats().await.map_err(failed)?],
        None => target.server.connect()?.pipelines().await.map_err(failed)?,
    };
    match json {
        true => print_json(&pipelines)?,
        false => print(pipelines.iter().flat_map(lines))?,
    }
    Ok(Status::Done)
}

pub(super) async fn set_paused(target: Target, paused: bool) -> Result<Status, Status> {
    let stats = target.pipeline().await?.admin().set_paused(paused).await.map_err(failed)?;
    print(lines(&stats)).map(|()| Status::Done)
}

fn lines(stats: &Stats) -> Vec<String> {
    let Stats { name, version, received, delivered, discarded, dead, pending, .. } = stats;
    let paused = if stats.paused { ", paused" } else { "" };
    let mut lines = vec![format!(
        "{name} (version {version}{paused}): {received} received = {delivered} delivered + \
         {discarded} discarded + {dead} dead + {pending} pending"
    )];
    if stats.unstarted > 0 {
        lines.push(format!("  not started: {}", stats.unstarted));
    }
    for Backlog { stage, waiting, leased } in &stats.stages {
        lines.push(format!("  stage {stage}: {waiting} waiting, {leased} of them leased"));
    }
    for worker in &stats.workers {
        let seen = worker.seen_at.map(|at| format!(", last seen {}", time(at))).unwrap_or_default();
        lines.push(format!("  worker {}: {}{seen}", worker.name, counted(worker.leases, "lease")));
    }
    lines.extend(stats.problem.iter().map(|problem| format!("  problem: {problem}")));
    lines
}
