//! A document seen with the changes of its stages.

use std::fmt;

use compact_str::CompactString;
use weirline::Call;

use super::Edits;
use crate::document::descend;
use crate::json::{Tags, WideTags};
use crate::path::Relation;
use crate::write::{Change, write_document, write_value};
use crate::{Action, Attachment, Document, FieldPath, Value};

/// A document with edits laid over it.
#[derive(Debug, Clone, Copy)]
pub struct View<'a> {
    pub(super) document: &'a Document,
    pub(super) layers: Layers<'a>,
    /// The edits so far of a stage that is still running.
    pub(super) pending: Option<&'a Edits>,
    pub(super) tags: Tags,
}

#[derive(Clone, Copy)]
pub(super) enum Layers<'a> {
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

    /// The last value that is `wanted` of those that a field has been given, even if it is gone.
    pub(crate) fn last_given(
        &self,
        path: &FieldPath,
        wanted: impl Fn(&Value<'a>) -> bool,
    ) -> Option<Value<'a>> {
        let take = |json: Option<&'a str>| json.map(Value::borrowed).filter(&wanted);
        let edited = self.find_layer(|layer| {
            layer.edits.iter().rev().find_map(|edit| match edit.path.relation_to(path) {
                Relation::Holds(rest) => take(descend(edit.json()?, rest)),
                _ => None,
            })
        });
        edited.or_else(|| take(self.document.field(path)))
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
        let earlier =
            |it: &Document| it.past().is_some_and(|it| it.touched.iter().any(|id| id == stage));
        self.find_layer(|layer| (layer.stage == stage).then_some(())).is_some()
            || earlier(self.document)
            || parents
                .any(|it| earlier(it.document()) || it.edits().any(|edits| edits.stage == stage))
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

    /// With one more layer, which was made over this view.
    pub(crate) fn under<'b>(self, last: &'b Edits) -> View<'b>
    where
        'a: 'b,
    {
        View { pending: Some(last), tags: last.tags, ..self }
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
        write_document(self.document, layers.iter().copied(), Edits::edits, out);
    }

    pub(super) fn wide_tags(&self) -> WideTags {
        let mut tags = WideTags::default();
        self.find_layer(|layer| {
            layer.edits.iter().for_each(|edit| tags.insert(edit.path.tag()));
            layer.wide_tags().map(|under| tags.extend(under))
        });
        tags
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
    pub(super) fn locate(&self, path: &FieldPath) -> (Option<&'a str>, bool) {
        match self.tags.may_hold(path.tag()) {
            true => self.locate_edited(path),
            false => (self.document.field(path), false),
        }
    }

    #[inline(never)]
    fn locate_edited(&self, path: &FieldPath) -> (Option<&'a str>, bool) {
        let mut inside = false;
        // A caller's list of layers may have others under it than those that it was made over.
        let is_chain = matches!(self.layers, Layers::Run(_));
        let whole = self.find_layer(|layer| {
            if is_chain && layer.wide_tags().is_some_and(|tags| !tags.may_hold(path.tag())) {
                return Some(None);
            }
            let (whole, later) = layer.last_at(path);
            inside |= later;
            whole.map(Some)
        });
        match whole.flatten().map(|edit| (edit.json(), edit.path.relation_to(path))) {
            Some((json, Relation::Holds(rest))) => (json.and_then(|it| descend(it, rest)), inside),
            _ => (self.document.field(path), inside),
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
