//! Regular expressions for scripts, with look-around and a bound on backtracking.

use std::cell::RefCell;
use std::rc::Rc;

use fancy_regex::{Captures, Regex, RegexBuilder};
use hashbrown::HashMap;
use rhai::{Array, Dynamic, Engine};

use super::Fallible;
use super::engine::{check_size, check_time};

const MAX_BACKTRACKS: usize = 10_000_000;
const MOST_KEPT: usize = 256;

thread_local! {
    static COMPILED: RefCell<HashMap<String, Rc<Regex>>> = RefCell::default();
}

pub(crate) fn compile(pattern: &str) -> Result<Regex, String> {
    let regex = RegexBuilder::new(pattern).backtrack_limit(MAX_BACKTRACKS).build();
    regex.map_err(|error| format!("the pattern cannot be used: {error}"))
}

fn compiled(pattern: &str) -> Fallible<Rc<Regex>> {
    COMPILED.with_borrow_mut(|known| {
        if let Some(regex) = known.get(pattern) {
            return Ok(regex.clone());
        }
        if known.len() == MOST_KEPT {
            known.clear();
        }
        let regex = Rc::new(compile(pattern)?);
        known.insert(pattern.to_owned(), regex.clone());
        Ok(regex)
    })
}

fn gave_up(error: fancy_regex::Error) -> String {
    format!("the pattern gave up on this text ({error}); simplify it, or avoid look-around")
}

/// Shows `visit` each match. An empty one right after another counts, as in most languages.
fn each(
    text: &str,
    pattern: &str,
    mut visit: impl FnMut(&Captures<'_, str>) -> Fallible<()>,
) -> Fallible<()> {
    let regex = compiled(pattern)?;
    let mut at = 0;
    while let Some(found) = regex.captures_from_pos(text, at).map_err(gave_up)? {
        check_time()?;
        visit(&found)?;
        let span = span(&found);
        at = match (span.is_empty(), text[span.end..].chars().next()) {
            (false, _) => span.end,
            (true, Some(next)) => span.end + next.len_utf8(),
            (true, None) => break,
        };
    }
    Ok(())
}

fn span(found: &Captures<'_, str>) -> std::ops::Range<usize> {
    found.get(0).map(|whole| whole.range()).unwrap_or_default()
}

fn groups(found: &Captures<'_, str>) -> Dynamic {
    found.iter().map(|group| group.map_or(Dynamic::UNIT, |it| it.as_str().into())).collect()
}

fn collect(
    text: &str,
    pattern: &str,
    mut item: impl FnMut(&Captures<'_, str>) -> Dynamic,
) -> Fallible<Array> {
    let (mut list, mut bytes) = (Array::new(), 0);
    each(text, pattern, |found| {
        bytes += found.iter().flatten().map(|group| group.range().len()).sum::<usize>();
        check_size(bytes, list.len())?;
        list.push(item(found));
        Ok(())
    })?;
    Ok(list)
}

/// The text from `kept` up to a match, after which `kept` lies behind the match.
fn before<'t>(text: &'t str, kept: &mut usize, found: &Captures<'_, str>) -> &'t str {
    let span = span(found);
    text.get(std::mem::replace(kept, span.end)..span.start).unwrap_or_default()
}

fn replace(text: &str, pattern: &str, with: &str) -> Fallible<String> {
    let (mut replaced, mut kept) = (String::new(), 0);
    each(text, pattern, |found| {
        replaced.push_str(before(text, &mut kept, found));
        found.expand(with, &mut replaced);
        check_size(replaced.len(), 0)
    })?;
    Ok(replaced + &text[kept..])
}

fn split(text: &str, pattern: &str) -> Fallible<Array> {
    let mut kept = 0;
    let mut parts = collect(text, pattern, |found| before(text, &mut kept, found).into())?;
    parts.push(text[kept..].into());
    Ok(parts)
}

pub(super) fn register(engine: &mut Engine) {
    engine
        .register_fn("regex_matches", |text: &str, pattern: &str| -> Fallible<bool> {
            Ok(compiled(pattern)?.is_match(text).map_err(gave_up)?)
        })
        .register_fn("regex_find", |text: &str, pattern: &str| -> Fallible<Dynamic> {
            let found = compiled(pattern)?.find(text).map_err(gave_up)?;
            Ok(found.map_or(Dynamic::UNIT, |found| found.as_str().into()))
        })
        .register_fn("regex_groups", |text: &str, pattern: &str| -> Fallible<Dynamic> {
            let found = compiled(pattern)?.captures(text).map_err(gave_up)?;
            Ok(found.as_ref().map_or(Dynamic::UNIT, groups))
        })
        .register_fn("regex_find_all", |text: &str, pattern: &str| {
            collect(text, pattern, |found| text[span(found)].into())
        })
        .register_fn("regex_groups_all", |text: &str, pattern: &str| collect(text, pattern, groups))
        .register_fn("regex_replace", replace)
        .register_fn("regex_split", split);
}
