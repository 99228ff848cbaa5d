//! Documents, stages, inputs, outputs and the pipeline file of Weirline.
//!
//! A [`PipelineFile`] names [`Stage`]s from a [`Registry`]. Its [`DocumentPipeline`] takes a
//! [`Document`], which never changes: each stage sees a [`View`] of it, and adds [`Edits`].
//!
//! ```
//! use weirline_documents::{Document, Fate, PipelineFile, Registry};
//!
//! let yaml = "stages: [trim: { from: title }]";
//! let file = PipelineFile::parse(yaml, "news.yaml", &Registry::standard())?;
//! let document = Document::parse(br#"{"title":" Harbour news "}"#)?;
//!
//! let mut line = Vec::new();
//! if let Fate::Kept(processed) = file.pipeline().process(document) {
//!     processed.write(&mut line);
//! }
//! assert_eq!(line, br#"{"title":"Harbour news"}"#);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `attach` | The `attach` stage |
//! | `extract` | The `extract` stage, and `html` |
//! | `html` | The `html` stage |
//! | `http` | The `fetch` stage, and the outputs for OpenSearch, Elasticsearch, Solr and webhooks |
//! | `hydra` | The importer of Hydra's configurations, and `script` |
//! | `nats` | The `jetstream` input and output, and `http` |
//! | `script` | The `script` stage |
//! | `xlsx` | XLSX sheets as input |

mod attachment;
#[cfg(any(feature = "xlsx", feature = "extract"))]
mod cell;
mod changes;
mod delivery;
pub mod diff;
mod document;
mod edits;
mod ending;
mod file;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "hydra")]
pub mod hydra;
#[cfg(feature = "nats")]
pub mod jetstream;
mod json;
mod lineage;
mod lock;
mod parameters;
mod past;
mod path;
mod pipeline;
mod query;
mod read;
mod reference;
mod registry;
pub mod run;
pub mod serve;
mod shown;
mod stage;
mod stages;
pub mod starter;
mod template;
pub mod testing;
pub mod trace;
mod write;

pub use attachment::Attachment;
pub use changes::{FieldChange, changes};
pub use document::{Action, Document};
pub use edits::{Edit, Editor, Edits, View};
pub use file::{
    Allowance, LoadError, PipelineFile, UncheckedFile, Warning, WrongParameter, hide_logins,
    read_parameters, restore_logins,
};
pub use json::{MAX_DEPTH, ParseError, Value};
pub use parameters::{OneOrMany, Pattern};
pub use path::{FieldPath, PathError};
pub use pipeline::{DocumentPipeline, Fate, Parent, Processed, StageCounts};
pub use query::Query;
pub use registry::Registry;
pub use shown::Shown;
pub use stage::{AsyncStage, Lasting, Needs, Outcome, ParameterError, Stage, StageError};
#[cfg(feature = "extract")]
pub use stages::extract::{serve_extraction, set_extractor};
pub use template::{Escaping, Template};
