//! The stages that come with Weirline.

#[cfg(feature = "attach")]
mod attach;
mod chunk;
mod convert;
mod date;
mod each;
#[cfg(feature = "extract")]
pub(crate) mod extract;
#[cfg(feature = "http")]
mod fetch;
mod fields;
mod hash;
#[cfg(feature = "html")]
mod html;
mod lists;
mod map;
mod regex;
mod remote;
#[cfg(feature = "script")]
pub(crate) mod script;
mod select;
mod split;
mod text;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Editor, Outcome, Registry, Stage, StageError};

pub(crate) use self::remote::is_station;

pub(crate) fn register(registry: Registry) -> Registry {
    #[cfg(feature = "script")]
    let registry = registry.with::<script::Script>("script");
    #[cfg(feature = "http")]
    let registry = registry.with_async::<fetch::Fetch>("fetch");
    #[cfg(feature = "attach")]
    let registry = registry.with::<attach::Attach>("attach");
    #[cfg(feature = "extract")]
    let registry = registry.with::<extract::Extract>("extract");
    #[cfg(feature = "html")]
    let registry = registry.with::<html::Html>("html");
    registry
        .with::<chunk::Chunk>("chunk")
        .with::<fields::Copy>("copy")
        .with::<convert::Convert>("convert")
        .with::<lists::Join>("join")
        .with::<select::Keep>("keep")
        .with::<text::Lowercase>("lowercase")
        .with::<map::Map>("map")
        .with::<lists::Merge>("merge")
        .with::<convert::ParseJson>("parse_json")
        .with::<fields::Rename>("rename")
        .with::<text::SplitText>("split_text")
        .with::<text::Trim>("trim")
        .with::<text::Uppercase>("uppercase")
        .with::<date::Date>("date")
        .with::<Discard>("discard")
        .with::<hash::Hash>("hash")
        .with::<regex::Regex>("regex")
        .with::<remote::Pool>("pool")
        .with::<remote::Remote>("remote")
        .with::<select::Remove>("remove")
        .with::<fields::Set>("set")
        .with::<split::Split>("split")
}

/// Drops the document on purpose. Give it a `when`.
///
/// ```yaml
/// stages:
///   - discard: {}
///     when: { matches: { title: '(?i)^draft' } }
/// ```
/// ```jsonl
/// {"title":"Draft: weirs"}
/// {"title":"Locks"}
/// ```
/// ```jsonl
/// {"title":"Locks"}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Discard {}

impl Stage for Discard {
    fn run(&self, _: &mut Editor<'_>) -> Result<Outcome, StageError> {
        Ok(Outcome::Discard)
    }
}
