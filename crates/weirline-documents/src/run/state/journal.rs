//! The state file: a header, then a line for each file, of which a later one replaces an earlier.
//!
//! A run appends as it goes, so one that is killed still knows what it may have sent. At its end, it
//! replaces the file whole with a short one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use serde::{Deserialize, Serialize};

use crate::run::RunError;
use crate::run::output::Replacement;

const VERSION: u64 = 1;
const START: &[u8] = b"{\"weirline_state\":";

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    weirline_state: u64,
    pub folders: Vec<Folder>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Folder {
    /// For messages, without values from the environment.
    pub name: String,
    /// A digest of its real path.
    pub place: String,
    /// A digest of the glob and the settings that choose among its files.
    pub choice: String,
}

/// The ids of documents, by a digest of the output that got them.
pub(super) type Ids = BTreeMap<String, BTreeSet<String>>;

/// The number of an input, and a path from its folder.
pub(super) type Key = (usize, String);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Entry {
    /// Only for a file that is done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamp: Option<super::stamp::Stamp>,
    /// What the outputs may hold of the file, and should keep.
    #[serde(skip_serializing_if = "Ids::is_empty")]
    pub sent: Ids,
    /// What they may hold of it, and have yet to delete.
    #[serde(skip_serializing_if = "Ids::is_empty")]
    pub stale: Ids,
}

pub(super) struct Journal {
    name: String,
    path: PathBuf,
    /// Holds the lock.
    file: File,
    pub header: Option<Header>,
    entries: BTreeMap<Key, Entry>,
    unwritten: Vec<u8>,
}

impl Journal {
    /// Locks and reads the file at `path`, which has all links followed, or starts it.
    pub fn open(path: &Path, name: String) -> Result<Self, RunError> {
        let file = match lock(path) {
            Ok(file) => file,
            Err(TryLockError::WouldBlock) => {
                return Err(RunError::Refused(format!(
                    "another run is using the state file {name}; wait for it to end"
                )));
            }
            Err(TryLockError::Error(error)) => return Err(RunError::io("open", name)(error)),
        };
        let (path, entries) = (path.into(), BTreeMap::new());
        let mut journal = Self { name, path, file, header: None, entries, unwritten: Vec::new() };
        match journal.read().map_err(RunError::io("read", &journal.name))? {
            Ok(()) => Ok(journal),
            Err(why) => Err(RunError::Refused(format!("{} {why}", journal.name))),
        }
    }

    fn read(&mut self) -> io::Result<Result<(), String>> {
        let (mut reader, mut line) = (BufReader::new(&self.file), Vec::new());
        let mut length = reader.by_ref().take(1 << 20).read_until(b'\n', &mut line)?;
        if length == 0 {
            return Ok(Ok(()));
        }
        let Some(rest) = line.strip_prefix(START) else {
            return Ok(Err("is no state file, and was left alone; name a new file".into()));
        };
        if !rest.starts_with(format!("{VERSION},").as_bytes()) {
            return Ok(Err("has the format of another version of Weirline; use that one".into()));
        }
        let damaged = |number: usize| {
            Ok(Err(format!(
                "is damaged at line {number}; restore it, or remove it and fill a new index"
            )))
        };
        let header = serde_json::from_slice(&line).ok().filter(|_| line.ends_with(b"\n"));
        let Some(header) = header else { return damaged(1) };
        self.header = Some(header);
        for number in 2.. {
            line.clear();
            reader.read_until(b'\n', &mut line)?;
            if !line.ends_with(b"\n") {
                break;
            }
            let Ok((key, entry)) = serde_json::from_slice(&line) else { return damaged(number) };
            self.entries.insert(key, entry);
            length += line.len();
        }
        // Nothing was sent on the strength of a line that a crash cut short.
        self.file.set_len(length as u64).map(Ok)
    }

    pub fn entries(&self) -> &BTreeMap<Key, Entry> {
        &self.entries
    }

    /// Comes before any change. A header that replaces another is written only by [`Self::close`].
    pub fn begin(&mut self, folders: Vec<Folder>) {
        let header = Header { weirline_state: VERSION, folders };
        if self.header.is_none() {
            push_line(&mut self.unwritten, &header);
        }
        self.header = Some(header);
    }

    pub fn change(&mut self, key: &Key, change: impl FnOnce(&mut Entry)) {
        let entry = self.entries.entry(key.clone()).or_default();
        change(entry);
        push_line(&mut self.unwritten, &(key, &*entry));
    }

    /// Puts the changes so far on disk.
    pub fn sync(&mut self) -> Result<(), RunError> {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        let written = self.file.write_all(&std::mem::take(&mut self.unwritten));
        written.and_then(|()| self.file.sync_data()).map_err(RunError::io("write", &self.name))
    }

    pub fn close(&mut self) -> Result<(), RunError> {
        self.unwritten.clear();
        let mut text = Vec::new();
        push_line(&mut text, &self.header);
        for line @ (_, entry) in &self.entries {
            if entry.stamp.is_some() || !entry.sent.is_empty() || !entry.stale.is_empty() {
                push_line(&mut text, &line);
            }
        }
        Replacement::durably(&self.path, &text).map_err(RunError::io("write", &self.name))
    }
}

impl Drop for Journal {
    /// A first run that was refused leaves no empty file behind.
    fn drop(&mut self) {
        if self.header.is_none() && self.file.metadata().is_ok_and(|it| it.len() == 0) {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

fn lock(path: &Path) -> Result<File, TryLockError> {
    loop {
        let file = File::options().read(true).append(true).create(true).open(path);
        let file = file.map_err(TryLockError::Error)?;
        file.try_lock()?;
        // A run that ended just now has put another file in its place.
        let locked = file.try_clone().and_then(Handle::from_file).map_err(TryLockError::Error)?;
        if Handle::from_path(path).is_ok_and(|current| current == locked) {
            return Ok(file);
        }
    }
}

fn push_line(out: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *out, value).expect("writing to memory cannot fail");
    out.push(b'\n');
}
