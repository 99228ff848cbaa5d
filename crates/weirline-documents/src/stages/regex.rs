//! The `regex` stage.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::stage::convert_text;
use crate::{Editor, FieldPath, Outcome, Pattern, Stage, StageError, Value};

/// Extracts a part of a field's text. Where the pattern does not match, nothing changes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Regex {
    /// The field to read.
    from: FieldPath,
    /// The field to set; by default, `from`.
    to: Option<FieldPath>,
    /// The first group that takes part in the first match is the result; with no groups, the match.
    pattern: Pattern,
}

impl Stage for Regex {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        convert_text(document, &self.from, self.to.as_ref(), |text| {
            Ok(self.pattern.extract(text).map(Value::text))
        })
    }
}
