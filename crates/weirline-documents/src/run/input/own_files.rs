//! The files that a run writes, which it must not find in a folder that it reads.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::lock::lock;

#[derive(Default)]
pub(in crate::run) struct OwnFiles {
    /// The outputs and a named rejects file, with all links followed.
    pub files: Vec<PathBuf>,
    /// What the default names of rejects files start with, in this run and those before it.
    pub rejects: Option<PathBuf>,
    /// Where several folders feed a service, the file that has each id so far.
    pub ids: Option<Mutex<HashMap<String, PathBuf>>>,
}

impl OwnFiles {
    /// Refuses a file that would take the place of another folder's in an index.
    pub(super) fn claim(&self, id: &str, path: PathBuf) -> Result<PathBuf, String> {
        let Some(ids) = &self.ids else { return Ok(path) };
        match *lock(ids).entry(id.to_owned()).or_insert_with(|| path.clone()) == path {
            true => Ok(path),
            false => {
                Err("an earlier input has a file of the same relative path, which is the id; \
                          name the folder above both, or rename one"
                    .into())
            }
        }
    }

    /// `path` has all links followed.
    pub(super) fn has_path(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let is_rejects = |start: &PathBuf| {
            let rest = path
                .as_os_str()
                .as_encoded_bytes()
                .strip_prefix(start.as_os_str().as_encoded_bytes());
            let number = rest.and_then(|rest| rest.strip_suffix(b".jsonl"));
            number.is_some_and(|number| number.iter().all(|&it| it == b'-' || it.is_ascii_digit()))
        };
        (name.starts_with(b".weirline-") && name.ends_with(b".partial"))
            || self.files.iter().any(|file| file == path)
            || self.rejects.as_ref().is_some_and(is_rejects)
    }

    /// Whether the shell has sent standard output or standard error to this file.
    #[cfg(unix)]
    pub(super) fn has_stream(&self, file: &Metadata) -> bool {
        use std::os::unix::fs::MetadataExt;
        use std::sync::LazyLock;

        use same_file::Handle;

        static STREAMS: LazyLock<[Option<(u64, u64)>; 2]> = LazyLock::new(|| {
            [Handle::stdout(), Handle::stderr()].map(|it| it.ok().map(|it| (it.dev(), it.ino())))
        });
        STREAMS.contains(&Some((file.dev(), file.ino())))
    }

    #[cfg(not(unix))]
    pub(super) fn has_stream(&self, _: &Metadata) -> bool {
        false
    }
}
