//! The selectors of jsoup, as CSS and a test in a script for what CSS cannot say.

use std::fmt::Write;
use std::mem::take;

use super::parameters::{Problem, Translated};
use super::pattern;
use super::script::string;
use crate::stages::script::selector as compile;

const MAX_DEPTH: usize = 16;

/// An expression for the elements of `page` that `jsoup` selects.
pub(super) fn select(jsoup: &str) -> Translated<String> {
    let refuse =
        |why| Problem::Remote(format!("the selector `{jsoup}` cannot be translated: {why}"));
    translate(jsoup, 0).and_then(|selectors| expression(&selectors, "page")).map_err(refuse)
}

type Read<T> = Result<T, String>;

enum Part {
    Css(String),
    /// Of the element `it`.
    Test(String),
}

/// A selector up to an element that has tests. The next step goes on from there, as `:scope`.
#[derive(Default)]
struct Step {
    css: String,
    tests: Vec<String>,
}

fn as_css(selectors: &[Vec<Step>]) -> Option<String> {
    let plain = selectors.iter().map(|steps| steps.first().filter(|step| step.tests.is_empty()));
    let plain: Option<Vec<_>> = plain.map(|step| Some(step?.css.as_str())).collect();
    Some(plain?.join(", "))
}

/// An expression for the elements inside `root` that any of the selectors finds.
fn expression(selectors: &[Vec<Step>], root: &str) -> Read<String> {
    if let Some(css) = as_css(selectors) {
        return compile(&css).map(|_| format!("{root}.select({})", string(&css)));
    }
    let mut each = Vec::new();
    for steps in selectors {
        let mut found = String::new();
        for Step { css, tests } in steps {
            compile(css)?;
            let comma = if found.is_empty() { "" } else { ", " };
            found = format!("{root}.select({}{comma}{found})", string(css));
            if !tests.is_empty() {
                let _ = write!(found, ".filter(|it| {})", tests.join(" && "));
            }
        }
        each.push(found);
    }
    Ok(match &each[..] {
        [only] => only.clone(),
        _ => format!(r#"{root}.select(":scope", {})"#, each.join(" + ")),
    })
}

/// The steps of each selector in a list.
fn translate(jsoup: &str, depth: usize) -> Read<Vec<Vec<Step>>> {
    if depth > MAX_DEPTH {
        return Err("it is nested too deeply".into());
    }
    let (mut selectors, mut steps, mut step) = (Vec::new(), Vec::new(), Step::default());
    let mut rest = jsoup.trim();
    while !rest.is_empty() {
        let after = rest.trim_start_matches(|it: char| it.is_whitespace() || ",>+~".contains(it));
        let combinator = &rest[..rest.len() - after.len()];
        rest = after;
        if combinator.trim() == "," {
            steps.push(take(&mut step));
            selectors.push(take(&mut steps));
        } else if !combinator.is_empty() {
            if !step.tests.is_empty() {
                steps.push(take(&mut step));
                step.css.push_str(":scope");
            }
            step.css.push_str(combinator);
        }
        match part(&mut rest, depth)? {
            Part::Css(part) => step.css.push_str(&part),
            Part::Test(test) => {
                if step.css.is_empty() || step.css.ends_with([' ', '>', '+', '~']) {
                    step.css.push('*');
                }
                step.tests.push(test);
            }
        }
    }
    steps.push(step);
    selectors.push(steps);
    Ok(selectors)
}

fn part(rest: &mut &str, depth: usize) -> Read<Part> {
    let mut characters = rest.chars();
    let first = characters.next().unwrap_or_default();
    let tag = *rest;
    *rest = characters.as_str();
    Ok(match first {
        '*' => Part::Css("*".into()),
        '#' => match word(rest)? {
            id if id.starts_with(char::is_alphabetic) => Part::Css(format!("#{id}")),
            id => Part::Css(format!("[id='{id}']")),
        },
        '.' => Part::Css(format!("[class~='{}' i]", word(rest)?)),
        '[' => attribute(balanced(rest, '[', ']')?)?,
        ':' => {
            let name = word(rest)?;
            *rest = rest.strip_prefix('(').ok_or(format!("Hydra's jsoup has no `:{name}`"))?;
            pseudo_class(name, balanced(rest, '(', ')')?, depth)?
        }
        _ => {
            *rest = tag;
            Part::Css(word(rest)?.to_lowercase().replace('|', r"\:"))
        }
    })
}

fn word<'a>(rest: &mut &'a str) -> Read<&'a str> {
    let after = rest.trim_start_matches(|it: char| it.is_alphanumeric() || "_-|".contains(it));
    let word = std::mem::replace(rest, after);
    Some(&word[..word.len() - after.len()])
        .filter(|it| !it.is_empty())
        .ok_or("a name is missing".into())
}

/// What lies before the bracket that closes the one just read.
fn balanced<'a>(rest: &mut &'a str, open: char, close: char) -> Read<&'a str> {
    let (text, mut depth, mut is_escaped) = (*rest, 1, false);
    for (at, next) in text.char_indices() {
        depth += i32::from(!is_escaped && next == open) - i32::from(!is_escaped && next == close);
        is_escaped = !is_escaped && next == '\\';
        if depth == 0 {
            *rest = &text[at + 1..];
            return Ok(&text[..at]);
        }
    }
    Err(format!("a `{close}` is missing"))
}

fn regex(java: &str) -> Read<String> {
    let pattern = pattern::search(java, "");
    pattern.map(|it| string(&it.text)).map_err(|(Problem::Remote(why) | Problem::Refused(why))| why)
}

fn attribute(inside: &str) -> Read<Part> {
    let css_name = |name: &str| name.trim().to_lowercase().replace(':', r"\:").replace('.', r"\.");
    let Some((name, value)) = inside.split_once('=') else {
        return Ok(match inside.trim().strip_prefix('^') {
            Some(prefix) => Part::Test(format!(
                "it.attributes.keys().some(|name| name.starts_with({}))",
                string(&prefix.to_lowercase())
            )),
            None => Part::Css(format!("[{}]", css_name(inside))),
        });
    };
    let bare = name.trim_end_matches(['!', '^', '$', '*', '~']);
    let (operator, key) = (&name[bare.len()..], string(&bare.trim().to_lowercase()));
    if operator == "~" {
        let (value, regex) = (format!("it.attributes[{key}]"), regex(value)?);
        return Ok(Part::Test(format!("{value} != () && {value}.regex_matches({regex})")));
    }
    // Quotes are what their author meant, although Hydra then matches nothing.
    let value = value.trim();
    let unquoted = ['"', '\''].iter().find_map(|&it| value.strip_prefix(it)?.strip_suffix(it));
    let value = unquoted.unwrap_or(value);
    // CSS only ignores the case of ASCII letters.
    if value.chars().any(|it| !it.is_ascii() && (it.is_lowercase() || it.is_uppercase())) {
        let own = format!("(it.attributes[{key}] ?? \"\").to_lower()");
        let value = string(&value.to_lowercase());
        return Ok(Part::Test(match operator {
            "^" => format!("{own}.starts_with({value})"),
            "$" => format!("{own}.ends_with({value})"),
            "*" => format!("{own}.contains({value})"),
            "!" => format!("{own} != {value}"),
            _ => format!("{own} == {value}"),
        }));
    }
    let (name, value) = (css_name(bare), value.replace('\\', r"\\").replace('\'', r"\'"));
    Ok(Part::Css(match operator {
        "!" => format!(":not([{name}='{value}' i])"),
        _ => format!("[{name}{operator}='{value}' i]"),
    }))
}

fn pseudo_class(name: &str, argument: &str, depth: usize) -> Read<Part> {
    let index =
        || argument.trim().parse::<u32>().map(u64::from).map_err(|_| "an index is no number");
    let text = if name.ends_with("Own") { "it.own_text" } else { "it.text" };
    Ok(match name {
        "eq" => Part::Css(format!(":nth-child({})", index()? + 1)),
        "lt" => Part::Css(format!(":nth-child(-n+{})", index()?)),
        "gt" => Part::Css(format!(":nth-child(n+{})", index()? + 2)),
        "contains" | "containsOwn" => {
            let words = argument.replace(r"\(", "(").replace(r"\)", ")").to_lowercase();
            Part::Test(format!("{text}.to_lower().contains({})", string(&words)))
        }
        "matches" | "matchesOwn" => {
            Part::Test(format!("{text}.regex_matches({})", regex(argument)?))
        }
        "not" | "has" => {
            let inner = translate(argument, depth + 1)?;
            match (as_css(&inner), &inner[..]) {
                (Some(css), _) => Part::Css(format!(":{name}({css})")),
                _ if name == "has" => Part::Test(format!("{} != []", expression(&inner, "it")?)),
                (_, [steps]) if steps.len() == 1 && steps[0].css == "*" => {
                    Part::Test(format!("!({})", steps[0].tests.join(" && ")))
                }
                _ => return Err("`:not` holds both a test of text and another".into()),
            }
        }
        _ => return Err(format!("Hydra's jsoup has no `:{name}`")),
    })
}
