//! The documents that a stage which fans out makes of one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sha2::{Digest, Sha256};

use super::Processed;
use crate::write::write_document;
use crate::{Attachment, Document, Edit, Editor, Edits, FieldPath, StageError, Value, View};

/// How much one document's children, and theirs, may hold together. They are all in memory at once,
/// and each repeats its parent's fields.
const MOST_BYTES: usize = 1 << 30;
/// What a child costs beside its text.
const BYTES_EACH: usize = 1 << 10;

/// The fields that say which document this is, and what to do with it.
#[derive(Debug, Clone)]
pub(crate) struct IdFields {
    pub id: FieldPath,
    pub parent_id: FieldPath,
    pub action: Option<FieldPath>,
}

impl IdFields {
    /// The document's id: the last that it has had, since a stage may have removed the field.
    pub fn last_id<'a>(&self, view: &View<'a>) -> Option<Value<'a>> {
        let earlier = || view.last_given(&self.id, |id| is_set(id) && id.as_text().is_some());
        let stored = || view.document().past()?.id.as_deref().map(Value::text);
        view.get(&self.id).filter(is_set).or_else(earlier).or_else(stored)
    }

    /// The text of [`Self::last_id`], if that can be an id.
    pub fn own_id(&self, view: &View<'_>) -> Option<String> {
        Some(self.last_id(view)?.as_text()?.into_owned())
    }

    /// The document's id or, if it has none, the one that a server gave it, or a hash of its line.
    pub fn id_of<'a>(&self, view: &View<'a>) -> Result<Value<'a>, StageError> {
        match self.last_id(view) {
            Some(id) if id.as_text().is_some() => Ok(id),
            Some(id) => Err(format!(
                "the id `{}` is {}, not text or a number; name another field with `id_field`",
                self.id,
                id.kind()
            )
            .into()),
            None => {
                refuse_other_case(view, &self.id, "id_field")?;
                if let Some(given) = view.document().past().and_then(|it| it.given_id.as_ref()) {
                    return Ok(Value::text(given));
                }
                let (digest, mut hex) = (Sha256::digest(view.document().as_str()), [0; 32]);
                Ok(Value::text(base16ct::lower::encode_str(&digest[..16], &mut hex)?))
            }
        }
    }
}

pub(super) fn is_set(id: &Value<'_>) -> bool {
    !id.is_null() && id.json() != "\"\""
}

/// A header that says `SKU` for `sku` would otherwise turn updates into duplicates, or deletes into adds.
pub(super) fn refuse_other_case(
    view: &View<'_>,
    field: &FieldPath,
    setting: &str,
) -> Result<(), String> {
    let wanted = field.keys().first.text;
    let differs = |other: &FieldPath| other.keys().first.text.trim().eq_ignore_ascii_case(wanted);
    match view
        .fields()
        .into_iter()
        .find(|other| differs(other) && other.keys().first.text != wanted)
    {
        Some(other) if !view.has(field) => Err(format!(
            "the document has `{other}` but no `{field}`; `rename` it, or set `{setting}` to it"
        )),
        _ => Ok(()),
    }
}

/// For each child, the edits that make it of its parent.
#[derive(Debug)]
pub(crate) struct Brood {
    edits: Vec<Edits>,
    /// How many edits at the start are the same in all.
    shared: usize,
}

impl Brood {
    pub fn sharing(shared: usize) -> Self {
        Self { edits: Vec::new(), shared }
    }

    pub fn add(&mut self, child: Edits) -> Result<(), StageError> {
        self.edits.push(child);
        if self.edits.len() * BYTES_EACH > MOST_BYTES { Err(too_many().into()) } else { Ok(()) }
    }
}

fn too_many() -> String {
    format!(
        "its children would hold over {} GiB; make fewer, or remove large fields first, since each \
         child repeats them",
        MOST_BYTES >> 30
    )
}

/// The result of a stage that fanned out.
pub(super) struct Children {
    /// The stage's position in the pipeline.
    pub stage: usize,
    brood: Brood,
}

impl Children {
    /// Adds each child's ids to its edits.
    pub fn new(
        stage: usize,
        parent: View<'_>,
        brood: Brood,
        ids: &IdFields,
    ) -> Result<Self, StageError> {
        let id = ids.id_of(&parent)?;
        let is_first_generation = !parent.document().is_child();
        if is_first_generation && parent.get(&ids.parent_id).is_some_and(|own| !own.is_null()) {
            return Err(format!(
                "the document has a field `{}` of its own, where its children would get its id; \
                 name another with `parent_id_field`",
                ids.parent_id
            )
            .into());
        }
        let text = id.as_text().unwrap_or_default();
        parent.document().tell_id_at_split(&text);
        let identify = |(number, edits)| {
            let mut child = Editor::resume(parent, edits);
            child.get(&ids.id);
            child.set(&ids.id, Value::text(&format!("{text}#{number}")))?;
            if is_first_generation {
                child.set(&ids.parent_id, id.clone())?;
            }
            Ok(child.made.into_inner())
        };
        let edits =
            brood.edits.into_iter().enumerate().map(identify).collect::<Result<_, StageError>>()?;
        Ok(Self { stage, brood: Brood { edits, shared: brood.shared } })
    }

    /// Each child's edits, with how many at their start all share.
    pub fn edits(&self) -> impl Iterator<Item = (&Edits, usize)> {
        self.brood.edits.iter().map(|edits| (edits, self.brood.shared))
    }

    /// The children as documents of their own. `parent` is the run that these are the result of.
    pub fn documents(&self, parent: &Processed) -> Result<Vec<Document>, String> {
        let (document, Brood { edits, shared }) = (parent.original(), &self.brood);
        let bytes = document.parent().map_or_else(Arc::default, |older| older.bytes.clone());
        let attached: Vec<Attachment> =
            parent.with_view(|view| view.attachments().into_iter().cloned().collect());
        let mut line = Vec::new();
        // What all children have in common is written once, or each would walk past the whole list.
        let common = edits.first().map_or(&[][..], |first| &first.edits()[..*shared]);
        let common =
            edited(document, parent.edits().flat_map(Edits::edits).chain(common), &mut line)?;
        let child = |(number, own): (usize, &Edits)| {
            let child = edited(&common, own.edits()[*shared..].iter(), &mut line)?;
            if bytes.fetch_add(line.len() + BYTES_EACH, Relaxed) > MOST_BYTES {
                return Err(too_many());
            }
            let parent = Parent { run: parent.clone(), number, bytes: bytes.clone() };
            Ok(child
                .with_action(document.action())
                .born_of(parent, [&attached, own.attached()].concat()))
        };
        edits.iter().enumerate().map(child).collect()
    }
}

fn edited<'a>(
    document: &'a Document,
    edits: impl Iterator<Item = &'a Edit>,
    line: &mut Vec<u8>,
) -> Result<Document, String> {
    line.clear();
    write_document(document, edits, std::slice::from_ref, line);
    Document::parse(line).map_err(|error| format!("a child is not valid: {error}"))
}

/// Where a child came from.
#[derive(Debug, Clone)]
pub struct Parent {
    run: Processed,
    number: usize,
    /// What all children of the first parent hold so far.
    bytes: Arc<AtomicUsize>,
}

impl Parent {
    /// The child's position among those that its stage made, from 0.
    pub(crate) fn number(&self) -> usize {
        self.number
    }

    /// The parent as it entered its first stage. It may be a child itself.
    pub fn document(&self) -> &Document {
        self.run.original()
    }

    /// The results of the stages that changed the parent, then of the one that made this child.
    pub fn edits(&self) -> impl DoubleEndedIterator<Item = &Edits> {
        let own =
            self.run.0.get::<Children>().and_then(|children| children.brood.edits.get(self.number));
        self.run.edits().chain(own)
    }
}
