//! Finding, replaying and removing the dead letters of a stream.

use std::collections::{BTreeMap, HashMap};

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use weirline_client::wire::{DeadLetter, DocumentVersion, Handled, Selection, State};
use weirline_documents::jetstream::{ACTION_HEADER, Connection, Outgoing};
use weirline_documents::{Document, FieldPath, Query, View};

use super::letter::Letter;
use super::message::{REPLAY_HEADER, as_line};
use super::pull::{BATCH, Pull};
use super::site::{Site, token};
use super::{Address, Error, Result};

/// The dead letters of a stream, or of one pipeline that reads it.
pub struct Letters {
    site: Site,
    subjects: String,
}

/// A dead letter that was selected.
pub struct Found {
    /// What a list shows of it.
    pub letter: DeadLetter,
    subject: String,
    /// Its partition, and the field that holds an id there.
    source: (u32, String),
    /// No later version lies between it and this position, unless it is superseded.
    checked: u64,
}

impl Letters {
    /// Connects.
    ///
    /// # Errors
    /// If NATS does not answer, or has no such stream.
    pub async fn open(address: &Address, pipeline: Option<&str>) -> Result<Self> {
        let nats = Connection::open(address).await?;
        let stream = Error::allow(Error::NO_STREAM, nats.stream().await)?;
        let missing = || Error::Fatal(format!("cannot find {address}; check its name"));
        let site = Site::open(nats, stream.ok_or_else(missing)?).await?;
        if let Some(name) = pipeline
            && site.last(&format!("{}.claim.{}.*", site.claims(), token(name))).await?.is_none()
        {
            let why = format!("no pipeline `{name}` has read {address}; check its name");
            return Err(Error::Fatal(why));
        }
        let subjects = format!("{}.letter.{}.*", site.dead(), pipeline.map_or("*".into(), token));
        Ok(Self { site, subjects })
    }

    /// Those that are selected, oldest first. It reads what followed them in their partitions.
    ///
    /// # Errors
    /// If NATS does not answer, or the query is wrong.
    pub async fn find(&self, selection: &Selection) -> Result<Vec<Found>> {
        let query = selection.query.as_ref().map(|json| Query::from_json(json.get())).transpose();
        let query = query.map_err(|why| Error::Fatal(why.to_string()))?;
        let (mut found, mut after) = (Vec::new(), 0);
        while let Some(message) = self.site.next(&self.subjects, after).await? {
            after = message.position;
            let Ok(letter) = serde_json::from_slice::<Letter>(&message.payload) else { continue };
            if is_selected(&letter, selection) && self.meets(&letter, query.as_ref()).await? {
                let subject = letter.subject(&self.site, "letter");
                let Letter { sequence, id, stage, cause, died_at, partition, id_field, .. } =
                    letter;
                let (pipeline, (group, superseded)) = (Some(letter.pipeline), Default::default());
                let letter =
                    DeadLetter { sequence, pipeline, id, stage, cause, group, died_at, superseded };
                found.push(Found { letter, subject, source: (partition, id_field), checked: 0 });
            }
        }
        found.sort_by_key(|it| it.letter.sequence);
        let mut by_source = BTreeMap::<_, Vec<_>>::new();
        found.iter_mut().for_each(|it| by_source.entry(it.source.clone()).or_default().push(it));
        for ((partition, id_field), own) in by_source {
            let id_field = id_field.parse().unwrap_or_else(|_| FieldPath::key("id"));
            self.check(own, partition, &id_field).await?;
        }
        Ok(found)
    }

    async fn meets(&self, letter: &Letter, query: Option<&Query>) -> Result<bool> {
        let Some(query) = query else { return Ok(true) };
        let document = Document::parse(&as_line(&letter.payload(&self.site).await?));
        let action = letter.action.unwrap_or_default();
        Ok(document.is_ok_and(|it| query.holds(&View::new(&it.with_action(action), &[]))))
    }

    /// Marks those of one partition that are superseded, or that may be for all that can be known.
    async fn check(&self, found: Vec<&mut Found>, partition: u32, field: &FieldPath) -> Result<()> {
        let (site, stream) = (&self.site, self.site.nats.stream().await?);
        let position = |it: &Found| it.letter.sequence.saturating_sub(site.epoch).max(0) as u64;
        let from = found.first().map_or(0, |it| position(it));
        let subject = stream.subject(partition);
        let end = site.last(&subject).await?.map_or(0, |last| last.position);
        let mut latest: HashMap<_, _> = found.iter().map(|it| (it.letter.id.clone(), 0)).collect();
        if from < end {
            let config = json!({
                "filter_subject": subject, "deliver_policy": "by_start_sequence",
                "opt_start_seq": from + 1, "ack_policy": "none", "mem_storage": true,
                "num_replicas": 1, "inactive_threshold": 10_000_000_000_u64,
            });
            let request = json!({ "stream_name": stream.name, "config": config });
            let made = site.nats.call(&format!("CONSUMER.CREATE.{}", stream.name), request).await?;
            let consumer = format!("{}.{}", stream.name, made["name"].as_str().unwrap_or_default());
            let (mut pull, mut reached) = (Pull::new(&site.nats, &consumer, 0).await?, from);
            while reached < end {
                let messages = pull.next(BATCH).await?;
                if messages.is_empty() && site.next(&subject, reached).await?.is_none() {
                    break;
                }
                for (message, _) in messages {
                    reached = message.position;
                    if let Some(last) = message.version_of(field).and_then(|it| latest.get_mut(&it))
                    {
                        *last = reached;
                    }
                }
            }
            let _ = site.nats.call(&format!("CONSUMER.DELETE.{consumer}"), Value::Null).await;
        }
        for it in found {
            let own = position(it);
            let is_cut_off = own == 0 || stream.first > own + 1;
            it.letter.superseded = is_cut_off || latest.get(&it.letter.id) > Some(&own);
            it.checked = end.max(own);
        }
        Ok(())
    }

    async fn whole(&self, found: &Found) -> Result<Letter> {
        let gone = || Error::Fatal(format!("{} has just been removed; try again", found.subject));
        Ok(self.site.read(&found.subject).await?.ok_or_else(gone)?.1)
    }

    /// With its document and its trace. What is no JSON is given as a string.
    ///
    /// # Errors
    /// If NATS does not answer, or the letter is gone.
    pub async fn version(&self, found: &Found) -> Result<DocumentVersion> {
        let letter = self.whole(found).await?;
        let payload = as_line(&letter.payload(&self.site).await?);
        let original = serde_json::from_slice::<Box<RawValue>>(&payload)
            .or_else(|_| to_raw_value(&String::from_utf8_lossy(&payload)));
        Ok(DocumentVersion {
            sequence: letter.sequence,
            pipeline: Some(letter.pipeline),
            action: letter.action.unwrap_or_default(),
            state: State::Dead,
            stage: Some(letter.stage),
            cause: Some(letter.cause),
            pipeline_version: None,
            accepted_at: letter.accepted_at,
            finished_at: Some(letter.died_at),
            original: original.unwrap_or_default(),
            trace: letter.trace,
        })
    }

    /// Publishes each again, for the pipeline that it died in, unless it is superseded.
    ///
    /// # Errors
    /// If NATS does not answer. Those that were not replayed stay.
    pub async fn replay(&self, selection: &Selection) -> Result<Handled> {
        let (site, mut done) = (&self.site, Handled::default());
        for found in self.find(selection).await? {
            if found.letter.superseded {
                done.superseded += 1;
                continue;
            }
            let letter = self.whole(&found).await?;
            let (place, payload) = ((&site.stream, letter.partition), letter.payload(site).await?);
            let mut message =
                Outgoing::document(place, &letter.id, letter.action.unwrap_or_default(), payload)
                    .with(
                        REPLAY_HEADER,
                        format_args!("{} {}", found.checked, token(&letter.pipeline)),
                    );
            if letter.action.is_none() {
                // It may have been meant as a delete, so it must not come back as an add.
                message = message.with(ACTION_HEADER, "unknown");
            }
            site.nats.publish(message.once(&found.subject)).await?;
            self.erase(&letter).await?;
            done.handled += 1;
        }
        Ok(done)
    }

    /// Removes them for good.
    ///
    /// # Errors
    /// If NATS does not answer.
    pub async fn remove(&self, selection: &Selection) -> Result<Handled> {
        let found = self.find(selection).await?;
        for it in &found {
            self.erase(&self.whole(it).await?).await?;
        }
        Ok(Handled { handled: found.len() as u64, ..Handled::default() })
    }

    async fn erase(&self, letter: &Letter) -> Result<()> {
        self.site.erase(&letter.subject(&self.site, "letter")).await?;
        match letter.original {
            Some(_) => Ok(()),
            None => self.site.erase(&letter.subject(&self.site, "payload")).await,
        }
    }
}

fn is_selected(letter: &Letter, Selection { sequences, id, stage, text, .. }: &Selection) -> bool {
    let holds = |text: &String| {
        [&letter.id, &letter.cause]
            .iter()
            .any(|it| it.to_lowercase().contains(&text.to_lowercase()))
    };
    (sequences.is_empty() || sequences.contains(&letter.sequence))
        && id.as_ref().is_none_or(|id| *id == letter.id)
        && stage.as_ref().is_none_or(|stage| *stage == letter.stage)
        && text.as_ref().is_none_or(holds)
}
