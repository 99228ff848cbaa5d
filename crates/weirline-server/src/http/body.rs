//! Reads a request's body within limits of size, time and memory.

use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};
use weirline_client::wire::MAX_BODY_BYTES;

use crate::refusal::{Refusal, Result};

/// How long a client may send or take nothing.
pub(super) const STALL: Duration = Duration::from_secs(20);
/// After `STALL`, a body must have come at this many bytes a second.
const LEAST_RATE: u64 = 16 << 10;

/// The bytes of all bodies in memory. A request that finds no room is told to come again.
static ROOM: Semaphore = Semaphore::const_new(2 * MAX_BODY_BYTES);

/// It counts against the room for bodies until it is dropped.
pub(crate) struct Body {
    pub bytes: Bytes,
    _room: Option<SemaphorePermit<'static>>,
}

impl<S: Sync> FromRequest<S> for Body {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        if request.headers().get(CONTENT_ENCODING).is_some_and(|it| it != "identity") {
            let error = "a compressed body is not supported; send it as it is";
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, error));
        }
        let announced = request.body().size_hint().lower();
        check_size(announced)?;
        let (mut chunks, started) = (request.into_body().into_data_stream(), Instant::now());
        let (mut bytes, mut room) = (Vec::new(), None::<SemaphorePermit<'_>>);
        loop {
            let earned = Duration::from_secs(bytes.len() as u64 / LEAST_RATE);
            let deadline = Instant::now().min(started + earned) + STALL;
            let too_slow = |_| {
                Refusal::new(
                    StatusCode::REQUEST_TIMEOUT,
                    "the body came too slowly; send less at a time",
                )
            };
            let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(too_slow)? else {
                return Ok(Self { bytes: bytes.into(), _room: room });
            };
            let chunk =
                chunk.map_err(|why| Refusal::bad(format!("the body was cut off: {why}")))?;
            check_size((bytes.len() + chunk.len()) as u64)?;
            let more = ROOM.try_acquire_many(chunk.len() as u32).map_err(|_| {
                Refusal::new(
                    StatusCode::TOO_MANY_REQUESTS,
                    "too many large requests are under way; send it again later",
                )
            })?;
            match &mut room {
                Some(room) => room.merge(more),
                None => {
                    (room, _) = (Some(more), bytes.reserve_exact((announced as usize).min(4 << 20)))
                }
            }
            bytes.extend_from_slice(&chunk);
        }
    }
}

fn check_size(bytes: u64) -> Result<()> {
    if bytes <= MAX_BODY_BYTES as u64 {
        return Ok(());
    }
    let error = format!("a body may hold {} MiB; send less at a time", MAX_BODY_BYTES >> 20);
    Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, error))
}

/// A body as JSON, whatever its `Content-Type` says. An empty one is `{}`.
pub(crate) struct Json<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Json<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let body = Body::from_request(request, state).await?;
        let text = if body.bytes.trim_ascii().is_empty() { &b"{}"[..] } else { &body.bytes };
        let wrong =
            |why| Refusal::bad(format!("the body is not as /openapi.json describes it: {why}"));
        serde_json::from_slice(text).map(Self).map_err(wrong)
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        match serde_json::to_vec(&self.0) {
            Ok(bytes) => json(bytes),
            Err(why) => {
                Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, why.to_string()).into_response()
            }
        }
    }
}

pub(crate) fn json(bytes: impl Into<Bytes>) -> Response {
    ([(CONTENT_TYPE, "application/json")], bytes.into()).into_response()
}
