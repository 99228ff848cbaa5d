//! The fields in which two documents differ.

use indexmap::IndexMap;
use serde::Serialize;

use crate::json::{members, push_canonical, unquote};
use crate::{Document, FieldPath, Value};

/// A field that two documents do not have alike.
#[derive(Debug, Clone, Serialize)]
pub struct FieldChange {
    /// The field.
    pub path: FieldPath,
    /// Its value in the first, unless it is missing there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value<'static>>,
    /// Its value in the second, unless it is missing there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value<'static>>,
}

/// The fields that differ: those of `before` in order, then the new ones.
///
/// Objects are compared field by field, and lists whole. White space, escapes and the order of keys
/// do not count. The spelling of a number does, because an output gets it.
pub fn changes(before: &Document, after: &Document) -> Vec<FieldChange> {
    let mut found = Vec::new();
    compare_objects(None, before.as_str().trim_start(), after.as_str().trim_start(), &mut found);
    found
}

fn compare_objects(at: Option<&FieldPath>, old: &str, new: &str, found: &mut Vec<FieldChange>) {
    let mut fields = IndexMap::<_, [Option<&str>; 2]>::new();
    for (side, object) in [old, new].into_iter().enumerate() {
        for member in members(object) {
            let key = unquote(member.quoted_key(object));
            fields.entry(key).or_default()[side] = Some(member.value(object));
        }
    }
    for (key, [old, new]) in fields.into_iter().filter(|(_, [old, new])| old != new) {
        let key = FieldPath::key(&key);
        let path = at.map_or_else(|| key.clone(), |at| at.join(&key));
        match (old, new) {
            (Some(old), Some(new)) if old.starts_with('{') && new.starts_with('{') => {
                compare_objects(Some(&path), old, new, found);
            }
            (Some(old), Some(new)) if canonical(old) == canonical(new) => {}
            _ => found.push(FieldChange {
                path,
                before: old.map(Value::owned),
                after: new.map(Value::owned),
            }),
        }
    }
}

fn canonical(json: &str) -> String {
    let mut text = String::new();
    push_canonical(&mut text, json);
    text
}
