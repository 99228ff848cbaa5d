//! Walks a folder or a glob, in the order of the names.

use std::ffi::OsStr;
use std::fs::{self, FileType};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};

use super::file::{FileOrigin, Found, as_text, leaves};
use super::own_files::OwnFiles;
use crate::run::block::{BLOCK_BYTES, Block};
use crate::run::driver::Source;
use crate::run::{InputSpec, RunError};

/// What even an empty file weighs in a block.
const LEAST_WEIGHT: u64 = 8 << 10;

pub(in crate::run) struct Reader {
    /// The input's name, without values from the environment.
    name: String,
    /// The folder as rejects name it.
    shown: PathBuf,
    /// The same by its absolute path, with all links followed.
    root: PathBuf,
    is_secret: bool,
    glob: Option<Glob>,
    hidden: bool,
    follow_links: bool,
    own: Arc<OwnFiles>,
    /// The folders that are being walked, each inside the one before.
    levels: Vec<Level>,
    /// Found, but too heavy for the last block.
    next: Option<Found>,
    has_found: bool,
    /// How many entries were left out, and the first of them.
    left_out: Option<(u64, PathBuf)>,
}

struct Glob {
    matcher: GlobMatcher,
    most_depth: usize,
    /// Its parts that start with a dot, and so ask for hidden names.
    hidden: Vec<GlobMatcher>,
}

struct Level {
    real: PathBuf,
    /// From the root, with the next one last.
    entries: Vec<(PathBuf, FileType)>,
}

impl Reader {
    pub fn open(
        spec: &InputSpec,
        redact: impl Fn(&str) -> String,
        own: Arc<OwnFiles>,
    ) -> Result<Self, RunError> {
        let name = redact(&spec.name());
        let (folder, glob) = match spec.is_glob() {
            true => split_glob(&spec.path).map(|(folder, glob)| (folder, Some(glob))).map_err(
                |error| {
                    RunError::Refused(format!(
                        "{name} is no file, and no valid glob: {}",
                        error.kind()
                    ))
                },
            )?,
            false => (spec.path.clone(), None),
        };
        let mut root =
            Path::new(".").join(&folder).canonicalize().map_err(RunError::io("read", &name))?;
        let mut next = None;
        if glob.is_none() && !root.is_dir() {
            let path = root.file_name().unwrap_or_default().into();
            root.pop();
            let origin = FileOrigin::new((name == spec.name()).then_some(&root), path);
            let (id, at) = (name.clone(), root.join(origin.path()));
            let weight = fs::metadata(&at).map_or(0, |it| it.len());
            next = Some(Found { name: name.clone(), id, origin, at: Ok(at), weight });
        }
        let mut reader = Self {
            is_secret: name != spec.name(),
            shown: redact(&folder.to_string_lossy()).into(),
            name,
            root,
            glob,
            hidden: spec.settings.hidden,
            follow_links: spec.settings.follow_links,
            own,
            levels: Vec::new(),
            next,
            has_found: false,
            left_out: None,
        };
        if reader.next.is_none() {
            reader
                .enter(Path::new(""), reader.root.clone())
                .map_err(RunError::io("read", &reader.name))?;
        }
        Ok(reader)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether it would read this file, which has all links followed.
    pub fn covers(&self, file: &Path) -> bool {
        file.strip_prefix(&self.root).is_ok_and(|path| {
            self.glob.as_ref().is_none_or(|glob| glob.matcher.is_match(path))
                && !path.iter().any(|name| self.is_hidden(name))
        })
    }

    /// What chooses among the files below the root, or nothing.
    pub fn glob(&self) -> &str {
        self.glob.as_ref().map_or("", |glob| glob.matcher.glob().glob())
    }

    fn enter(&mut self, path: &Path, real: PathBuf) -> io::Result<()> {
        let entry = |entry: io::Result<fs::DirEntry>| {
            entry.and_then(|entry| Ok((path.join(entry.file_name()), entry.file_type()?)))
        };
        let mut entries = fs::read_dir(&real)?.map(entry).collect::<io::Result<Vec<_>>>()?;
        entries.sort_unstable_by(|one, other| other.0.as_os_str().cmp(one.0.as_os_str()));
        self.levels.push(Level { real, entries });
        Ok(())
    }

    fn find(&mut self) -> Option<Found> {
        loop {
            let level = self.levels.last_mut()?;
            let Some((path, kind)) = level.entries.pop() else {
                self.levels.pop();
                continue;
            };
            let real = level.real.join(path.file_name().unwrap_or_default());
            let (weight, at) = match self.visit(&path, real, kind) {
                Ok(None) => continue,
                Ok(Some(size)) => (size, Ok(self.root.join(&path))),
                Err(cause) => (0, Err(cause)),
            };
            let id = Vec::from_iter(path.iter().map(as_text)).join("/");
            let at = at.and_then(|at| self.own.claim(&id, at));
            let name = self.shown.join(&id).display().to_string();
            let origin = FileOrigin::new((!self.is_secret).then_some(&self.root), path);
            return Some(Found { name, id, origin, at, weight });
        }
    }

    /// The size of a file to read, or the cause for rejecting the entry. A folder is entered.
    fn visit(
        &mut self,
        path: &Path,
        mut real: PathBuf,
        kind: FileType,
    ) -> Result<Option<u64>, String> {
        let unreadable = |error| format!("it cannot be read: {error}; mend that, and run it again");
        let is_folder = kind.is_dir() || (kind.is_symlink() && real.is_dir());
        let is_wanted = self.glob.as_ref().is_none_or(|glob| match is_folder {
            true => self.levels.len() < glob.most_depth,
            false => glob.matcher.is_match(path),
        });
        if !is_wanted || self.own.has_path(&real) {
            return Ok(None);
        }
        if self.is_hidden(path.file_name().unwrap_or_default()) {
            self.left_out.get_or_insert_with(|| (0, path.into())).0 += 1;
            return Ok(None);
        }
        if kind.is_symlink() {
            real = real.canonicalize().map_err(unreadable)?;
            if !self.follow_links && !real.starts_with(&self.root) {
                return Err(leaves());
            }
        }
        if is_folder {
            // A link back to a folder above holds nothing that is not read anyway.
            if self.levels.iter().all(|level| level.real != real) {
                self.enter(path, real).map_err(unreadable)?;
            }
            return Ok(None);
        }
        let metadata = fs::metadata(&real).map_err(unreadable)?;
        Ok((!self.own.has_path(&real) && !self.own.has_stream(&metadata)).then_some(metadata.len()))
    }

    fn is_hidden(&self, name: &OsStr) -> bool {
        let is_asked_for = |glob: &Glob| glob.hidden.iter().any(|part| part.is_match(name));
        name.as_encoded_bytes().starts_with(b".")
            && !self.hidden
            && !self.glob.as_ref().is_some_and(is_asked_for)
    }
}

impl Source for Reader {
    fn fill(&mut self, block: &mut Block) -> Result<bool, RunError> {
        // A large file gets a block of its own, so that other cores take the next ones.
        let mut weight = 0;
        block.input_bytes = 0;
        while let Some(found) = self.next.take().or_else(|| self.find()) {
            weight += found.weight.max(LEAST_WEIGHT);
            if weight > BLOCK_BYTES as u64 && !block.files.is_empty() {
                self.next = Some(found);
                break;
            }
            block.input_bytes += found.weight;
            block.files.push(found);
            self.has_found = true;
        }
        if !block.files.is_empty() {
            return Ok(true);
        }
        if let Some((count, first)) = self.left_out.take() {
            tracing::warn!(
                "{}: left out hidden files and folders ({count}, the first {first:?}); \
                 `hidden` (--hidden) reads them",
                self.name
            );
        }
        match self.glob.is_some() && !self.has_found {
            true => {
                Err(RunError::Refused(format!("no file matches {}; check the path", self.name)))
            }
            false => Ok(false),
        }
    }
}

/// The folder before the first part with a wildcard, and the glob from there on.
fn split_glob(path: &Path) -> Result<(PathBuf, Glob), globset::Error> {
    let is_plain = |part: &&OsStr| !part.to_string_lossy().contains(['*', '?', '[', '{']);
    let parts = Vec::from_iter(path.iter().skip_while(is_plain).map(OsStr::to_string_lossy));
    let compile = |glob: &str| {
        GlobBuilder::new(glob).literal_separator(true).build().map(|glob| glob.compile_matcher())
    };
    let hidden = parts.iter().filter(|part| part.starts_with('.'));
    let glob = Glob {
        matcher: compile(&parts.join("/"))?,
        most_depth: if parts.iter().any(|part| part == "**") { usize::MAX } else { parts.len() },
        hidden: hidden.map(|part| compile(part)).collect::<Result<_, _>>()?,
    };
    Ok((path.iter().take_while(is_plain).collect(), glob))
}
