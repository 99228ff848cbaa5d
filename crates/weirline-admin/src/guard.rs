//! Who may make a request. The page and the APIs of `weirline serve` share these checks.
//!
//! Each takes a function that gives the value of a request's header by its lower-case name.

use std::net::IpAddr;

use axum::http::uri::Authority;
use subtle::ConstantTimeEq;

/// The fewest characters that a token may have.
pub const LEAST_TOKEN_LENGTH: usize = 16;

/// Keeps a web page in the operator's browser from driving a server.
///
/// `is_local` says that being on this machine is all that a client needs. Another site's name may
/// then be made to resolve to it, so the `Host` must be one that cannot be another's. And a proxy
/// would make every client seem to be on this machine.
///
/// # Errors
///
/// Why the request is refused, for a reply with status 403.
pub fn refuse_strangers<'a>(
    header: impl Fn(&str) -> Option<&'a [u8]>,
    is_local: bool,
) -> Result<(), &'static str> {
    let header = |name| header(name).map(|value| str::from_utf8(value).unwrap_or_default());
    let host = header("host");
    if is_local && !host.is_none_or(is_loopback) {
        return Err(
            "without a token, the server answers only as localhost or a loopback address; use one of those, or set tokens",
        );
    }
    let traces_of_a_proxy = ["forwarded", "x-forwarded-for", "x-real-ip"];
    if is_local && traces_of_a_proxy.into_iter().any(|name| header(name).is_some()) {
        return Err(
            "without a token, the server answers no request that came through a proxy; connect directly, or set tokens",
        );
    }
    let is_own = |origin: &str| {
        origin.split_once("://").map(|(_, authority)| authority) == host && host.is_some()
    };
    match (header("sec-fetch-site"), header("origin")) {
        (Some("same-origin" | "none"), _) | (None, None) => Ok(()),
        (None, Some(origin)) if is_own(origin) => Ok(()),
        _ => Err("a page from another site may not use this server"),
    }
}

/// Whether the request has `token` as `Authorization: Bearer`. It compares in constant time.
pub fn bears<'a>(header: impl Fn(&str) -> Option<&'a [u8]>, token: &str) -> bool {
    let sent = header("authorization").and_then(|it| str::from_utf8(it).ok()?.split_once(' '));
    sent.is_some_and(|(scheme, sent)| {
        scheme.eq_ignore_ascii_case("bearer")
            && bool::from(sent.trim().as_bytes().ct_eq(token.as_bytes()))
    })
}

/// Whether `token` is long enough, and can be sent in a header.
pub fn is_fit(token: &str) -> bool {
    token.len() >= LEAST_TOKEN_LENGTH && token.bytes().all(|byte| byte.is_ascii_graphic())
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        !host.contains('@')
            && (name.eq_ignore_ascii_case("localhost")
                || name.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback()))
    })
}
