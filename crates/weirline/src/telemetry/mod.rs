//! Gets metrics, logs and spans out of the process. Each part is a feature: `serve`, `logs`, `otlp`.

#[cfg(feature = "logs")]
mod json;
#[cfg(feature = "logs")]
mod logs;
#[cfg(feature = "serve")]
mod serve;
#[cfg(feature = "otlp")]
mod traces;

#[cfg(feature = "logs")]
pub use logs::Logs;
#[cfg(feature = "serve")]
pub use serve::MetricsServer;
#[cfg(feature = "otlp")]
pub use traces::Traces;

#[cfg(all(doctest, feature = "otlp", feature = "serve"))]
#[doc = include_str!("../../../../docs/telemetry.md")]
struct Guide;
