//! One pipeline of a server, through all its versions.

mod claims;
mod description;
mod intake;
mod letters;
mod lookup;
mod queue;
mod spell;
mod stats;
mod supervisor;
mod versions;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use weirline_documents::serve::Served;
use weirline_documents::{PipelineFile, Registry};

pub(crate) use self::claims::Asking;
pub(crate) use self::intake::Sent;
pub(crate) use self::letters::Handling;
pub(crate) use self::supervisor::supervise;
use crate::shared::Core;
use crate::store::Registered;
use crate::{StartError, lock};

pub(crate) struct Pipeline {
    pub name: String,
    /// Its number in the store.
    pub number: i64,
    pub core: Arc<Core>,
    /// The file that the operator started the server with.
    operators_text: String,
    newest: Mutex<Arc<Version>>,
    /// Some earlier ones, by number.
    earlier: Mutex<BTreeMap<u32, Arc<Version>>>,
    /// By version, what keeps its runner from delivering.
    problems: Mutex<BTreeMap<u32, String>>,
    workers: claims::Workers,
    /// When its description last read the lineage of documents.
    sampled_at: Mutex<Option<Instant>>,
}

pub(crate) struct Version {
    pub number: u32,
    pub text: String,
    pub served: Arc<Served>,
}

/// A pipeline file that has been found valid.
pub(crate) struct Source {
    path: String,
    text: String,
    served: Served,
}

impl Source {
    pub fn read_all(paths: &[PathBuf], registry: &Registry) -> Result<Vec<Self>, StartError> {
        let mut all = Vec::<Self>::new();
        for path in paths {
            let failed = |error: weirline_documents::LoadError| StartError(error.to_string());
            let (text, path) =
                (PipelineFile::read_text(path).map_err(failed)?, path.display().to_string());
            let served = Served::parse(&text, &path, registry).map_err(failed)?;
            let name = served.file().name();
            if matches!(name, "." | "..") || name.contains(|c: char| c == '/' || c.is_control()) {
                return Err(StartError(format!(
                    "{path}: `{name}` cannot be part of a URL; choose another `name`"
                )));
            }
            if let Some(other) = all.iter().find(|other| other.served.file().name() == name) {
                let other = &other.path;
                return Err(StartError(format!(
                    "{other} and {path} are both named `{name}`; give one another `name`"
                )));
            }
            served.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
            if Served::leaves_out_a_stream(&text, registry) {
                tracing::warn!(
                    "{path}: a server reads no `inputs`, only what it is sent; a `jetstream` input \
                     needs `weirline run {path}`"
                );
            }
            all.push(Self { path, text, served });
        }
        if all.is_empty() {
            Err(StartError("there is no pipeline to serve; name a file".into()))
        } else {
            Ok(all)
        }
    }
}

impl Pipeline {
    pub async fn open(core: &Arc<Core>, source: Source) -> Result<Arc<Self>, StartError> {
        let Source { path, text: operators_text, served } = source;
        let (name, mut served) = (served.file().name().to_owned(), Arc::new(served));
        served.check_outputs().map_err(|why| StartError(format!("{path}: {why}")))?;
        let Registered { number, version, text } =
            core.store.register(name.clone(), operators_text.clone()).await?;
        if text != operators_text {
            tracing::info!(
                "{name}: version {version} was applied after {path} last changed, and stays"
            );
            served = Arc::new(Served::parse(&text, &origin(&name), &core.registry).map_err(|why| {
                StartError(format!("version {version} of `{name}` no longer loads; change {path} to replace it\n{why}"))
            })?);
        }
        let pipeline = Self {
            name,
            number,
            core: Arc::clone(core),
            operators_text,
            newest: Mutex::new(Arc::new(Version { number: version, text, served })),
            earlier: Mutex::default(),
            problems: Mutex::default(),
            workers: claims::Workers::default(),
            sampled_at: Mutex::default(),
        };
        pipeline.warn_of_unshared_variables();
        Ok(Arc::new(pipeline))
    }

    pub fn newest(&self) -> Arc<Version> {
        Arc::clone(&lock(&self.newest))
    }

    /// Says so in the log when it changes.
    fn set_problem(&self, version: u32, problem: Option<String>, is_logged: bool) {
        let mut problems = lock(&self.problems);
        let Some(problem) = problem else { return drop(problems.remove(&version)) };
        if is_logged && problems.get(&version) != Some(&problem) {
            tracing::warn!(
                "{}: {problem}; the documents are kept, and it is tried again",
                self.name
            );
        }
        problems.insert(version, problem);
    }
}

/// What a file that has no path is called. Its stem is the default name.
fn origin(name: &str) -> String {
    format!("{name}.yaml")
}
