//! HTML and plain text files.

use encoding_rs::{Encoding, UTF_8};

use super::{Content, Request, unsupported};
use crate::StageError;
use crate::stages::html::page::Page;

/// How far into a page its declaration of an encoding is looked for.
const HEAD: usize = 8192;

pub(in crate::stages::extract) fn encoding_named(label: &str) -> Option<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes())
}

pub(super) fn read(
    bytes: &[u8],
    extension: &str,
    request: &Request,
) -> Result<Content, StageError> {
    let media_type = request.media_type.as_deref().unwrap_or_default().to_ascii_lowercase();
    let is_html = |head: &str| {
        matches!(extension, "html" | "htm" | "xhtml")
            || media_type.contains("html")
            || starts_as_html(head, extension)
    };
    let (marked, bytes) = match Encoding::for_bom(bytes) {
        Some((encoding, length)) => (Some(encoding), &bytes[length..]),
        None => (None, bytes),
    };
    let head = &bytes[..bytes.len().min(HEAD)];
    let declared = marked.or_else(|| value_after(&media_type, "charset=")).or_else(|| {
        let head = String::from_utf8_lossy(head).to_ascii_lowercase();
        // What could be read as ASCII is not UTF-16, whatever it says.
        (is_html(&head) || head.starts_with("<?xml"))
            .then(|| declared_in(&head).map(Encoding::output_encoding))?
    });
    let stated = request.settings.encoding.as_deref().and_then(encoding_named);
    let is_utf8 = || !head.contains(&0) && simdutf8::basic::from_utf8(bytes).is_ok();
    let encoding = declared.or(stated.filter(|_| !is_utf8())).unwrap_or(UTF_8);

    let is_control = |byte: &u8| matches!(byte, 0..=6 | 14..=25 | 28..=31);
    let binary = || unsupported("an image, an archive or other binary data");
    let Some(text) = encoding.decode_without_bom_handling_and_without_replacement(bytes) else {
        let name = encoding.name();
        return Err(if head.iter().any(is_control) {
            binary()
        } else if declared.is_some() {
            format!(
                "it declares the encoding {name} but is not valid in it; save it again as UTF-8"
            )
            .into()
        } else {
            format!("it is not valid {name}; set the stage's `encoding` to its own, such as `windows-1252`")
                .into()
        });
    };
    if text.contains('\0') || text.bytes().filter(is_control).count() > text.len() / 100 + 1 {
        return Err(format!(
            "{}; for UTF-16 with no byte order mark, set the stage's `encoding`",
            binary()
        )
        .into());
    }
    if !is_html(&text[..text.floor_char_boundary(HEAD)].to_ascii_lowercase()) {
        let text = text.trim_end().replace("\r\n", "\n");
        return Ok(Content { text, content_type: "text/plain", ..Content::default() });
    }
    let Page { text, title, mut metadata, .. } = Page::read(&text);
    metadata.remove("content_type");
    if let Some(title) = title {
        metadata.remove("title");
        metadata.add("title", &title);
    }
    Ok(Content { text, content_type: "text/html", metadata, ..Content::default() })
}

fn starts_as_html(head: &str, extension: &str) -> bool {
    let head = head.trim_start();
    let is_page = |tag: &&str| {
        head.starts_with(tag)
            || (head.starts_with("<?xml") || head.starts_with("<!--")) && head.contains(tag)
    };
    let fragments = ["<head>", "<body", "<title>", "<meta ", "<div", "<p>", "<h1", "<table"];
    ["<!doctype html", "<html"].iter().any(is_page)
        || !matches!(extension, "txt" | "md") && fragments.iter().any(|tag| head.starts_with(tag))
}

/// By a `meta` tag, or else by an XML declaration.
fn declared_in(head: &str) -> Option<&'static Encoding> {
    let metadata = Page::read(head).metadata;
    let by_xml = || value_after(head.strip_prefix("<?xml")?.split_once("?>")?.0, "encoding=");
    (metadata.first("charset").and_then(encoding_named))
        .or_else(|| value_after(metadata.first("content-type")?, "charset="))
        .or_else(by_xml)
}

fn value_after(text: &str, key: &str) -> Option<&'static Encoding> {
    let value = text.split_once(key)?.1.trim_start_matches(['"', '\'', ' ']);
    encoding_named(value.split(['"', '\'', ';', ' ']).next()?)
}
