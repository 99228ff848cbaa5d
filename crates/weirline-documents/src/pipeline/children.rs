//! The documents that a stage which fans out makes of one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sha2::{Digest, Sha256};

use super::Processed;
use crate::{Attachment, Document, Editor, Edits, FieldPath, StageError, Value, View};

/// How much one document's children, and theirs, may hold together. They are all in memory at once,
/// and each repeats its parent's fields.
const MOST_BYTES: usize = 1 << 30;
/// What a child costs beside its text.
const BYTES_EACH: usize = 1 << 10;

/// The fields that say which document this is.
#[derive(Debug, Clone)]
pub(crate) struct IdFields {
    pub id: FieldPath,
    pub parent_id: FieldPath,
}

impl IdFields {
    /// The document's id or, if it has none, a hash of the line that it was read from.
    pub fn id_of<'a>(&self, view: &View<'a>) -> Result<Value<'a>, StageError> {
        match view.get(&self.id).filter(|id| !id.is_null() && id.json() != "\"\"") {
            Some(id) if id.as_text().is_some() => Ok(id),
            Some(id) => Err(format!(
                "the id `{}` is {}, not text or a number; name another field with `id_field`",
                self.id,
                id.kind()
            )
            .into()),
            None => {
                let (digest, mut hex) = (Sha256::digest(view.document().as_str()), [0; 32]);
                Ok(Value::text(base16ct::lower::encode_str(&digest[..16], &mut hex)?))
            }
        }
    }
}

/// The result of a stage that fanned out: for each child, the edits that make it of its parent.
pub(super) struct Children {
    /// The stage's position in the pipeline.
    pub stage: usize,
    edits: Vec<Edits>,
}

impl Children {
    /// Adds each child's ids to its edits.
    pub fn new(
        stage: usize,
        parent: View<'_>,
        edits: Vec<Edits>,
        ids: &IdFields,
    ) -> Result<Self, StageError> {
        let id = ids.id_of(&parent)?;
        let is_first_generation = parent.document().parent().is_none();
        if is_first_generation && parent.get(&ids.parent_id).is_some_and(|own| !own.is_null()) {
            return Err(format!(
                "the document has a field `{}` of its own, where its children would get its id; \
                 name another with `parent_id_field`",
                ids.parent_id
            )
            .into());
        }
        let text = id.as_text().unwrap_or_default();
        let identify = |(number, edits)| {
            let mut child = Editor::resume(parent, edits);
            child.get(&ids.id);
            child.set(&ids.id, Value::text(&format!("{text}#{number}")))?;
            if is_first_generation {
                child.set(&ids.parent_id, id.clone())?;
            }
            Ok(child.made)
        };
        Ok(Self {
            stage,
            edits: edits
                .into_iter()
                .enumerate()
                .map(identify)
                .collect::<Result<_, StageError>>()?,
        })
    }

    /// The children as documents of their own. `parent` is the run that these are the result of.
    pub fn documents(&self, parent: &Processed) -> Result<Vec<Document>, String> {
        let document = parent.original();
        let bytes = document.parent().map_or_else(Arc::default, |older| older.bytes.clone());
        let mut layers = Vec::from_iter(parent.edits());
        let mut line = Vec::new();
        let mut children = Vec::with_capacity(self.edits.len());
        for (number, edits) in self.edits.iter().enumerate() {
            layers.push(edits);
            let view = View::new(document, &layers);
            line.clear();
            view.write(&mut line);
            if bytes.fetch_add(line.len() + BYTES_EACH, Relaxed) > MOST_BYTES {
                return Err(format!(
                    "its children would hold over {} GiB; make fewer, or remove large fields \
                     first, since each child repeats them",
                    MOST_BYTES >> 30
                ));
            }
            let attachments: Vec<Attachment> = view.attachments().into_iter().cloned().collect();
            let child =
                Document::parse(&line).map_err(|error| format!("a child is not valid: {error}"))?;
            let parent = Parent { run: parent.clone(), number, bytes: bytes.clone() };
            children.push(child.with_action(document.action()).born_of(parent, attachments));
            layers.pop();
        }
        Ok(children)
    }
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
    /// The parent as it entered its first stage. It may be a child itself.
    pub fn document(&self) -> &Document {
        self.run.original()
    }

    /// The results of the stages that changed the parent, then of the one that made this child.
    pub fn edits(&self) -> impl DoubleEndedIterator<Item = &Edits> {
        let own = self.run.0.get::<Children>().and_then(|children| children.edits.get(self.number));
        self.run.edits().chain(own)
    }
}
