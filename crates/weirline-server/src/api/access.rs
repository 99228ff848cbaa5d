//! Who may make a request.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use weirline_admin::guard::bears;
use weirline_admin::{STATUS_HEADER, hides_status};

use crate::Tokens;
use crate::http::refuse_strangers;
use crate::refusal::{Refusal, Result};
use crate::service::Service;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Public,
    Any,
    Send,
    Work,
    Admin,
}

impl Role {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Public => "It needs no token.",
            Self::Any => "Where the server has tokens, it needs any of them.",
            Self::Send => {
                "Where the server has tokens, it needs the send token or the admin token."
            }
            Self::Work => {
                "Where the server has tokens, it needs the work token or the admin token."
            }
            Self::Admin => "Where the server has tokens, it needs the admin token.",
        }
    }
}

pub(super) async fn admit(
    service: Arc<Service>,
    role: Role,
    request: Request,
    next: Next,
) -> Response {
    let tokens = &service.core.settings.tokens;
    let (headers, is_open) = (request.headers(), role == Role::Public || !tokens.are_needed());
    let prefer = headers.get("prefer").cloned();
    let admitted = refuse_strangers(headers, !tokens.are_needed());
    let mut response = match admitted
        .and_then(|()| if is_open { Ok(()) } else { check_token(tokens, role, headers) })
    {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    if hides_status(response.status().as_u16(), prefer.as_ref().map(HeaderValue::as_bytes)) {
        let status = std::mem::take(response.status_mut());
        response.headers_mut().insert(STATUS_HEADER, status.as_u16().into());
    }
    // A reply may be a user's file, which a browser must not run.
    for (name, value) in [
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'"),
        (CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn check_token(tokens: &Tokens, needed: Role, headers: &HeaderMap) -> Result<()> {
    let header = |name: &str| headers.get(name).map(HeaderValue::as_bytes);
    let is_sent = |token: &Option<String>| token.as_ref().is_some_and(|it| bears(header, it));
    let roles =
        [(Role::Admin, &tokens.admin), (Role::Send, &tokens.send), (Role::Work, &tokens.work)];
    match roles.into_iter().find(|(_, token)| is_sent(token)) {
        Some((role, _)) if role == needed || role == Role::Admin || needed == Role::Any => Ok(()),
        Some(_) => Err(Refusal::new(
            StatusCode::FORBIDDEN,
            format!("this token may not do that. {}", needed.in_words()),
        )),
        None => Err(Refusal::new(
            StatusCode::UNAUTHORIZED,
            "the token is missing or wrong; send it as `Authorization: Bearer`, or set WEIRLINE_TOKEN",
        )),
    }
}
