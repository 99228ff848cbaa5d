//! Stages that move whole values about.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Editor, FieldPath, Outcome, Stage, StageError, Value};

/// Sets fields to fixed values.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Set {
    /// Each field with its value, which replaces any that it has.
    fields: IndexMap<FieldPath, Value<'static>>,
}

impl Stage for Set {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        for (path, value) in &self.fields {
            document.set(path, value.clone())?;
        }
        Ok(Outcome::Done)
    }
}

/// Copies the value of a field, whatever its type, to another.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Copy {
    /// The field to read.
    from: FieldPath,
    /// The field to set.
    to: FieldPath,
}

impl Stage for Copy {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let Some(value) = document.get(&self.from) else { return Ok(Outcome::Missing) };
        document.set(&self.to, value)?;
        Ok(Outcome::Done)
    }
}

/// Removes fields.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Remove {
    /// The fields. Those that are missing are passed over.
    fields: Vec<FieldPath>,
}

impl Stage for Remove {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        self.fields.iter().for_each(|path| document.remove(path));
        Ok(Outcome::Done)
    }
}
