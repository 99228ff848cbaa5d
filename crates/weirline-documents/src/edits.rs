//! What a stage changes, and a document seen with those changes.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use compact_str::CompactString;
use hashbrown::HashMap;
use serde::Serialize;
use smallvec::SmallVec;
use weirline::Call;

use crate::document::descend;
use crate::json::Tags;
use crate::path::Relation;
use crate::pipeline::Brood;
use crate::write::{Change, write_object, write_value};
use crate::{Action, Attachment, Document, FieldPath, StageError, Value};

/// One field set or removed.
#[derive(Debug, Clone, Serialize)]
pub struct Edit {
    path: FieldPath,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Value<'static>>,
}

impl Edit {
    /// The field.
    pub fn path(&self) -> &FieldPath {
        &self.path
    }

    /// Its new value, or `None` if it was removed.
    pub fn value(&self) -> Option<&Value<'static>> {
        self.value.as_ref()
    }

    #[inline]
    pub(crate) fn change(&self) -> Change<'_> {
        (self.path.keys(), self.json())
    }

    #[inline]
    fn json(&self) -> Option<&str> {
        self.value.as_ref().map(Value::json)
    }
}

/// The result of a stage that changed a document: its edits in order, and the fields it read.
#[derive(Debug, Clone, Serialize)]
pub struct Edits {
    stage: CompactString,
    reads: SmallVec<[FieldPath; 1]>,
    // Each is valid where it stands: what it removes exists, and it sets nothing inside a list
    // or a plain value. `Editor` sees to that; `View` and the writer rely on it.
    edits: SmallVec<[Edit; 1]>,
    /// Covers these edits and all those under them, so that most reads look at no edit at all.
    #[serde(skip)]
    tags: Tags,
    /// Only for more than `MOST_SCANNED` edits.
    #[serde(skip)]
    newest: Option<Box<HashMap<FieldPath, Newest>>>,
    #[serde(skip)]
    #[expect(clippy::box_collection, reason = "it is rare, and every stage moves its edits")]
    attached: Option<Box<Vec<Attachment>>>,
}

/// Up to so many edits of a stage are searched one by one.
const MOST_SCANNED: usize = 16;

/// The positions of the last edits that bear on a field.
#[derive(Debug, Clone, Copy, Default)]
struct Newest {
    /// One that gives it whole.
    whole: Option<u32>,
    inside: Option<u32>,
}

impl Edits {
    /// The id of the stage.
    pub fn stage(&self) -> &str {
        &self.stage
    }

    /// The fields that the stage read.
    pub fn reads(&self) -> &[FieldPath] {
        &self.reads
    }

    /// The edits, in the order in which they were made.
    pub fn edits(&self) -> &[Edit] {
        &self.edits
    }

    /// The files that the stage attached.
    pub fn attached(&self) -> &[Attachment] {
        self.attached.as_deref().map_or(&[], Vec::as_slice)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.attached.is_none()
    }

    #[inline(always)]
    fn push(&mut self, path: &FieldPath, value: Option<Value<'static>>) {
        self.tags.insert(path.tag());
        let is_long = self.edits.len() >= MOST_SCANNED;
        self.edits.push(Edit { path: path.clone(), value });
        if is_long {
            self.index();
        }
    }

    #[inline(never)]
    fn index(&mut self) {
        let from = if self.newest.is_some() { self.edits.len() - 1 } else { 0 };
        let newest = self.newest.get_or_insert_default();
        for (edit, at) in self.edits[from..].iter().zip(from as u32..) {
            newest.entry(edit.path.clone()).or_default().whole = Some(at);
            for parent in edit.path.parents() {
                newest.entry(parent).or_default().inside = Some(at);
            }
        }
    }

    /// The last edit that gives the field whole, and whether one inside it came later.
    fn last_at(&self, path: &FieldPath) -> (Option<&Edit>, bool) {
        let Some(newest) = &self.newest else {
            let mut inside = false;
            let whole = self.edits.iter().rfind(|edit| {
                let relation = edit.path.relation_to(path);
                inside |= matches!(relation, Relation::Inside(_));
                matches!(relation, Relation::Holds(_))
            });
            return (whole, inside);
        };
        let at = |path: &FieldPath| newest.get(path).copied().unwrap_or_default();
        let own = at(path);
        let whole = path.parents().map(|parent| at(&parent).whole).fold(own.whole, Option::max);
        (whole.map(|at| &self.edits[at as usize]), own.inside > whole)
    }
}

/// A document with edits laid over it.
#[derive(Debug, Clone, Copy)]
pub struct View<'a> {
    document: &'a Document,
    layers: Layers<'a>,
    /// The edits so far of a stage that is still running.
    pending: Option<&'a Edits>,
    tags: Tags,
}

#[derive(Clone, Copy)]
enum Layers<'a> {
    Listed(&'a [&'a Edits]),
    Run(&'a Call<'a>),
}

impl fmt::Debug for Layers<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Listed(layers) => layers.fmt(f),
            Self::Run(call) => f.debug_list().entries(call.results().all::<Edits>()).finish(),
        }
    }
}

impl<'a> View<'a> {
    /// `document` with the results of the stages that ran on it, oldest first.
    pub fn new(document: &'a Document, layers: &'a [&'a Edits]) -> Self {
        let tags = layers.iter().map(|layer| layer.tags).fold(Tags::default(), Tags::union);
        Self { document, layers: Layers::Listed(layers), pending: None, tags }
    }

    /// `document` with the edits that `call` finds in its run, each made over those before it.
    #[inline(always)]
    pub(crate) fn of_call(document: &'a Document, call: &'a Call<'a>) -> Self {
        let tags = call.results().get().map(|last: &Edits| last.tags).unwrap_or_default();
        Self { document, layers: Layers::Run(call), pending: None, tags }
    }

    /// The value of a field, or `None` if it is missing.
    #[inline(always)]
    pub fn get(&self, path: &FieldPath) -> Option<Value<'a>> {
        match self.locate(path) {
            (base, false) => base.map(Value::borrowed),
            (base, true) => Some(self.assemble(path, base)),
        }
    }

    /// Whether a field is present, even as `null`.
    #[inline]
    pub fn has(&self, path: &FieldPath) -> bool {
        !matches!(self.locate(path), (None, false))
    }

    /// The top-level fields, each once: those that the document came with, then those that were set.
    pub(crate) fn fields(&self) -> Vec<FieldPath> {
        let text = self.document.as_str();
        let own = self.document.members().iter().map(|member| member.key(text));
        let mut fields: Vec<_> = own
            .map(|key| FieldPath::from_canonical(CompactString::from_utf8_lossy(&key)))
            .collect();
        let count = fields.len();
        self.find_layer(|layer| {
            let keys = layer.edits.iter().rev().map(|edit| edit.path.keys().first.text);
            fields.extend(keys.map(|key| FieldPath::from_canonical(key.into())));
            None::<()>
        });
        fields[count..].reverse();
        let mut seen = hashbrown::HashSet::with_capacity(fields.len());
        fields.retain(|field| seen.insert(field.clone()));
        fields.retain(|field| !self.tags.may_hold(field.tag()) || self.has(field));
        fields
    }

    /// Whether the stage with this id changed the document, or what it is a child of.
    pub fn touched_by(&self, stage: &str) -> bool {
        let mut parents =
            std::iter::successors(self.document.parent(), |it| it.document().parent());
        self.find_layer(|layer| (layer.stage == stage).then_some(())).is_some()
            || parents.any(|parent| parent.edits().any(|edits| edits.stage == stage))
    }

    /// The files that the document came with, then those that stages attached.
    pub fn attachments(&self) -> Vec<&'a Attachment> {
        let mut newest_first = Vec::new();
        self.find_layer(|layer| {
            newest_first.extend(layer.attached().iter().rev());
            None::<()>
        });
        self.document.attachments().iter().chain(newest_first.into_iter().rev()).collect()
    }

    pub(crate) fn over<'b>(self, copy: &'b Document) -> View<'b>
    where
        'a: 'b,
    {
        let mut view: View<'b> = self;
        view.document = copy;
        view
    }

    pub(crate) fn document(&self) -> &'a Document {
        self.document
    }

    /// The document's action.
    pub fn action(&self) -> Action {
        self.document.action()
    }

    /// Appends the document as one line of JSON, without a line break.
    ///
    /// What no edit touched comes out as the bytes it came as. An overwritten field keeps its
    /// place, and new fields follow in the order in which they were set.
    pub fn write(&self, out: &mut Vec<u8>) {
        let text = self.document.as_str();
        let mut found = Vec::new();
        let layers = match (self.layers, self.pending) {
            (Layers::Listed(layers), None) => layers,
            _ => {
                self.find_layer(|layer| {
                    found.push(layer);
                    None::<()>
                });
                found.reverse();
                &found
            }
        };
        if layers.is_empty() {
            return out.extend_from_slice(text.as_bytes());
        }
        let edits = layers.iter().flat_map(|layer| layer.edits.as_slice());
        let changes = edits.map(Edit::change);
        write_object(text, self.document.members(), changes, out);
    }

    /// Shows `look` the layers, newest first, until it finds something.
    #[inline(always)]
    fn find_layer<T>(&self, mut look: impl FnMut(&'a Edits) -> Option<T>) -> Option<T> {
        self.pending.and_then(&mut look).or_else(|| match self.layers {
            Layers::Listed(layers) => layers.iter().rev().copied().find_map(look),
            Layers::Run(call) => call.results().all().rev().find_map(look),
        })
    }

    /// The field's JSON when it was last given whole, and whether edits inside it came later.
    #[inline(always)]
    fn locate(&self, path: &FieldPath) -> (Option<&'a str>, bool) {
        match self.tags.may_hold(path.tag()) {
            true => self.locate_edited(path),
            false => (self.document.field(path.keys()), false),
        }
    }

    #[inline(never)]
    fn locate_edited(&self, path: &FieldPath) -> (Option<&'a str>, bool) {
        let mut inside = false;
        let whole = self.find_layer(|layer| {
            let (whole, later) = layer.last_at(path);
            inside |= later;
            whole
        });
        match whole.map(|edit| (edit.json(), edit.path.relation_to(path))) {
            Some((json, Relation::Holds(rest))) => (json.and_then(|it| descend(it, rest)), inside),
            _ => (self.document.field(path.keys()), inside),
        }
    }

    /// `base` with the edits inside `path` that came after it.
    fn assemble(&self, path: &FieldPath, base: Option<&str>) -> Value<'a> {
        let mut changes: Vec<Change<'_>> = Vec::new();
        self.find_layer(|layer| {
            for edit in layer.edits.iter().rev() {
                match edit.path.relation_to(path) {
                    Relation::Holds(_) => return Some(()),
                    Relation::Inside(keys) => changes.push((keys, edit.json())),
                    Relation::Apart => {}
                }
            }
            None
        });
        changes.reverse();
        let mut json = Vec::new();
        write_value(base, &changes, &mut json);
        Value::owned(CompactString::from_utf8_lossy(&json))
    }
}

/// A stage's way to read and change one document. It sees its own edits.
#[derive(Debug)]
pub struct Editor<'a> {
    earlier: View<'a>,
    pub(crate) made: Edits,
    pub(crate) children: Option<Box<Brood>>,
    /// At each `next_field`, the number of edits and of reads so far. Only for a journal.
    #[expect(clippy::box_collection, reason = "it is rare, and every stage moves its editor")]
    sections: Option<Box<Vec<(usize, usize)>>>,
    has_read_files: AtomicBool,
}

impl<'a> Editor<'a> {
    /// Starts the edits of the stage with the id `stage`.
    #[inline]
    pub fn new(stage: &str, earlier: View<'a>) -> Self {
        let made = Edits {
            stage: stage.into(),
            reads: SmallVec::new(),
            edits: SmallVec::new(),
            tags: earlier.tags,
            newest: None,
            attached: None,
        };
        Self::resume(earlier, made)
    }

    #[inline(always)]
    pub(crate) fn resume(earlier: View<'a>, made: Edits) -> Self {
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
        let start = (self.made.edits.len(), self.made.reads.len());
        if self.earlier.document.journal().is_some() && start != (0, 0) {
            self.sections.get_or_insert_default().push(start);
        }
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
        self.made.attached.get_or_insert_default().push(attachment);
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
        self.children.get_or_insert_with(|| Box::new(Brood::sharing(shared))).add(child.made)
    }

    /// What is left of the stage's `timeout`, if it has one. Nothing interrupts a blocking stage,
    /// so one that may take long stops by itself then.
    pub fn remaining(&self) -> Option<Duration> {
        match self.earlier.layers {
            Layers::Run(call) => call.deadline().remaining(),
            Layers::Listed(_) => None,
        }
    }

    /// The value of a field, or `None` if it is missing. The read is recorded.
    #[inline(always)]
    pub fn get(&mut self, path: &FieldPath) -> Option<Value<'a>> {
        self.made.reads.push(path.clone());
        match self.made.edits.is_empty() {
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
        self.made.push(path, Some(value.into_owned()));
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

    /// The stage's result, or `None` if it changed nothing.
    #[inline(always)]
    pub fn finish(self) -> Option<Edits> {
        if self.made.is_empty() { None } else { Some(self.made) }
    }

    #[inline]
    fn view(&self) -> View<'_> {
        View { pending: Some(&self.made), tags: self.made.tags, ..self.earlier }
    }
}
