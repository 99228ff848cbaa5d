//! What a program puts on the page, and how it serves it.

use std::any::Any;
use std::fmt::{self, Debug};
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;

use axum::Router;
use weirline::{AnyPipeline, Error, Result};

use crate::guard::{LEAST_TOKEN_LENGTH, is_fit};
use crate::program::Program;
use crate::{Access, AdminServer, Responder};

/// Sets up the admin page of a program. Once it is served, its pipelines are timed and keep their
/// recent runs.
#[derive(Clone, Default)]
#[must_use = "nothing is served before `serve`, `router` or `responder`"]
pub struct Admin {
    program: Program,
    token: Option<String>,
}

impl Admin {
    /// A page with no pipelines.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a pipeline, and those inside it. The page keeps it alive.
    pub fn with(mut self, pipeline: &AnyPipeline) -> Self {
        self.program.fixed.push(pipeline.clone());
        self
    }

    /// Adds whichever pipelines `provider` gives. It is asked for each request and every two
    /// seconds, and what it gives is not kept, so pipelines can come and go.
    pub fn provider(
        mut self,
        provider: impl Fn() -> Vec<AnyPipeline> + Send + Sync + 'static,
    ) -> Self {
        self.program.providers.push(Arc::new(provider));
        self
    }

    /// Lists only the pipelines with these ids, and those of other calls to this.
    pub fn include(mut self, ids: impl IntoIterator<Item: Into<String>>) -> Self {
        self.program.included.get_or_insert_default().extend(ids.into_iter().map(Into::into));
        self
    }

    /// Leaves out the pipelines with these ids, even if they are included.
    pub fn exclude(mut self, ids: impl IntoIterator<Item: Into<String>>) -> Self {
        self.program.excluded.extend(ids.into_iter().map(Into::into));
        self
    }

    /// Shows the values of this type in recent runs, as `Debug` prints them. Of other types, the
    /// page shows only the name.
    pub fn show<T: Any + Debug>(mut self) -> Self {
        self.program.shown = self.program.shown.with::<T>();
        self
    }

    /// Shows the values of this type in recent runs, as `text` gives them.
    pub fn show_as<T: Any>(mut self, text: impl Fn(&T) -> String + Send + Sync + 'static) -> Self {
        self.program.shown = self.program.shown.with_text(text);
        self
    }

    /// Asks for this token, of at least 16 characters, before it tells anything of a pipeline.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Serves the page from a thread of its own, so the program needs no runtime.
    ///
    /// # Errors
    ///
    /// If nothing can listen on `address`, and as [`responder`](Self::responder).
    pub fn serve(&self, address: impl ToSocketAddrs + Debug) -> Result<AdminServer> {
        let failed = |error| {
            Error::new(error).context(format_args!("cannot serve the admin page on {address:?}"))
        };
        let addresses = Vec::from_iter(address.to_socket_addrs().map_err(failed)?);
        // Checked first, so that a refused address is never listened on.
        addresses.iter().try_for_each(|it| self.access(*it).map(drop))?;
        let listener = TcpListener::bind(&*addresses).map_err(failed)?;
        let router = self.router(listener.local_addr().map_err(failed)?)?;
        AdminServer::start(listener, router).map_err(failed)
    }

    /// The routes under `/pipeline-admin`, to merge into your axum router or nest under a prefix.
    ///
    /// # Errors
    ///
    /// As [`responder`](Self::responder).
    pub fn router<S>(&self, listening_on: SocketAddr) -> Result<Router<S>>
    where
        S: Clone + Send + Sync + 'static,
    {
        self.responder(listening_on).map(Responder::into_router)
    }

    /// The same routes for any other web framework.
    ///
    /// # Errors
    ///
    /// If the token is too short, or there is none and `listening_on` is not a loopback address.
    pub fn responder(&self, listening_on: SocketAddr) -> Result<Responder> {
        Responder::start(Arc::new(self.program.clone()), self.access(listening_on)?, false)
    }

    fn access(&self, address: SocketAddr) -> Result<Access> {
        match &self.token {
            Some(token) if is_fit(token) => Ok(Access::Token(token.clone())),
            Some(_) => Err(Error::new(format!(
                "the admin page's token needs at least {LEAST_TOKEN_LENGTH} ASCII characters and \
                 no space; make one with `openssl rand -hex 16`"
            ))),
            None if address.ip().to_canonical().is_loopback() => Ok(Access::Local),
            None => Err(Error::new(format!(
                "other machines can reach {address}, so the admin page needs a token; call \
                 `.token(...)`, or listen on 127.0.0.1"
            ))),
        }
    }
}

impl Debug for Admin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admin").field("pipelines", &self.program.fixed).finish_non_exhaustive()
    }
}
