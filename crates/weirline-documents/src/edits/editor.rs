//! How a stage reads and changes a document.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use compact_str::CompactString;
use weirline::Draft;

use super::Edits;
use super::few::Few;
use super::view::{Layers, View};
use crate::pipeline::Brood;
use crate::{Attachment, Document, FieldPath, StageError, Value};

/// A stage's way to read and change one document. It sees its own edits.
#[derive(Debug)]
pub struct Editor<'a> {
    pub(crate) earlier: View<'a>,
    pub(crate) made: Draft<Edits>,
    pub(crate) children: Option<Box<Brood>>,
    /// At each `next_field`, the number of edits and of reads so far. Only for a journal.
    #[expect(clippy::box_collection, reason = "it is rare, and every stage moves its editor")]
    sections: Option<Box<Vec<(usize, usize)>>>,
    has_read_files: AtomicBool,
}

impl<'a> Editor<'a> {
    /// Starts the edits of the stage with the id `stage`.
    pub fn new(stage: &str, earlier: View<'a>) -> Self {
        Self::of_stage(&stage.into(), earlier)
    }

    #[inline(always)]
    pub(crate) fn of_stage(stage: &CompactString, earlier: View<'a>) -> Self {
        let made = Draft::new(
            #[inline(always)]
            || Edits {
                stage: stage.clone(),
                reads: Few::None,
                edits: Few::None,
                tags: earlier.tags,
                rare: None,
            },
        );
        Self::over(earlier, made)
    }

    pub(crate) fn resume(earlier: View<'a>, made: Edits) -> Self {
        Self::over(earlier, Draft::new(|| made))
    }

    #[inline(always)]
    fn over(earlier: View<'a>, made: Draft<Edits>) -> Self {
        Self {
            earlier,
            made,
            children: None,
            sections: None,
            has_read_files: AtomicBool::new(false),
        }
    }

    /// Says that the edits from here on owe nothing to the reads so far, as in a stage that works
    /// field by field. Without it, lineage gives each edit all the reads of its stage.
    #[inline]
    pub fn next_field(&mut self) {
        if self.earlier.document.journal().is_some() {
            let start = (self.made.edits.len(), self.made.reads.len());
            if start != (0, 0) {
                self.sections.get_or_insert_default().push(start);
            }
        }
    }

    pub(crate) fn original(&self) -> &'a Document {
        self.earlier.document
    }

    pub(crate) fn sections(&self) -> &[(usize, usize)] {
        self.sections.as_deref().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn has_read_files(&self) -> bool {
        self.has_read_files.load(Relaxed)
    }

    /// The document's attached files, oldest first.
    pub fn attachments(&self) -> Vec<Attachment> {
        self.has_read_files.store(true, Relaxed);
        self.view().attachments().into_iter().cloned().collect()
    }

    /// Attaches a file, for later stages to read.
    pub fn attach(&mut self, attachment: Attachment) {
        self.made.rare.get_or_insert_default().attached.push(attachment);
    }

    /// Makes a child: the document as this stage has edited it so far, with the edits of `edit`.
    /// Children take their parent's place in the later stages, and get their ids from the pipeline.
    /// The stage's [`Needs`](crate::Needs) must say that it fans out.
    ///
    /// # Errors
    /// That of `edit`, or if there are too many children.
    pub fn child(
        &mut self,
        edit: impl FnOnce(&mut Editor<'a>) -> Result<(), StageError>,
    ) -> Result<(), StageError> {
        let mut child = Self::resume(self.earlier, self.made.clone());
        edit(&mut child)?;
        let shared = self.made.edits.len();
        self.children
            .get_or_insert_with(|| Box::new(Brood::sharing(shared)))
            .add(child.made.into_inner())
    }

    /// What is left of the stage's `timeout`, if it has one. Nothing interrupts a blocking stage,
    /// so one that may take long stops by itself then.
    pub fn remaining(&self) -> Option<Duration> {
        match self.earlier.layers {
            Layers::Run(call) => call.deadline().remaining(),
            Layers::Listed(_) => {
                Some(self.earlier.document.deadline()?.saturating_duration_since(Instant::now()))
            }
        }
    }

    /// The value of a field, or `None` if it is missing. The read is recorded.
    #[inline(always)]
    pub fn get(&mut self, path: &FieldPath) -> Option<Value<'a>> {
        let made = &mut *self.made;
        made.reads.push(|| path.clone());
        match made.edits.is_empty() {
            true => self.earlier.get(path),
            false => self.get_after_edits(path),
        }
    }

    /// The whole document as it is now. No read is recorded.
    #[cfg(feature = "script")]
    pub(crate) fn to_json(&self) -> String {
        let mut json = Vec::with_capacity(self.earlier.document.as_str().len());
        if self.made.edits.is_empty() { self.earlier } else { self.view() }.write(&mut json);
        String::from_utf8(json).unwrap_or_default()
    }

    fn get_after_edits(&self, path: &FieldPath) -> Option<Value<'a>> {
        match self.made.last_at(path) {
            (None, false) => self.earlier.get(path),
            _ => self.view().get(path).map(Value::into_owned),
        }
    }

    /// The top-level fields, each once.
    pub fn fields(&self) -> Vec<FieldPath> {
        self.view().fields()
    }

    /// Sets a field, and makes the objects around it where they are missing or `null`.
    ///
    /// # Errors
    /// If one of those is something else, which setting the field would destroy.
    #[inline(always)]
    pub fn set(&mut self, path: &FieldPath, value: Value<'_>) -> Result<(), StageError> {
        if path.is_nested() {
            self.check_parents(path)?;
        }
        self.made.push(path, Some(value));
        Ok(())
    }

    fn check_parents(&self, path: &FieldPath) -> Result<(), StageError> {
        for parent in path.parents() {
            if let (Some(json), _) = self.view().locate(&parent)
                && !json.starts_with(['{', 'n'])
            {
                let kind = Value::borrowed(json).kind();
                return Err(format!(
                    "cannot set `{path}`: `{parent}` is {kind}, not an object; remove it first or \
                     choose another field"
                )
                .into());
            }
        }
        Ok(())
    }

    /// Removes a field, if it is there.
    #[inline]
    pub fn remove(&mut self, path: &FieldPath) {
        if self.view().has(path) {
            self.made.push(path, None);
        }
    }

    /// The fields that the stage has read so far.
    pub fn reads(&self) -> &[FieldPath] {
        self.made.reads()
    }

    /// Whether the stage has made a child.
    pub fn has_children(&self) -> bool {
        self.children.is_some()
    }

    /// The stage's result, or `None` if it changed nothing.
    pub fn finish(self) -> Option<Edits> {
        if self.made.is_empty() { None } else { Some(self.made.into_inner()) }
    }

    #[inline]
    fn view(&self) -> View<'_> {
        View { pending: Some(&self.made), tags: self.made.tags, ..self.earlier }
    }
}
