//! Accepts connections, and hangs up on those that stall.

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
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use super::body::STALL;
use crate::service::Core;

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

/// Runs until the server stops.
pub(crate) async fn serve(
    listener: TcpListener,
    router: Router,
    listening: Listening,
    core: Arc<Core>,
) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS as usize));
    let accept = async {
        while let Ok(place) = Arc::clone(&places).acquire_owned().await {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let (router, core) = (router.clone(), Arc::clone(&core));
                    tokio::spawn(async move {
                        (converse(stream, router, listening, &core).await, place)
                    });
                }
                // Most likely the process is out of descriptors, until a connection ends.
                Err(_) => sleep(Duration::from_millis(50)).await,
            }
        }
    };
    tokio::select! {
        () = accept => {}
        () = core.stopped() => {}
    }
    drop(listener);
    let _ = timeout(GRACE, places.acquire_many(MOST_CONNECTIONS)).await;
}

async fn converse(stream: TcpStream, router: Router, listening: Listening, core: &Core) {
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
        () = core.stopped() => connection.as_mut().graceful_shutdown(),
    }
    let _ = timeout(GRACE, connection).await;
}
