//! Hydra's stage protocol, as an adapter over the first pipeline.

mod document;
mod echo;
mod files;
mod ids;
mod polls;
mod request;
mod writes;

use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequest, Request, State};
use axum::http::HeaderValue;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};

use self::request::Asked;
use self::writes::Purpose;
use crate::http::{Body, refuse_strangers};
use crate::pipeline::Pipeline;
use crate::refusal::{Refusal, Result};

struct Hydra {
    pipeline: Arc<Pipeline>,
    /// Only this machine can connect.
    is_local: bool,
    /// New at each start.
    instance: String,
}

pub(crate) fn router(pipeline: &Arc<Pipeline>, is_local: bool) -> Router {
    let (pipeline, instance) = (Arc::clone(pipeline), uuid::Uuid::now_v7().to_string());
    Router::new().fallback(reply).with_state(Arc::new(Hydra { pipeline, is_local, instance }))
}

async fn reply(State(hydra): State<Arc<Hydra>>, request: Request) -> Response {
    let mut response = hydra.carry_out(request).await.into_response();
    for (name, value) in [
        // Without the charset, the client reads Latin-1.
        (CONTENT_TYPE, "application/json; charset=UTF-8"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

impl Hydra {
    /// Gives the body of a 200, which is the one status that the client takes for success.
    async fn carry_out(&self, request: Request) -> Result<String> {
        refuse_strangers(request.headers(), self.is_local)?;
        let (method, uri) = (request.method().clone(), request.uri().clone());
        // An unread body would close the connection, and that ends a Java stage.
        let body = Body::from_request(request, &()).await?;
        let (pipeline, asked) = (&self.pipeline, &Asked::new(&uri, &body.bytes));
        let write = |purpose| writes::write(pipeline, asked, purpose);
        match (method.as_str(), uri.path()) {
            ("GET", "/") => Ok(self.instance.clone()),
            ("GET", "/getStages") => polls::stages(pipeline, asked),
            ("GET", "/getProperties") => polls::properties(pipeline, asked),
            ("POST", "/getDocument") => polls::poll(pipeline, asked).await,
            ("POST", "/writeDocument") => {
                let (is_partial, is_kept) = (asked.flag("partial")?, asked.flag("norelease")?);
                write(Purpose::Save { is_partial, is_kept }).await
            }
            ("POST", "/processedDocument") => write(Purpose::Processed).await,
            ("POST", "/discardedDocument") => write(Purpose::Discarded).await,
            ("POST", "/failedDocument") => write(Purpose::Failed).await,
            ("POST", "/pendingDocument") => write(Purpose::Pending).await,
            ("POST", "/releaseDocument") => write(Purpose::Release).await,
            ("GET", "/documentFile") => files::read(pipeline, asked).await,
            ("POST", "/documentFile") => files::save(pipeline, asked).await,
            ("DELETE", "/documentFile") => files::delete(pipeline, asked).await,
            (_, path) => Err(Refusal::bad(format!(
                "`{method} {path:.60}` is no request of Hydra's protocol; Weirline's own API is at \
                 the address of --listen"
            ))),
        }
    }
}

/// The one form that the client reads as a time.
fn timestamp(milliseconds: i64) -> String {
    let time = jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default();
    time.strftime("%Y-%m-%dT%H:%M:%S%.3f+0000").to_string()
}
