//! A document as it was read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json::{Key, Member, ParseError, scan_object};

/// A JSON object, kept as the text it came as. It never changes: stages lay edits over it.
#[derive(Debug, Clone)]
pub struct Document {
    text: Box<str>,
    members: Vec<Member>,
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
        Ok(Self { text: text.into(), members, action: Action::Add })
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
        &self.members
    }

    /// The JSON text of a top-level field. Of duplicates, the last counts.
    #[inline]
    pub(crate) fn field(&self, key: Key<'_>) -> Option<&str> {
        let found = self.members.iter().rfind(|member| member.has_key(&self.text, key));
        found.map(|member| member.value(&self.text))
    }
}
