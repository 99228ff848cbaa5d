//! The text of a pipeline file, of which a command may need only some parts and their secrets.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::de::Error as _;

use super::environment::expand;
use super::node::Content;
use super::{Condition, LoadError, Mistake, Node, PipelineFile, outputs, yaml};
use crate::Registry;
use crate::json::push_canonical;
use crate::pipeline::StageSpec;

const MAX_BYTES: u64 = 16 << 20;

pub(crate) struct Source {
    pub text: String,
    /// What messages call the file.
    pub origin: String,
}

impl Source {
    pub fn new(text: &str, origin: &str) -> Self {
        Self { text: text.trim_start_matches('\u{FEFF}').into(), origin: origin.into() }
    }

    pub fn read(path: &Path) -> Result<Self, LoadError> {
        let origin = path.display().to_string();
        match read(path) {
            Ok(text) => Ok(Self::new(&text, &origin)),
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
        let loaded = self.tree(left_out).and_then(|root| {
            let mut items = root.list("stages")?.iter();
            let adapt = |stage| adapt(stage, items.next().map(definition).unwrap_or_default());
            PipelineFile::from_tree(&root, &self.origin, registry, adapt)
        });
        loaded.map_err(|mistake| self.show(mistake))
    }

    /// Of each output, what decides which documents it gets.
    pub fn conditions(&self) -> Result<Vec<Condition>, LoadError> {
        let read = || outputs::conditions(self.tree_with_gaps()?.list("outputs")?);
        read().map_err(|mistake| self.show(mistake))
    }

    /// A variable that only the keys `left_out` use need not be set.
    pub(super) fn tree(&self, left_out: &[&str]) -> Result<Node, Mistake> {
        let root = without(self.tree_with_gaps()?, left_out);
        require_variables(&root).map(|()| root)
    }

    fn tree_with_gaps(&self) -> Result<Node, Mistake> {
        yaml::parse(&self.text, &|name| variable(name).or(Some(String::new())))
    }

    pub(super) fn show(&self, mistake: Mistake) -> LoadError {
        LoadError::new(mistake, &self.text, &self.origin)
    }
}

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

fn read(path: &Path) -> Result<String, String> {
    if path.extension().is_some_and(|it| {
        ["jsonl", "ndjson", "csv", "tsv"].iter().any(|data| it.eq_ignore_ascii_case(data))
    }) {
        return Err("this is named like data; give the pipeline file first, then the inputs".into());
    }
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read the pipeline file: {error}; check the path"))?;
    if bytes.len() as u64 > MAX_BYTES {
        let limit = MAX_BYTES >> 20;
        return Err(format!("over {limit} MiB, too large for a pipeline file; is it the input?"));
    }
    String::from_utf8(bytes).map_err(|_| "not valid UTF-8; save the file as UTF-8".to_owned())
}

pub(super) fn without(mut node: Node, keys: &[&str]) -> Node {
    if let Content::Mapping(entries) = &mut node.content {
        entries.retain(|(key, _)| !keys.contains(&key.text()));
    }
    node
}

pub(super) fn require_variables(node: &Node) -> Result<(), Mistake> {
    for name in node.secrets.names() {
        expand(&format!("${{{name}}}"), &variable).map_err(|why| Mistake::at(node.place, why))?;
    }
    node.children().try_for_each(require_variables)
}

fn definition(stage: &Node) -> String {
    let mut text = String::new();
    push_canonical(&mut text, &without(stage.clone(), &["id"]).json());
    text
}
