//! What a stage changes, and a document seen with those changes.

use compact_str::CompactString;
use serde::Serialize;
use smallvec::SmallVec;

use crate::document::descend;
use crate::path::Relation;
use crate::write::{Change, write_object, write_value};
use crate::{Action, Document, FieldPath, StageError, Value};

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
}

/// A document with edits laid over it.
#[derive(Debug, Clone, Copy)]
pub struct View<'a> {
    document: &'a Document,
    layers: &'a [&'a Edits],
    /// The edits so far of a stage that is still running.
    pending: &'a [Edit],
}

impl<'a> View<'a> {
    /// `document` with the results of the stages that ran on it, oldest first.
    pub fn new(document: &'a Document, layers: &'a [&'a Edits]) -> Self {
        Self { document, layers, pending: &[] }
    }

    /// The value of a field, or `None` if it is missing.
    #[inline]
    pub fn get(&self, path: &FieldPath) -> Option<Value<'a>> {
        match self.locate(path) {
            (base, 0) => base.map(Value::borrowed),
            (base, inside) => Some(self.assemble(path, base, inside)),
        }
    }

    /// Whether a field is present, even as `null`.
    #[inline]
    pub fn has(&self, path: &FieldPath) -> bool {
        !matches!(self.locate(path), (None, 0))
    }

    /// Whether the stage with this id changed the document.
    pub fn touched_by(&self, stage: &str) -> bool {
        self.layers.iter().any(|edits| edits.stage == stage)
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
        if self.layers.is_empty() && self.pending.is_empty() {
            return out.extend_from_slice(text.as_bytes());
        }
        let changes = self.edits().map(|edit| (edit.path.keys(), edit.json()));
        write_object(text, self.document.members(), changes, out);
    }

    fn edits(&self) -> impl DoubleEndedIterator<Item = &'a Edit> + use<'a> {
        self.layers.iter().flat_map(|layer| layer.edits.as_slice()).chain(self.pending)
    }

    /// The field's JSON when it was last given whole, and how many edits inside it came later.
    #[inline]
    fn locate(&self, path: &FieldPath) -> (Option<&'a str>, usize) {
        // Most fields are read before any stage has been near them.
        let near = |edits: &[Edit]| edits.iter().any(|edit| edit.path.may_meet(path));
        if near(self.pending) || self.layers.iter().any(|layer| near(&layer.edits)) {
            return self.locate_edited(path);
        }
        (self.document.field(path.keys()), 0)
    }

    fn locate_edited(&self, path: &FieldPath) -> (Option<&'a str>, usize) {
        let mut inside = 0;
        let whole = self.edits().rev().find_map(|edit| match edit.path.relation_to(path) {
            Relation::Holds(rest) => Some((edit.json(), rest)),
            Relation::Inside(_) => {
                inside += 1;
                None
            }
            Relation::Apart => None,
        });
        match whole {
            Some((json, rest)) => (json.and_then(|json| descend(json, rest)), inside),
            None => (self.document.field(path.keys()), inside),
        }
    }

    /// `base` with the last `inside` edits inside `path` applied.
    fn assemble(&self, path: &FieldPath, base: Option<&str>, inside: usize) -> Value<'a> {
        let changes = self.edits().rev().filter_map(|edit| match edit.path.relation_to(path) {
            Relation::Inside(keys) => Some((keys, edit.json())),
            _ => None,
        });
        let mut changes: Vec<Change<'_>> = changes.take(inside).collect();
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
    made: Edits,
}

impl<'a> Editor<'a> {
    /// Starts the edits of the stage with the id `stage`.
    #[inline]
    pub fn new(stage: &str, earlier: View<'a>) -> Self {
        let made = Edits { stage: stage.into(), reads: SmallVec::new(), edits: SmallVec::new() };
        Self { earlier, made }
    }

    /// The value of a field, or `None` if it is missing. The read is recorded.
    #[inline]
    pub fn get(&mut self, path: &FieldPath) -> Option<Value<'a>> {
        self.made.reads.push(path.clone());
        match self.made.edits.iter().any(|edit| edit.path.may_meet(path)) {
            false => self.earlier.get(path),
            true => self.view().get(path).map(Value::into_owned),
        }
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
        self.made.edits.push(Edit { path: path.clone(), value: Some(value.into_owned()) });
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
            self.made.edits.push(Edit { path: path.clone(), value: None });
        }
    }

    /// The stage's result, or `None` if it changed nothing.
    #[inline(always)]
    pub fn finish(self) -> Option<Edits> {
        if self.made.edits.is_empty() { None } else { Some(self.made) }
    }

    #[inline]
    fn view(&self) -> View<'_> {
        View { pending: &self.made.edits, ..self.earlier }
    }
}
