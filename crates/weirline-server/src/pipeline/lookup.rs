//! A document's state and lineage.

use std::sync::Arc;

use serde_json::value::{RawValue, to_raw_value};
use weirline_client::wire::{DocumentVersion, History, State};

use super::Pipeline;
use crate::refusal::{Refusal, Result};
use crate::store::{Progress, Sighting};

impl Pipeline {
    /// The id of a child leads to its parent.
    pub async fn history(self: &Arc<Self>, id: String) -> Result<History> {
        let mut sought = Some(id.as_str());
        while let Some(own) = sought {
            let mut versions = Vec::new();
            for sighting in self.core.store.history(self.number, own.to_owned()).await? {
                versions.push(self.describe(sighting).await?);
            }
            if !versions.is_empty() {
                return Ok(History { id: own.to_owned(), versions });
            }
            let is_shallow = id.len() - own.len() < 32;
            let parent = own
                .rsplit_once('#')
                .filter(|(_, number)| is_shallow && number.parse::<u32>().is_ok());
            sought = parent.map(|(parent, _)| parent);
        }
        Err(Refusal::not_found(format!(
            "`{}` has no document `{id}`; it was never accepted, or finished longer ago than --keep-for and --keep-mib allow",
            self.name
        )))
    }

    pub async fn dead_letter(self: &Arc<Self>, sequence: i64) -> Result<DocumentVersion> {
        let letter = self.core.store.letter(self.number, sequence).await?;
        let missing = || {
            format!(
                "`{}` has no dead letter {sequence}; it may have been replayed or removed",
                self.name
            )
        };
        self.describe(letter.ok_or_else(|| Refusal::not_found(missing()))?).await
    }

    async fn describe(self: &Arc<Self>, sighting: Sighting) -> Result<DocumentVersion> {
        let Sighting { sequence, record, progress } = sighting;
        let queued = |is_held| if is_held { State::Held } else { State::Queued };
        let (state, stage, cause, pipeline_version, finished_at) = match &progress {
            Progress::Unstarted { is_held } => (queued(*is_held), None, None, None, None),
            Progress::AtStation { is_held, is_open, version, checkpoint, .. } => {
                let state = if *is_open && !is_held { State::Waiting } else { queued(*is_held) };
                (state, Some(checkpoint.stage.clone()), None, Some(*version), None)
            }
            Progress::Finished { is_delivered, at, version, .. } => {
                let state = if *is_delivered { State::Delivered } else { State::Discarded };
                (state, None, None, Some(*version), Some(*at))
            }
            Progress::Dead { stage, cause, at, version, .. } => {
                (State::Dead, Some(stage.clone()), Some(cause.clone()), Some(*version), Some(*at))
            }
        };
        // A version only adds the kinds of its stages to a trace, so any will do for one that is gone.
        let version = match pipeline_version {
            Some(number) => self.version(number).await.unwrap_or_else(|_| self.newest()),
            None => self.newest(),
        };
        let described = tokio::task::spawn_blocking(move || {
            let trace = match &progress {
                Progress::Unstarted { .. } => None,
                Progress::AtStation { checkpoint, parts, .. } => {
                    version.served.trace_waiting((sequence, &record), checkpoint, parts).ok()
                }
                Progress::Finished { lineage, .. } | Progress::Dead { lineage, .. } => {
                    version.served.trace(&record, lineage).ok()
                }
            };
            DocumentVersion {
                sequence,
                action: record.action.unwrap_or_default(),
                state,
                stage,
                cause,
                pipeline_version,
                accepted_at: record.accepted_at,
                finished_at,
                trace: trace.and_then(|trace| to_raw_value(&trace).ok()),
                original: RawValue::from_string(record.body).unwrap_or_default(),
            }
        });
        Ok(described.await?)
    }
}
