//! `remove` and `keep`, whose paths reach through lists.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::json::{items, members};
use crate::parameters::NamePattern;
use crate::path::Keys;
use crate::{Editor, FieldPath, OneOrMany, Outcome, ParameterError, Stage, StageError, Value};

/// Removes fields. A path reaches through lists, into each of their objects.
///
/// ```yaml
/// stages:
///   - remove: { fields: [internal, authors.email], pattern: 'tmp_.*' }
/// ```
/// ```jsonl
/// {"internal":1,"tmp_a":2,"authors":[{"name":"A","email":"a@example.org"},{"name":"B"}]}
/// ```
/// ```jsonl
/// {"authors":[{"name":"A"},{"name":"B"}]}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Remove {
    /// A list of fields; by default, none. Those that are missing are passed over.
    fields: Option<Vec<FieldPath>>,
    /// One or more patterns for the whole name of a top-level field; by default, none.
    pattern: Option<OneOrMany<NamePattern>>,
    /// For each nested path, the fields around it, each with the rest of the path.
    #[serde(skip)]
    around: Vec<Vec<(FieldPath, Tree)>>,
}

impl Stage for Remove {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        if self.fields.is_none() && self.pattern.is_none() {
            return Err(ParameterError::new(
                "fields",
                "nothing to remove; add `fields` or `pattern`",
            ));
        }
        for path in self.fields.iter().flatten() {
            let tails = std::iter::successors(path.keys().rest(), |keys| keys.rest());
            let trees = tails.map(|keys| {
                let mut tree = Tree::default();
                tree.insert(Some(keys));
                tree
            });
            self.around.push(path.parents().zip(trees).collect());
        }
        Ok(())
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        for (path, around) in self.fields.iter().flatten().zip(&self.around) {
            document.next_field();
            document.remove(path);
            for (parent, tree) in around {
                let Some(value) = document.get(parent) else { break };
                if value.is_list() {
                    tree.apply(document, parent, &value, Mode::Remove)?;
                    break;
                }
            }
        }
        if let Some(patterns) = &self.pattern {
            for field in document.fields() {
                if NamePattern::any_matches(patterns, &field) {
                    document.remove(&field);
                }
            }
        }
        Ok(Outcome::Done)
    }
}

/// Removes every field but the given ones, so name the id too. A path reaches through lists, into
/// each of their objects.
///
/// ```yaml
/// stages:
///   - keep: { fields: [id, authors.name], pattern: 'title_.*' }
/// ```
/// ```jsonl
/// {"id":7,"title_en":"Weirs","internal":1,"authors":[{"name":"A","email":"a@example.org"}]}
/// ```
/// ```jsonl
/// {"id":7,"title_en":"Weirs","authors":[{"name":"A"}]}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Keep {
    /// A list of fields; by default, none.
    #[serde(default)]
    fields: Vec<FieldPath>,
    /// One or more patterns for the whole name of a top-level field; by default, none.
    pattern: Option<OneOrMany<NamePattern>>,
    #[serde(skip)]
    tree: Tree,
}

impl Stage for Keep {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        if self.fields.is_empty() && self.pattern.is_none() {
            return Err(ParameterError::new(
                "fields",
                "nothing to keep; add `fields` or `pattern`",
            ));
        }
        self.fields.iter().for_each(|path| self.tree.insert(Some(path.keys())));
        Ok(())
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let patterns = self.pattern.as_deref().unwrap_or_default();
        for field in document.fields() {
            let tree = self.tree.inside.get(field.keys().first.text.as_bytes());
            if tree.is_some_and(|tree| tree.is_end) || NamePattern::any_matches(patterns, &field) {
                continue;
            }
            document.next_field();
            match tree.and_then(|tree| Some((tree, document.get(&field)?))) {
                Some((tree, value)) if has_parts(value.json()) => {
                    tree.apply(document, &field, &value, Mode::Keep)?;
                }
                _ => document.remove(&field),
            }
        }
        Ok(Outcome::Done)
    }
}

/// Paths, joined where they start alike.
#[derive(Default)]
struct Tree {
    is_end: bool,
    inside: BTreeMap<Vec<u8>, Tree>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Remove,
    Keep,
}

impl Tree {
    fn insert(&mut self, keys: Option<Keys<'_>>) {
        match keys {
            Some(keys) => {
                self.inside.entry(keys.first.text.into()).or_default().insert(keys.rest())
            }
            None => self.is_end = true,
        }
    }

    fn apply(
        &self,
        document: &mut Editor<'_>,
        field: &FieldPath,
        value: &Value<'_>,
        mode: Mode,
    ) -> Result<(), StageError> {
        let mut json = String::with_capacity(value.json().len());
        match self.prune(value.json(), mode, &mut json) {
            true => document.set(field, Value::owned(json)),
            false => Ok(()),
        }
    }

    /// Appends what is left of a list or an object, and tells whether anything went.
    fn prune(&self, json: &str, mode: Mode, out: &mut String) -> bool {
        let (start, mut dropped) = (out.len() + 1, false);
        out.push_str(&json[..1]);
        let mut entry = |key: &str, value: &str, tree: Option<&Self>| {
            let is_named = tree.is_some_and(|tree| tree.is_end);
            let further = tree.filter(|_| !is_named && has_parts(value));
            if further.is_none() && is_named == (mode == Mode::Remove) {
                dropped = true;
                return;
            }
            out.push_str(if out.len() > start { "," } else { "" });
            out.push_str(key);
            match further {
                Some(tree) => dropped |= tree.prune(value, mode, out),
                None => out.push_str(value),
            }
        };
        if json.starts_with('[') {
            items(json).for_each(|item| entry("", item, Some(self)));
        }
        for member in members(json) {
            let tree = self.inside.get(&*member.key(json));
            entry(&json[member.start..member.value_start], member.value(json), tree);
        }
        out.push_str(&json[json.len() - 1..]);
        dropped
    }
}

fn has_parts(json: &str) -> bool {
    json.starts_with(['{', '['])
}
