//! Makes a document of a record, in whichever format it came.

use std::borrow::Cow;
use std::io::Read;

use super::block::Syntax;
use super::fates::Origin;
use super::input::file::{self, Found};
use super::input::{bytes, json};
use super::reject::{self, Form, Reject};
use super::{MAX_LINE_BYTES, ReadSettings};
use crate::Document;
use crate::json::quote;

/// A record, with its document or the cause for rejecting it.
pub(super) type Decoded<'a> = (Origin<'a>, Result<Document, String>);

/// `room` is only for working in.
#[inline]
pub(super) fn decode<'a>(
    mut origin: Origin<'a>,
    syntax: &'a Syntax,
    room: &mut Vec<u8>,
) -> Decoded<'a> {
    match syntax {
        Syntax::Lines(settings) if reject::is_reject(&origin.original) => {
            return replay(origin, settings, room);
        }
        Syntax::Lines(_) => {}
        Syntax::Json => origin.form = Some(Form::Json),
        Syntax::Rows(header) => origin.form = Some(Form::Csv(Cow::Borrowed(header))),
    }
    let document = parse(&origin, room);
    // A rejects file that a tool has pretty-printed is still one.
    if let (Syntax::Json, Ok(document)) = (syntax, &document)
        && let text = document.as_str().as_bytes()
        && reject::is_reject(text)
    {
        let origin = Origin { original: text.to_vec().into(), form: None, ..origin };
        return replay(origin, &ReadSettings::default(), room);
    }
    (origin, document)
}

pub(super) fn decode_file<'a>(found: Found) -> Decoded<'a> {
    let document = found.at.and_then(|at| file::document(&found.id, at));
    let original = match &document {
        Ok(document) => document.as_str().to_owned(),
        Err(_) => format!("{{\"id\":{}}}", quote(&found.id)),
    };
    let form = Some(Form::File(Box::new(found.origin)));
    (
        Origin { file: found.name.into(), line: 1, original: original.into_bytes().into(), form },
        document,
    )
}

#[inline]
fn parse(origin: &Origin<'_>, room: &mut Vec<u8>) -> Result<Document, String> {
    match &origin.form {
        _ if origin.original.len() > MAX_LINE_BYTES => {
            Err(Reject::overlong(origin.place()).cause.to_owned())
        }
        Some(Form::Csv(header)) => header.document(&origin.original, room),
        Some(Form::Json) => json::document(&origin.original, room),
        _ => Document::parse(&origin.original).map_err(|error| error.to_string()),
    }
}

/// A reject holds the record that it was made of.
#[cold]
fn replay<'a>(line: Origin<'a>, settings: &ReadSettings, room: &mut Vec<u8>) -> Decoded<'a> {
    let mut origin = match reject::read(&line.original) {
        Ok(earlier) => earlier,
        Err(cause) => return (line, Err(cause)),
    };
    if let Some(encoding) = settings.encoding
        && str::from_utf8(&origin.original).is_err()
    {
        let mut text = Vec::new();
        let read = bytes::transcoded(&*origin.original, encoding.0).read_to_end(&mut text);
        if read.is_ok() && str::from_utf8(&text).is_ok() {
            origin.original = text.into();
        }
    }
    let document = match &origin.form {
        Some(Form::File(file)) => file.reattach(&origin.original, settings),
        _ => parse(&origin, room),
    };
    (origin, document)
}
