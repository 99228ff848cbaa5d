//! JSON to a script's values and back, keeping the spelling of all that the script leaves alone.

use std::any::TypeId;
use std::cell::RefCell;

use compact_str::CompactString;
use indexmap::{IndexMap, IndexSet};
use rhai::{Array, Dynamic, Engine, Map};

use super::Fallible;
use super::engine::check_size;
use crate::json::{items, members, quote, unquote};
use crate::{Document, MAX_DEPTH};

/// An integer beyond 64 bits. It has no arithmetic, which would have to round it.
#[derive(Clone, PartialEq)]
struct BigInteger(String);

/// What a script's value cannot hold of its JSON. The value's tag is its position here, from 1.
#[derive(PartialEq, Eq, Hash)]
enum Origin {
    Spelling(CompactString),
    Order(Vec<CompactString>),
}

#[derive(Default)]
struct Origins {
    all: IndexSet<Origin, hashbrown::DefaultHashBuilder>,
    /// Bytes of the texts from which `parse_json` has added any.
    parsed: usize,
}

thread_local! {
    /// Those of the script that runs on this thread.
    static ORIGINS: RefCell<Origins> = RefCell::default();
}

/// Comes after each script.
pub(super) fn forget() {
    ORIGINS.take();
}

pub(super) fn read(json: &str) -> Fallible<Dynamic> {
    ORIGINS.with_borrow_mut(|origins| origins.read_at(json, 0, &mut 0))
}

/// `value` as JSON: the very text of `old` if it still says the same.
pub(super) fn write(value: &Dynamic, old: Option<&str>) -> Result<String, String> {
    let mut json = String::new();
    match old.filter(|old| is_same(value, old, 0)) {
        Some(old) => json.push_str(old),
        None => ORIGINS.with_borrow(|origins| origins.write_at(value, 1, &mut json))?,
    }
    Ok(json)
}

impl Origins {
    fn read_at(&mut self, json: &str, depth: usize, count: &mut usize) -> Fallible<Dynamic> {
        check_size(0, *count)?;
        *count += 1;
        if depth > MAX_DEPTH {
            return Err(too_deep().into());
        }
        let (mut value, origin): (Dynamic, _) = match json.as_bytes().first() {
            Some(b'"') => return Ok(unquote(json).as_ref().into()),
            Some(b't' | b'f') => return Ok((json == "true").into()),
            Some(b'[') => {
                let list = items(json).map(|item| self.read_at(item, depth + 1, count));
                return Ok(list.collect::<Fallible<Array>>()?.into());
            }
            Some(b'{') => {
                let (mut map, mut order) = (Map::new(), Vec::new());
                for member in members(json) {
                    let key = unquote(member.quoted_key(json));
                    let value = self.read_at(member.value(json), depth + 1, count)?;
                    map.insert(key.as_ref().into(), value);
                    order.push(key.into());
                }
                (map.into(), Origin::Order(order))
            }
            Some(b'n') => (Dynamic::UNIT, Origin::Spelling(json.into())),
            _ if is_integer(json) => {
                let big = |_| Dynamic::from(BigInteger(json.into()));
                return Ok(json.parse().map_or_else(big, Dynamic::from_int));
            }
            _ => (json.parse().unwrap_or(f64::NAN).into(), Origin::Spelling(json.into())),
        };
        value.set_tag((self.all.insert_full(origin).0 + 1).try_into().unwrap_or(0));
        Ok(value)
    }

    fn write_at(&self, value: &Dynamic, depth: usize, json: &mut String) -> Result<(), String> {
        let position = usize::try_from(value.tag()).ok().and_then(|tag| tag.checked_sub(1));
        let origin = position.and_then(|position| self.all.get_index(position));
        if depth >= MAX_DEPTH && (value.is_array() || value.is_map()) {
            return Err(too_deep());
        }
        if let Ok(text) = value.as_immutable_string_ref() {
            json.push_str(&quote(&text));
        } else if let Ok(list) = value.as_array_ref() {
            json.push('[');
            for (index, item) in list.iter().enumerate() {
                json.push_str(if index > 0 { "," } else { "" });
                self.write_at(item, depth + 1, json)?;
            }
            json.push(']');
        } else if let Ok(map) = value.as_map_ref() {
            let order = if let Some(Origin::Order(keys)) = origin { &keys[..] } else { &[] };
            let known = order.iter().filter_map(|key| map.get_key_value(key.as_str()));
            json.push('{');
            let entries: IndexMap<_, _> = known.chain(map.iter()).collect();
            for (index, (key, item)) in entries.into_iter().enumerate() {
                json.extend([if index > 0 { "," } else { "" }, &quote(key), ":"]);
                self.write_at(item, depth + 1, json)?;
            }
            json.push('}');
        } else if let Ok(number) = value.as_float() {
            match (origin, serde_json::Number::from_f64(number)) {
                (Some(Origin::Spelling(text)), _) if text.parse() == Ok(number) => *json += text,
                (_, Some(number)) => *json += &number.to_string(),
                (_, None) => return Err(format!("JSON has no number {number}")),
            }
        } else if value.is_int() || value.is_bool() {
            *json += &value.to_string();
        } else if value.is_unit() {
            *json += "null";
        } else if value.is_char() {
            *json += &quote(&value.to_string());
        } else if let Some(big) = value.read_lock::<BigInteger>() {
            *json += &big.0;
        } else {
            return Err("only text, numbers, booleans, lists and maps are JSON".into());
        }
        Ok(())
    }
}

fn too_deep() -> String {
    format!("the value is nested deeper than {MAX_DEPTH} levels")
}

fn is_integer(number: &str) -> bool {
    !number.contains(['.', 'e', 'E'])
}

/// Whether reading `json` gives `value`.
fn is_same(value: &Dynamic, json: &str, depth: usize) -> bool {
    match json.as_bytes().first() {
        _ if depth > MAX_DEPTH => false,
        Some(b'"') => value.as_immutable_string_ref().is_ok_and(|it| it.as_str() == unquote(json)),
        Some(b't' | b'f') => value.as_bool() == Ok(json == "true"),
        Some(b'n') => value.is_unit(),
        Some(b'[') => value.as_array_ref().is_ok_and(|list| {
            list.len() == items(json).count()
                && list.iter().zip(items(json)).all(|(own, item)| is_same(own, item, depth + 1))
        }),
        Some(b'{') => value.as_map_ref().is_ok_and(|map| {
            let entries = members(json).map(|it| (unquote(it.quoted_key(json)), it.value(json)));
            let entries: IndexMap<_, _> = entries.collect();
            map.len() == entries.len()
                && entries.iter().all(|(key, item)| {
                    map.get(key.as_ref()).is_some_and(|own| is_same(own, item, depth + 1))
                })
        }),
        _ if is_integer(json) => match json.parse() {
            Ok(number) => value.as_int() == Ok(number),
            Err(_) => value.read_lock::<BigInteger>().is_some_and(|big| big.0 == json),
        },
        _ => value.as_float().is_ok_and(|number| json.parse() == Ok(number)),
    }
}

/// Rhai's own reads JSON as an expression, and only an object.
fn parse_json(text: &str) -> Fallible<Dynamic> {
    let refuse = |why: &dyn std::fmt::Display| format!("not valid JSON: {why}");
    let raw: &serde_json::value::RawValue = serde_json::from_str(text).map_err(|it| refuse(&it))?;
    // The scanner is stricter about depth and surrogates.
    Document::parse(format!("{{\"\":{}}}", raw.get().replace(['\n', '\r'], " ")).as_bytes())
        .map_err(|error| refuse(&error))?;
    ORIGINS.with_borrow_mut(|origins| {
        let known = origins.all.len();
        let value = origins.read_at(raw.get(), 0, &mut 0)?;
        origins.parsed += if origins.all.len() > known { text.len() } else { 0 };
        check_size(origins.parsed, origins.all.len()).map(|()| value)
    })
}

pub(super) fn register(engine: &mut Engine) {
    let to_json = |value: &Dynamic| -> Fallible<String> { Ok(write(value, None)?) };
    engine
        .register_type_with_name::<BigInteger>("big integer")
        .register_fn("to_string", |big: &mut BigInteger| big.0.clone())
        .register_fn("to_float", |big: &mut BigInteger| big.0.parse().unwrap_or(f64::NAN))
        .register_fn("==", |left: &mut BigInteger, right: BigInteger| *left == right)
        .register_fn("!=", |left: &mut BigInteger, right: BigInteger| *left != right)
        .register_fn("parse_json", parse_json)
        .register_fn("to_json", move |value: Dynamic| to_json(&value))
        // In place of Rhai's own for maps. A `Map` as the argument would have lost its tag.
        .register_raw_fn("to_json", [TypeId::of::<Map>()], move |_, given| to_json(given[0]));
}
