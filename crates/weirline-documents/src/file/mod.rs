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
mod source;
mod stages;
mod tests;
mod unchecked;
mod uses;
mod warnings;
mod wrappers;
mod yaml;

use std::fmt;
use std::path::Path;

pub use allowance::Allowance;
pub(crate) use environment::Secrets;
pub use error::LoadError;
pub(crate) use error::{Mistake, closest, unknown};
pub use logins::{hide_logins, restore_logins};
#[cfg(feature = "hydra")]
pub(crate) use logins::{is_secret_name, logins_in};
pub(crate) use node::Node;
pub(crate) use outline::Outline;
pub(crate) use outputs::Condition;
pub use parameters::{WrongParameter, read_parameters};
pub(crate) use served::Loaded;
pub(crate) use source::Source;
pub use unchecked::UncheckedFile;
pub use warnings::Warning;
pub(crate) use wrappers::Length;

use crate::pipeline::{IdFields, StageSpec};
use crate::run::{InputSpec, OutputSpec};
use crate::testing::Case;
use crate::{DocumentPipeline, FieldPath, Registry};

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
        Self::parse_with_environment(text, origin, registry, source::variable)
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
        let source = Source::new(text, origin);
        yaml::parse(&source.text, &environment)
            .and_then(|root| Self::from_tree(&root, origin, registry, |stage| stage))
            .map_err(|mistake| source.show(mistake))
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
        let inputs = root.list("inputs")?.iter().map(Node::read).collect::<Result<_, _>>()?;
        let id_field = root.get("id_field").map_or("id", Node::text);
        let stages = stages::read(root.list("stages")?, id_field, registry)?;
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
        let outputs = outputs::read(root.list("outputs")?, &stages, ids.action.as_ref())?;
        let tests = tests::read(root.list("tests")?, &stages)?;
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
