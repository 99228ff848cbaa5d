//! The body of a document with its files.

use weirline_documents::Attachment;

use crate::Error;
use crate::wire::MAX_BODY_BYTES;

/// The `Content-Type` and the body.
pub(crate) fn encode(document: &str, files: &[Attachment]) -> Result<(String, Vec<u8>), Error> {
    let boundary = format!("weirline{:032x}", fastrand::u128(..));
    let mut body = Vec::new();
    let mut part = |headers: &str, content: &[u8]| {
        body.extend(format!("--{boundary}\r\nContent-Disposition: form-data; {headers}").bytes());
        [b"\r\n\r\n", content, b"\r\n"].iter().for_each(|bytes| body.extend_from_slice(bytes));
    };
    part("name=\"document\"", document.as_bytes());
    let mut room = MAX_BODY_BYTES.saturating_sub(document.len());
    for file in files {
        let content = file.read(room as u64);
        let content = content.map_err(Error::io(format!("read the file {}", file.name())))?;
        room -= content.len();
        let mut headers = format!("name=\"file\"; filename=\"{}\"", quoted(&file.name()));
        if let Some(media_type) = file.media_type() {
            headers += &format!("\r\nContent-Type: {}", media_type.replace(char::is_control, " "));
        }
        part(&headers, &content);
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    Ok((format!("multipart/form-data; boundary={boundary}"), body))
}

/// Parsers disagree on backslashes, and a header can hold no control character.
fn quoted(name: &str) -> String {
    name.replace(|it: char| it == '\\' || it.is_control(), "_").replace('"', "\\\"")
}
