//! What the stage and its child process say to each other: a line of JSON, then a body of bytes.

use std::ffi::OsString;
use std::io::{self, BufRead, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// The one argument with which a program is started as the child.
pub(super) const CHILD_ARGUMENT: &str = "--weirline-extractor";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Settings {
    pub encoding: Option<String>,
    pub max_size_mib: u32,
    pub max_text_mib: u32,
    pub max_memory_mib: u32,
}

/// The body is the file, unless there is a `path`: reading can hang too, so the child does it.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub name: String,
    pub media_type: Option<String>,
    pub path: Option<OsString>,
    pub settings: Settings,
}

/// The metadata, with the text as the body, or why there is none.
pub(super) type Reply = Result<Box<RawValue>, String>;

pub(super) fn send(to: &mut impl Write, head: &impl Serialize, body: &[u8]) -> io::Result<()> {
    let mut line = serde_json::to_vec(&(head, body.len()))?;
    line.push(b'\n');
    to.write_all(&line)?;
    to.write_all(body)?;
    to.flush()
}

/// `before_body` sees the head before memory is taken for the body.
pub(super) fn receive<T: DeserializeOwned>(
    from: &mut impl BufRead,
    before_body: impl FnOnce(&T),
) -> io::Result<(T, Vec<u8>)> {
    let mut line = String::new();
    from.read_line(&mut line)?;
    let (head, length): (T, usize) = serde_json::from_str(&line)?;
    before_body(&head);
    let mut body = vec![0; length];
    from.read_exact(&mut body)?;
    Ok((head, body))
}
