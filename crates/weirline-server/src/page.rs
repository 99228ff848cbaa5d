//! The admin page, over the pipelines of a server.

use std::sync::Arc;

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use pollster::block_on;
use weirline::record::RunRecord;
use weirline::{Counts, Description, Error, Result};
use weirline_admin::{Access, Catalog, PATH, Responder};

use crate::StartError;
use crate::service::Service;

pub(crate) fn router(service: &Arc<Service>) -> std::result::Result<Router, StartError> {
    let tokens = &service.core.settings.tokens;
    let access = match &tokens.admin {
        Some(token) => Access::Token(token.clone()),
        None if tokens.are_needed() => Access::Closed,
        None => Access::Local,
    };
    let responder = Responder::for_server(Page(Arc::clone(service)), access);
    let routes = responder.map_err(|why| StartError(why.to_string()))?.into_router();
    // Relative, so that it also leads there behind a proxy with a prefix.
    Ok(routes.route("/", get(async || Redirect::temporary(&PATH[1..]))))
}

struct Page(Arc<Service>);

impl Catalog for Page {
    fn counts(&self) -> Result<Vec<(String, Counts)>> {
        let all = self.0.pipelines.iter().map(|it| Ok((it.name.clone(), block_on(it.counts())?)));
        all.collect::<crate::store::Result<_>>().map_err(Error::new)
    }

    fn describe(&self, id: Option<&str>) -> Result<Vec<Description>> {
        let asked = self.0.pipelines.iter().filter(|it| id.is_none_or(|id| it.name == id));
        asked.map(|it| block_on(it.description()).map_err(Error::new)).collect()
    }

    /// A document's history stands in for them.
    fn runs(&self, id: &str) -> Option<Vec<Arc<RunRecord>>> {
        self.0.pipeline(id).ok().map(|_| Vec::new())
    }
}
