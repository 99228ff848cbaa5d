//! Runs a pipeline over files of documents.

mod spec;

pub use spec::{InputSpec, OutputSpec};
