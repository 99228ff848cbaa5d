//! The classes that move whole values about.

use super::Local;
use crate::hydra::json::{Json, Object};
use crate::hydra::parameters::{
    Parameters, Problem, Translated, flag, list, object, pairs, text, texts,
};
use crate::hydra::pattern;
use crate::hydra::query::path;
use crate::hydra::script::{Script, field, string, strings, value};

const POLICIES: [&str; 4] = ["OVERWRITE", "SKIP", "THROW", "ADD"];

pub(super) fn set_static(stage: &Parameters<'_>) -> Translated<Local> {
    let values = stage.required("fieldValueMap", object())?;
    let policy = stage.get("overwritePolicy").map_or(Some("ADD"), |given| {
        let is_meant = |&(name, number): &(&str, i32)| {
            given.as_text() == Some(name) || given.as_integer() == Some(number)
        };
        POLICIES.into_iter().zip(0..).find(is_meant).map(|(name, _)| name)
    });
    let wrong = "`overwritePolicy` must be OVERWRITE, SKIP, THROW or ADD, or 0 to 3";
    let policy = policy.ok_or(Problem::Refused(wrong.into()))?;
    let mut local = Local::writing(values.keys().map(String::as_str));

    // `set` would read `{{` as a template, and a path cannot be empty.
    if policy == "OVERWRITE" && !values.iter().any(|(name, it)| name.is_empty() || has_braces(it)) {
        let paths = values.iter().map(|(name, value)| (path(name), value.clone()));
        let (nulls, others): (Object, Object) = paths.partition(|(_, it)| *it == Json::Null);
        if !others.is_empty() {
            local = local.with("set", Json::object([("fields", Json::Object(others))]));
        }
        return Ok(removing(local, nulls.into_keys().collect()));
    }
    let mut script = Script::default();
    for (name, given) in values {
        let (field, value) = (field(name), value(given));
        let is_empty = format!(r#"{field} in [(), "", []]"#);
        let taken = string(&format!("`{name}` already has a value"));
        let set = match given {
            Json::Null => format!("doc.remove({});", string(name)),
            _ => format!("{field} = {value};"),
        };
        script.add(match policy {
            "OVERWRITE" => set,
            "SKIP" => format!("if {is_empty} {{ {set} }}"),
            "THROW" => format!("if {is_empty} {{ {set} }} else {{ throw {taken}; }}"),
            _ => format!(
                "if {is_empty} {{ {set} }} else {{ {field} = as_list({field}) + [{value}]; }}"
            ),
        });
    }
    if values.is_empty() { Ok(local) } else { local.with_script(&mut script) }
}

fn has_braces(value: &Json) -> bool {
    match value {
        Json::Text(text) => text.contains("{{"),
        Json::List(items) => items.iter().any(has_braces),
        Json::Object(entries) => entries.values().any(has_braces),
        _ => false,
    }
}

fn removing(local: Local, paths: Vec<String>) -> Local {
    let paths = Vec::from_iter(paths.into_iter().map(Json::Text));
    match paths.is_empty() {
        true => local,
        false => local.with("remove", Json::object([("fields", Json::List(paths))])),
    }
}

pub(super) fn copy(stage: &Parameters<'_>) -> Translated<Local> {
    let pairs = pairs(stage.filled("map", object())?)?;
    let local = Local::writing(pairs.iter().map(|&(_, to)| to));
    if pairs.iter().any(|(from, to)| from.is_empty() || to.is_empty()) {
        let mut script = Script::default();
        for (from, to) in pairs {
            script.add(format!("{0} = {1} ?? {0};", field(to), field(from)));
        }
        return local.with_script(&mut script);
    }
    Ok(pairs.into_iter().filter(|(from, to)| from != to).fold(local, |local, (from, to)| {
        let ends = [("from", Json::Text(path(from))), ("to", Json::Text(path(to)))];
        local.with("copy", Json::object(ends))
    }))
}

pub(super) fn prioritized_copy(stage: &Parameters<'_>) -> Translated<Local> {
    let output = stage.required("outputField", text())?;
    let inputs = stage.required("inputFields", list())?;
    let default = stage.optional("defaultValue", text())?;
    let overwrites = stage.optional("overWrite", flag())?.unwrap_or(false);
    let condition = stage.optional("conditionField", text())?.map(field);
    let wanted = stage.optional("conditionValue", text())?.map_or("()".into(), string);

    let (mut script, to) = (Script::default(), field(output));
    if !overwrites {
        script.add(format!(r#"if {to} !in [(), ""] {{ return; }}"#));
    }
    if let Some(condition) = &condition {
        script.add(format!(
            r#"if type_of({condition}) in ["()", "string"] && {condition} in [(), {wanted}] {{"#
        ));
    }
    script.add(format!(
        r#"for name in {} {{
            if doc[name] !in [(), ""] {{ {to} = doc[name]; return; }}
        }}"#,
        strings(&texts("inputFields", inputs)?)
    ));
    if condition.is_some() {
        script.add("}");
    }
    if let Some(default) = default {
        script.add(format!("{to} = {};", string(default)));
    }
    Local::writing([output]).with_script(&mut script)
}

pub(super) fn merge_fields(stage: &Parameters<'_>) -> Translated<Local> {
    let output = stage.required("outputField", text())?;
    let patterns = stage.required("fromFields", list())?;
    let separator = string(stage.optional("separator", text())?.unwrap_or(" "));
    let is_set = |name| stage.optional(name, flag()).map(|flag| flag.unwrap_or(false));
    let (clears, lists) = (is_set("clearOutputField")?, is_set("createList")?);
    let adds = is_set("additionIfNumbers")?;

    let (mut script, to) = (Script::default(), field(output));
    let patterns = texts("fromFields", patterns)?;
    if let Some(names) =
        patterns.iter().map(|it| pattern::as_literal(it)).collect::<Option<Vec<_>>>()
    {
        let names = names.iter().map(String::as_str).filter(|name| *name != output);
        let names = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(names));
        script.add(format!("let names = {};", strings(&names)));
    } else {
        script.add(format!(
            "let left = doc.keys().filter(|name| name != {});\nleft.sort();\nlet names = [];",
            string(output)
        ));
        for java in patterns {
            let pattern = string(&pattern::whole(java, "")?);
            script.add(format!("names += left.drain(|name| name.regex_matches({pattern}));"));
        }
    }
    script.add("let items = [];\nfor name in names { items += as_list(doc[name]); }");
    if clears {
        script.add(format!("doc.remove({});", string(output)));
    }
    if lists {
        script.add(format!("if items != [] {{ {to} = as_list({to}) + items; }}"));
        return Local::writing([output]).with_script(&mut script);
    }
    script.add(format!(
        "items.retain(|item| item != ());\nif {to} != () {{ items.insert(0, {to}); }}"
    ));
    if adds {
        script.add(
            r#"let count = 0;
            let sum = 0;
            while count < items.len() && type_of(items[count]) in ["i64", "f64"] {
                sum += java_number(items[count]);
                count += 1;
            }
            if count > 1 {
                if count < items.len() && type_of(sum) == "f64" { sum = java_double(sum); }
                items.splice(0, count, [sum]);
            }"#,
        );
    }
    script.add(format!(
        "if items.len() == 1 {{ {to} = items[0]; }}
        if items.len() > 1 {{ {to} = items.map(|item| java_text(item)).join({separator}); }}"
    ));
    Local::writing([output]).with_script(&mut script)
}

pub(super) fn merge_lists(stage: &Parameters<'_>) -> Translated<Local> {
    let inputs = stage.required("inFields", list())?;
    let output = stage.required("outField", text())?;
    let separator = string(stage.required("separator", text())?);
    let inputs = Vec::from_iter(texts("inFields", inputs)?.into_iter().map(field));
    if inputs.is_empty() {
        return Ok(Local::default());
    }
    Local::writing([output]).with_script(Script::default().add(format!(
        r#"let lists = [{}];
        for list in lists {{
            if type_of(list) != "array" || list.len() != lists[0].len() {{ return; }}
        }}
        let merged = lists.shift().map(|item| "" + item);
        for list in lists {{ merged = merged.zip(list, |left, right| left + {separator} + right); }}
        {} = merged;"#,
        inputs.join(", "),
        field(output)
    )))
}

pub(super) fn remove(stage: &Parameters<'_>) -> Translated<Local> {
    let (mut names, mut script, mut has_patterns) = (Vec::new(), Script::default(), false);
    script.add("for name in doc.keys() {");
    for java in texts("removeFields", stage.required("removeFields", list())?)? {
        if let Some(name) = pattern::as_literal(java).filter(|name| !name.is_empty()) {
            names.push(name);
        } else {
            let pattern = string(&pattern::whole(java, "")?);
            script.add(format!("if name.regex_matches({pattern}) {{ doc.remove(name); }}"));
            has_patterns = true;
        }
    }
    let local =
        Local { writes_any: has_patterns, ..Local::writing(names.iter().map(String::as_str)) };
    let local = removing(local, names.iter().map(|name| path(name)).collect());
    if has_patterns { local.with_script(script.add("}")) } else { Ok(local) }
}
