//! Answers the page's requests, under any web framework.

use std::fmt;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde_json::json;
use weirline::record::RunRecord;
use weirline::{Error, Result};

use crate::kpi::Sampler;
use crate::{Catalog, PATH, Response, STATUS_HEADER, assets, guard, hides_status};

/// Who may read the page's API.
#[derive(Clone)]
pub enum Access {
    /// Every program on this machine. It is only for a loopback address.
    Local,
    /// Whoever has this token.
    Token(String),
    /// Nobody, as under a server that has other tokens but no admin token.
    Closed,
}

/// Answers each `GET` under `/pipeline-admin`. A clone is the same responder, and the sampling of
/// counts ends when the last is dropped.
#[derive(Clone)]
pub struct Responder(Arc<Shared>);

struct Shared {
    catalog: Arc<dyn Catalog>,
    sampler: Sampler,
    access: Access,
    is_server: bool,
}

impl Responder {
    /// For a server that also has the API of `weirline serve`, which the page then uses. Other
    /// programs call [`Admin::responder`](crate::Admin::responder).
    ///
    /// # Errors
    ///
    /// If no thread can be started.
    pub fn for_server(catalog: impl Catalog, access: Access) -> Result<Self> {
        Self::start(Arc::new(catalog), access, true)
    }

    /// For a program that has a catalog of its own, and none of that API.
    ///
    /// # Errors
    ///
    /// If no thread can be started.
    pub fn for_catalog(catalog: impl Catalog, access: Access) -> Result<Self> {
        Self::start(Arc::new(catalog), access, false)
    }

    pub(crate) fn start(
        catalog: Arc<dyn Catalog>,
        access: Access,
        is_server: bool,
    ) -> Result<Self> {
        let sampler = Sampler::start(&catalog)
            .map_err(|why| Error::new(why).context("cannot start the admin page's sampler"))?;
        Ok(Self(Arc::new(Shared { catalog, sampler, access, is_server })))
    }

    /// `path` is the request's from `/pipeline-admin` on, still percent-encoded. `header` gives
    /// the value of one of its headers by the lower-case name. It blocks as long as a provider does.
    pub fn get<'a>(&self, path: &str, header: impl Fn(&str) -> Option<&'a [u8]>) -> Response {
        let path = path.split_once('?').map_or(path, |(path, _)| path);
        let parts = Vec::from_iter(path.strip_prefix(PATH).unwrap_or("?").split('/'));
        let known = header("if-none-match");
        let found = match parts[..] {
            [""] => assets::page("pipeline-admin/", known),
            ["", ""] => assets::page("", known),
            ["", "assets", name] => assets::asset(name, known),
            ["", "api", ref route @ ..] => self.refusal(route, &header).or_else(|| {
                self.api(route).unwrap_or_else(|why| Some(Response::error(503, &why.to_string())))
            }),
            _ => None,
        };
        let response = found.unwrap_or_else(|| {
            Response::error(404, &format!("the admin page has no such path; it starts at {PATH}"))
        });
        match response.status {
            status if hides_status(status, header("prefer")) => {
                Response { status: 200, ..response }.with(STATUS_HEADER, status.to_string())
            }
            _ => response,
        }
    }

    fn refusal<'a>(
        &self,
        route: &[&str],
        header: impl Fn(&str) -> Option<&'a [u8]>,
    ) -> Option<Response> {
        if let Err(why) = guard::refuse_strangers(&header, self.is_local()) {
            return Some(Response::error(403, why));
        }
        let why = match &self.0.access {
            _ if route == ["ping"] => return None,
            Access::Local => return None,
            Access::Token(token) if guard::bears(header, token) => return None,
            Access::Token(_) => {
                "the admin token is missing or wrong; send it as `Authorization: Bearer`"
            }
            Access::Closed => "the server has no admin token; start it with WEIRLINE_ADMIN_TOKEN",
        };
        Some(Response::error(401, why).with("www-authenticate", "Bearer"))
    }

    fn is_local(&self) -> bool {
        matches!(self.0.access, Access::Local)
    }

    fn api(&self, route: &[&str]) -> Result<Option<Response>> {
        let Shared { catalog, sampler, is_server, .. } = &*self.0;
        let route =
            Vec::from_iter(route.iter().map(|it| percent_decode_str(it).decode_utf8_lossy()));
        let of_pipeline = |id: &str, found: Option<Response>| {
            found.unwrap_or_else(|| {
                let error = format!("there is no pipeline `{id:.200}`; api/pipeline lists them");
                Response::error(404, &error)
            })
        };
        Ok(Some(match Vec::from_iter(route.iter().map(|part| &**part))[..] {
            ["ping"] => Response::json(&json!({
                "version": env!("CARGO_PKG_VERSION"),
                "is_server": is_server,
                "needs_token": !self.is_local(),
            })),
            ["pipeline"] => Response::json(&catalog.describe(None)?),
            ["pipeline", id] => {
                of_pipeline(id, catalog.describe(Some(id))?.first().map(Response::json))
            }
            ["kpi"] => Response::json(&sampler.kpis(|| catalog.counts())?),
            ["kpi", id] => {
                let own = || Ok(catalog.counts()?.into_iter().filter(|it| it.0 == id).collect());
                of_pipeline(id, sampler.kpis(own)?.first().map(Response::json))
            }
            ["runs", id] => of_pipeline(id, catalog.runs(id).map(|runs| listed(&runs))),
            ["runs", id, uid] => of_pipeline(id, catalog.runs(id).map(|runs| one(&runs, uid))),
            _ => return Ok(None),
        }))
    }
}

fn listed(runs: &[Arc<RunRecord>]) -> Response {
    Response::json(&Vec::from_iter(runs.iter().map(|run| {
        let RunRecord { uid, started_at, seconds, failed, troubled, error, tags, .. } = &**run;
        json!({
            "uid": uid, "started_at": started_at, "seconds": seconds, "failed": failed,
            "troubled": troubled, "error": error, "tags": tags,
        })
    })))
}

fn one(runs: &[Arc<RunRecord>], uid: &str) -> Response {
    runs.iter()
        .find(|run| run.uid.to_string() == uid)
        .map(|run| Response::json(&**run))
        .unwrap_or_else(|| {
            let error =
                format!("run `{uid:.200}` is not kept; later runs may have taken its place");
            Response::error(404, &error)
        })
}

impl fmt::Debug for Responder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Responder").finish_non_exhaustive()
    }
}
