//! A document as it was read.

use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json::{self, Member, ParseError, scan_object};
use crate::path::Keys;

/// A JSON object, kept as the text it came as. It never changes: stages lay edits over it.
#[derive(Debug, Clone)]
pub struct Document {
    text: Box<str>,
    index: Index,
    action: Action,
}

/// What an output is to do with a document.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Store it.
    #[default]
    Add,
    /// Replace the whole stored document.
    Update,
    /// Remove the stored document.
    Delete,
}

impl Document {
    /// Validates one line of JSON Lines and notes where its fields lie.
    ///
    /// # Errors
    /// If the line is not one JSON object in UTF-8, or nests deeper than [`crate::MAX_DEPTH`].
    pub fn parse(line: &[u8]) -> Result<Self, ParseError> {
        let (text, members) = scan_object(line)?;
        Ok(Self { text: text.into(), index: Index::new(members), action: Action::Add })
    }

    /// The line exactly as it was read.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// What an output is to do with it: `Add`, unless it was given another action.
    pub fn action(&self) -> Action {
        self.action
    }

    /// The same document with another action.
    #[must_use]
    pub fn with_action(self, action: Action) -> Self {
        Self { action, ..self }
    }

    pub(crate) fn members(&self) -> &[Member] {
        &self.index.members
    }

    /// The JSON text of a field. Of duplicates, the last counts.
    #[inline]
    pub(crate) fn field(&self, keys: Keys<'_>) -> Option<&str> {
        self.index.find(&self.text, keys)
    }
}

/// Below this size, scanning an object again costs less than keeping an index of it.
const INDEXED_FROM_BYTES: usize = 200;

/// Where the members of an object lie.
#[derive(Debug, Clone)]
struct Index {
    members: Vec<Member>,
    /// For each member its own index, made when a path first leads into it.
    nested: OnceLock<Box<[OnceLock<Index>]>>,
}

impl Index {
    fn new(members: Vec<Member>) -> Self {
        Self { members, nested: OnceLock::new() }
    }

    fn find<'a>(&self, object: &'a str, keys: Keys<'_>) -> Option<&'a str> {
        let at = self.members.iter().rposition(|member| member.has_key(object, keys.first))?;
        let value = self.members[at].value(object);
        match keys.rest() {
            Some(rest) if value.len() >= INDEXED_FROM_BYTES => {
                let nested =
                    self.nested.get_or_init(|| vec![OnceLock::new(); self.members.len()].into());
                nested[at]
                    .get_or_init(|| Self::new(json::members(value).collect()))
                    .find(value, rest)
            }
            rest => descend(value, rest),
        }
    }
}

/// What the keys `rest` lead to inside `json`.
#[inline]
pub(crate) fn descend<'a>(mut json: &'a str, mut rest: Option<Keys<'_>>) -> Option<&'a str> {
    while let Some(keys) = rest {
        (json, rest) = (json::find(json, keys.first)?, keys.rest());
    }
    Some(json)
}
