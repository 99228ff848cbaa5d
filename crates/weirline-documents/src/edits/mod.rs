//! What a stage changes.

mod editor;
mod few;
mod view;

use compact_str::CompactString;
use hashbrown::HashMap;
use serde::Serialize;

pub use self::editor::Editor;
use self::few::Few;
pub use self::view::View;
use crate::json::{Tags, WideTags};
use crate::path::Relation;
use crate::write::Change;
use crate::{Attachment, FieldPath, Value};

/// One field set or removed.
#[derive(Debug, Clone, Serialize)]
pub struct Edit {
    path: FieldPath,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Value<'static>>,
}

impl Edit {
    pub(crate) fn new(path: FieldPath, value: Option<Value<'static>>) -> Self {
        Self { path, value }
    }

    /// The field.
    pub fn path(&self) -> &FieldPath {
        &self.path
    }

    /// Its new value, or `None` if it was removed.
    pub fn value(&self) -> Option<&Value<'static>> {
        self.value.as_ref()
    }

    #[inline(always)]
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
    reads: Few<FieldPath>,
    // Each is valid where it stands: what it removes exists, and it sets nothing inside a list
    // or a plain value. `Editor` sees to that; `View` and the writer rely on it.
    edits: Few<Edit>,
    /// Covers these edits and all those under them, so that most reads look at no edit at all.
    #[serde(skip)]
    tags: Tags,
    #[serde(skip)]
    rare: Option<Box<Rare>>,
}

#[derive(Debug, Clone, Default)]
struct Rare {
    /// Only for more than `MOST_SCANNED` edits.
    newest: HashMap<FieldPath, Newest>,
    attached: Vec<Attachment>,
    /// Covers what `tags` does. Only late in a long pipeline, where `tags` is full.
    wide_tags: Option<WideTags>,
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
        self.rare.as_ref().map_or(&[], |rare| &rare.attached)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.attached().is_empty()
    }

    #[inline(always)]
    fn push(&mut self, path: &FieldPath, value: Option<Value<'_>>) {
        self.tags.insert(path.tag());
        let is_long = matches!(&self.edits, Few::Many(edits) if edits.len() >= MOST_SCANNED);
        self.edits.push(
            #[inline(always)]
            || Edit { path: path.clone(), value: value.map(Value::into_owned) },
        );
        if is_long {
            self.index();
        }
    }

    #[inline(never)]
    fn index(&mut self) {
        let newest = &mut self.rare.get_or_insert_default().newest;
        let from = if newest.is_empty() { 0 } else { self.edits.len() - 1 };
        for (edit, at) in self.edits[from..].iter().zip(from as u32..) {
            newest.entry(edit.path.clone()).or_default().whole = Some(at);
            for parent in edit.path.parents() {
                newest.entry(parent).or_default().inside = Some(at);
            }
        }
    }

    /// Sums up the keys of these edits and those under them, so that a later read need not search
    /// each stage's.
    #[inline(never)]
    pub(crate) fn sum_up(&mut self, earlier: &View<'_>) {
        let tags = earlier.under(self).wide_tags();
        self.rare.get_or_insert_default().wide_tags = Some(tags);
    }

    fn wide_tags(&self) -> Option<&WideTags> {
        self.rare.as_ref()?.wide_tags.as_ref()
    }

    /// The last edit that gives the field whole, and whether one inside it came later.
    #[inline(always)]
    fn last_at(&self, path: &FieldPath) -> (Option<&Edit>, bool) {
        match &self.edits {
            Few::One(edit) if edit.path.tag() != path.tag() => (None, false),
            _ => self.search(path),
        }
    }

    fn search(&self, path: &FieldPath) -> (Option<&Edit>, bool) {
        let Some(Rare { newest, .. }) = self.rare.as_deref().filter(|it| !it.newest.is_empty())
        else {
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
