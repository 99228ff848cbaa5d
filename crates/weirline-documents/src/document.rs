//! A document as it was read.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use hashbrown::{DefaultHashBuilder, HashTable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json::{self, Key, Member, ParseError, scan_object};
use crate::lineage::Journal;
use crate::past::Past;
use crate::path::Keys;
use crate::{Attachment, FieldPath, Parent};

/// A JSON object, kept as the text it came as. It never changes: stages lay edits over it.
#[derive(Debug, Clone)]
pub struct Document {
    text: Box<str>,
    index: Index,
    action: Action,
    /// Boxed, because most documents have none and each is moved several times.
    ties: Option<Box<Ties>>,
}

#[derive(Debug, Clone, Default)]
struct Ties {
    attachments: Vec<Attachment>,
    deadline: Option<Instant>,
    parent: Option<Parent>,
    journal: Option<Arc<Journal>>,
    id_at_split: Option<Arc<OnceLock<String>>>,
    past: Option<Box<Past>>,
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
        Ok(Self { text: text.into(), index: Index::new(members), action: Action::Add, ties: None })
    }

    /// From a reader that wrote `text` itself, and so knows that it is valid and where fields lie.
    pub(crate) fn assembled(text: &str, members: Vec<Member>) -> Self {
        debug_assert!(scan_object(text.as_bytes()).is_ok_and(|(_, found)| found == members));
        Self { text: text.into(), index: Index::new(members), action: Action::Add, ties: None }
    }

    /// The line exactly as it was read.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn into_text(self) -> String {
        self.text.into()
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

    /// The same document with one more attached file.
    #[must_use]
    pub fn with_attachment(mut self, attachment: Attachment) -> Self {
        self.ties.get_or_insert_default().attachments.push(attachment);
        self
    }

    /// The same document with the end of its stage's timeout, for a stage outside a pipeline.
    #[must_use]
    pub fn with_deadline(mut self, deadline: Instant) -> Self {
        self.ties.get_or_insert_default().deadline = Some(deadline);
        self
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.ties.as_ref()?.deadline
    }

    /// The files that it came with.
    pub fn attachments(&self) -> &[Attachment] {
        self.ties.as_ref().map_or(&[], |ties| &ties.attachments)
    }

    /// Where it came from, if a stage made it of another document.
    pub fn parent(&self) -> Option<&Parent> {
        self.ties.as_ref()?.parent.as_ref()
    }

    /// Whether a stage made it of another document, on this leg or an earlier one.
    pub(crate) fn is_child(&self) -> bool {
        self.parent().is_some() || self.past().is_some_and(|past| past.is_child)
    }

    #[inline]
    pub(crate) fn past(&self) -> Option<&Past> {
        self.ties.as_ref()?.past.as_deref()
    }

    pub(crate) fn with_past(mut self, past: Past) -> Self {
        self.ties.get_or_insert_default().past = Some(Box::new(past));
        self
    }

    pub(crate) fn born_of(self, parent: Parent, attachments: Vec<Attachment>) -> Self {
        Self {
            ties: Some(Box::new(Ties { attachments, parent: Some(parent), ..Ties::default() })),
            ..self
        }
    }

    /// The same document, which fills `slot` with the id that it has when it is split.
    pub(crate) fn telling_id_at_split(mut self, slot: Arc<OnceLock<String>>) -> Self {
        self.ties.get_or_insert_default().id_at_split = Some(slot);
        self
    }

    pub(crate) fn tell_id_at_split(&self, id: &str) {
        if let Some(slot) = self.ties.as_ref().and_then(|ties| ties.id_at_split.as_ref()) {
            slot.get_or_init(|| id.to_owned());
        }
    }

    /// Where the stages write down what they do, if its lineage is wanted.
    #[inline(always)]
    pub(crate) fn journal(&self) -> Option<&Journal> {
        self.ties.as_ref()?.journal.as_deref()
    }

    pub(crate) fn set_journal(&mut self, journal: Arc<Journal>) {
        self.ties.get_or_insert_default().journal = Some(journal);
    }

    pub(crate) fn members(&self) -> &[Member] {
        &self.index.members
    }

    /// The JSON text of a field. Of duplicates, the last counts.
    pub(crate) fn field(&self, path: &FieldPath) -> Option<&str> {
        self.index.find(&self.text, path.keys())
    }
}

/// Below this size, scanning an object again costs less than keeping an index of it.
const INDEXED_FROM_BYTES: usize = 200;

/// Objects with more members than this get a table of their keys, if they are searched often.
const MOST_SCANNED_MEMBERS: usize = 32;
/// Making that table costs about as much as so many scans.
const SCANS_PER_TABLE: u8 = 24;

/// Where the members of an object lie.
#[derive(Debug)]
struct Index {
    members: Vec<Member>,
    scans: AtomicU8,
    /// Boxed, because most documents need none and each is moved several times.
    aids: OnceLock<Box<Aids>>,
}

#[derive(Debug, Default)]
struct Aids {
    table: OnceLock<Table>,
    /// For each member its own index, made when a path first leads into it.
    nested: OnceLock<Box<[OnceLock<Index>]>>,
}

/// The position of the last member with each key.
#[derive(Debug)]
struct Table {
    hasher: DefaultHashBuilder,
    positions: HashTable<usize>,
}

impl Table {
    fn new(object: &str, members: &[Member]) -> Self {
        let hasher = DefaultHashBuilder::default();
        let mut positions = HashTable::with_capacity(members.len());
        let key = |&at: &usize| members[at].key(object);
        let hash = |at: &usize| hasher.hash_one(&*key(at));
        for at in 0..members.len() {
            positions.entry(hash(&at), |other| key(other) == key(&at), hash).insert(at);
        }
        Self { hasher, positions }
    }
}

impl Clone for Index {
    fn clone(&self) -> Self {
        Self::new(self.members.clone())
    }
}

impl Index {
    fn new(members: Vec<Member>) -> Self {
        Self { members, scans: AtomicU8::new(0), aids: OnceLock::new() }
    }

    fn aids(&self) -> &Aids {
        self.aids.get_or_init(Box::default)
    }

    #[inline(always)]
    fn position(&self, object: &str, key: Key<'_>) -> Option<usize> {
        if self.members.len() > MOST_SCANNED_MEMBERS {
            match self.scans.load(Ordering::Relaxed) {
                SCANS_PER_TABLE => return self.look_up(object, key),
                scans => self.scans.store(scans + 1, Ordering::Relaxed),
            }
        }
        let mut rest = &self.members[..];
        loop {
            let at = rest.iter().rposition(|member| member.tag == key.tag)?;
            if rest[at].has_key(object, key) {
                return Some(at);
            }
            rest = &rest[..at];
        }
    }

    #[inline(never)]
    fn look_up(&self, object: &str, key: Key<'_>) -> Option<usize> {
        let table = self.aids().table.get_or_init(|| Table::new(object, &self.members));
        let hash = table.hasher.hash_one(key.text.as_bytes());
        table.positions.find(hash, |&at| self.members[at].has_key(object, key)).copied()
    }

    #[inline(always)]
    fn find<'a>(&self, object: &'a str, keys: Keys<'_>) -> Option<&'a str> {
        let at = self.position(object, keys.first)?;
        let value = self.members[at].value(object);
        match keys.rest() {
            None => Some(value),
            Some(rest) => self.find_inside(at, value, rest),
        }
    }

    #[inline(never)]
    fn find_inside<'a>(&self, at: usize, value: &'a str, keys: Keys<'_>) -> Option<&'a str> {
        if value.len() < INDEXED_FROM_BYTES {
            return descend(value, Some(keys));
        }
        let none_yet = || vec![OnceLock::new(); self.members.len()].into();
        let index = &self.aids().nested.get_or_init(none_yet)[at];
        index.get_or_init(|| Self::new(json::members(value).collect())).find(value, keys)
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
