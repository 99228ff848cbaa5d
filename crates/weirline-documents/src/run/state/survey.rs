//! Lists the folders of a run, whole, before anything is sent or deleted.

use std::collections::HashSet;
use std::sync::Arc;

use super::journal::{Folder, Journal, Key};
use super::stamp::digest;
use crate::PipelineFile;
use crate::run::block::Block;
use crate::run::driver::Source;
use crate::run::input::file::Found;
use crate::run::input::{OwnFiles, folder};
use crate::run::{InputFormat, InputSpec, RunError};

#[derive(Default)]
pub(super) struct Survey {
    pub folders: Vec<Folder>,
    /// The files, as the folders gave them, each with the number of its input.
    pub blocks: Vec<(usize, Vec<Found>)>,
    /// Known to the state file, and no longer there.
    pub vanished: Vec<Key>,
}

impl Survey {
    /// Refuses whatever could make files seem to have vanished that have not.
    pub fn take(
        specs: &[InputSpec],
        file: &PipelineFile,
        own: &Arc<OwnFiles>,
        journal: &Journal,
    ) -> Result<Self, RunError> {
        let (mut survey, mut names) = (Self::default(), HashSet::new());
        for (number, spec) in specs.iter().enumerate() {
            let name = file.redact(&spec.name());
            if spec.format()? != InputFormat::Files || !(spec.is_glob() || spec.path.is_dir()) {
                return refuse(format!(
                    "--state follows a folder or a glob, and {name} is neither; to try rejected \
                     files again, run their folder, which also keeps the state right"
                ));
            }
            let mut reader = folder::Reader::open(spec, |it| file.redact(it), Arc::clone(own))?;
            let (mut block, mut has_files) = (Block::default(), false);
            while reader.fill(&mut block)? {
                let mut files = std::mem::take(&mut block.files);
                has_files |= files.iter().any(|found| found.at.is_ok());
                for found in &files {
                    let Err(cause) = &found.at else { continue };
                    let below = (number, format!("{}/", found.id));
                    let next = journal.entries().range(&below..).next();
                    if next.is_some_and(|(key, _)| key.0 == number && key.1.starts_with(&below.1))
                        || reader
                            .root()
                            .join(&found.id)
                            .symlink_metadata()
                            .is_ok_and(|it| it.is_dir())
                    {
                        return refuse(format!("{}: {cause}", found.name));
                    }
                }
                // Two globs may match one file.
                files.retain(|found| names.insert(found.name.clone()));
                survey.blocks.push((number, files));
            }
            if !has_files {
                return refuse(format!("{name} holds no files; check that it is mounted"));
            }
            let choice = format!("{} {}", spec.settings.hidden, spec.settings.follow_links);
            survey.folders.push(Folder {
                name,
                place: digest(&[reader.root().as_os_str().as_encoded_bytes()]),
                choice: digest(&[reader.glob().as_bytes(), choice.as_bytes()]),
            });
        }
        let files =
            survey.blocks.iter().flat_map(|(n, files)| files.iter().map(|it| (*n, &*it.id)));
        let present: HashSet<(usize, &str)> = files.collect();
        let known = journal.entries().keys();
        survey.vanished =
            known.filter(|key| !present.contains(&(key.0, &key.1))).cloned().collect();
        match &journal.header {
            Some(header) => survey.compare(&header.folders).map(|()| survey),
            None => Ok(survey),
        }
    }

    fn compare(&self, earlier: &[Folder]) -> Result<(), RunError> {
        let names = Vec::from_iter(earlier.iter().map(|it| &*it.name)).join(", ");
        if !earlier.iter().map(|it| &it.place).eq(self.folders.iter().map(|it| &it.place)) {
            return refuse(format!(
                "the state file follows another folder ({names}); name that, or a new state file"
            ));
        }
        let is_narrowed = |key: &&Key| {
            earlier
                .get(key.0)
                .zip(self.folders.get(key.0))
                .is_some_and(|(a, b)| a.choice != b.choice)
        };
        match self.vanished.iter().find(is_narrowed) {
            Some((_, path)) => refuse(format!(
                "the glob, `hidden` or `follow_links` differs from the last run's ({names}), and \
                 leaves out {path}; to delete files, move them away and run once as before"
            )),
            None => Ok(()),
        }
    }
}

fn refuse<T>(why: String) -> Result<T, RunError> {
    Err(RunError::Refused(format!("{why} (nothing was sent or deleted)")))
}
