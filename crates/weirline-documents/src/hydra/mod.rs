//! Turns the stage configurations of Findwise Hydra into a pipeline file.

mod classes;
mod json;
mod order;
mod parameters;
mod pattern;
mod pool;
mod query;
mod script;
mod secrets;
mod selector;
mod write;
mod yaml;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use self::classes::Local;
use self::json::{Json, Object};
use self::parameters::{Parameters, Problem, Translated, integer, remote, text};
pub use self::pool::import_pool;
use self::query::Query;
use crate::file::quoting::scalar;

const MAX_BYTES: u64 = 4 << 20;

/// The configuration of one stage.
#[derive(Debug, Clone)]
pub struct Configuration {
    /// The stage's name, by which the queries of other stages know it.
    pub name: String,
    /// Its JSON, which may be as lenient as Hydra allows.
    pub text: String,
}

/// A pipeline made from Hydra's configurations.
#[derive(Debug)]
#[non_exhaustive]
pub struct Imported {
    /// The pipeline file.
    pub yaml: String,
    /// What its user has to see to, such as a `remote` stage. Each is also a comment in the file.
    pub notes: Vec<String>,
}

impl Imported {
    /// The same pipeline with a `name`, which Hydra's stages know as their stage group.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self { yaml: format!("name: {}\n{}", scalar(name), self.yaml), ..self }
    }
}

/// Why configurations cannot be imported: what, where, and what to try.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(String);

impl Configuration {
    /// Reads a file, whose name without its extension is the stage's name.
    ///
    /// # Errors
    /// If it cannot be read, is too large, or is not UTF-8.
    pub fn read(path: &Path) -> Result<Self, ImportError> {
        let refuse = |why: &str| ImportError(format!("{}: {why}", path.display()));
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| refuse(&format!("cannot read it: {error}; name one file a stage")))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(refuse("over 4 MiB, too large for a stage's configuration"));
        }
        let text = String::from_utf8(bytes).map_err(|_| refuse("not UTF-8; save it as UTF-8"))?;
        Ok(Self { name: path.file_stem().unwrap_or_default().display().to_string(), text })
    }
}

/// Makes one pipeline of these stages.
///
/// # Errors
/// If Hydra would refuse one of them, two have the same name, or they wait for each other.
pub fn import(configurations: &[Configuration]) -> Result<Imported, ImportError> {
    let mut stages: Vec<Stage> = Vec::new();
    for Configuration { name, text } in configurations {
        let refuse = |why: String| ImportError(format!("stage `{name}`: {why}"));
        if name.is_empty() || stages.iter().any(|stage| stage.name == *name) {
            return Err(refuse("each stage needs a name of its own; rename a file".into()));
        }
        let settings = json::parse(text).map_err(refuse)?;
        let stage = Stage::new(name, settings, &stages);
        stages.push(stage.map_err(|(Problem::Refused(why) | Problem::Remote(why))| refuse(why))?);
    }
    Ok(write::pipeline(&order::sort(stages).map_err(ImportError)?))
}

/// Outputs of one pipeline have one `id_field`, and only one of them can be standard output.
fn fitting(local: Local, earlier: &[Stage]) -> Translated<Local> {
    let Some(output) = &local.output else { return Ok(local) };
    let clash = earlier.iter().find(|stage| {
        stage.local.output.as_ref().is_some_and(|other| match (&other.id_field, &output.id_field) {
            (Some(theirs), Some(ours)) => theirs != ours,
            (theirs, ours) => theirs == ours,
        })
    });
    match (clash, &output.id_field) {
        (Some(other), Some(_)) => {
            remote(format!("`{}` takes the id from another field", other.name))
        }
        (Some(other), None) => remote(format!("`{}` has standard output already", other.name)),
        (None, _) => Ok(local),
    }
}

/// A stage of Hydra, with what stands for it here.
struct Stage {
    name: String,
    class: String,
    query: Query,
    timeout_ms: Option<i32>,
    is_output: bool,
    local: Local,
    /// Why it stays remote, and its parameters.
    remote: Option<(String, Json)>,
}

impl Stage {
    fn new(name: &str, mut settings: Object, earlier: &[Self]) -> Translated<Self> {
        let parameters = &Parameters::new(&settings);
        let class = parameters.required("stageClass", text())?.to_owned();
        let query = Query::read(parameters)?;
        parameters.optional("numberOfThreads", integer())?;
        let timeout_ms = parameters.optional("processingTimeout", integer())?.filter(|it| *it > 0);
        let (local, remote) =
            match classes::translate(&class, parameters).and_then(|it| fitting(it, earlier)) {
                Ok(mut local) => {
                    // Hydra's admin service adds these.
                    _ = ["stageName", "stageGroup", "libId"].map(|key| parameters.get(key));
                    local.notes.extend(parameters.unasked("parameter"));
                    (local, None)
                }
                Err(Problem::Remote(why)) => {
                    settings.shift_remove("query");
                    (Local::unknown(), Some((why, Json::Object(settings))))
                }
                Err(refused) => return Err(refused),
            };
        let is_output = classes::is_output(&class);
        Ok(Self { name: name.to_owned(), class, query, timeout_ms, is_output, local, remote })
    }

    /// Whether its query asks that `other` has run, or that it has not.
    fn names(&self, other: &Self, has_run: bool) -> bool {
        self.query.touched.iter().any(|(name, wanted)| *name == other.name && *wanted == has_run)
    }
}
