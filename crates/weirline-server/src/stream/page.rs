//! The health, the metrics and the admin page of a run on a stream.

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use weirline::record::RunRecord;
use weirline::{Counts, Description};
use weirline_admin::{Access, Catalog, PATH, Responder, guard};
use weirline_client::wire::Stats;

use super::feed::Shared;
use super::{Error, Result};
use crate::http::refuse_strangers;
use crate::lock;
use crate::refusal::Refusal;

pub(super) fn router(shared: &Arc<Shared>, token: Option<String>) -> Result<Router> {
    let access = token.clone().map_or(Access::Local, Access::Token);
    let responder = Responder::for_catalog(Page(Arc::clone(shared)), access);
    let routes = responder.map_err(|why| Error::Fatal(why.to_string()))?.into_router();
    let shared = Arc::clone(shared);
    let metrics = async move |headers: HeaderMap| {
        refuse_strangers(&headers, token.is_none())?;
        let header = |name: &str| headers.get(name).map(HeaderValue::as_bytes);
        if token.as_ref().is_some_and(|token| !guard::bears(header, token)) {
            let why = "the admin token is missing or wrong; send it as `Authorization: Bearer`";
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, why));
        }
        let stages = shared.served.file().pipeline().stage_counts();
        Ok(crate::metrics::reply(vec![(shared.stats(), stages)]).into_response())
    };
    Ok(routes
        .route("/", get(async || Redirect::temporary(&PATH[1..])))
        .route("/health", get(async || "ready\n"))
        .route("/metrics", get(metrics)))
}

impl Shared {
    /// Of this process, with what waits in its partitions.
    pub fn stats(&self) -> Stats {
        let mut stats = lock(&self.stats).clone();
        stats.pending += stats.unstarted;
        stats.received = stats.delivered + stats.discarded + stats.dead + stats.pending;
        stats.problem = stats.problem.or_else(|| lock(&self.unreadable).clone());
        stats
    }
}

struct Page(Arc<Shared>);

impl Page {
    fn name(&self) -> &str {
        self.0.served.file().name()
    }

    fn own_counts(&self) -> Counts {
        let (stats, mut counts) = (self.0.stats(), Counts::default());
        (counts.success, counts.failure) = (stats.delivered + stats.discarded, stats.dead);
        counts.total = counts.success + counts.failure;
        counts.timing = self.0.served.timing();
        counts
    }
}

impl Catalog for Page {
    fn counts(&self) -> weirline::Result<Vec<(String, Counts)>> {
        Ok(vec![(self.name().into(), self.own_counts())])
    }

    fn describe(&self, id: Option<&str>) -> weirline::Result<Vec<Description>> {
        let mut description = self.0.served.describe();
        description.counts = self.own_counts();
        Ok(Vec::from_iter(id.is_none_or(|id| id == self.name()).then_some(description)))
    }

    fn runs(&self, id: &str) -> Option<Vec<Arc<RunRecord>>> {
        (id == self.name()).then(Vec::new)
    }
}
