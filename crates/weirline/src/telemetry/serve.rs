//! The metrics over HTTP.

use std::fmt::Debug;
use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::thread::{self, JoinHandle};

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tokio::sync::oneshot;

use crate::{Error, Metrics, Result};

/// Serves `/metrics` until it is dropped.
#[derive(Debug)]
#[must_use = "the server stops when this is dropped"]
pub struct MetricsServer {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Metrics {
    /// Serves these metrics at `/metrics`, from a thread of its own, so the program needs no runtime.
    ///
    /// # Errors
    ///
    /// If nothing can listen on `address`.
    pub fn serve(&self, address: impl ToSocketAddrs + Debug) -> Result<MetricsServer> {
        MetricsServer::start(self.router(), &address).map_err(|error| {
            Error::new(error).context(format_args!("cannot serve metrics on {address:?}"))
        })
    }

    /// The route `/metrics`, to merge into your own axum router.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let metrics = self.clone();
        let scrape = async move || ([(CONTENT_TYPE, Self::CONTENT_TYPE)], metrics.text());
        Router::new().route("/metrics", get(scrape))
    }
}

impl MetricsServer {
    fn start(router: Router, address: impl ToSocketAddrs) -> io::Result<Self> {
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let (stop, stopped) = oneshot::channel();
        let (started, has_started) = std::sync::mpsc::channel();
        // The runtime is made on its thread, because dropping one in async code panics.
        let serve = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let ready = runtime.and_then(|runtime| {
                let listener = runtime.block_on(async { listener.try_into() })?;
                Ok((runtime, listener))
            });
            match ready {
                Err(error) => _ = started.send(Err(error)),
                Ok((runtime, listener)) => {
                    _ = started.send(Ok(()));
                    let server = axum::serve::<tokio::net::TcpListener, _, _>(listener, router);
                    runtime.spawn(server.into_future());
                    _ = runtime.block_on(stopped);
                }
            }
        };
        let thread = thread::Builder::new().name("weirline-metrics".into()).spawn(serve)?;
        has_started.recv().map_err(io::Error::other)??;
        Ok(Self { address, running: Some((stop, thread)) })
    }

    /// Where it listens, which tells the port if you asked for port 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for MetricsServer {
    // Waits, so that the port is free and the server no longer keeps the pipelines open.
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}
