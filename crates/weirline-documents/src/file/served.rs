//! A pipeline file as a server loads it: with its stations, and without `inputs` and `tests`.

use std::time::Duration;

use super::{Length, LoadError, Mistake, Node, Outline, PipelineFile, Source, Warning};
use crate::Registry;
use crate::past::take_answer;
use crate::pipeline::StageSpec;
use crate::registry::Run;
use crate::run::Appender;
use crate::serve::{Patience, Station, WorkerSettings};
use crate::stages::is_station;

/// What a server needs of a file.
pub(crate) struct Loaded {
    pub file: PipelineFile,
    pub stations: Vec<Station>,
    pub sequence_field: Option<String>,
    pub warnings: Vec<Warning>,
    /// Of its stages, and of its outputs.
    pub outlines: [Vec<Outline>; 2],
}

impl Loaded {
    pub fn parse(text: &str, origin: &str, registry: &Registry) -> Result<Self, LoadError> {
        let source = Source::new(text, origin);
        let load = || {
            let root = source.tree(&["inputs", "tests"])?;
            let file = PipelineFile::from_tree(&root, origin, registry, answered_by_workers)?;
            for (output, item) in file.outputs().iter().zip(root.list("outputs")?) {
                if output.is_file() {
                    Appender::check(output).map_err(|why| item.blame(why))?;
                }
            }
            let stages = file.pipeline().stage_kinds().zip(root.list("stages")?).enumerate();
            let stations = stages
                .filter(|(_, ((_, kind), _))| is_station(kind))
                .map(|(position, ((id, kind), item))| station(position, id, kind, item))
                .collect::<Result<_, _>>()?;
            let sequence_field = root.get("sequence_field").map(Node::read).transpose()?;
            let warnings = file.warnings(&root, registry, &source);
            let outlines = file.outlines(&root, registry);
            Ok(Self { file, stations, sequence_field, warnings, outlines })
        };
        load().map_err(|mistake| source.show(mistake))
    }
}

/// The server has counted the attempts and timed the leases by the time that the step runs.
fn answered_by_workers(stage: StageSpec) -> StageSpec {
    if !is_station(&stage.kind) {
        return stage;
    }
    let run = Run::Blocking(Box::new(take_answer));
    StageSpec { run, is_station: true, retry: None, timeout: None, ..stage }
}

fn station(position: usize, id: &str, kind: &str, item: &Node) -> Result<Station, Mistake> {
    let length = |node: Option<&Node>| node.map(|it| Ok(it.read::<Length>()?.0)).transpose();
    let lease = |node: Option<&Node>| match (length(node)?, node) {
        (Some(lease), Some(node)) if !Station::LEASES.contains(&lease) => {
            Err(node.blame("a lease lasts from 100 ms to 24 h; choose a length in between"))
        }
        (lease, _) => Ok(lease),
    };
    let settings = |name: &str, parameters: &Node| WorkerSettings {
        name: name.to_owned(),
        parameters: if parameters.is_null() { "{}".into() } else { parameters.json() },
        variables: parameters.all_secrets().names().map(String::from).collect(),
    };
    let (own, is_pool) = (item.get(kind).unwrap_or(item), kind == "pool");
    let entries = |key| own.get(key).filter(|_| is_pool).map_or(Ok(&[][..]), Node::entries);
    let workers = match is_pool {
        true => entries("workers")?.iter().map(|(name, it)| settings(name.text(), it)).collect(),
        false => vec![settings(id, own)],
    };
    let leases = entries("leases")?
        .iter()
        .map(|(name, it)| Ok((name.text().to_owned(), lease(Some(it))?.unwrap_or_default())));

    let retry = item.get("retry");
    let times = retry.map(|retry| retry.get("times").unwrap_or(retry).read::<u32>());
    let wait = |key| length(retry.and_then(|retry| retry.get(key)));
    let backoff = wait("backoff")?.unwrap_or(Duration::from_secs(1));
    let patience = Patience {
        attempts: times.transpose()?.unwrap_or(2).saturating_add(1),
        backoff,
        max_backoff: wait("max_backoff")?.unwrap_or(backoff.max(Duration::from_secs(60))),
    };
    let (lease, leases) = (lease(item.get("timeout"))?, leases.collect::<Result<_, Mistake>>()?);
    Ok(Station { position, id: id.to_owned(), is_pool, patience, workers, lease, leases })
}
