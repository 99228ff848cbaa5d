//! Tells a file's type from its content, and reads it. All of this runs in the child process.

mod office;
mod package;
mod pdf;
mod plain;
mod sheets;

use std::io::ErrorKind;

use memchr::memmem;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::wire::{Request, Settings};
use crate::stages::html::page::Metadata;
use crate::{Attachment, StageError};
pub(super) use plain::encoding_named;

const ENCRYPTED: &str = "it is encrypted; save a copy without the password";

#[derive(Default, Serialize)]
struct Content {
    #[serde(skip)]
    text: String,
    content_type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pages: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unreadable_characters: Option<usize>,
    #[serde(flatten)]
    metadata: Metadata,
}

/// The text and the metadata.
pub(super) fn extract(
    request: &Request,
    mut bytes: Vec<u8>,
) -> Result<(String, Box<RawValue>), StageError> {
    let settings = &request.settings;
    if let Some(path) = &request.path {
        bytes = match Attachment::file(path).read(u64::from(settings.max_size_mib) << 20) {
            Ok(bytes) => bytes.into_owned(),
            Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                return Err(settings.too_large("it is"));
            }
            Err(error) => return Err(format!("it cannot be read: {error}").into()),
        };
    }
    settings.check_size("it is", bytes.len() as u64)?;
    let content = read(request, bytes)?;
    settings.check_text(content.text.len())?;
    let metadata = to_raw_value(&content)?;
    Ok((content.text, metadata))
}

fn read(request: &Request, bytes: Vec<u8>) -> Result<Content, StageError> {
    let extension = request.name.rsplit_once('.').map_or("", |(_, it)| it).to_ascii_lowercase();
    // Readers of PDF put up with some bytes before the mark.
    let pdf_mark = memmem::find(&bytes[..bytes.len().min(1024)], b"%PDF-");
    if pdf_mark.is_some_and(|at| at == 0 || extension == "pdf" || bytes.contains(&0)) {
        pdf::read(bytes, &request.settings)
    } else if bytes.starts_with(b"PK\x03\x04") {
        office::read(&bytes, &request.settings)
    } else if bytes.starts_with(b"\xD0\xCF\x11\xE0") {
        // An encrypted DOCX, XLSX or PPTX is wrapped in the container of the older formats.
        let mark: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
        Err(match memmem::find(&bytes, &mark) {
            Some(_) => ENCRYPTED.into(),
            None => unsupported("an older Office file (DOC, XLS, PPT or MSG)"),
        })
    } else if bytes.starts_with(b"{\\rtf") {
        Err(unsupported("RTF"))
    } else if bytes.starts_with(b"%!PS") {
        Err(unsupported("PostScript"))
    } else if bytes.is_empty() && ["pdf", "docx", "xlsx", "pptx", "odt"].contains(&&*extension) {
        Err("it is empty; copy or save it again".into())
    } else {
        plain::read(&bytes, &extension, request)
    }
}

fn unsupported(what: &str) -> StageError {
    format!(
        "it is {what}, which is not supported; convert it to PDF, DOCX, XLSX, PPTX, ODT, HTML or \
         plain text, or leave it out with `when`"
    )
    .into()
}

fn damaged(detail: impl std::fmt::Display) -> StageError {
    format!("it is damaged ({detail}); copy or save it again").into()
}

impl Settings {
    fn too_large(&self, what: &str) -> StageError {
        let most = self.max_size_mib;
        format!("{what} more than {most} MiB; if the file is sound, raise `max_size_mib`").into()
    }

    fn check_size(&self, what: &str, bytes: u64) -> Result<(), StageError> {
        if bytes > u64::from(self.max_size_mib) << 20 { Err(self.too_large(what)) } else { Ok(()) }
    }

    fn check_text(&self, bytes: usize) -> Result<(), StageError> {
        let most = self.max_text_mib;
        if bytes as u64 > u64::from(most) << 20 {
            return Err(format!("it has more than {most} MiB of text; raise `max_text_mib`").into());
        }
        Ok(())
    }
}
