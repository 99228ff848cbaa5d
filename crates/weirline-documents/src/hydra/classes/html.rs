//! The classes that select from HTML.

use super::Local;
use super::text::strings_in;
use crate::hydra::json::Json;
use crate::hydra::parameters::{Parameters, Translated, flag, list, remote, rule, text};
use crate::hydra::script::{Script, field, string};
use crate::hydra::selector::select;

pub(super) fn selector(stage: &Parameters<'_>, takes_attribute: bool) -> Translated<Local> {
    let input = stage.filled("htmlField", text())?;
    let rules = stage.filled("jSoupConfigs", list())?;
    let takes_markup = !takes_attribute && stage.optional("returnHTML", flag())? == Some(true);

    let (mut script, mut outputs) = (Script::default(), Vec::new());
    script.add(format!(
        "let pages = {};\npages = pages.map(|html| parse_html(html));",
        strings_in(input)
    ));
    for each in rules {
        let [selector, output] = rule(each, ["selector", "fieldname"])?;
        let value = if takes_attribute {
            attribute(rule(each, ["attribute"])?[0])?
        } else if takes_markup {
            r##"it.html.regex_replace(#"\r?\n[ \t-\r]*"#, "")"##.to_owned()
        } else {
            "it.text".to_owned()
        };
        let base = match value.starts_with("java_link") {
            true => "\nlet base = java_base(page);",
            false => "",
        };
        let (elements, to) = (select(selector)?, field(output));
        let is_single = match each.as_object().and_then(|rule| rule.get("singlevalue")) {
            Some(Json::Text(flag)) => flag.eq_ignore_ascii_case("true"),
            other => other == Some(&Json::Bool(true)),
        };
        script.add(if is_single {
            format!(
                r#"for page in pages {{{base}
                    for it in {elements} {{
                        let value = {value};
                        if value !in [(), ""] {{ {to} = value; }}
                        break;
                    }}
                }}"#
            )
        } else {
            format!(
                "{{
                    let found = [];
                    for page in pages {{{base}
                        let elements = {elements};
                        found += elements.map(|it| {value}).filter(|value| value != ());
                    }}
                    if found != [] {{ {to} = found; }}
                }}"
            )
        });
        outputs.push(output);
    }
    Local::writing(outputs).with_script(&mut script)
}

fn attribute(name: &str) -> Translated<String> {
    let name = name.to_lowercase();
    match name.strip_prefix("abs:") {
        Some(name) => Ok(format!("java_link(base, it.attributes[{}])", string(name))),
        None if name.is_empty() => remote("a rule's `attribute` is empty"),
        None => Ok(format!("it.attributes[{}]", string(&name))),
    }
}
