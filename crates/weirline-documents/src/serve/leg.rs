//! Takes documents from their start or a station to the next station or their end.

use std::sync::Arc;
use std::time::Duration;

use super::part::add_once;
use super::queue::{FileReader, attachment};
use super::{Checkpoint, End, File, Part, Passage, Served, Station, Stop};
use crate::ending::{history, written};
use crate::lineage::Journal;
use crate::past::Past;
use crate::{Attachment, Document, Fate, Processed};

/// The most that a file may hold which a stage attaches before a station.
const MAX_FILE_BYTES: u64 = 256 << 20;

/// A passage while its stages run.
#[derive(Default)]
struct Underway {
    journal: Option<Arc<Journal>>,
    /// The files that are stored already.
    files: Vec<(Attachment, File)>,
    /// Of each of its documents, with the id at which it was split.
    fates: Vec<(Result<Fate, String>, Option<String>)>,
}

impl Served {
    /// Runs a leg of each passage. `deliver` gets one that passed its last stage, with its position
    /// in `passages`, its fate, and the id at which it was split.
    pub(super) fn advance(
        &self,
        passages: &mut [Passage],
        reader: &FileReader,
        now: i64,
        mut deliver: impl FnMut(usize, &mut Passage, &Fate, Option<String>) -> End,
    ) {
        let (mut underway, mut documents) = (Vec::new(), Vec::new());
        for (at, passage) in passages.iter().enumerate() {
            let mut own = Underway::default();
            if !passage.is_left_out {
                self.start(passage, reader, now, &mut own, |it| documents.push((at, it)));
            }
            underway.push(own);
        }
        // Waiting for the others of its load is no time of a document's first stage.
        let documents = documents.into_iter().inspect(|(_, document)| {
            let fresh =
                document.as_ref().ok().filter(|it| it.past().is_none_or(|it| it.station.is_none()));
            fresh.and_then(Document::journal).into_iter().for_each(Journal::restart_clock);
        });
        self.file.pipeline().process_families(documents, |at, fate, split_at| {
            underway[at].fates.push((fate, split_at));
        });
        let ended = passages.iter_mut().zip(underway).enumerate();
        for (at, (passage, mut own)) in ended.filter(|(_, (it, _))| !it.is_left_out) {
            let (fate, family) = joined(passage, &mut own);
            let station = self.station_after(passage);
            let rejected = match &fate {
                Fate::Split(all) => all.iter().find(|it| matches!(it, Fate::Rejected { .. })),
                own => Some(own),
            };
            passage.end = match (rejected, station) {
                (Some(Fate::Rejected { stage, cause }), _) => {
                    End::Dead { stage: stage.clone(), cause: cause.clone() }
                }
                (Some(Fate::Discarded { .. }), _) => End::Discarded,
                (_, None) => deliver(at, passage, &fate, family),
                (_, Some(station)) => {
                    match self.stop(passage, (&fate, family), station, &mut own, now) {
                        Ok(stop) => End::Waits(Box::new(stop)),
                        Err(cause) => End::Dead { stage: station.id.clone(), cause },
                    }
                }
            };
            if !matches!(passage.end, End::Waits(_)) {
                passage.lineage = self.lineage(own.journal.as_deref(), passage.sequence, Ok(&fate));
            }
            // A replay must not undo a later version, which is known by the id that stages gave it.
            if matches!(passage.end, End::Dead { .. }) && self.file.pipeline().may_set_id() {
                let trace = self.trace(&passage.record, &passage.lineage).ok();
                rename(passage, trace.and_then(|trace| trace.last_id()));
            }
        }
    }

    fn station_after(&self, passage: &Passage) -> Option<&Station> {
        let left = passage.resumes.as_ref().map(|(checkpoint, _)| checkpoint.position);
        self.stations.iter().find(|station| Some(station.position) > left)
    }

    fn start(
        &self,
        passage: &Passage,
        reader: &FileReader,
        now: i64,
        own: &mut Underway,
        mut add: impl FnMut(Result<Document, String>),
    ) {
        let Passage { sequence, record, .. } = passage;
        let given_id = record.is_id_given.then(|| record.id.clone());
        let mut make = |body: &str, action: Option<_>, files: &[File]| {
            let document = Document::parse(body.as_bytes()).map_err(|why| why.to_string())?;
            Ok::<_, String>(files.iter().fold(
                document.with_action(action.unwrap_or_default()),
                |it, file| {
                    let attachment = attachment(reader, *sequence, file);
                    own.files.push((attachment.clone(), file.clone()));
                    it.with_attachment(attachment)
                },
            ))
        };
        let Some((checkpoint, parts)) = &passage.resumes else {
            return add(make(&record.body, record.action, &record.files).map(|mut document| {
                own.journal = Some(self.file.pipeline().observe(&mut document));
                match given_id {
                    Some(_) => document.with_past(Past { given_id, ..Past::default() }),
                    None => document,
                }
            }));
        };
        let waited = Duration::from_millis(now.saturating_sub(checkpoint.since).max(0) as u64);
        let (journal, journals) = self.reopen(checkpoint, parts, Some(waited));
        for (part, journal) in parts.iter().zip(journals) {
            add(make(&part.body, part.action, &part.files).map(|mut document| {
                document.set_journal(journal);
                document.with_past(Past {
                    given_id: given_id.clone(),
                    id: part.id.clone(),
                    station: Some(checkpoint.position),
                    is_child: checkpoint.family.is_some(),
                    touched: part.touched.clone(),
                    answer: part.answer.clone(),
                })
            }));
        }
        own.journal = Some(journal);
    }

    /// The journal of a document that waits, and that of each part, with what workers have saved.
    pub(super) fn reopen(
        &self,
        checkpoint: &Checkpoint,
        parts: &[Part],
        waited: Option<Duration>,
    ) -> (Arc<Journal>, Vec<Arc<Journal>>) {
        let (journal, journals) = Journal::restore(&checkpoint.journal, waited.unwrap_or_default());
        for (part, own) in parts.iter().zip(&journals) {
            for (worker, change) in &part.saves {
                own.saved(worker, change, self.file.pipeline().stage_secrets());
            }
        }
        (journal, journals)
    }

    fn stop(
        &self,
        passage: &mut Passage,
        (fate, family): (&Fate, Option<String>),
        station: &Station,
        own: &mut Underway,
        now: i64,
    ) -> Result<Stop, String> {
        let pipeline = self.file.pipeline();
        let all =
            if let Fate::Split(children) = fate { children } else { std::slice::from_ref(fate) };
        let kept =
            all.iter().filter_map(|it| if let Fate::Kept(it) = it { Some(it) } else { None });
        let (mut parts, mut files) = (Vec::new(), Vec::new());
        for processed in kept {
            let mut part = self.part(passage, processed, station)?;
            for attachment in
                processed.with_view(|it| Vec::from_iter(it.attachments().into_iter().cloned()))
            {
                part.files.push(stored(attachment, &mut own.files, &mut files, now)?);
            }
            processed.original().journal().into_iter().for_each(Journal::wait);
            parts.push(part);
        }
        let id = match fate {
            Fate::Kept(processed) => processed.with_view(|view| pipeline.ids().own_id(&view)),
            _ => family.clone(),
        };
        rename(passage, id);
        let journal = own.journal.as_deref().map(Journal::snapshot).unwrap_or_default();
        let (stage, position) = (station.id.clone(), station.position);
        let checkpoint = Checkpoint { stage, position, since: now, family, journal };
        Ok(Stop { checkpoint, is_pool: station.is_pool, parts, files })
    }

    fn part(
        &self,
        passage: &Passage,
        processed: &Processed,
        station: &Station,
    ) -> Result<Part, String> {
        let pipeline = self.file.pipeline();
        let (first, mut passed, mut touched, sent_action) = match &passage.resumes {
            None => (
                0,
                Vec::from_iter(passage.record.sender.as_deref().map(Into::into)),
                Vec::new(),
                passage.record.action,
            ),
            Some((checkpoint, parts)) => {
                let earlier = processed.original().journal().and_then(|it| parts.get(it.part()));
                let (passed, touched) =
                    earlier.map(|it| (it.passed.clone(), it.touched.clone())).unzip();
                (
                    checkpoint.position,
                    passed.unwrap_or_default(),
                    touched.unwrap_or_default(),
                    earlier.and_then(|it| it.action),
                )
            }
        };
        let journal = processed.original().journal();
        for (position, (id, _)) in
            pipeline.stage_kinds().enumerate().take(station.position).skip(first)
        {
            if !journal.is_some_and(|journal| journal.has_skipped(position)) {
                passed.push(id.into());
            }
        }
        history(processed).iter().for_each(|edits| add_once(&mut touched, edits.stage()));
        let (action, is_wanted) = processed.with_view(|view| {
            (
                pipeline.ids().action_of(&view).unwrap_or(view.action()),
                pipeline.wants(station.position, &view),
            )
        });
        let body = String::from_utf8(written(processed)).map_err(|why| why.to_string())?;
        // Stages can nest a document deeper than one may be read.
        Document::parse(body.as_bytes()).map_err(|why| format!("it cannot be stored: {why}"))?;
        Ok(Part {
            action: (sent_action.is_some() || action != Default::default()).then_some(action),
            files: Vec::new(),
            passed,
            is_wanted,
            patience: station.patience,
            touched,
            saves: Vec::new(),
            answer: None,
            id: processed.with_view(|view| pipeline.ids().own_id(&view)),
            body,
        })
    }
}

/// The fate of a whole document from those of its parts, and the id at which it was split.
fn joined(passage: &Passage, own: &mut Underway) -> (Fate, Option<String>) {
    let unreadable = |cause| Fate::Rejected { stage: "store".into(), cause };
    match passage.resumes.as_ref().and_then(|(checkpoint, _)| checkpoint.family.clone()) {
        Some(family) => {
            let fates = own.fates.drain(..).map(|(fate, _)| fate.unwrap_or_else(unreadable));
            (Fate::of_children(fates), Some(family))
        }
        None => match own.fates.pop() {
            Some((fate, family)) => (fate.unwrap_or_else(unreadable), family),
            None => (unreadable("the store has no part of it".into()), None),
        },
    }
}

/// The stored form of an attachment. The content of a new one goes to `new`, once for all children.
fn stored(
    attachment: Attachment,
    known: &mut Vec<(Attachment, File)>,
    new: &mut Vec<(i64, Vec<u8>)>,
    now: i64,
) -> Result<File, String> {
    if let Some((_, file)) = known.iter().find(|(known, _)| known.is(&attachment)) {
        return Ok(file.clone());
    }
    let name = attachment.name().into_owned();
    let content = attachment.read(MAX_FILE_BYTES);
    let content =
        content.map_err(|why| format!("cannot store the file `{name}`: {why}"))?.into_owned();
    let file = File::new(name, attachment.media_type().map(String::from), content.len(), now);
    new.push((file.key, content));
    known.push((attachment, file.clone()));
    Ok(file)
}

pub(super) fn rename(passage: &mut Passage, id: Option<String>) {
    if let Some(id) = id {
        passage.later_id = (id != passage.record.id).then_some(id);
    }
}
