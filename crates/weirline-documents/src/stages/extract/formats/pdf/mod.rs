//! PDF files.

mod glyphs;
mod lines;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hayro_interpret::hayro_syntax::object::{
    Array, DateTime, Dict, Name, ObjectIdentifier, Stream,
};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::hayro_syntax::{LoadPdfError, Pdf};
use hayro_interpret::kurbo::{Affine, Rect};
use hayro_interpret::{
    Context, InterpreterCache, InterpreterSettings, InterpreterWarning, interpret_page,
};

use super::{Content, ENCRYPTED, Settings, damaged};
use crate::StageError;
use crate::stages::html::page::Metadata;
use glyphs::Glyphs;

pub(super) fn read(bytes: Vec<u8>, settings: &Settings) -> Result<Content, StageError> {
    // The parser would salvage some pages of such a file, and not say that others are gone.
    let end = memchr::memmem::rfind(&bytes, b"%%EOF");
    if end.is_none_or(|at| memchr::memmem::find(&bytes[at..], b"endobj").is_some()) {
        return Err(damaged("the PDF is cut short"));
    }
    let pdf = Pdf::new(bytes).map_err(|error| match error {
        LoadPdfError::Decryption(_) => ENCRYPTED.into(),
        LoadPdfError::Invalid => damaged("it is not a valid PDF"),
    })?;
    let lacks_font = Arc::new(AtomicBool::new(false));
    let noted = Arc::clone(&lacks_font);
    let warning_sink = Arc::new(move |warning| {
        noted.fetch_or(matches!(warning, InterpreterWarning::UnsupportedFont), Relaxed);
    });
    let interpreter = InterpreterSettings { warning_sink, ..InterpreterSettings::default() };
    let cache = InterpreterCache::new();
    let (mut glyphs, mut forms) = (Glyphs::default(), HashSet::new());
    for (page, number) in pdf.pages().iter().zip(1..) {
        if !unpacks(page) || !forms_unpack(page, &mut forms) {
            return Err(damaged(format_args!("page {number} cannot be unpacked")));
        }
        let area = page.media_box();
        let area = Rect::new(area.x0, area.y0, area.x1, area.y1);
        let mut context =
            Context::new(Affine::IDENTITY, area, &cache, pdf.xref(), interpreter.clone());
        interpret_page(page, &mut context, &mut glyphs);
        if lacks_font.load(Relaxed) {
            return Err(damaged(format_args!("a font on page {number} cannot be read")));
        }
        glyphs.end_page();
        settings.check_text(glyphs.readable)?;
    }
    let Glyphs { lines, readable, unreadable, .. } = glyphs;
    if unreadable > readable / 4 {
        return Err("its fonts do not say which characters they draw; run OCR on it first".into());
    }
    let text = lines.finish();
    if text.is_empty() {
        return Err("the PDF has no text; if it is a scan, run OCR on it first".into());
    }
    Ok(Content {
        text,
        content_type: "application/pdf",
        pages: Some(pdf.pages().len()),
        unreadable_characters: (unreadable > 0).then_some(unreadable),
        metadata: metadata(&pdf),
    })
}

/// The interpreter passes over content that it cannot unpack, and its text would be lost.
fn unpacks(page: &Page<'_>) -> bool {
    match page.raw().get::<Array<'_>>(b"Contents") {
        Some(parts) => parts.filter_iter::<Stream<'_>>().all(|part| part.decoded_data().is_ok()),
        None => page.page_stream().is_some() || page.raw().get::<Stream<'_>>(b"Contents").is_none(),
    }
}

/// The same for the forms that a page can draw, and theirs. Those in `seen` have been looked at.
fn forms_unpack(page: &Page<'_>, seen: &mut HashSet<ObjectIdentifier>) -> bool {
    let mut lists = vec![page.resources().x_objects.clone()];
    while let Some(list) = lists.pop() {
        for form in list.keys().filter_map(|name| list.get::<Stream<'_>>(name)) {
            let is_form = form.dict().get::<Name<'_>>(b"Subtype").is_some_and(|it| *it == *b"Form");
            if is_form && seen.insert(form.obj_id()) {
                if form.decoded_data().is_err() {
                    return false;
                }
                let resources = form.dict().get::<Dict<'_>>(b"Resources");
                lists.extend(resources.and_then(|it| it.get::<Dict<'_>>(b"XObject")));
            }
        }
    }
    true
}

fn metadata(pdf: &Pdf) -> Metadata {
    let (info, mut metadata) = (pdf.metadata(), Metadata::default());
    for (name, value) in [
        ("title", &info.title),
        ("author", &info.author),
        ("subject", &info.subject),
        ("keywords", &info.keywords),
    ] {
        metadata.add(name, &value.as_deref().and_then(decode).unwrap_or_default());
    }
    for (name, time) in [("created", &info.creation_date), ("modified", &info.modification_date)] {
        metadata.add(name, &time.as_ref().and_then(utc).unwrap_or_default());
    }
    metadata
}

fn utc(time: &DateTime) -> Option<String> {
    let DateTime { year, month, day, hour, minute, second, utc_offset_hour, utc_offset_minute } =
        time;
    let stated = format!(
        "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}\
         {utc_offset_hour:+03}:{utc_offset_minute:02}"
    );
    Some(stated.parse::<jiff::Timestamp>().ok()?.to_string())
}

/// A PDF's text string: Unicode with a byte order mark, or else PDFDocEncoding.
fn decode(bytes: &[u8]) -> Option<String> {
    const FROM_0X80: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž €";
    if let Some((encoding, mark)) = encoding_rs::Encoding::for_bom(bytes) {
        let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
        return text.map(Into::into);
    }
    let special = |byte: u8| FROM_0X80.chars().nth(byte.checked_sub(0x80)?.into());
    Some(bytes.iter().map(|&byte| special(byte).unwrap_or(byte.into())).collect())
}
