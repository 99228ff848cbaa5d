//! A file output that grows for ever, and holds only whole lines whenever its writer is killed.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::Target;
use super::csv::Table;
use super::tail::Layout;
use crate::lock::lock;
use crate::run::OutputSpec;
use crate::run::spec::extensions;

pub(crate) struct Appender {
    name: String,
    layout: Layout,
    writing: Mutex<Writing>,
    unsynced: Mutex<Vec<Arc<Opened>>>,
    /// Held through a sync, lest a second one return before the first has finished.
    syncing: Mutex<()>,
}

struct Writing {
    table: Option<Table>,
    sink: Sink,
}

enum Sink {
    Stream { bytes: Box<dyn Write + Send>, has_header: bool },
    File(Growing),
}

struct Growing {
    path: PathBuf,
    opened: Arc<Opened>,
    /// The length at which the file last ended in a whole line.
    left_at: Option<u64>,
}

struct Opened {
    file: File,
    identity: (u64, u64),
    /// Until it has been synced. Whoever made the file may have been killed before doing that.
    folder: Mutex<Option<PathBuf>>,
}

impl Appender {
    /// Refuses a file that cannot be appended to safely. It touches nothing.
    pub fn check(spec: &OutputSpec) -> Result<(), String> {
        let name = spec.name();
        if spec.service.is_some() {
            Ok(())
        } else if extensions(&spec.path).1.is_some() {
            Err(format!(
                "a server cannot append to the compressed file {name}, which a crash would leave \
                 unreadable; write a plain file, and compress it when you rotate it"
            ))
        } else if spec.cell_delimiter().is_some() && spec.columns.is_none() {
            Err(format!(
                "a server writes the header of {name} before it has seen every field; list them, \
                 as in `csv: {{ path: out.csv, columns: [id, title] }}`, or write JSON Lines"
            ))
        } else {
            Ok(())
        }
    }

    /// Makes the file if it is missing, and cuts off a line that a kill has left torn.
    pub fn open(spec: &OutputSpec) -> io::Result<Self> {
        Self::check(spec).map_err(|why| io::Error::new(io::ErrorKind::InvalidInput, why))?;
        let (mut table, mut layout) = (None, Layout::Lines);
        if let (Some(delimiter), Some(columns)) = (spec.cell_delimiter(), &spec.columns) {
            let mut header = Vec::new();
            let rows = Table::new(delimiter, Some(columns.clone()), tempfile::tempfile)?;
            table.insert(rows).write(b"", &mut header)?;
            layout = Layout::Rows { header, delimiter, columns: columns.len() };
        }
        let stream = |bytes| Sink::Stream { bytes, has_header: false };
        let sink = match Target::resolve(spec.file())? {
            Target::StandardOutput => stream(Box::new(io::stdout())),
            Target::Stream(path) => stream(Box::new(open_stream(&path)?)),
            Target::File(_) => {
                let path = std::path::absolute(&spec.path)?;
                let mut file = Growing { opened: Opened::at(&path)?, path, left_at: None };
                file.append(&layout, b"")?;
                Sink::File(file)
            }
        };
        let writing = Mutex::new(Writing { table, sink });
        let (unsynced, syncing) = Default::default();
        Ok(Self { name: spec.name(), layout, writing, unsynced, syncing })
    }

    /// Appends whole JSON Lines. After an error a file holds none of them.
    pub fn append(&self, json_lines: &[u8]) -> io::Result<()> {
        match json_lines.last() {
            None => return Ok(()),
            Some(b'\n') => {}
            Some(_) => return Err(io::Error::other("the last document lacks its line break")),
        }
        let Writing { table, sink } = &mut *lock(&self.writing);
        let mut rows = Vec::new();
        let lines = match table {
            Some(table) => table.write(json_lines, &mut rows).map(|()| &rows[..])?,
            None => json_lines,
        };
        match sink {
            Sink::Stream { bytes, has_header } => {
                if !*has_header {
                    bytes.write_all(self.layout.header())?;
                    *has_header = true;
                }
                bytes.write_all(lines)?;
                bytes.flush()
            }
            Sink::File(file) => {
                file.append(&self.layout, lines)?;
                self.note_unsynced(&file.opened);
                Ok(())
            }
        }
    }

    /// Puts on disk all that was appended before the call, also to a file since rotated away.
    pub fn sync(&self) -> io::Result<()> {
        let _turn = lock(&self.syncing);
        let files = std::mem::take(&mut *lock(&self.unsynced));
        let synced = files.iter().try_for_each(|file| file.sync());
        synced.inspect_err(|_| files.iter().for_each(|file| self.note_unsynced(file)))
    }

    /// The path as messages give it.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn note_unsynced(&self, file: &Arc<Opened>) {
        let mut unsynced = lock(&self.unsynced);
        if !unsynced.iter().any(|noted| Arc::ptr_eq(noted, file)) {
            unsynced.push(Arc::clone(file));
        }
    }
}

impl Growing {
    fn append(&mut self, layout: &Layout, lines: &[u8]) -> io::Result<()> {
        if !fs::metadata(&self.path).is_ok_and(|now| identity(&now) == self.opened.identity) {
            (self.opened, self.left_at) = (Opened::at(&self.path)?, None);
        }
        self.opened.file.lock()?;
        let appended = self.append_locked(layout, lines);
        // Should this fail, closing the file unlocks it. The lines are written all the same.
        let _ = self.opened.file.unlock();
        appended
    }

    fn append_locked(&mut self, layout: &Layout, lines: &[u8]) -> io::Result<()> {
        let mut file = &self.opened.file;
        let mut length = file.metadata()?.len();
        if self.left_at != Some(length) {
            length = layout.mend(file, length, self.left_at.take())?;
        }
        self.left_at = Some(length);
        let header = if length == 0 && !lines.is_empty() { layout.header() } else { b"" };
        if let Err(error) = file.write_all(header).and_then(|()| file.write_all(lines)) {
            // Should this fail too, the next append finds another length and mends the file.
            let _ = file.set_len(length);
            return Err(error);
        }
        self.left_at = Some(length + (header.len() + lines.len()) as u64);
        Ok(())
    }
}

impl Opened {
    fn at(path: &Path) -> io::Result<Arc<Self>> {
        let Target::File(path) = Target::resolve(Some(path))? else {
            return Err(io::Error::other("it is no longer a plain file; move it away"));
        };
        let file = File::options().read(true).append(true).create(true).open(&path)?;
        let folder = Mutex::new(path.parent().filter(|_| cfg!(unix)).map(Path::to_owned));
        Ok(Arc::new(Self { identity: identity(&file.metadata()?), file, folder }))
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync_data()?;
        let mut folder = lock(&self.folder);
        // A folder that is gone, or may only be written, cannot be synced by anyone.
        if let Some(Ok(opened)) = folder.as_ref().map(File::open) {
            opened.sync_all()?;
        }
        *folder = None;
        Ok(())
    }
}

#[cfg(unix)]
fn identity(file: &Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (file.dev(), file.ino())
}

#[cfg(not(unix))]
fn identity(file: &Metadata) -> (u64, u64) {
    let made = file.created().ok().and_then(|at| at.duration_since(std::time::UNIX_EPOCH).ok());
    made.map_or((0, 0), |since| (since.as_secs(), since.subsec_nanos().into()))
}

/// A plain open of a named pipe would wait for its reader.
#[cfg(unix)]
fn open_stream(path: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};

    let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CLOEXEC | OFlags::NOCTTY;
    let opened = match rustix::fs::open(path, flags | OFlags::NONBLOCK, Mode::empty()) {
        Err(rustix::io::Errno::NXIO) => {
            return Err(io::Error::other("nothing reads this pipe; start its reader first"));
        }
        opened => opened?,
    };
    rustix::fs::fcntl_setfl(&opened, OFlags::APPEND)?;
    Ok(opened.into())
}

#[cfg(not(unix))]
fn open_stream(path: &Path) -> io::Result<File> {
    File::options().append(true).open(path)
}
