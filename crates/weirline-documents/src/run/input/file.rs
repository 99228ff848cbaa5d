//! The document that stands for a file, and how its reject finds the file again.

use std::ffi::OsStr;
use std::fmt::Write;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::seal;
use crate::json::quote;
use crate::run::ReadSettings;
use crate::{Attachment, Document};

/// A file on its way to a core.
pub(in crate::run) struct Found {
    /// As its reject names it.
    pub name: String,
    pub id: String,
    pub origin: FileOrigin,
    /// Where it lies, or the cause for rejecting it.
    pub at: Result<PathBuf, String>,
    pub weight: u64,
}

/// Where the file of a reject lies.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::run) struct FileOrigin {
    /// Left out if its path came from the environment, as it may be a secret.
    folder: Option<StoredPath>,
    path: StoredPath,
    seal: Option<String>,
    /// It was in a folder that the user named, and not just in a line that anyone may have written.
    #[serde(skip)]
    is_vouched_for: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum StoredPath {
    Text(PathBuf),
    NotText(std::ffi::OsString),
}

impl StoredPath {
    fn new(path: PathBuf) -> Self {
        if path.to_str().is_some() { Self::Text(path) } else { Self::NotText(path.into()) }
    }

    fn get(&self) -> &Path {
        match self {
            Self::Text(path) => path,
            Self::NotText(path) => path.as_ref(),
        }
    }
}

impl FileOrigin {
    pub(super) fn new(folder: Option<&PathBuf>, path: PathBuf) -> Self {
        let folder = folder.cloned().map(StoredPath::new);
        Self { folder, path: StoredPath::new(path), seal: None, is_vouched_for: true }
    }

    pub(super) fn path(&self) -> &Path {
        self.path.get()
    }

    /// As a reject holds it.
    pub fn sealed(&self) -> Self {
        match &self.folder {
            Some(folder) if self.is_vouched_for => {
                Self { seal: seal::make(folder.get(), self.path()), ..self.clone() }
            }
            _ => self.clone(),
        }
    }

    /// The document of a rejected file, as the file is now.
    pub fn reattach(&self, original: &[u8], settings: &ReadSettings) -> Result<Document, String> {
        #[derive(Deserialize)]
        struct Original {
            id: String,
        }

        let Original { id } =
            serde_json::from_slice(original).map_err(|error| error.to_string())?;
        let sealed = self.folder.as_ref().map(StoredPath::get).filter(|folder| {
            self.seal.as_ref().is_some_and(|seal| seal::is_valid(seal, folder, self.path()))
        });
        let folder = settings.reattach.as_deref().or(sealed).ok_or(
            "this reject names a file, and nothing shows that a run of yours wrote it; \
             give the folder that holds the file with --reattach",
        )?;
        let folder = folder.canonicalize().map_err(unreadable)?;
        let is_below =
            self.path().components().all(|it| matches!(it, std::path::Component::Normal(_)));
        if !is_below {
            return Err("this reject names a file outside its folder".into());
        }
        let at = folder.join(self.path());
        if !settings.follow_links && !at.canonicalize().map_err(unreadable)?.starts_with(&folder) {
            return Err(leaves());
        }
        document(&id, at)
    }
}

pub(super) fn leaves() -> String {
    "it is a link that leads out of the folder; set `follow_links` (--follow-links) to read it"
        .into()
}

fn unreadable(error: io::Error) -> String {
    format!("the file cannot be read: {error}; mend that, and run it again")
}

/// The document for the file `at`, with that file attached.
pub(in crate::run) fn document(id: &str, at: PathBuf) -> Result<Document, String> {
    // Looked at before it is opened, as opening a named pipe would wait for ever.
    let metadata = fs::metadata(&at).map_err(unreadable)?;
    if !metadata.is_file() {
        return Err("it is a folder, pipe, socket or device; name it as an input to read it".into());
    }
    File::open(&at).map_err(unreadable)?;
    let time = metadata.modified().ok().and_then(|time| jiff::Timestamp::try_from(time).ok());
    let time = time.map_or("null".into(), |time| format!("\"{time:.0}\""));
    let json = format!(r#"{{"id":{},"size":{},"modified":{time}}}"#, quote(id), metadata.len());
    let document = Document::parse(json.as_bytes()).map_err(|error| error.to_string())?;
    Ok(document.with_attachment(Attachment::file(at)))
}

/// A name as text, with `\xNN` for each byte that is not UTF-8, so that names stay apart.
pub(super) fn as_text(name: &OsStr) -> String {
    let mut text = String::new();
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            write!(text, "\\x{byte:02X}").expect("writing to memory cannot fail");
        }
    }
    text
}
