//! The pipeline file.

mod allowance;
mod effects;
mod environment;
mod error;
mod logins;
mod node;
mod outline;
mod outputs;
mod parameters;
pub(crate) mod quoting;
mod recipe;
mod schema;
mod served;
mod stages;
mod tests;
mod unchecked;
mod unconnected;
mod uses;
mod warnings;
mod wrappers;
mod yaml;

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use allowance::Allowance;
pub(crate) use environment::Secrets;
pub use error::LoadError;
pub(crate) use error::{Mistake, closest, unknown};
pub use logins::{hide_logins, restore_logins};
pub(crate) use node::Node;
pub(crate) use outline::Outline;
pub use parameters::{WrongParameter, read_parameters};
pub(crate) use served::Loaded;
pub use unchecked::UncheckedFile;
pub(crate) use unconnected::Source;
pub use warnings::Warning;
pub(crate) use wrappers::Length;

use crate::pipeline::{IdFields, StageSpec};
use crate::run::{InputSpec, OutputSpec};
use crate::testing::Case;
use crate::{DocumentPipeline, FieldPath, Registry};

const MAX_BYTES: u64 = 16 << 20;

/// A pipeline file, checked and ready to run.
pub struct PipelineFile {
    name: String,
    inputs: Vec<InputSpec>,
    outputs: Vec<OutputSpec>,
    pipeline: DocumentPipeline,
    tests: Vec<Case>,
    secrets: Secrets,
    pub(crate) recipe: recipe::Recipe,
}

impl PipelineFile {
    /// Reads the file at `path`.
    ///
    /// # Errors
    /// If it cannot be read, or at its first mistake.
    pub fn load(path: impl AsRef<Path>, registry: &Registry) -> Result<Self, LoadError> {
        let Source { text, origin } = Source::read(path.as_ref())?;
        Self::parse(&text, &origin, registry)
    }

    /// The text of the file at `path`.
    ///
    /// # Errors
    /// If it cannot be read, or cannot be a pipeline file.
    pub fn read_text(path: &Path) -> Result<String, LoadError> {
        Source::read(path).map(|source| source.text)
    }

    /// Reads `text`. Errors name `origin` as its file, whose stem is also the default name.
    ///
    /// # Errors
    /// At the first mistake.
    pub fn parse(text: &str, origin: &str, registry: &Registry) -> Result<Self, LoadError> {
        Self::parse_with_environment(text, origin, registry, |name| std::env::var(name).ok())
    }

    /// Like [`parse`](Self::parse), with `environment` giving the value of each `${NAME}`.
    ///
    /// # Errors
    /// At the first mistake.
    pub fn parse_with_environment(
        text: &str,
        origin: &str,
        registry: &Registry,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, LoadError> {
        let text = text.trim_start_matches('\u{FEFF}');
        yaml::parse(text, &environment)
            .and_then(|root| Self::from_tree(&root, origin, registry, |stage| stage))
            .map_err(|mistake| LoadError::new(mistake, text, origin))
    }

    fn from_tree(
        root: &Node,
        origin: &str,
        registry: &Registry,
        adapt: impl FnMut(StageSpec) -> StageSpec,
    ) -> Result<Self, Mistake> {
        root.check_keys(&[
            "name",
            "id_field",
            "parent_id_field",
            "action_field",
            "sequence_field",
            "inputs",
            "stages",
            "outputs",
            "tests",
        ])?;
        let name = match root.get("name") {
            Some(name) => read_name(name)?,
            None => {
                Path::new(origin).file_stem().unwrap_or("pipeline".as_ref()).display().to_string()
            }
        };
        let list = |key| root.get(key).map_or(Ok(&[][..]), Node::items);
        let inputs = list("inputs")?.iter().map(Node::read).collect::<Result<_, _>>()?;
        let id_field = root.get("id_field").map_or("id", Node::text);
        let stages = stages::read(list("stages")?, id_field, registry)?;
        let outputs = outputs::read(list("outputs")?, &stages)?;
        let field = |key, default| root.get(key).map_or(Ok(FieldPath::key(default)), Node::read);
        let ids = IdFields {
            id: field("id_field", "id")?,
            parent_id: field("parent_id_field", "parent_id")?,
            action: root.get("action_field").map(Node::read).transpose()?,
        };
        if ids.id == ids.parent_id {
            let place = root.get("parent_id_field").or(root.get("id_field")).unwrap_or(root);
            return Err(
                place.blame("`id_field` and `parent_id_field` name one field; change one of them")
            );
        }
        let tests = tests::read(list("tests")?, &stages)?;
        let stages = stages.into_iter().map(adapt).collect();
        let pipeline =
            DocumentPipeline::new(&name, stages, &ids).map_err(|error| root.blame(error))?;
        let recipe = recipe::Recipe::of(root);
        Ok(Self { name, inputs, outputs, pipeline, tests, secrets: root.all_secrets(), recipe })
    }

    /// The pipeline's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where documents come from, if the file says.
    pub fn inputs(&self) -> &[InputSpec] {
        &self.inputs
    }

    /// Where documents go, if the file says.
    pub fn outputs(&self) -> &[OutputSpec] {
        &self.outputs
    }

    /// The stages.
    pub fn pipeline(&self) -> &DocumentPipeline {
        &self.pipeline
    }

    pub(crate) fn tests(&self) -> &[Case] {
        &self.tests
    }

    /// `message` with `${NAME}` in place of every value that the file took from the environment.
    pub fn redact(&self, message: &str) -> String {
        self.secrets.redact(message)
    }
}

impl fmt::Debug for PipelineFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PipelineFile").field("name", &self.name).finish_non_exhaustive()
    }
}

fn read(path: &Path) -> Result<String, String> {
    if path
        .extension()
        .is_some_and(|it| ["jsonl", "ndjson", "csv", "tsv"].iter().any(|data| it == *data))
    {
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

/// The name of a pipeline or a test, or the id of a stage.
fn read_name(node: &Node) -> Result<String, Mistake> {
    let name: String = node.read()?;
    let refuse = |message| Err(Mistake::at(node.place, message));
    match node.secrets.first_name() {
        Some(_) => {
            refuse("a name is printed, so it cannot come from the environment; write it out")
        }
        None if name.is_empty() => refuse("the name is empty; write one, or leave the key out"),
        None => Ok(name),
    }
}
