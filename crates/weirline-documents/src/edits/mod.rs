//! What a stage changes.

mod editor;
mod view;

use compact_str::CompactString;
use hashbrown::HashMap;
use serde::Serialize;
use smallvec::SmallVec;

pub use self::editor::Editor;
pub use self::view::View;
use crate::json::Tags;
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
