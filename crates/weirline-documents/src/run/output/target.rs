//! What a path to write to really is, and how a file is replaced whole or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::reserving::Reserving;

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::run) enum Target {
    StandardOutput,
    /// A device, a named pipe or an inherited descriptor, which can only be written in place.
    Stream(PathBuf),
    /// A file that may not exist yet, by its absolute path, with all links followed.
    File(PathBuf),
}

impl Target {
    /// `None` is standard output.
    pub fn resolve(path: Option<&Path>) -> io::Result<Self> {
        let Some(named) = path else { return Ok(Self::StandardOutput) };
        match fs::metadata(named) {
            Ok(metadata) if metadata.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(metadata) if !metadata.is_file() => return Ok(Self::Stream(named.into())),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        // Links are followed one by one, as the last may point to a file that is yet to be made.
        let mut path = std::path::absolute(named)?;
        for _ in 0..MAX_LINKS {
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { break };
            if path.to_string_lossy().ends_with(std::path::is_separator) {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            let folder = folder.canonicalize()?;
            if folder.starts_with("/proc") || folder == Path::new("/dev/fd") {
                return Ok(Self::Stream(named.into()));
            }
            match fs::read_link(&path) {
                Ok(link) => path = folder.join(link),
                Err(_) => return Ok(Self::File(folder.join(name))),
            }
        }
        Err(io::ErrorKind::InvalidFilename.into())
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::StandardOutput => None,
            Self::Stream(path) | Self::File(path) => Some(path),
        }
    }

    /// Opens it for writing. What is written to a file shows only once it is committed.
    pub fn open(&self) -> io::Result<(Box<dyn Write + Send>, Option<Replacement>)> {
        Ok(match self {
            Self::StandardOutput => (Box::new(io::stdout()), None),
            Self::Stream(path) => (Box::new(File::options().append(true).open(path)?), None),
            Self::File(path) => {
                let (file, replacement) = Replacement::start(path)?;
                match path.exists() {
                    true => (Box::new(file), Some(replacement)),
                    false => (Box::new(Reserving::new(file)), Some(replacement)),
                }
            }
        })
    }
}

/// A hidden file beside the one that it will replace. Dropping it removes it.
pub(in crate::run) struct Replacement {
    partial: TempPath,
    path: PathBuf,
}

impl Replacement {
    fn start(path: &Path) -> io::Result<(File, Self)> {
        // A rename would also replace a file that its owner has made read-only.
        let old = match File::options().write(true).open(path) {
            Ok(old) => Some(old.metadata()?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let (file, partial) = tempfile::Builder::new()
            .prefix(".weirline-")
            .suffix(".partial")
            .make_in(path.parent().unwrap_or(path), |partial| create_like(partial, old.as_ref()))?
            .into_parts();
        if let Some(old) = old {
            file.set_permissions(old.permissions())?;
        }
        Ok((file, Self { partial, path: path.into() }))
    }

    /// Replaces the file at `path` with these bytes, which are on disk before they take its place.
    pub fn durably(path: &Path, content: &[u8]) -> io::Result<()> {
        let (mut file, replacement) = Self::start(path)?;
        file.write_all(content)?;
        file.sync_all()?;
        replacement.commit()
    }

    pub fn commit(self) -> io::Result<()> {
        self.partial.persist(&self.path).map_err(|failure| failure.error)
    }
}

/// Creates a file that is at no moment open to more readers than the `old` one.
#[cfg(unix)]
fn create_like(path: &Path, old: Option<&Metadata>) -> io::Result<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};

    let mode = if old.is_some() { 0o600 } else { 0o666 };
    let file = File::options().write(true).create_new(true).mode(mode).open(path)?;
    if let Some(old) = old {
        // Only root may give a file away, and only a member may give it to a group.
        let _ = fchown(&file, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(&file, None, Some(old.gid())));
    }
    Ok(file)
}

#[cfg(not(unix))]
fn create_like(path: &Path, _old: Option<&Metadata>) -> io::Result<File> {
    File::create_new(path)
}
