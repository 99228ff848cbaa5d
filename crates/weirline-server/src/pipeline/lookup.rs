//! A document's state and lineage.

use std::sync::Arc;

use serde_json::value::{RawValue, to_raw_value};
use tokio::task::spawn_blocking;
use weirline_client::wire::{DocumentVersion, History, Recent, State};
use weirline_documents::FieldPath;
use weirline_documents::serve::Served;
use weirline_documents::trace::{Chain, Trace};

use super::{Pipeline, Version};
use crate::refusal::{Refusal, Result};
use crate::store::{Progress, Sighting};

const MOST_RECENT: usize = 50;

impl Pipeline {
    pub async fn recent(&self) -> Result<Recent> {
        Ok(Recent { documents: self.core.store.recent(self.number, MOST_RECENT).await? })
    }

    /// The id of a child leads to its parent.
    pub async fn history(
        self: &Arc<Self>,
        id: &str,
        sequence: Option<i64>,
        is_brief: bool,
    ) -> Result<History> {
        let ((id, sightings), mut versions) = (self.find(id, sequence).await?, Vec::new());
        for sighting in sightings {
            versions.push(if is_brief { brief(&sighting) } else { self.whole(sighting).await? });
        }
        Ok(History { id: id.to_owned(), versions })
    }

    /// Where a field got its value, in the newest version of `id` unless `sequence` names another.
    pub async fn source(
        self: &Arc<Self>,
        (id, sequence): (&str, Option<i64>),
        field: String,
        child: Option<String>,
    ) -> Result<Chain> {
        let (own, sightings) = self.find(id, sequence).await?;
        let child = child.or_else(|| (own != id).then(|| id.to_owned()));
        let sighting = sightings.into_iter().next().ok_or_else(|| self.unknown(id, sequence))?;
        let version = self.version_of(&sighting).await;
        let follow = move || {
            let trace = trace(&version.served, &sighting).map_err(Refusal::bad)?;
            chain(&trace, &field, child.as_deref())
        };
        spawn_blocking(follow).await?
    }

    pub async fn dead_letter(self: &Arc<Self>, sequence: i64) -> Result<DocumentVersion> {
        let letter = self.core.store.letter(self.number, sequence).await?;
        let missing = || {
            format!(
                "`{}` has no dead letter {sequence}; it may have been replayed or removed",
                self.name
            )
        };
        self.whole(letter.ok_or_else(|| Refusal::not_found(missing()))?).await
    }

    /// The versions of `id`, or else of its nearest ancestor that has any, with that one's id.
    async fn find<'a>(
        &self,
        id: &'a str,
        sequence: Option<i64>,
    ) -> Result<(&'a str, Vec<Sighting>)> {
        let (store, mut sought) = (&self.core.store, Some(id));
        while let Some(own) = sought {
            let sightings = match sequence {
                Some(it) => Vec::from_iter(store.sighting(self.number, own.to_owned(), it).await?),
                None => store.history(self.number, own.to_owned()).await?,
            };
            if !sightings.is_empty() {
                return Ok((own, sightings));
            }
            let is_shallow = id.len() - own.len() < 32;
            let parent = own
                .rsplit_once('#')
                .filter(|(_, number)| is_shallow && number.parse::<u32>().is_ok());
            sought = parent.map(|(parent, _)| parent);
        }
        Err(self.unknown(id, sequence))
    }

    fn unknown(&self, id: &str, sequence: Option<i64>) -> Refusal {
        let which = sequence.map(|it| format!(" with sequence number {it}")).unwrap_or_default();
        Refusal::not_found(format!(
            "`{}` has no document `{id}`{which}; it was never accepted, or finished longer ago than --keep-for and --keep-mib allow",
            self.name
        ))
    }

    async fn whole(self: &Arc<Self>, sighting: Sighting) -> Result<DocumentVersion> {
        let version = self.version_of(&sighting).await;
        let described = spawn_blocking(move || {
            let has_started = !matches!(sighting.progress, Progress::Unstarted { .. });
            let trace = has_started.then(|| trace(&version.served, &sighting).ok()).flatten();
            let brief = brief(&sighting);
            DocumentVersion {
                trace: trace.and_then(|trace| to_raw_value(&trace).ok()),
                original: RawValue::from_string(sighting.record.body).unwrap_or_default(),
                ..brief
            }
        });
        Ok(described.await?)
    }

    /// A version only adds the kinds of its stages to a trace, so any will do for one that is gone.
    async fn version_of(self: &Arc<Self>, sighting: &Sighting) -> Arc<Version> {
        match brief(sighting).pipeline_version {
            Some(number) => self.version(number).await.unwrap_or_else(|_| self.newest()),
            None => self.newest(),
        }
    }
}

/// As `weirline trace --field`: of a document that was split, it follows the first child.
pub(super) fn chain(trace: &Trace, field: &str, child: Option<&str>) -> Result<Chain> {
    let field: FieldPath = field.parse().map_err(|why| Refusal::bad(format!("`field`: {why}")))?;
    let descent = trace.full_descent(child).ok_or_else(|| {
        let child = child.unwrap_or_default();
        Refusal::not_found(format!("the document has no child `{child}`; its trace lists them"))
    })?;
    Ok(trace.chain(&descent, &field))
}

fn trace(served: &Served, sighting: &Sighting) -> std::result::Result<Trace, String> {
    let Sighting { sequence, record, progress } = sighting;
    match progress {
        Progress::AtStation { checkpoint, parts, .. } => {
            served.trace_waiting((*sequence, record), checkpoint, parts)
        }
        Progress::Finished { lineage, .. } | Progress::Dead { lineage, .. }
            if !lineage.is_empty() =>
        {
            served.trace(record, lineage)
        }
        Progress::Dead { cause, .. } => served.trace_unstarted((*sequence, record), cause),
        _ => served.trace_unstarted((*sequence, record), "it has not started"),
    }
}

/// Without its original and its trace.
fn brief(Sighting { sequence, record, progress }: &Sighting) -> DocumentVersion {
    let queued = |is_held| if is_held { State::Held } else { State::Queued };
    let (state, stage, cause, pipeline_version, finished_at) = match progress {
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
    DocumentVersion {
        sequence: *sequence,
        pipeline: None,
        action: record.action.unwrap_or_default(),
        state,
        stage,
        cause,
        pipeline_version,
        accepted_at: record.accepted_at,
        finished_at,
        trace: None,
        original: Box::default(),
    }
}
