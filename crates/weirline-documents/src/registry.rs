//! The kinds of stage that a pipeline file may name.

use std::collections::BTreeMap;
use std::fmt;

use schemars::{Schema, SchemaGenerator};

use crate::file::{Mistake, Node};
use crate::{Editor, Outcome, Stage, StageError, stages};

/// A stage with its parameters, whatever its type.
pub(crate) type Run = Box<dyn Fn(&mut Editor<'_>) -> Result<Outcome, StageError> + Send + Sync>;

/// The kinds of stage that a pipeline file may name.
#[derive(Clone)]
pub struct Registry {
    kinds: BTreeMap<&'static str, Kind>,
}

#[derive(Clone, Copy)]
struct Kind {
    build: fn(&Node) -> Result<Run, Mistake>,
    schema: fn(&mut SchemaGenerator) -> Schema,
}

impl Registry {
    /// The stages that come with Weirline.
    pub fn standard() -> Self {
        stages::register(Self { kinds: BTreeMap::new() })
    }

    /// Adds `S` under the name `kind`, in place of any stage of that name.
    #[must_use]
    pub fn with<S: Stage>(mut self, kind: &'static str) -> Self {
        self.kinds.insert(kind, Kind { build: build::<S>, schema: S::json_schema });
        self
    }

    /// The names of the kinds, in alphabetical order.
    pub fn kinds(&self) -> impl Iterator<Item = &'static str> {
        self.kinds.keys().copied()
    }

    /// The JSON Schema of a kind's parameters, with their doc comments.
    pub fn schema(&self, kind: &str, generator: &mut SchemaGenerator) -> Option<Schema> {
        self.kinds.get(kind).map(|kind| (kind.schema)(generator))
    }

    pub(crate) fn build(&self, kind: &str, parameters: &Node) -> Option<Result<Run, Mistake>> {
        self.kinds.get(kind).map(|kind| (kind.build)(parameters))
    }
}

fn build<S: Stage>(parameters: &Node) -> Result<Run, Mistake> {
    let mut stage: S = parameters.read()?;
    stage.prepare().map_err(|error| {
        parameters.get(error.parameter).unwrap_or(parameters).blame(error.message)
    })?;
    Ok(Box::new(move |document| stage.run(document)))
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.kinds()).finish()
    }
}
