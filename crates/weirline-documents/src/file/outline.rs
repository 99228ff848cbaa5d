//! What a pipeline file says of each stage's and each output's fields.

use indexmap::IndexSet;

use super::effects::{Effect, id_fields};
use super::node::{Content, Node};
use super::{PipelineFile, Secrets};
use crate::run::OutputSpec;
use crate::{FieldPath, Registry};

/// Of those that one stage reads, and of those that it makes or removes.
const MOST_FIELDS: usize = 50;

/// A stage or an output. Only its paths may hold a secret.
#[derive(Clone, Default)]
pub(crate) struct Outline {
    pub id: String,
    pub kind: String,
    /// As JSON.
    pub when: Option<String>,
    /// The stages that its `when` asks about.
    pub touched: Vec<String>,
    pub reads: IndexSet<FieldPath>,
    /// Each with whether it is removed.
    pub edits: IndexSet<(FieldPath, bool)>,
}

impl Outline {
    pub fn read(&mut self, field: &FieldPath) {
        if self.reads.len() < MOST_FIELDS {
            self.reads.insert(field.clone());
        }
    }

    pub fn edit(&mut self, field: &FieldPath, is_removed: bool) {
        if self.edits.len() < MOST_FIELDS {
            self.edits.insert((field.clone(), is_removed));
        }
    }

    /// An output, by what a glance at it needs: its file's name, or its kind and its index.
    pub fn of_output(output: &OutputSpec, item: Option<&Node>, file: &PipelineFile) -> Self {
        let mut entries = item.and_then(|it| it.entries().ok()).unwrap_or_default().iter();
        let (kind, settings) = match entries.find(|(key, _)| key.text() != "when") {
            Some((kind, settings)) => (kind.text(), Some(settings)),
            None => (output.format_name(), None),
        };
        let id = match settings.and_then(|it| it.get("index")) {
            _ if output.is_file() => {
                file.redact(&output.name()).rsplit('/').next().unwrap_or_default().to_owned()
            }
            Some(index) => format!("{kind} {}", file.redact(index.text())),
            None => kind.to_owned(),
        };
        Self::of(&id, kind, item, file)
    }

    fn of(id: &str, kind: &str, item: Option<&Node>, file: &PipelineFile) -> Self {
        let when = item.and_then(|it| it.get("when")).map(|it| redacted(it, &file.secrets).json());
        let mut outline = Self { id: id.into(), kind: kind.into(), when, ..Self::default() };
        item.into_iter().for_each(|item| outline.add(Effect::of_condition(id, item)));
        outline
    }

    fn add(&mut self, effect: Effect<'_>) {
        effect.needs.iter().for_each(|(field, _)| self.read(field));
        effect.writes.iter().for_each(|(field, _)| self.edit(field, false));
        effect.removes.iter().flat_map(|it| it.named()).for_each(|field| self.edit(field, true));
        self.touched.extend(effect.touched);
    }
}

impl PipelineFile {
    /// Those of its stages, and those of its outputs.
    pub(super) fn outlines(&self, root: &Node, registry: &Registry) -> [Vec<Outline>; 2] {
        let list = |key| root.list(key).unwrap_or_default();
        let ids = id_fields(root);
        let stages = self.pipeline.stage_kinds().zip(list("stages")).map(|((id, kind), item)| {
            let mut outline = Outline::of(id, kind, Some(item), self);
            let known = if registry.is_standard(kind) { kind } else { "" };
            Effect::of_stage(id, known, item, &ids).into_iter().for_each(|it| outline.add(it));
            outline
        });
        let outputs = self.outputs.iter().zip(list("outputs"));
        let outputs = outputs.map(|(output, item)| Outline::of_output(output, Some(item), self));
        [stages.collect(), outputs.collect()]
    }
}

/// Each text by itself, since JSON's escapes would disguise a secret.
fn redacted(node: &Node, secrets: &Secrets) -> Node {
    let each = |node| redacted(node, secrets);
    let content = match &node.content {
        Content::Scalar { text, bare } => {
            Content::Scalar { text: secrets.redact(text), bare: *bare }
        }
        Content::List(items) => Content::List(items.iter().map(each).collect()),
        Content::Mapping(entries) => {
            Content::Mapping(entries.iter().map(|(key, it)| (each(key), each(it))).collect())
        }
    };
    Node { place: node.place, content, secrets: Secrets::default() }
}
