//! One run of a pipeline file, from checking its files to the summary.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::block::Blocks;
use super::driver::{Control, Driver, Source};
use super::guard::{self, Written};
use super::input::{Inputs, OwnFiles};
use super::ledger::{Ledger, Watcher};
use super::output::{Files, Output, Rejects, RejectsFile, Services, Target};
use super::state::{State, Tracked};
use super::{
    Counts, InputSpec, OutputFormat, OutputSpec, RunError, Stopper, Summary, Unfinished, lineage,
    spec,
};
use crate::PipelineFile;
use crate::lock::lock;
use crate::stages::is_station;

/// One run of a pipeline file over its inputs.
///
/// ```no_run
/// use weirline_documents::run::{InputSpec, Job, OutputSpec};
/// use weirline_documents::{PipelineFile, Registry};
///
/// let path = std::path::Path::new("pipeline.yaml");
/// let summary = Job::new(PipelineFile::load(path, &Registry::standard())?, path)
///     .with_inputs(vec![InputSpec::for_path("in.jsonl".into())])
///     .with_output(OutputSpec::for_path("out.jsonl".into())?)
///     .run(|_progress| {})?;
/// println!("{summary}");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Job {
    file: Arc<PipelineFile>,
    path: PathBuf,
    inputs: Vec<InputSpec>,
    outputs: Vec<OutputSpec>,
    rejects: Option<PathBuf>,
    lineage: Option<PathBuf>,
    state: Option<PathBuf>,
    control: Control,
}

/// How far a run has come.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Progress {
    /// The fates so far.
    pub counts: Counts,
    /// The bytes of input that they stand for.
    pub bytes: u64,
    /// The size of all inputs, unless one is a stream.
    pub total_bytes: Option<u64>,
}

impl Job {
    /// A run of `file`, which was loaded from `path`, with the inputs and outputs that it lists.
    /// Where it lists none, they are standard input and standard output.
    pub fn new(file: PipelineFile, path: impl Into<PathBuf>) -> Self {
        let inputs = match file.inputs() {
            [] => vec![InputSpec::standard()],
            listed => listed.to_vec(),
        };
        let outputs = match file.outputs() {
            [] => vec![OutputSpec::standard()],
            listed => listed.to_vec(),
        };
        let (file, path) = (Arc::new(file), path.into());
        Self {
            file,
            path,
            inputs,
            outputs,
            rejects: None,
            lineage: None,
            state: None,
            control: Control::new(),
        }
    }

    /// Reads these instead, one after another.
    #[must_use]
    pub fn with_inputs(self, inputs: Vec<InputSpec>) -> Self {
        Self { inputs, ..self }
    }

    /// Writes to this instead.
    #[must_use]
    pub fn with_output(self, output: OutputSpec) -> Self {
        Self { outputs: vec![output], ..self }
    }

    /// Keeps rejects in this file, which must be new or empty, instead of one with a free name.
    #[must_use]
    pub fn with_rejects(self, path: PathBuf) -> Self {
        Self { rejects: Some(path), ..self }
    }

    /// Also writes what each stage did to each document, as JSON Lines: to `path`, or else beside
    /// the first file among the outputs that the job has now.
    #[must_use]
    pub fn with_lineage(self, path: Option<PathBuf>) -> Self {
        Self { lineage: Some(path.unwrap_or_else(|| self.default_lineage())), ..self }
    }

    /// The lineage file, if there is to be one, as a message may name it.
    pub fn lineage_name(&self) -> Option<String> {
        Some(self.file.redact(&self.lineage_output()?.name()))
    }

    fn lineage_output(&self) -> Option<OutputSpec> {
        Some(OutputSpec::new(self.lineage.clone()?, OutputFormat::Jsonl))
    }

    fn default_lineage(&self) -> PathBuf {
        let is_file = |path: &&Path| matches!(Target::resolve(Some(path)), Ok(Target::File(_)));
        let first_file = self.files().filter_map(OutputSpec::file).find(is_file);
        lineage::beside(first_file.unwrap_or(Path::new(self.path.file_name().unwrap_or_default())))
    }

    /// Keeps the outputs in step with the input folders: skips the files that this file knows to be
    /// done, and deletes the documents of those that have vanished.
    #[must_use]
    pub fn with_state(self, path: PathBuf) -> Self {
        Self { state: Some(path), ..self }
    }

    /// What the run will read.
    pub fn inputs(&self) -> &[InputSpec] {
        &self.inputs
    }

    /// What the run will write.
    pub fn outputs(&self) -> &[OutputSpec] {
        &self.outputs
    }

    /// A way to end the run from another thread.
    pub fn stopper(&self) -> Stopper {
        self.control.stopper.clone()
    }

    /// Runs to the end of the inputs, reporting `progress` about ten times a second.
    ///
    /// # Errors
    /// If the run would overwrite what it must not, a file cannot be read or written, or the run is
    /// stopped. A thread that is then waiting for standard input lives until that read returns.
    pub fn run(self, progress: impl FnMut(Progress)) -> Result<Summary, Unfinished> {
        self.run_unredacted(progress).map_err(|unfinished| Unfinished {
            error: unfinished.error.redacted(&self.file),
            ..unfinished
        })
    }

    fn refuse_remote_stages(&self) -> Result<(), RunError> {
        let stages = self.file.pipeline().stage_counts().into_iter();
        let ids = Vec::from_iter(stages.filter(|it| is_station(&it.kind)).map(|it| it.id));
        match ids.is_empty() {
            true => Ok(()),
            false => Err(RunError::Refused(format!(
                "{}: `run` has no workers for `remote` and `pool` stages, so nothing was read; use \
                 `weirline serve`, or replace `{}` with local stages",
                self.path.display(),
                ids.join("`, `")
            ))),
        }
    }

    fn run_unredacted(&self, mut progress: impl FnMut(Progress)) -> Result<Summary, Unfinished> {
        let started = Instant::now();
        self.refuse_remote_stages()?;
        if !self.file.pipeline().may_read_files() {
            self.inputs.iter().try_for_each(InputSpec::refuse_unread_text)?;
        }
        let mut inputs = Inputs::new(&self.inputs, Arc::clone(&self.file))?;
        let total_bytes = inputs.total_bytes;
        let (targets, rejects) = self.plan_writes()?;
        let named_rejects =
            self.rejects.as_deref().and_then(|it| Target::resolve(spec::file(it)).ok());
        let earlier_lineage = Target::resolve(Some(&self.default_lineage())).ok();
        let files = targets
            .iter()
            .chain(&named_rejects)
            .chain(&earlier_lineage)
            .filter_map(|it| Some(it.path()?.into()));
        let (of_outputs, of_lineage) = targets.split_at(self.files().count());
        let locate =
            |name| State::locate(name, of_outputs, of_lineage.iter().chain(&named_rejects));
        let state_file = self.state.as_deref().map(locate).transpose()?;
        let files = files.chain(state_file.clone());
        let folders = self.inputs.iter().filter(|it| it.is_glob() || it.path.is_dir()).count();
        let ids = (folders > 1 && self.files().count() < self.outputs.len()).then(Mutex::default);
        inputs.own_files =
            Arc::new(OwnFiles { files: files.collect(), rejects: rejects.default_stem(), ids });
        let (state, source): (_, Box<dyn Source>) = match state_file
            .as_deref()
            .zip(self.state.as_deref())
        {
            Some(file) => {
                let (state, changed) =
                    State::open(file, &self.file, &self.inputs, &self.outputs, &inputs.own_files)?;
                (Some(state), Box::new(changed))
            }
            None => (None, Box::new(inputs)),
        };

        let (mut outputs, mut replacements) = (Vec::new(), Vec::new());
        let lineage = self.lineage_output();
        for (spec, target) in self.files().chain(&lineage).zip(&targets) {
            let name = spec.name();
            let (writer, replacement) = target.open().map_err(RunError::io("write", &name))?;
            replacements.extend(replacement.map(|replacement| (name.clone(), replacement)));
            outputs.push(Output::new(spec, target, writer).map_err(RunError::io("write", name))?);
        }

        let lineage = lineage.and_then(|_| outputs.pop());

        let rejects = Arc::new(Mutex::new(Rejects { file: Some(rejects), first: None }));
        let services = self.start_services(&rejects, state.clone().map(|it| Box::new(it) as _))?;
        let with_late = |mut counts: Counts| {
            services.iter().for_each(|services| counts += services.counts());
            counts
        };
        let with_lineage = lineage.is_some();
        let files =
            Files { outputs, lineage, rejects: Arc::clone(&rejects), services: services.clone() };
        let files = Tracked(files, state.clone());
        let blocks =
            Blocks { file: Arc::clone(&self.file), services: services.clone(), with_lineage };
        let driver = Driver::new(blocks, source, files, &self.control);
        let ending = driver.run(&self.control, |settled| {
            let counts = with_late(settled.counts);
            progress(Progress { counts, bytes: settled.input_bytes, total_bytes });
        });
        services.iter().for_each(|services| services.halt());
        let ending = ending.map(with_late);
        // With nothing new, the last run's lineage is still that of what the outputs have.
        if with_lineage && state.is_some() && ending.as_ref().is_ok_and(|it| it.read() == 0) {
            let name = self.lineage_output().map(|it| it.name());
            replacements.retain(|(own, _)| Some(own) != name.as_ref());
        }
        if ending.is_err() {
            // Before the wait below, which a stalled pipe can make endless.
            replacements.clear();
        }
        drop(driver.take_destination());
        let ended = Rejects { file: None, first: None };
        let Rejects { file, first: first_reject } = std::mem::replace(&mut *lock(&rejects), ended);
        let (rejects, rejects_name) = file.and_then(RejectsFile::into_path).unzip();

        let committed = replacements.into_iter().try_for_each(|(name, replacement)| {
            replacement.commit().map_err(RunError::io("write", name))
        });
        let saved = state.map(|state| state.close(ending.is_ok())).transpose();
        match committed.and(ending).and_then(|counts| Ok((counts, saved?))) {
            Ok((counts, state)) => Ok(Summary {
                name: self.file.name().to_owned(),
                counts,
                state,
                stages: self.file.pipeline().stage_counts(),
                rejects,
                rejects_name,
                first_reject,
                elapsed: started.elapsed(),
            }),
            Err(error) => Err(Unfinished { error, rejects, rejects_name }),
        }
    }

    /// None where files take every document, which needs no account of each.
    fn start_services(
        &self,
        rejects: &Arc<Mutex<Rejects>>,
        watcher: Option<Box<dyn Watcher>>,
    ) -> Result<Option<Arc<Services>>, RunError> {
        let is_plain = |output: &OutputSpec| output.service.is_none() && output.when.is_none();
        if watcher.is_none() && self.outputs.iter().all(is_plain) {
            return Ok(None);
        }
        let ledger =
            Ledger::new(Arc::clone(&self.file), Arc::clone(rejects), self.stopper(), watcher);
        Ok(Some(Arc::new(Services::start(&self.file, &self.outputs, ledger)?)))
    }

    fn files(&self) -> impl Iterator<Item = &OutputSpec> {
        self.outputs.iter().filter(|output| output.service.is_none())
    }

    /// Finds out where the outputs, then any lineage, and the rejects really go, and that they may.
    fn plan_writes(&self) -> Result<(Vec<Target>, RejectsFile), RunError> {
        let resolve = |output: &OutputSpec| {
            Target::resolve(output.file()).map_err(RunError::io("write", output.name()))
        };
        let lineage = self.lineage_output();
        let targets = self.files().chain(&lineage).map(resolve).collect::<Result<Vec<_>, _>>()?;
        let mut written = (self.files().zip(&targets))
            .map(|(output, target)| Written::output(&output.name(), target))
            .collect::<Result<Vec<_>, _>>()?;

        if let Some((lineage, target)) = lineage.zip(targets.last()) {
            written.push(Written::lineage(&lineage.name(), target)?);
        }

        let rejects_target;
        let rejects = if let Some(path) = &self.rejects {
            rejects_target = Target::resolve(spec::file(path))
                .map_err(RunError::io("write rejects to", path.display()))?;
            written.push(Written::rejects(path, &rejects_target)?);
            RejectsFile::given(path.clone(), rejects_target.clone())
        } else {
            let first_file = (self.files().zip(&targets)).find_map(|(output, target)| {
                matches!(target, Target::File(_)).then(|| output.file())?
            });
            let in_working_directory = Path::new(self.path.file_name().unwrap_or_default());
            let beside = first_file.unwrap_or(in_working_directory);
            let shown = self.file.redact(&beside.to_string_lossy());
            RejectsFile::beside(beside.into(), shown.into(), targets.clone())
        };
        guard::check(&self.path, &self.inputs, &written)?;
        drop(written);
        Ok((targets, rejects))
    }
}
