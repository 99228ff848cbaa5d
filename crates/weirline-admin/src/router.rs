//! The responder as axum routes.

use axum::Router;
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::routing::get;

use crate::{PATH, Responder, Response};

impl Responder {
    /// The routes under `/pipeline-admin`, to merge into an axum router or nest under a prefix.
    pub fn into_router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let answer = async move |request: Parts| {
            let responder = self.clone();
            let answered = tokio::task::spawn_blocking(move || responder.answer(&request)).await;
            convert(answered.unwrap_or_else(|_| {
                Response::error(500, "a thread panicked; the program's log may say why")
            }))
        };
        let refuse = async || convert(Response::error(405, "the admin page takes only GET"));
        let route = get(answer).fallback(refuse);
        let paths = ["", "/", "/{*rest}"].map(|end| format!("{PATH}{end}"));
        paths.iter().fold(Router::new(), |router, path| router.route(path, route.clone()))
    }

    fn answer(&self, request: &Parts) -> Response {
        // HTTP/2 has the host in the URI.
        let host = request.uri.authority().map(|it| it.as_str().as_bytes());
        self.get(request.uri.path(), |name| {
            let sent = request.headers.get(name).map(HeaderValue::as_bytes);
            sent.or(host.filter(|_| name == "host"))
        })
    }
}

fn convert(Response { status, headers, body }: Response) -> axum::response::Response {
    let mut response = axum::response::Response::new(body.into());
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or_default();
    for (name, value) in headers {
        if let Ok(value) = HeaderValue::try_from(value) {
            response.headers_mut().insert(name, value);
        }
    }
    response
}
