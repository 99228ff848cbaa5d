//! A document without objects, since Solr takes one for a partial update or a nested document.

use indexmap::IndexMap;

use crate::Value;
use crate::delivery::Item;
use crate::json::{items, members, quote, unquote};

/// Each dotted name repeats the keys above it, so a small document could swell without end.
const MOST_NAME_BYTES: usize = 128 << 20;

#[derive(Default)]
struct Fields<'a> {
    by_name: IndexMap<String, Field<'a>>,
    name_bytes: usize,
}

#[derive(Default)]
struct Field<'a> {
    values: Vec<&'a str>,
    is_list: bool,
}

/// The item's body with dotted names for what was nested, and its id in `unique_key`.
pub(super) fn document(item: &Item, unique_key: &str) -> Result<String, String> {
    let (id, mut fields) = (quote(&item.id), Fields::default());
    let body = str::from_utf8(&item.body).map_err(|error| error.to_string())?;
    fields.add(None, body.trim(), false)?;
    if fields.by_name.contains_key("_version_") {
        return Err("Solr takes a field `_version_` for a condition; rename or remove it".into());
    }
    let key = fields.by_name.entry(unique_key.into()).or_default();
    let is_id = |own: &&str| Value::borrowed(own).as_text().is_some_and(|it| it == item.id);
    if key.is_list || !key.values.iter().all(|own| is_id(own) || *own == "\"\"") {
        return Err(format!(
            "its field `{unique_key}` is not its id, which Solr must get there; rename that field, \
             or make `id_field` and `unique_key` agree"
        ));
    }
    key.values = vec![&id];

    let mut json = String::with_capacity(body.len() + 32);
    for (name, Field { values, is_list }) in &fields.by_name {
        let (open, close) = if *is_list || values.len() > 1 { ("[", "]") } else { ("", "") };
        let before = if json.is_empty() { "{" } else { "," };
        json.extend([before, &quote(name), ":", open, &values.join(","), close]);
    }
    Ok(json + "}")
}

impl<'a> Fields<'a> {
    fn add(&mut self, name: Option<&str>, json: &'a str, is_list: bool) -> Result<(), String> {
        self.name_bytes += name.map_or(0, str::len);
        if self.name_bytes > MOST_NAME_BYTES {
            return Err("its dotted field names would take over 128 MiB; remove fields".into());
        }
        match json.as_bytes().first() {
            Some(b'{') => members(json).try_for_each(|member| {
                let key = unquote(member.quoted_key(json));
                let dotted = name.map(|name| format!("{name}.{key}"));
                self.add(Some(dotted.as_deref().unwrap_or(&key)), member.value(json), is_list)
            }),
            Some(b'[') => items(json).try_for_each(|item| self.add(name, item, true)),
            Some(b'n') => Ok(()),
            _ => {
                let field = self.by_name.entry(name.unwrap_or_default().into()).or_default();
                field.values.push(json);
                field.is_list |= is_list;
                Ok(())
            }
        }
    }
}
