//! The `inputs` and `outputs` of a pipeline file.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

/// Where documents come from, when the command line names no input.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum InputSpec {
    /// A JSON Lines file: one document a line, in UTF-8.
    Jsonl {
        /// The file, from the working directory, or `-` for standard input.
        path: PathBuf,
    },
}

/// Where documents go, when the command line names no output.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum OutputSpec {
    /// A JSON Lines file, replaced when the run has finished.
    Jsonl {
        /// The file, from the working directory, or `-` for standard output.
        path: PathBuf,
    },
}
