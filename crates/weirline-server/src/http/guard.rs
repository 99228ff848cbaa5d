//! Keeps a web page in the operator's browser from driving the server.

use std::net::IpAddr;

use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};

use crate::refusal::{Refusal, Result};

/// `is_local` says that being on this machine is all that a client needs. Another site's name may
/// then be made to resolve to it, so the `Host` must be one that cannot be another's.
pub(crate) fn refuse_web_pages(headers: &HeaderMap, is_local: bool) -> Result<()> {
    let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let (host, site) = (header(HOST.as_str()), header("sec-fetch-site"));
    let refuse = |error| Err(Refusal::new(StatusCode::FORBIDDEN, error));
    if is_local && !host.is_none_or(is_loopback) {
        return refuse(
            "without a token, the server answers only as localhost or a loopback address; use one of those, or set tokens",
        );
    }
    let is_own = |origin: &str| {
        origin.split_once("://").map(|(_, authority)| authority) == host && host.is_some()
    };
    match (site, header(ORIGIN.as_str())) {
        (Some("same-origin" | "none"), _) | (None, None) => Ok(()),
        (None, Some(origin)) if is_own(origin) => Ok(()),
        _ => refuse("a page from another site may not use this server"),
    }
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        !host.contains('@')
            && (name.eq_ignore_ascii_case("localhost")
                || name.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback()))
    })
}
