//! Refuses, before anything is read or written, a run that would destroy a file that matters.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use same_file::Handle;

use super::output::Target;
use super::{InputSpec, RunError, reject, spec};

/// Something that the run will write to.
pub(super) struct Written<'a> {
    name: String,
    target: &'a Target,
    /// The regular file that is there now, by whichever link or redirection.
    existing: Option<Handle>,
}

impl<'a> Written<'a> {
    pub fn output(name: &str, target: &'a Target) -> Result<Self, RunError> {
        if let Target::File(path) = target
            && holds_rejects(path)
        {
            return Err(RunError::Refused(format!(
                "the output {name} holds an earlier run's rejects; name another file, or remove it"
            )));
        }
        Ok(Self::new(format!("the output ({name})"), target))
    }

    pub fn lineage(name: &str, target: &'a Target) -> Result<Self, RunError> {
        Ok(Self { name: format!("the lineage file ({name})"), ..Self::output(name, target)? })
    }

    pub fn rejects(path: &Path, target: &'a Target) -> Result<Self, RunError> {
        let name = path.display();
        if matches!(target, Target::File(path) if fs::metadata(path).is_ok_and(|it| it.len() > 0)) {
            return Err(RunError::Refused(format!(
                "the rejects file {name} already exists and is never overwritten; \
                 name a new file, or leave out --rejects to get one"
            )));
        }
        Ok(Self::new(format!("the rejects file ({name})"), target))
    }

    fn new(name: String, target: &'a Target) -> Self {
        Self { name, target, existing: regular_file(target.path(), Handle::stdout) }
    }

    /// Whether `input` is, by its default name, the rejects of a run that delivered to this file.
    fn gave_rejects(&self, input: &Path) -> bool {
        let (Some(existing), Some(path)) = (&self.existing, self.target.path()) else {
            return false;
        };
        let stem = input.file_stem().map(Path::new).unwrap_or(input);
        let is_rejects =
            stem.extension().is_some_and(|it| it.as_encoded_bytes().starts_with(b"rejects"));
        let mut beside = input.with_file_name(stem);
        if spec::extensions(path).1.is_some() {
            beside.set_extension(path.with_extension("").extension().unwrap_or_default());
            beside.add_extension(path.extension().unwrap_or_default());
        } else {
            beside.set_extension(path.extension().unwrap_or_default());
        }
        is_rejects
            && existing.as_file().metadata().is_ok_and(|it| it.len() > 0)
            && regular_file(Some(&beside), Handle::stdin).as_ref() == Some(existing)
    }

    fn collides_with(&self, other: &Self) -> bool {
        (self.target == other.target && !matches!(self.target, Target::Stream(_)))
            || (self.existing.is_some() && self.existing == other.existing)
    }
}

/// Checks that nothing written is also read, or written twice.
pub(super) fn check(
    pipeline: &Path,
    inputs: &[InputSpec],
    written: &[Written<'_>],
) -> Result<(), RunError> {
    let same = |one: &str, other: &str| {
        Err(RunError::Refused(format!("{one} is the same file as {other}; write to another file")))
    };
    for (index, one) in written.iter().enumerate() {
        if let Some(other) = written[..index].iter().find(|other| one.collides_with(other)) {
            return same(&one.name, &other.name);
        }
    }
    if written.iter().all(|one| one.existing.is_none()) {
        return Ok(());
    }
    let mut files = inputs.iter().filter_map(InputSpec::file);
    if let Some(one) = files.find_map(|input| written.iter().find(|one| one.gave_rejects(input))) {
        return Err(RunError::Refused(format!(
            "{} holds what the run that made these rejects delivered, and would be replaced; \
             write to another file",
            one.name
        )));
    }
    let inputs = inputs.iter().map(|input| (input.file(), format!("the input ({})", input.name())));
    for (path, name) in inputs.chain([(Some(pipeline), "the pipeline file".into())]) {
        let read = regular_file(path, Handle::stdin);
        if let Some(one) = written.iter().find(|one| read.is_some() && one.existing == read) {
            return same(&one.name, &name);
        }
    }
    Ok(())
}

/// Only regular files can be destroyed, and merely opening a named pipe has effects.
fn regular_file(path: Option<&Path>, standard: fn() -> std::io::Result<Handle>) -> Option<Handle> {
    match path {
        Some(path) => path.is_file().then(|| Handle::from_path(path).ok())?,
        None => standard().ok().filter(|it| it.as_file().metadata().is_ok_and(|it| it.is_file())),
    }
}

fn holds_rejects(path: &Path) -> bool {
    let mut start = [0; reject::MARK.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && reject::is_reject(&start)
}
