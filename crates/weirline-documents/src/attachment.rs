//! A file that travels with a document.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A file that travels with a document, for stages to read. It is never written to an output.
#[derive(Clone)]
pub struct Attachment(Arc<Content>);

enum Content {
    File(PathBuf),
    Bytes { name: String, media_type: Option<String>, bytes: Vec<u8> },
    Stored { name: String, media_type: Option<String>, size: u64, fetch: Fetch },
}

type Fetch = Box<dyn Fn() -> io::Result<Vec<u8>> + Send + Sync>;

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Attachment").field(&self.name()).finish()
    }
}

impl Attachment {
    /// A file on this machine, which is read only when a stage asks.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self(Arc::new(Content::File(path.into())))
    }

    /// Bytes in memory, with the `Content-Type` that came with them, if any.
    pub fn bytes(name: impl Into<String>, media_type: Option<String>, bytes: Vec<u8>) -> Self {
        Self(Arc::new(Content::Bytes { name: name.into(), media_type, bytes }))
    }

    /// A file of `size` bytes that lies elsewhere, and that `fetch` gets when a stage asks.
    pub fn stored(
        name: impl Into<String>,
        media_type: Option<String>,
        size: u64,
        fetch: impl Fn() -> io::Result<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        let (name, fetch) = (name.into(), Box::new(fetch));
        Self(Arc::new(Content::Stored { name, media_type, size, fetch }))
    }

    /// Whether the two are clones of one.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Its name, without any folder.
    pub fn name(&self) -> Cow<'_, str> {
        match &*self.0 {
            Content::File(path) => path.file_name().unwrap_or_default().to_string_lossy(),
            Content::Bytes { name, .. } | Content::Stored { name, .. } => name.into(),
        }
    }

    /// The `Content-Type` that came with it.
    pub fn media_type(&self) -> Option<&str> {
        match &*self.0 {
            Content::File(_) => None,
            Content::Bytes { media_type, .. } | Content::Stored { media_type, .. } => {
                media_type.as_deref()
            }
        }
    }

    /// Where it lies, if it is a file on this machine.
    pub fn path(&self) -> Option<&Path> {
        match &*self.0 {
            Content::File(path) => Some(path),
            _ => None,
        }
    }

    /// Its content.
    ///
    /// # Errors
    /// If it cannot be read, or, with [`io::ErrorKind::FileTooLarge`], has over `most_bytes`.
    pub fn read(&self, most_bytes: u64) -> io::Result<Cow<'_, [u8]>> {
        let check = |bytes: u64| match bytes > most_bytes {
            true => Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                format!("it is larger than the limit of {most_bytes} bytes"),
            )),
            false => Ok(()),
        };
        let content = match &*self.0 {
            Content::Bytes { bytes, .. } => Cow::Borrowed(&bytes[..]),
            Content::Stored { size, fetch, .. } => Cow::Owned(check(*size).and_then(|()| fetch())?),
            Content::File(path) => {
                let file = File::open(path)?;
                let size = file.metadata()?.len();
                check(size)?;
                let mut bytes = Vec::with_capacity(size as usize);
                file.take(most_bytes.saturating_add(1)).read_to_end(&mut bytes)?;
                Cow::Owned(bytes)
            }
        };
        check(content.len() as u64).map(|()| content)
    }
}
