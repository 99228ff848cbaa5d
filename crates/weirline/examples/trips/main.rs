//! A web service that plans a trip from three unreliable services, which it starts itself.
//!
//! Try `curl http://127.0.0.1:3000/trips/lund` a few times, and then `/metrics`. The first argument
//! sets another address, and `OTEL_EXPORTER_OTLP_ENDPOINT` turns on the export of spans.

mod flaky;
mod service;

use std::env;
use std::time::Duration;

use tokio::net::TcpListener;
use weirline::telemetry::{Logs, Traces};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let exports = env::var_os("OTEL_EXPORTER_OTLP_ENDPOINT").is_some();
    let traces = exports.then(|| Traces::new("trips")).transpose()?;
    match &traces {
        Some(traces) => Logs::new().install_with(traces)?,
        None => Logs::new().install()?,
    }

    let pipeline = service::pipeline(flaky::start().await?)?;
    let listener = TcpListener::bind(env::args().nth(1).unwrap_or("127.0.0.1:3000".into())).await?;
    tracing::info!("try http://{}/trips/lund", listener.local_addr()?);
    axum::serve(listener, service::router(pipeline.clone())?)
        .with_graceful_shutdown(async { _ = tokio::signal::ctrl_c().await })
        .await?;

    pipeline.close_async(Duration::from_secs(5)).await.into_result()?;
    Ok(traces.map_or(Ok(()), Traces::close)?)
}
