//! Why a request was not carried out.

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use weirline_client::wire::Problem;
use weirline_documents::LoadError;

use crate::store::StoreError;

#[derive(Debug)]
pub(crate) struct Refusal {
    pub status: StatusCode,
    pub problem: Problem,
}

pub(crate) type Result<T> = std::result::Result<T, Refusal>;

impl Refusal {
    /// `error` says what is wrong and, after a semicolon, what to try.
    pub fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self { status, problem: Problem { error: error.into(), line: None, column: None } }
    }

    pub fn bad(error: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }

    pub fn not_found(error: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, error)
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error.0)
    }
}

impl From<LoadError> for Refusal {
    fn from(error: LoadError) -> Self {
        let (line, column) = error.place().unzip();
        let problem = Problem { error: error.message().to_owned(), line, column };
        Self { status: StatusCode::UNPROCESSABLE_ENTITY, problem }
    }
}

impl From<tokio::task::JoinError> for Refusal {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "a thread panicked; this is a bug in Weirline")
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = serde_json::to_vec(&self.problem).unwrap_or_default();
        let mut response =
            (self.status, [(CONTENT_TYPE, "application/json")], body).into_response();
        let header = match self.status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((RETRY_AFTER, "1"))
            }
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            _ => None,
        };
        response
            .headers_mut()
            .extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
