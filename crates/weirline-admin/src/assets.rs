//! The page's files, which are compiled in.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;

use crate::Response;

#[derive(rust_embed::Embed)]
#[folder = "assets"]
struct Files;

const PAGE: &str = "index.html";

/// `base` leads from the page's URL to the folder that holds `assets` and `api`. `known` is the
/// request's `If-None-Match`.
pub(crate) fn page(base: &str, known: Option<&[u8]>) -> Option<Response> {
    let page = String::from_utf8_lossy(&read(PAGE)?).replace("{base}", base);
    Some(tagged("text/html; charset=utf-8", page.into(), known))
}

pub(crate) fn asset(name: &str, known: Option<&[u8]>) -> Option<Response> {
    let media_type = match name.rsplit_once('.')?.1 {
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => return None,
    };
    Some(tagged(media_type, read(name)?, known))
}

fn read(name: &str) -> Option<Vec<u8>> {
    let name = Files::iter().find(|known| known == name)?;
    // For work on the page, with no build after each change.
    if cfg!(debug_assertions)
        && let Some(folder) = std::env::var_os("WEIRLINE_ADMIN_ASSETS")
    {
        return std::fs::read(Path::new(&folder).join(&*name)).ok();
    }
    Files::get(&name).map(|file| file.data.into_owned())
}

fn tagged(media_type: &str, body: Vec<u8>, known: Option<&[u8]>) -> Response {
    let mut hasher = DefaultHasher::new();
    hasher.write(&body);
    let tag = format!("\"{:016x}\"", hasher.finish());
    // It may be one of a list, or weakened by a proxy that compresses.
    let is_known = known.is_some_and(|known| String::from_utf8_lossy(known).contains(&tag));
    let (status, body) = if is_known { (304, Vec::new()) } else { (200, body) };
    Response::new(status, media_type, "no-cache", body).with("etag", tag)
}
