//! Spans exported by OTLP.

use opentelemetry::trace::{TraceContextExt, TracerProvider};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::{Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::registry::LookupSpan;

use crate::{Error, Result};

/// Exports spans in batches, as protobuf over HTTP, from a thread of its own.
///
/// Closing or dropping it sends the last spans, so let it outlive the pipelines.
#[derive(Debug)]
#[must_use = "the export ends when this is dropped"]
pub struct Traces(SdkTracerProvider);

impl Traces {
    /// Exports to where `OTEL_EXPORTER_OTLP_ENDPOINT` says, or else to `http://localhost:4318`.
    ///
    /// # Errors
    ///
    /// If one of the `OTEL_EXPORTER_OTLP_*` variables is not valid.
    pub fn new(service: &str) -> Result<Self> {
        Self::to(service, "")
    }

    /// Exports to a full URL, such as `http://127.0.0.1:4318/v1/traces`.
    ///
    /// # Errors
    ///
    /// If it is not a URL.
    pub fn to(service: &str, url: &str) -> Result<Self> {
        let exporter = SpanExporter::builder().with_http().with_protocol(Protocol::HttpBinary);
        let exporter = exporter.with_endpoint(url).build().map_err(failed)?;
        let resource = Resource::builder().with_service_name(service.to_owned()).build();
        let provider = SdkTracerProvider::builder().with_resource(resource);
        Ok(Self(provider.with_batch_exporter(exporter).build()))
    }

    /// The export as a layer, for a subscriber of your own. It takes spans from `info` up.
    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        let filter = Targets::new().with_default(Level::INFO);
        tracing_opentelemetry::layer()
            .with_tracer(self.0.tracer("weirline"))
            .with_location(false)
            .with_threads(false)
            .with_filter(filter.with_target("opentelemetry", LevelFilter::OFF))
    }

    /// Sends the last spans, and ends the export.
    ///
    /// # Errors
    ///
    /// If they could not be delivered.
    pub fn close(self) -> Result<()> {
        self.0.force_flush().map_err(failed)
    }
}

impl Drop for Traces {
    // The subscriber keeps the provider alive, so it would never shut itself down.
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown() {
            tracing::warn!(target: "weirline", "the last spans were not exported: {error}");
        }
    }
}

fn failed(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::new(error).context("cannot export spans")
}

/// The id of the trace that this thread is in.
pub(super) fn current_id() -> Option<String> {
    opentelemetry::Context::map_current(|context| {
        let span = context.span();
        let ids = span.span_context();
        ids.is_valid().then(|| ids.trace_id().to_string())
    })
}
