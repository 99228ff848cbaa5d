//! The files that a run writes, which it must not find in a folder that it reads.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub(in crate::run) struct OwnFiles {
    /// The outputs and a named rejects file, with all links followed.
    pub files: Vec<PathBuf>,
    /// What the default names of rejects files start with, in this run and those before it.
    pub rejects: Option<PathBuf>,
}

impl OwnFiles {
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
