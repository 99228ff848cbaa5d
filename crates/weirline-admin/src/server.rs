//! Serves the page from a thread of its own.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, oneshot};
use tokio_io_timeout::TimeoutWriter;

use crate::PATH;

/// How long a client may take to send a request's head, or to read on.
const STALL: Duration = Duration::from_secs(10);
/// The descriptors are the program's, so the page takes few.
const MOST_CONNECTIONS: usize = 128;

/// Serves the admin page until it is dropped.
#[derive(Debug)]
#[must_use = "the server stops when this is dropped"]
pub struct AdminServer {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl AdminServer {
    pub(crate) fn start(listener: std::net::TcpListener, router: Router) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let router = router.route("/", get(async || Redirect::temporary(&PATH[1..])));
        let (stop, stopped) = oneshot::channel();
        let (started, has_started) = std::sync::mpsc::channel();
        // The runtime is made on its thread, because dropping one in async code panics.
        let serve = move || {
            let mut builder = tokio::runtime::Builder::new_current_thread();
            let runtime = builder.max_blocking_threads(4).enable_all().build().and_then(|it| {
                it.spawn(accept(it.block_on(async { listener.try_into() })?, router));
                Ok(it)
            });
            match runtime {
                Err(error) => _ = started.send(Err(error)),
                Ok(runtime) => {
                    _ = started.send(Ok(()));
                    _ = runtime.block_on(stopped);
                }
            }
        };
        let thread = thread::Builder::new().name("weirline-admin".into()).spawn(serve)?;
        has_started.recv().map_err(io::Error::other)??;
        Ok(Self { address, running: Some((stop, thread)) })
    }

    /// Where it listens, which tells the port if you asked for port 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The page's address, for a browser on this machine.
    pub fn url(&self) -> String {
        url(self.address)
    }
}

/// The address of the page of a server that listens on `address`, for a browser on its machine.
pub fn url(mut address: SocketAddr) -> String {
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(std::net::Ipv6Addr::LOCALHOST.into()),
    }
    format!("http://{address}{PATH}")
}

async fn accept(listener: TcpListener, router: Router) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = Arc::clone(&places).acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely the process is out of descriptors, until a connection ends.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        _ = stream.set_nodelay(true);
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(STALL));
        let (stream, service) =
            (TokioIo::new(Box::pin(stream)), TowerToHyperService::new(router.clone()));
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(STALL);
        tokio::spawn(async move { (builder.serve_connection(stream, service).await, place) });
    }
}

impl Drop for AdminServer {
    // Waits, so that the port is free and the server no longer keeps the pipelines open.
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}
