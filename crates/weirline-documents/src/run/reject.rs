//! One line of a rejects file: how it is written, and how it is read to be run again.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use base64::write::EncoderWriter;
use serde::{Deserialize, Serialize};

use super::MAX_LINE_BYTES;
use super::fates::Origin;
use super::input::csv::Header;
use super::input::file::FileOrigin;

/// How every reject starts, so that it is known in any file or stream. The value is a version.
pub(super) const MARK: &[u8] = br#"{"weirline_reject":"#;

/// A reject may pass the limit that its document kept, as quoting can double a document.
pub(super) const MAX_REJECT_BYTES: usize = 2 * MAX_LINE_BYTES + (1 << 20);

pub(super) fn is_reject(line: &[u8]) -> bool {
    // A tool that sorts keys moves the mark to the end.
    line.starts_with(MARK)
        || line.ends_with(br#""weirline_reject":1}"#)
        || line.ends_with(br#""weirline_reject": 1}"#)
}

/// Where a document was first read.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub file: &'a str,
    pub line: u64,
}

/// What a record is, if not a line of JSON Lines, and what it takes to read it again.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Form<'a> {
    Json,
    Csv(Cow<'a, Header>),
    File(Box<FileOrigin>),
}

/// Where and why a document was rejected.
pub(super) struct Reject<'a> {
    pub place: Place<'a>,
    /// None for a line that never became a document.
    pub stage: Option<&'a str>,
    pub cause: &'a str,
}

impl<'a> Reject<'a> {
    pub fn overlong(place: Place<'a>) -> Self {
        const _: () = assert!(MAX_LINE_BYTES == 128 << 20, "the cause below states the limit");
        let cause = "the line is longer than the limit of 128 MiB; split it into smaller documents";
        Self { place, stage: None, cause }
    }

    /// Writes the whole line, with the original as text where it is text.
    pub fn write(
        &self,
        original: &[u8],
        form: Option<&Form<'_>>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        self.write_head(out)?;
        if let Some(form) = form {
            out.write_all(br#","read_as":"#)?;
            match form {
                Form::File(file) => {
                    serde_json::to_writer(&mut *out, &Form::File(file.sealed().into()))?
                }
                form => serde_json::to_writer(&mut *out, form)?,
            }
        }
        let Ok(text) = str::from_utf8(original) else {
            return Self::write_base64(original, out);
        };
        out.write_all(br#","original":"#)?;
        serde_json::to_writer(&mut *out, text)?;
        out.write_all(b"}\n")
    }

    /// Writes the whole line for an original of any bytes and any size.
    pub fn write_streamed(&self, original: impl Read, out: &mut impl Write) -> io::Result<()> {
        self.write_head(out)?;
        Self::write_base64(original, out)
    }

    fn write_base64(mut original: impl Read, out: &mut impl Write) -> io::Result<()> {
        out.write_all(br#","original_base64":""#)?;
        let mut encoder = EncoderWriter::new(out, &BASE64);
        io::copy(&mut original, &mut encoder)?;
        encoder.finish()?.write_all(b"\"}\n")
    }

    fn write_head(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(MARK)?;
        out.write_all(br#"1,"file":"#)?;
        serde_json::to_writer(&mut *out, self.place.file)?;
        write!(out, r#","line":{},"stage":"#, self.place.line)?;
        serde_json::to_writer(&mut *out, &self.stage)?;
        out.write_all(br#","cause":"#)?;
        Ok(serde_json::to_writer(out, self.cause)?)
    }
}

impl fmt::Display for Reject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.place.file, self.place.line)?;
        if let Some(stage) = self.stage {
            write!(f, ", stage {stage}")?;
        }
        // A cause may quote a document, whose control characters must not reach a terminal.
        write!(f, ": {}", self.cause.replace(char::is_control, " "))
    }
}

/// Takes the original out of a reject. The error is the cause for rejecting the line itself.
pub(super) fn read(line: &[u8]) -> Result<Origin<'static>, String> {
    let damaged = |why| format!("this line of a rejects file is damaged: {why}");
    let mut earlier = unwrap(line).map_err(damaged)?;
    // A damaged reject was itself rejected, and may since have been mended.
    while earlier.form.is_none() && is_reject(&earlier.original) {
        match unwrap(&earlier.original) {
            Ok(inner) => earlier = inner,
            Err(why) => return Err(damaged(why)),
        }
    }
    Ok(earlier)
}

fn unwrap(line: &[u8]) -> Result<Origin<'static>, String> {
    #[derive(Deserialize)]
    struct Stored {
        file: String,
        line: u64,
        read_as: Option<Form<'static>>,
        original: Option<String>,
        original_base64: Option<String>,
    }

    let stored: Stored = serde_json::from_slice(line).map_err(|error| error.to_string())?;
    let original = match (stored.original, stored.original_base64) {
        (Some(text), None) => text.into_bytes(),
        (None, Some(coded)) => BASE64.decode(coded).map_err(|error| error.to_string())?,
        _ => return Err("it needs either `original` or `original_base64`".into()),
    };
    if stored.read_as.is_none() && original.contains(&b'\n') {
        return Err("its original must be on one line".into());
    }
    Ok(Origin {
        file: stored.file.into(),
        line: stored.line,
        original: original.into(),
        form: stored.read_as,
    })
}
