//! The stages that come with Weirline.

mod chunk;
mod date;
#[cfg(feature = "http")]
mod fetch;
mod fields;
mod hash;
#[cfg(feature = "html")]
mod html;
mod regex;
mod split;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Editor, Outcome, Registry, Stage, StageError};

pub(crate) fn register(registry: Registry) -> Registry {
    #[cfg(feature = "http")]
    let registry = registry.with_async::<fetch::Fetch>("fetch");
    #[cfg(feature = "html")]
    let registry = registry.with::<html::Html>("html");
    registry
        .with::<chunk::Chunk>("chunk")
        .with::<fields::Copy>("copy")
        .with::<date::Date>("date")
        .with::<Discard>("discard")
        .with::<hash::Hash>("hash")
        .with::<regex::Regex>("regex")
        .with::<fields::Remove>("remove")
        .with::<fields::Set>("set")
        .with::<split::Split>("split")
}

/// Drops the document on purpose. Give it a `when`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Discard {}

impl Stage for Discard {
    fn run(&self, _: &mut Editor<'_>) -> Result<Outcome, StageError> {
        Ok(Outcome::Discard)
    }
}
