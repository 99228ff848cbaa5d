//! The `remote` stage.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Editor, Outcome, Stage, StageError, Value};

/// Stands for a worker outside Weirline, named by the stage's `id`. Any parameters may be given,
/// and are kept for that worker.
///
/// `weirline check` accepts it. `weirline run` has no workers, and refuses the file before it reads
/// any input.
///
/// ```yaml
/// stages:
///   - id: enrich
///     remote: { stageClass: org.example.Enrich, language: sv }
/// ```
#[derive(Deserialize, JsonSchema)]
pub(super) struct Remote(
    #[expect(dead_code, reason = "the worker's")] IndexMap<String, Value<'static>>,
);

impl Stage for Remote {
    fn run(&self, _: &mut Editor<'_>) -> Result<Outcome, StageError> {
        Err("a `remote` stage needs its worker; replace it with a local stage".into())
    }
}
