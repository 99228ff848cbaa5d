//! What became of a block's documents.

use std::borrow::Cow;

use super::Counts;
use super::block::{Overlong, release_if_swollen};
use super::ledger::Entry;
use super::reject::{Form, Place, Reject};
use super::routes::Routed;
use crate::pipeline::IdFields;
use crate::{Fate, Processed};

/// What became of a block's documents, ready to be written.
#[derive(Default)]
pub(crate) struct Fates {
    /// The documents to deliver, as JSON Lines.
    pub kept: Vec<u8>,
    /// In place of `kept`, where not every output gets every document at once.
    pub routed: Routed,
    /// With `routed`, each record. A ticket is a position in here.
    pub(super) entries: Vec<Entry>,
    /// Lines for the rejects file.
    pub rejects: Vec<u8>,
    /// Lines for the lineage file, if there is one.
    pub lineage: String,
    pub(super) overlong: Option<Overlong>,
    pub first_reject: Option<String>,
    pub counts: Counts,
    pub input_bytes: u64,
    pub held_bytes: u64,
}

/// A record as it was first read, for its reject.
pub(super) struct Origin<'a> {
    pub file: Cow<'a, str>,
    pub line: u64,
    pub original: Cow<'a, [u8]>,
    /// None for a line of JSON Lines.
    pub form: Option<Form<'a>>,
}

impl Origin<'_> {
    pub fn into_owned(self) -> Origin<'static> {
        let form = self.form.map(|form| match form {
            Form::Json => Form::Json,
            Form::Csv(header) => Form::Csv(Cow::Owned(header.into_owned())),
            Form::File(file) => Form::File(file),
        });
        let (file, original) = (self.file.into_owned().into(), self.original.into_owned().into());
        Origin { file, line: self.line, original, form }
    }

    pub fn place(&self) -> Place<'_> {
        Place { file: &self.file, line: self.line }
    }
}

impl Fates {
    /// Notes a record's fate, or why it never became a document.
    #[inline]
    pub(super) fn note(&mut self, origin: &Origin<'_>, fate: Result<Fate, String>) {
        let place = origin.place();
        match &fate {
            Ok(Fate::Kept(processed)) => {
                self.keep(processed);
                self.counts.delivered += 1;
            }
            Ok(Fate::Discarded { stage }) => {
                tracing::debug!(file = place.file, line = place.line, step = stage, "discarded");
                self.counts.discarded += 1;
            }
            Ok(Fate::Rejected { stage, cause }) => {
                self.reject(Reject { place, stage: Some(stage), cause }, origin);
            }
            Ok(Fate::Split(children)) => self.note_children(origin, children),
            Err(cause) => self.reject(Reject { place, stage: None, cause }, origin),
        }
    }

    /// [`Self::note`] in a run in which every file gets every document.
    #[inline]
    pub(super) fn note_for_files(
        &mut self,
        origin: &Origin<'_>,
        fate: Result<Fate, String>,
        ids: &IdFields,
    ) {
        match fate.as_ref().map(|fate| ids.check_lines(fate)) {
            Ok(Err(cause)) => self.note(origin, Err(cause)),
            _ => self.note(origin, fate),
        }
    }

    /// All of a parent's children are delivered, or none: running its reject again then repeats none.
    fn note_children(&mut self, origin: &Origin<'_>, children: &[Fate]) {
        let counts = &mut self.counts;
        for (number, child) in children.iter().enumerate() {
            if let Fate::Rejected { stage, cause } = child {
                counts.children_rejected += children.len() as u64;
                let cause = &format!("child {} of {}: {cause}", number + 1, children.len());
                return self
                    .reject(Reject { place: origin.place(), stage: Some(stage), cause }, origin);
            }
        }
        let kept = children.iter().filter(|child| matches!(child, Fate::Kept(_))).count();
        counts.children_delivered += kept as u64;
        counts.children_discarded += (children.len() - kept) as u64;
        *if kept > 0 { &mut counts.delivered } else { &mut counts.discarded } += 1;
        for child in children {
            if let Fate::Kept(processed) = child {
                self.keep(processed);
            }
        }
    }

    #[inline]
    fn keep(&mut self, processed: &Processed) {
        processed.write(&mut self.kept);
        self.kept.push(b'\n');
    }

    fn reject(&mut self, reject: Reject<'_>, origin: &Origin<'_>) {
        self.count_reject(&reject);
        reject
            .write(&origin.original, origin.form.as_ref(), &mut self.rejects)
            .expect("writing to memory cannot fail");
    }

    pub(super) fn count_reject(&mut self, reject: &Reject<'_>) {
        let Reject { place, stage, cause } = *reject;
        tracing::debug!(file = place.file, line = place.line, step = stage, cause, "rejected");
        self.counts.rejected += 1;
        self.first_reject.get_or_insert_with(|| reject.to_string());
    }

    /// Empties it for the next block, keeping the memory that a like block needs.
    pub fn recycled(mut self) -> Self {
        release_if_swollen(&mut self.kept, self.input_bytes);
        self.kept.clear();
        let mut lineage = self.lineage.into_bytes();
        release_if_swollen(&mut lineage, 4 * self.input_bytes);
        lineage.clear();
        let lineage = String::from_utf8(lineage).unwrap_or_default();
        Self { kept: self.kept, lineage, ..Self::default() }
    }
}
