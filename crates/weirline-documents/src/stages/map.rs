//! The `map` stage.

use hashbrown::HashMap;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::each::{each_text, excerpt};
use crate::{Editor, FieldPath, Outcome, ParameterError, Stage, StageError, Value};

/// Looks a text up, exactly, and gives the value that belongs to it. A text that is not found
/// stays as it is, unless `default` or `required` says otherwise.
///
/// ```yaml
/// stages:
///   - map: { from: langs, values: { sv: Swedish, en: English } }
///   - map: { from: status, to: ok, values: { 200: true }, default: false }
/// ```
/// ```jsonl
/// {"langs":["sv","fi"],"status":404}
/// ```
/// ```jsonl
/// {"langs":["Swedish","fi"],"status":404,"ok":false}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Map {
    /// The field to read.
    from: FieldPath,
    /// The field to set; by default, `from`.
    to: Option<FieldPath>,
    /// Each text with its value, of any type.
    values: Option<IndexMap<String, Value<'static>>>,
    /// The value for a text that is not found; by default, that text.
    default: Option<Value<'static>>,
    /// Fail on a text that is not found; by default, `false`.
    #[serde(default)]
    required: bool,
    #[serde(skip)]
    table: HashMap<String, Value<'static>>,
}

impl Stage for Map {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        if self.required && self.default.is_some() {
            return Err(ParameterError::new("required", "give `required` or `default`, not both"));
        }
        let values = self.values.take();
        let values =
            values.ok_or(ParameterError::new("values", "nothing to look in; add `values`"));
        self.table = values?.into_iter().collect();
        Ok(())
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        each_text(document, &self.from, self.to.as_ref(), |text| match self.table.get(text) {
            None if self.required => {
                let (text, from) = (excerpt(text), &self.from);
                Err(format!("`{text}` in `{from}` is not in the map; add it, or a `default`")
                    .into())
            }
            found => Ok(found.or(self.default.as_ref()).cloned()),
        })
    }
}
