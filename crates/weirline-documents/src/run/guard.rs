//! Refuses, before anything is read or written, a run that would destroy a file that matters.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use same_file::Handle;

use super::input::{folder, text_of};
use super::output::Target;
use super::{InputSpec, RunError, reject, spec};

/// Something that the run will write to.
pub(super) struct Written<'a> {
    name: String,
    target: &'a Target,
    /// The regular file that is there now, by whichever link or redirection.
    existing: Option<Handle>,
    is_lineage: bool,
}

impl<'a> Written<'a> {
    pub fn output(name: &str, target: &'a Target) -> Result<Self, RunError> {
        if let Target::File(path) = target
            && starts_with(path, reject::MARK)
        {
            return Err(RunError::Refused(format!(
                "the output {name} holds an earlier run's rejects; name another file, or remove it"
            )));
        }
        Ok(Self::new(format!("the output ({name})"), target))
    }

    pub fn lineage(name: &str, target: &'a Target) -> Result<Self, RunError> {
        let title = format!("the lineage file ({name})");
        Ok(Self { name: title, is_lineage: true, ..Self::output(name, target)? })
    }

    /// Whether it is lineage in place of a file that holds something else, such as a mapping.
    fn replaces_other_content(&self) -> bool {
        let is_other = |path: &Path| {
            fs::metadata(path).is_ok_and(|it| it.len() > 0) && !starts_with(path, br#"{"file":"#)
        };
        self.is_lineage && matches!(self.target, Target::File(path) if is_other(path))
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
        Self {
            name,
            target,
            existing: regular_file(target.path(), Handle::stdout),
            is_lineage: false,
        }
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
    for input in inputs.iter().filter(|input| input.is_glob() || input.path.is_dir()) {
        let Ok(folder) = folder::Reader::open(input, str::to_owned, Arc::default()) else {
            continue;
        };
        // JSON Lines in the folder is taken for what an earlier run wrote there.
        let is_source = |path: &Path| {
            folder.covers(path)
                && !path.file_name().unwrap_or_default().to_string_lossy().contains(".jsonl")
        };
        if let Some(one) = written.iter().find(|one| {
            one.existing.is_some() && matches!(one.target, Target::File(path) if is_source(path))
        }) {
            return Err(RunError::Refused(format!(
                "{} is one of the files of the input {}; write outside that folder, or remove the file",
                one.name,
                input.name()
            )));
        }
    }
    let inputs = inputs.iter().map(|input| (input.file(), format!("the input ({})", input.name())));
    for (path, name) in inputs.chain([(Some(pipeline), "the pipeline file".into())]) {
        let read = regular_file(path, Handle::stdin);
        if let Some(one) = written.iter().find(|one| read.is_some() && one.existing == read) {
            return same(&one.name, &name);
        }
    }
    match written.iter().find(|one| one.replaces_other_content()) {
        Some(one) => Err(RunError::Refused(format!(
            "{} is no earlier run's lineage, and would be replaced; name another file",
            one.name
        ))),
        None => Ok(()),
    }
}

/// Only regular files can be destroyed, and merely opening a named pipe has effects.
fn regular_file(path: Option<&Path>, standard: fn() -> std::io::Result<Handle>) -> Option<Handle> {
    match path {
        Some(path) => path.is_file().then(|| Handle::from_path(path).ok())?,
        None => standard().ok().filter(|it| it.as_file().metadata().is_ok_and(|it| it.is_file())),
    }
}

fn starts_with(path: &Path, mark: &[u8]) -> bool {
    let mut start = vec![0; mark.len()];
    text_of(path).and_then(|mut text| text.read_exact(&mut start)).is_ok() && start == mark
}
