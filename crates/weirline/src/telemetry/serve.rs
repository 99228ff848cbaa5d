//! The metrics over HTTP.

use std::fmt::Debug;
use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use axum::Router;
use axum::http::header::{CONNECTION, CONTENT_TYPE};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::get;
use axum::serve::Listener;
use tokio::io::{DuplexStream, copy_bidirectional, duplex};
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::{Error, Metrics, Result};

const LONGEST_CONNECTION: Duration = Duration::from_secs(20);

/// Serves `/metrics` until it is dropped.
#[derive(Debug)]
#[must_use = "the server stops when this is dropped"]
pub struct MetricsServer {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Metrics {
    /// Serves these metrics at `/metrics`, from a thread of its own, so the program needs no runtime.
    /// A connection carries one request, and is closed after 20 s at the latest.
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
        // A connection that was kept could reach its deadline in the middle of a later request.
        let close = async |response: Response| ([(CONNECTION, "close")], response);
        let router = router.layer(map_response(close));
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
                    let server = axum::serve(Impatient(listener), router);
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

/// Hangs up on clients that stall, for whom axum would wait for ever.
struct Impatient(tokio::net::TcpListener);

impl Listener for Impatient {
    type Io = DuplexStream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (DuplexStream, SocketAddr) {
        let (mut socket, address) = Listener::accept(&mut self.0).await;
        let (served, mut relayed) = duplex(64 << 10);
        let relay = async move { copy_bidirectional(&mut socket, &mut relayed).await };
        tokio::spawn(timeout(LONGEST_CONNECTION, relay));
        (served, address)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn a_stalled_client_is_dropped() -> io::Result<()> {
        let mut listener = Impatient(tokio::net::TcpListener::bind("127.0.0.1:0").await?);
        let mut client = tokio::net::TcpStream::connect(listener.local_addr()?).await?;
        client.write_all(b"GET /met").await?;
        let (mut served, _) = listener.accept().await;
        // The clock stops only now, as closing a socket with unread bytes would reset it.
        served.read_exact(&mut [0; 8]).await?;
        tokio::time::pause();
        let mut answer = Vec::new();
        assert!(timeout(Duration::from_secs(10), client.read_to_end(&mut answer)).await.is_err());
        assert_eq!(timeout(Duration::from_secs(80), client.read_to_end(&mut answer)).await??, 0);
        Ok(())
    }
}
