//! Accepts connections, and hangs up on those that stall.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use super::body::STALL;

const MOST_CONNECTIONS: u32 = 4096;
/// How long a stopping server waits for the requests that it has.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub(crate) struct Listening {
    /// How long a connection may go without a whole request head, once it has sent one.
    pub idle: Duration,
}

impl Listening {
    pub const API: Self = Self { idle: STALL };
    /// Hydra's client keeps its connections, and its process ends if it finds one closed.
    pub const HYDRA: Self = Self { idle: Duration::from_secs(7 * 24 * 3600) };
}

/// With the address that it got. `flag` is the option that chooses another.
pub(crate) async fn bind(
    address: SocketAddr,
    flag: &str,
) -> Result<(TcpListener, SocketAddr), String> {
    let bound = TcpListener::bind(address).await.and_then(|it| Ok((it.local_addr()?, it)));
    let failed =
        |why| format!("cannot listen on {address}: {why}; choose another address with {flag}");
    bound.map(|(address, listener)| (listener, address)).map_err(failed)
}

/// Runs until `stopping` is true.
pub(crate) async fn serve(
    listener: TcpListener,
    router: Router,
    listening: Listening,
    stopping: watch::Receiver<bool>,
) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS as usize));
    let accept = async {
        while let Ok(place) = Arc::clone(&places).acquire_owned().await {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let (router, stopping) = (router.clone(), stopping.clone());
                    tokio::spawn(async move {
                        (converse(stream, router, listening, stopping).await, place)
                    });
                }
                // Most likely the process is out of descriptors, until a connection ends.
                Err(_) => sleep(Duration::from_millis(50)).await,
            }
        }
    };
    tokio::select! {
        () = accept => {}
        () = stopped(stopping.clone()) => {}
    }
    drop(listener);
    let _ = timeout(GRACE, places.acquire_many(MOST_CONNECTIONS)).await;
}

async fn stopped(mut stopping: watch::Receiver<bool>) {
    let _ = stopping.wait_for(|is_stopping| *is_stopping).await;
}

async fn converse(
    stream: TcpStream,
    router: Router,
    listening: Listening,
    stopping: watch::Receiver<bool>,
) {
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(STALL));
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(listening.idle);
    let (router, has_asked) = (TowerToHyperService::new(router), AtomicBool::new(false));
    let service = service_fn(|request| {
        has_asked.store(true, Ordering::Relaxed);
        router.call(request)
    });
    let stays_silent = async {
        sleep(STALL).await;
        if has_asked.load(Ordering::Relaxed) {
            std::future::pending().await
        }
    };
    let connection = builder.serve_connection(TokioIo::new(Box::pin(stream)), service);
    let mut connection = pin!(connection);
    tokio::select! {
        _ = &mut connection => return,
        () = stays_silent => return,
        () = stopped(stopping) => connection.as_mut().graceful_shutdown(),
    }
    let _ = timeout(GRACE, connection).await;
}
