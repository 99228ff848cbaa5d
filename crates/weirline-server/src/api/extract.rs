//! What handlers take from a request's URL.

use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Query, RawPathParams};
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use crate::pipeline::Pipeline;
use crate::refusal::{Refusal, Result};
use crate::service::Service;

/// The pipeline that the path names, and what its second parameter gives, if it has one.
pub(super) struct At<T = String>(pub Arc<Pipeline>, pub T);

impl<T: FromStr> FromRequestParts<Arc<Service>> for At<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self> {
        let all = RawPathParams::from_request_parts(parts, service).await;
        let all = all.map_err(|why| Refusal::bad(why.body_text()))?;
        let mut all = all.iter();
        let ((_, name), (what, text)) =
            (all.next().unwrap_or_default(), all.next().unwrap_or_default());
        let pipeline = Arc::clone(service.pipeline(name)?);
        let parsed =
            text.parse().ok().filter(|_| text.len() <= 256 && !text.contains(char::is_control));
        Ok(Self(
            pipeline,
            parsed.ok_or_else(|| Refusal::bad(format!("`{text:.60}` is not a valid {what}")))?,
        ))
    }
}

/// The query string.
pub(super) struct Asked<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Asked<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Query::try_from_uri(&parts.uri)
            .map(|it| Self(it.0))
            .map_err(|why| Refusal::bad(why.body_text()))
    }
}
