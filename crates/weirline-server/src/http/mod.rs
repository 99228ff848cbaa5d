//! What every listener needs: limits on clients, and a guard against web pages.

mod body;
mod listener;

use axum::http::{HeaderMap, HeaderValue, StatusCode};
pub(crate) use body::{Body, Json, json};
pub(crate) use listener::{Listening, bind, serve};
use weirline_admin::guard;

use crate::refusal::{Refusal, Result};

/// `is_local` says that being on this machine is all that a client needs.
pub(crate) fn refuse_strangers(headers: &HeaderMap, is_local: bool) -> Result<()> {
    guard::refuse_strangers(|name| headers.get(name).map(HeaderValue::as_bytes), is_local)
        .map_err(|why| Refusal::new(StatusCode::FORBIDDEN, why))
}
