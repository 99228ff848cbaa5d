//! The `remote` and `pool` stages, at which a served document waits for workers.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::file::Length;
use crate::{Editor, Outcome, Stage, StageError, Value};

type Parameters = IndexMap<String, Value<'static>>;

/// Whether a stage of this kind waits for workers.
pub(crate) fn is_station(kind: &str) -> bool {
    matches!(kind, "remote" | "pool")
}

/// Waits for one answer from the worker that the stage's `id` names. Any parameters may be given,
/// and are kept for that worker.
///
/// Its `timeout` is the length of a lease, by default 60 s, and its `retry` is 2 by default. Only
/// `weirline serve` has workers: `weirline run` refuses the file before it reads any input.
///
/// ```yaml
/// stages:
///   - id: enrich
///     remote: { language: sv }
/// ```
#[derive(Deserialize, JsonSchema)]
pub(super) struct Remote(#[expect(dead_code, reason = "the worker's")] Parameters);

impl Stage for Remote {
    fn run(&self, _: &mut Editor<'_>) -> Result<Outcome, StageError> {
        Err("a `remote` stage needs its worker; replace it with a local stage".into())
    }
}

/// Offers the document to workers of any name, each once and one at a time, until one marks it
/// processed. Each worker's query decides when it is its turn, as in Hydra.
///
/// `timeout` and `retry` are as for `remote`.
///
/// ```yaml
/// stages:
///   - pool:
///       workers:
///         enrich: { language: sv }
///       leases: { enrich: 5m }
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "the server reads them from the file, with their secrets")]
pub(super) struct Pool {
    /// The parameters of the workers that ask for some, by name. Default: none.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Parameters>", skip_serializing)]
    workers: IndexMap<String, Parameters>,
    /// The length of a worker's leases, by name. Default: the stage's `timeout`.
    #[serde(default)]
    leases: IndexMap<String, Length>,
}

impl Stage for Pool {
    fn run(&self, _: &mut Editor<'_>) -> Result<Outcome, StageError> {
        Err("a `pool` needs its workers; replace it with local stages".into())
    }
}
