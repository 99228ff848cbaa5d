//! The classes that read text. Each passes over other types, or prints them as Java does, where
//! our own stages would fail or read a number as text. So each becomes a script.

use super::Local;
use crate::file::quoting::escaped;
use crate::hydra::parameters::{
    Parameters, Problem, Translated, flag, list, object, pairs, remote, rule, text, texts,
};
use crate::hydra::pattern;
use crate::hydra::script::{Script, field, string, strings};

/// An expression for the strings in a field: its own, or those of its list.
pub(super) fn strings_in(name: &str) -> String {
    format!(r#"as_list({}).filter(|item| type_of(item) == "string")"#, field(name))
}

pub(super) fn regex(stage: &Parameters<'_>) -> Translated<Local> {
    let rules = stage.filled("regexConfigs", list())?;
    let joins_matches = stage.optional("concatenateMatches", flag())?.unwrap_or(true);
    let joins_elements = stage.optional("concatenateListElements", flag())?.unwrap_or(true);
    let finish = match (joins_elements, joins_matches) {
        (true, true) => r#".flatten().join("")"#,
        (true, false) => ".flatten()",
        (false, true) => r#".map(|parts| parts.join(""))"#,
        (false, false) => "",
    };
    let (mut script, mut outputs) = (Script::default(), Vec::new());
    for each in rules {
        let [from, to, java, substitute] =
            rule(each, ["inField", "outField", "regex", "substitute"])?;
        let pattern = pattern::search(java, "s")?;
        let part = substitution(substitute, pattern.groups)?;
        script.add(format!(
            "let texts = {};
            let matches = texts.map(|text| text.regex_groups_all({}));
            let found = matches.filter(|all| all != []).map(|all| all.map(|group| {part}));
            if found != [] {{ {} = found{finish}; }}",
            strings_in(from),
            string(&pattern.text),
            field(to)
        ));
        outputs.push(to);
    }
    Local::writing(outputs).with_script(&mut script)
}

/// An expression for `substitute` with each `$` and digit filled in from `group`.
fn substitution(substitute: &str, groups: usize) -> Translated<String> {
    let mut pieces = substitute.split('$');
    let mut terms = vec![string(pieces.next().unwrap_or_default())];
    for piece in pieces {
        let number = piece.chars().next().and_then(|first| first.to_digit(10));
        let Some(number) = number.filter(|number| *number as usize <= groups) else {
            return remote("a `$` in `substitute` names no group, on which Hydra hangs or fails");
        };
        terms.push(format!("group[{number}]"));
        terms.extend((piece.len() > 1).then(|| string(&piece[1..])));
    }
    Ok(terms.join(" + "))
}

pub(super) fn date(stage: &Parameters<'_>) -> Translated<Local> {
    let fields = stage.optional("dateFields", list())?.unwrap_or_default();
    let zone = stage.optional("epochTimeZone", text())?.unwrap_or("UTC");
    let fields = texts("dateFields", fields)?;
    let mut local = Local::writing(fields.iter().copied());
    if fields.is_empty() {
        return Ok(local);
    }
    if !["UTC", "GMT", "Etc/UTC", "Etc/GMT"].contains(&zone) {
        local.notes.push(format!("It writes UTC, where Hydra put a `Z` after the time in {zone}."));
    }
    local.with_script(Script::default().add(format!(
        r##"for name in {} {{
            let text = doc[name];
            if type_of(text) != "string" {{ continue; }}
            if text.regex_matches("^[0-9]+$") {{
                doc[name] = format_time(parse_int(text));
            }} else if text.regex_matches(#"^\d{{4}}-\d\d-\d\d(T[\d:.]+(Z|[+-]\d\d:?\d\d)?)?$"#) {{
                if text.regex_matches(#"T..:..:60|[+-]2[45]:"#) {{ throw "no such time: " + text; }}
                doc[name] = format_time(parse_time(text));
            }}
        }}"##,
        strings(&fields)
    )))
}

fn algorithm(stage: &Parameters<'_>) -> Translated<String> {
    let java = stage.optional("algorithm", text())?.unwrap_or("MD5").to_lowercase();
    let name = java.strip_prefix("sha-").map_or(java.clone(), |size| format!("sha{size}"));
    match name.as_str() {
        _ if java == "sha" => Ok(string("sha1")),
        "md5" | "sha1" | "sha224" | "sha256" | "sha384" | "sha512" | "sha512/224"
        | "sha512/256" => Ok(string(&name)),
        "md2" | "sha3-224" | "sha3-256" | "sha3-384" | "sha3-512" => {
            remote(format!("Weirline has no {}", name.to_uppercase()))
        }
        _ => Err(Problem::Refused(format!("unknown `algorithm` `{java}`; try MD5 or SHA-256"))),
    }
}

pub(super) fn hash(stage: &Parameters<'_>) -> Translated<Local> {
    let map = stage.filled("map", object())?;
    let (algorithm, pairs) = (algorithm(stage)?, pairs(map)?);
    let mut script = Script::default();
    for (from, to) in pairs.iter().map(|(from, to)| (field(from), field(to))) {
        script.add(format!("if {from} != () {{ {to} = java_text({from}).digest({algorithm}); }}"));
    }
    Local::writing(pairs.iter().map(|&(_, to)| to)).with_script(&mut script)
}

pub(super) fn concatenating_hash(stage: &Parameters<'_>) -> Translated<Local> {
    let fields = stage.filled("fields", list())?;
    let output = stage.filled("output", text())?;
    let algorithm = algorithm(stage)?;
    Local::writing([output]).with_script(Script::default().add(format!(
        r#"let text = "";
        for name in {} {{
            if name in doc {{ text += java_text(doc[name]); }}
        }}
        if text != "" {{ {} = text.digest({algorithm}); }}"#,
        strings(&texts("fields", fields)?),
        field(output)
    )))
}

pub(super) fn discard(stage: &Parameters<'_>) -> Translated<Local> {
    let mut script = Script::default();
    for each in stage.filled("discardConfigs", list())? {
        let [name, java] = rule(each, ["field", "regex"])?;
        script.add(format!(
            "for text in {} {{
                if text.regex_matches({}) {{ discard(); }}
            }}",
            strings_in(name),
            string(&pattern::whole(java, "s")?)
        ));
    }
    Local::default().with_script(&mut script)
}

pub(super) fn map_strings(stage: &Parameters<'_>) -> Translated<Local> {
    let input = stage.required("inField", text())?;
    let output = stage.required("outField", text())?;
    let pairs = pairs(stage.filled("map", object())?)?;
    let (mut script, from, to) = (Script::default(), field(input), field(output));
    script.add(format!(
        r#"if type_of({from}) == "string" {{
            {to} = mapped({from});
        }} else if type_of({from}) == "array" {{
            {to} = {from}.filter(|item| type_of(item) == "string").map(|item| mapped(item));
        }}
        fn mapped(text) {{
            switch text {{"#
    ));
    for (key, value) in pairs {
        script.add(format!("{} => {},", escaped(key), escaped(value)));
    }
    Local::writing([output]).with_script(script.add("_ => text,\n}\n}"))
}
