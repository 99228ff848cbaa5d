//! A pipeline file without the parts that a command never uses, so that their secrets are not needed.

use std::path::Path;

use serde::de::Error as _;

use super::environment::{Lookup, expand};
use super::node::Content;
use super::{LoadError, Mistake, Node, PipelineFile, read, yaml};
use crate::Registry;
use crate::json::push_canonical;
use crate::pipeline::StageSpec;

impl PipelineFile {
    /// Like [`load`](Self::load), but without `outputs` and `tests`. A `${NAME}` that only those
    /// use need not be set.
    ///
    /// # Errors
    /// If it cannot be read, or at its first mistake.
    pub fn load_without_outputs(
        path: impl AsRef<Path>,
        registry: &Registry,
    ) -> Result<Self, LoadError> {
        Source::read(path.as_ref())?.load(&["outputs", "tests"], registry, |stage, _| stage)
    }
}

/// The text of a pipeline file.
pub(crate) struct Source {
    pub text: String,
    pub origin: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, LoadError> {
        let origin = path.display().to_string();
        match read(path) {
            Ok(text) => Ok(Self { text, origin }),
            Err(message) => Err(LoadError::new(Mistake::custom(message), "", &origin)),
        }
    }

    /// Loads all but the keys `left_out`. `adapt` may change each stage, and gets its definition:
    /// a text that two stages share if only their ids differ.
    pub fn load(
        &self,
        left_out: &[&str],
        registry: &Registry,
        mut adapt: impl FnMut(StageSpec, String) -> StageSpec,
    ) -> Result<PipelineFile, LoadError> {
        let text = self.text.trim_start_matches('\u{FEFF}');
        let environment = |name: &str| std::env::var(name).ok();
        let loaded = yaml::parse(text, &|name| environment(name).or(Some(String::new())));
        let loaded = loaded.and_then(|root| {
            let root = without(root, left_out);
            require_variables(&root, &environment)?;
            let mut items = root.get("stages").map_or(Ok(&[][..]), Node::items)?.iter();
            let adapt = |stage| adapt(stage, items.next().map(definition).unwrap_or_default());
            PipelineFile::from_tree(&root, &self.origin, registry, adapt)
        });
        loaded.map_err(|mistake| LoadError::new(mistake, text, &self.origin))
    }
}

pub(super) fn without(mut node: Node, keys: &[&str]) -> Node {
    if let Content::Mapping(entries) = &mut node.content {
        entries.retain(|(key, _)| !keys.contains(&key.text()));
    }
    node
}

pub(super) fn require_variables(node: &Node, environment: Lookup<'_>) -> Result<(), Mistake> {
    for name in node.secrets.names() {
        expand(&format!("${{{name}}}"), environment).map_err(|why| Mistake::at(node.place, why))?;
    }
    node.children().try_for_each(|child| require_variables(child, environment))
}

fn definition(stage: &Node) -> String {
    let mut text = String::new();
    push_canonical(&mut text, &without(stage.clone(), &["id"]).json());
    text
}
