//! The kinds of stage that a pipeline file may name.

use std::collections::BTreeMap;
use std::fmt;
use std::pin::Pin;

use schemars::{Schema, SchemaGenerator};

use crate::file::{Mistake, Node};
use crate::{AsyncStage, Editor, Needs, Outcome, ParameterError, Stage, StageError, stages};

/// A stage with its parameters, whatever its type.
pub(crate) enum Run {
    Blocking(Box<dyn Fn(&mut Editor<'_>) -> Ended + Send + Sync>),
    Async(Box<dyn AnyAsyncStage>),
}

type Ended = Result<Outcome, StageError>;
type Built = Result<(Run, Needs), Mistake>;

pub(crate) trait AnyAsyncStage: Send + Sync {
    fn run<'a>(
        &'a self,
        document: &'a mut Editor<'_>,
    ) -> Pin<Box<dyn Future<Output = Ended> + Send + 'a>>;
}

impl<S: AsyncStage> AnyAsyncStage for S {
    fn run<'a>(
        &'a self,
        document: &'a mut Editor<'_>,
    ) -> Pin<Box<dyn Future<Output = Ended> + Send + 'a>> {
        Box::pin(AsyncStage::run(self, document))
    }
}

/// The kinds of stage that a pipeline file may name.
#[derive(Clone)]
pub struct Registry {
    kinds: BTreeMap<&'static str, Kind>,
}

#[derive(Clone, Copy)]
struct Kind {
    build: fn(&Node) -> Built,
    schema: fn(&mut SchemaGenerator) -> Schema,
    /// It comes with Weirline, so `check` knows what it does to fields.
    is_standard: bool,
}

impl Registry {
    /// The stages that come with Weirline.
    pub fn standard() -> Self {
        let mut registry = stages::register(Self { kinds: BTreeMap::new() });
        registry.kinds.values_mut().for_each(|kind| kind.is_standard = true);
        registry
    }

    pub(crate) fn is_standard(&self, kind: &str) -> bool {
        self.kinds.get(kind).is_some_and(|kind| kind.is_standard)
    }

    /// Adds `S` under the name `kind`, in place of any stage of that name.
    #[must_use]
    pub fn with<S: Stage>(mut self, kind: &'static str) -> Self {
        self.kinds
            .insert(kind, Kind { build: build::<S>, schema: S::json_schema, is_standard: false });
        self
    }

    /// Like [`with`](Self::with), for a stage that waits.
    #[must_use]
    pub fn with_async<S: AsyncStage>(mut self, kind: &'static str) -> Self {
        self.kinds.insert(
            kind,
            Kind { build: build_async::<S>, schema: S::json_schema, is_standard: false },
        );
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

    pub(crate) fn build(&self, kind: &str, parameters: &Node) -> Option<Built> {
        self.kinds.get(kind).map(|kind| (kind.build)(parameters))
    }
}

fn build<S: Stage>(parameters: &Node) -> Built {
    let stage = prepared(parameters, S::prepare)?;
    let needs = stage.needs();
    Ok((Run::Blocking(Box::new(move |document| stage.run(document))), needs))
}

fn build_async<S: AsyncStage>(parameters: &Node) -> Built {
    let stage = prepared(parameters, S::prepare)?;
    let needs = stage.needs();
    Ok((Run::Async(Box::new(stage)), needs))
}

pub(crate) fn prepared<S: serde::de::DeserializeOwned>(
    parameters: &Node,
    prepare: fn(&mut S) -> Result<(), ParameterError>,
) -> Result<S, Mistake> {
    let mut stage: S = parameters.read()?;
    prepare(&mut stage).map_err(|error| {
        parameters
            .get(error.parameter)
            .unwrap_or(parameters)
            .blame_within(error.message, error.within)
    })?;
    Ok(stage)
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.kinds()).finish()
    }
}
