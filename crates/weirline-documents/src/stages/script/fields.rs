//! `doc`: the fields of a document, as a script sees them.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use compact_str::CompactString;
use indexmap::IndexMap;
use rhai::{Array, Dynamic, Engine};

use super::Fallible;
use super::engine::check_size;
use super::values;
use crate::json::{members, unquote};
use crate::lock::lock;
use crate::{Editor, FieldPath, StageError, Value};

/// A script's values cannot borrow, so this holds a copy of the document's text. A field is only
/// parsed when it is read.
#[derive(Clone)]
pub(super) struct Fields(Arc<Mutex<State>>);

struct State {
    json: String,
    fields: IndexMap<CompactString, Field, hashbrown::DefaultHashBuilder>,
    /// Bytes of all that has been assigned and is still there.
    written: usize,
}

#[derive(Default)]
struct Field {
    original: Option<Range<usize>>,
    /// New JSON text, or `Some(None)` once it is removed.
    change: Option<Option<String>>,
    is_read: bool,
}

impl Field {
    fn json<'a>(&'a self, document: &'a str) -> Option<&'a str> {
        match &self.change {
            Some(change) => change.as_deref(),
            None => self.original.clone().map(|range| &document[range]),
        }
    }
}

impl Fields {
    pub fn of(document: &Editor<'_>) -> Self {
        let json = document.to_json();
        let fields = members(&json).map(|member| {
            let field =
                Field { original: Some(member.value_start..member.end), ..Field::default() };
            (unquote(member.quoted_key(&json)).into(), field)
        });
        let fields = fields.collect();
        Self(Arc::new(Mutex::new(State { json, fields, written: 0 })))
    }

    /// Records what the script read, and makes an edit of each field that is now different.
    pub fn apply(&self, document: &mut Editor<'_>) -> Result<(), StageError> {
        let state = self.state();
        for (key, _) in state.fields.iter().filter(|(_, field)| field.is_read) {
            document.get(&FieldPath::key(key));
        }
        for (key, field) in &state.fields {
            let original = field.original.clone().map(|range| &state.json[range]);
            match field.change.as_ref().map(Option::as_deref) {
                Some(now) if now == original => {}
                Some(Some(json)) => document.set(&FieldPath::key(key), Value::borrowed(json))?,
                Some(None) => document.remove(&FieldPath::key(key)),
                None => {}
            }
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }

    fn read<T>(&self, key: &str, with: impl FnOnce(Option<&str>) -> T) -> T {
        let State { json, fields, .. } = &mut *self.state();
        match fields.get_mut(key) {
            Some(field) => {
                field.is_read |= field.change.is_none();
                with(field.json(json))
            }
            None => {
                fields.insert(key.into(), Field { is_read: true, ..Field::default() });
                with(None)
            }
        }
    }

    fn get(&mut self, key: &str) -> Fallible<Dynamic> {
        check_size(0, self.state().fields.len())?;
        self.read(key, |json| json.map_or(Ok(Dynamic::UNIT), values::read))
    }

    fn set(&mut self, key: &str, value: Dynamic) -> Fallible<()> {
        // A null that came from the document is tagged, and stays a null.
        if value.is_unit() && value.tag() == 0 {
            // It is what a mistyped field gives, and any function that works in place.
            let state = self.state();
            let old = state.fields.get(key).and_then(|field| field.json(&state.json));
            return match old.is_some_and(|old| old != "null") {
                false => Ok(()),
                true => Err(format!(
                    "`{key}` would be replaced by nothing: the right side is a missing field, or \
                     a call such as `trim()`, `replace()` or `sort()` that works in place and \
                     needs no `=`; to remove the field, use `doc.remove`"
                )
                .into()),
            };
        }
        let json = {
            let state = self.state();
            let old = state.fields.get(key).and_then(|field| field.json(&state.json));
            values::write(&value, old).map_err(|why| format!("cannot set `{key}`: {why}"))?
        };
        self.change(key, Some(json))
    }

    fn change(&mut self, key: &str, json: Option<String>) -> Fallible<()> {
        let State { fields, written, .. } = &mut *self.state();
        let mut entry = fields.entry(key.into());
        if let indexmap::map::Entry::Occupied(known) = entry {
            // One that was looked for before it was set must not keep that earlier place.
            let is_new = known.get().original.is_none() && known.get().change.is_none();
            let at = known.index();
            if is_new {
                fields.move_index(at, fields.len() - 1);
            }
            entry = fields.entry(key.into());
        }
        *written += json.as_ref().map_or(0, String::len);
        *written -= entry.or_default().change.replace(json).flatten().map_or(0, |old| old.len());
        check_size(*written, fields.len())
    }

    fn keys(&mut self) -> Array {
        let state = self.state();
        let present = state.fields.iter().filter(|(_, field)| field.json(&state.json).is_some());
        present.map(|(key, _)| key.as_str().into()).collect()
    }

    fn null_keys(&mut self) -> Array {
        let state = self.state();
        let nulls = state.fields.iter().filter(|(_, it)| it.json(&state.json) == Some("null"));
        nulls.map(|(key, _)| key.as_str().into()).collect()
    }
}

pub(super) fn register(engine: &mut Engine) {
    engine
        .register_type_with_name::<Fields>("document")
        .register_indexer_get(Fields::get)
        .register_indexer_set(Fields::set)
        // Every value has a property `tag` in Rhai, which would hide the field.
        .register_get("tag", |doc: &mut Fields| doc.get("tag"))
        .register_fn("keys", Fields::keys)
        .register_fn("null_keys", Fields::null_keys)
        .register_fn("contains", |doc: &mut Fields, key: &str| doc.read(key, |it| it.is_some()))
        .register_fn("set_null", |doc: &mut Fields, key: &str| doc.change(key, Some("null".into())))
        .register_fn("remove", |doc: &mut Fields, key: &str| -> Fallible<Dynamic> {
            let value = doc.get(key)?;
            doc.change(key, None).map(|()| value)
        });
    // A number needs a setter of its own, to come before Rhai's.
    engine.register_set("tag", |doc: &mut Fields, value: Dynamic| doc.set("tag", value));
    engine.register_set("tag", |doc: &mut Fields, value: i64| doc.set("tag", value.into()));
}
