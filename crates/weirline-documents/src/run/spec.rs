//! The `inputs` and `outputs` of a pipeline file.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::RunError;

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

impl InputSpec {
    /// The input for a file, in the format that its extension names. `-` is standard input.
    ///
    /// # Errors
    /// If the extension names a format that cannot be read.
    pub fn for_path(path: PathBuf) -> Result<Self, RunError> {
        refuse_extensions(&path, &["csv", "tsv", "xlsx", "parquet"])?;
        Ok(Self::Jsonl { path })
    }

    /// Whether this is standard input.
    pub fn is_standard(&self) -> bool {
        self.file().is_none()
    }

    pub(super) fn standard() -> Self {
        Self::Jsonl { path: STANDARD_STREAM.into() }
    }

    pub(super) fn file(&self) -> Option<&Path> {
        let Self::Jsonl { path } = self;
        file(path)
    }

    pub(super) fn name(&self) -> String {
        self.file().map_or_else(|| "standard input".into(), |path| path.display().to_string())
    }
}

impl OutputSpec {
    /// The output for a file, in the format that its extension names. `-` is standard output.
    ///
    /// # Errors
    /// If the extension names a format that cannot be written.
    pub fn for_path(path: PathBuf) -> Result<Self, RunError> {
        refuse_extensions(&path, &["csv", "tsv", "xlsx", "parquet", "gz", "zst", "zip"])?;
        Ok(Self::Jsonl { path })
    }

    /// Whether this is standard output.
    pub fn is_standard(&self) -> bool {
        self.file().is_none()
    }

    pub(super) fn standard() -> Self {
        Self::Jsonl { path: STANDARD_STREAM.into() }
    }

    pub(super) fn file(&self) -> Option<&Path> {
        let Self::Jsonl { path } = self;
        file(path)
    }

    pub(super) fn name(&self) -> String {
        self.file().map_or_else(|| "standard output".into(), |path| path.display().to_string())
    }
}

const STANDARD_STREAM: &str = "-";

/// The file that `path` names, unless it names a standard stream.
pub(super) fn file(path: &Path) -> Option<&Path> {
    (path != Path::new(STANDARD_STREAM)).then_some(path)
}

fn refuse_extensions(path: &Path, others: &[&str]) -> Result<(), RunError> {
    let extension = path.extension().unwrap_or_default();
    match others.iter().find(|other| extension.eq_ignore_ascii_case(other)) {
        Some(other) => Err(RunError::Refused(format!(
            "{}: the format follows the extension, and .{other} is not supported; \
             use JSON Lines (.jsonl), with one object a line",
            path.display()
        ))),
        None => Ok(()),
    }
}
