//! The rejects file: made when the first document is rejected, and never over another.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::Target;
use crate::run::block::Overlong;
use crate::run::reject::Reject;
use crate::run::{RunError, spec};

pub(in crate::run) struct RejectsFile {
    naming: Naming,
    path: PathBuf,
    /// The path as messages give it.
    name: String,
    writer: Option<Box<dyn Write + Send>>,
}

enum Naming {
    Given(Target),
    /// The first free one of `STEM.rejects.jsonl`, `STEM.rejects-2.jsonl` and so on.
    Free {
        beside: PathBuf,
        /// `beside`, redacted while it is whole: a new extension could cut a secret short.
        shown: PathBuf,
        outputs: Vec<Target>,
    },
}

impl RejectsFile {
    pub fn given(path: PathBuf, target: Target) -> Self {
        Self { naming: Naming::Given(target), name: path.display().to_string(), path, writer: None }
    }

    /// A new file named after `beside`, and not as one of the `outputs` is about to be.
    pub fn beside(beside: PathBuf, shown: PathBuf, outputs: Vec<Target>) -> Self {
        let naming = Naming::Free { beside, shown, outputs };
        Self { naming, path: PathBuf::new(), name: String::new(), writer: None }
    }

    /// What its default names start with, by its absolute path, unless it has been given a name.
    pub fn default_stem(&self) -> Option<PathBuf> {
        let Naming::Free { beside, .. } = &self.naming else { return None };
        let stem = std::path::absolute(numbered(beside, 1).with_extension("")).ok()?;
        Some(stem.parent()?.canonicalize().ok()?.join(stem.file_name()?))
    }

    /// Its path and its name for messages, if it was needed.
    pub fn into_path(self) -> Option<(PathBuf, String)> {
        self.writer.map(|_| (self.path, self.name))
    }

    pub fn append(&mut self, lines: &[u8], overlong: Option<Overlong>) -> Result<(), RunError> {
        self.write(lines, overlong).map_err(|source| RunError::Io {
            action: format!("write rejects to {} (--rejects names another file)", self.name),
            source,
        })
    }

    fn write(&mut self, lines: &[u8], overlong: Option<Overlong>) -> io::Result<()> {
        let writer = match self.writer.take() {
            Some(writer) => writer,
            None => self.create()?,
        };
        let mut out = BufWriter::new(self.writer.insert(writer));
        out.write_all(lines)?;
        match overlong {
            Some(Overlong { is_reject: true, mut content, .. }) => {
                io::copy(&mut content, &mut out)?;
                out.write_all(b"\n")?;
            }
            Some(line) => Reject::overlong(line.place()).write_streamed(&line.content, &mut out)?,
            None => {}
        }
        out.flush()
    }

    fn create(&mut self) -> io::Result<Box<dyn Write + Send>> {
        match &self.naming {
            // It was empty at the start. Appending spares what another run has put there since.
            Naming::Given(Target::File(path)) => {
                Ok(Box::new(File::options().append(true).create(true).open(path)?))
            }
            Naming::Given(stream) => Ok(stream.open()?.0),
            Naming::Free { beside, shown, outputs } => {
                for number in 1.. {
                    self.path = numbered(beside, number);
                    self.name = numbered(shown, number).display().to_string();
                    if Target::resolve(Some(&self.path)).is_ok_and(|it| outputs.contains(&it)) {
                        continue;
                    }
                    match File::create_new(&self.path) {
                        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                        created => return Ok(Box::new(created?)),
                    }
                }
                Err(io::ErrorKind::AlreadyExists.into())
            }
        }
    }
}

fn numbered(beside: &Path, number: u32) -> PathBuf {
    let beside = match spec::extensions(beside) {
        (_, Some(_)) => &beside.with_extension(""),
        (_, None) => beside,
    };
    match number {
        1 => beside.with_extension("rejects.jsonl"),
        _ => beside.with_extension(format!("rejects-{number}.jsonl")),
    }
}
