//! Keeps passwords out of the pipeline file.

use super::json::Json;
use crate::file::quoting::literally;
use crate::file::{is_secret_name, logins_in};

/// Puts a variable, named after `place`, where `value` holds a secret. `taken` has the names so
/// far, each with the place that it stands for.
pub(super) fn hide(value: &mut Json, place: &str, taken: &mut Vec<(String, String)>) {
    hide_within(value, place, false, taken);
}

fn hide_within(value: &mut Json, place: &str, is_secret: bool, taken: &mut Vec<(String, String)>) {
    match value {
        Json::Text(text) if text.is_empty() => {}
        Json::Text(_) | Json::Number(_) if is_secret => {
            *value = Json::Variables(variable(place, taken))
        }
        Json::Text(text) => {
            let (mut hidden, mut from) = (String::new(), 0);
            for login in logins_in(text) {
                if is_pattern(place, &text[login.clone()]) {
                    continue;
                }
                hidden += &literally(&text[from..login.start]);
                hidden += &variable(&format!("{place} password"), taken);
                from = login.end;
            }
            if from > 0 {
                *value = Json::Variables(hidden + &literally(&text[from..]));
            }
        }
        Json::List(items) => {
            items.iter_mut().for_each(|it| hide_within(it, place, is_secret, taken))
        }
        Json::Object(entries) => {
            for (key, it) in entries {
                let is_secret = is_secret || is_secret_name(&key.replace(' ', "_"));
                hide_within(it, &format!("{place}.{key}"), is_secret, taken);
            }
        }
        _ => {}
    }
}

/// `://([^:]+):([^@]+)@` looks for a login, and is none.
fn is_pattern(place: &str, login: &str) -> bool {
    let key = place.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    ["regex", "pattern", "source"].iter().any(|word| key.contains(word))
        && ["]+", "]*", ".+", ".*", r"\w+", r"\S+"].iter().any(|repeat| login.contains(repeat))
}

/// Says what to do about a variable that `hide` has taken.
pub(super) fn note((name, place): &(String, String), is_for_worker: bool) -> String {
    let share = format!(", and let workers have it with `weirline serve --share-env {name}`");
    let share = if is_for_worker { &share } else { "" };
    format!("A secret is left out: set {name} to `{place}`{share}.")
}

fn variable(place: &str, taken: &mut Vec<(String, String)>) -> String {
    let base = place.replace(|it: char| !it.is_ascii_alphanumeric(), "_").to_uppercase();
    let mut name = base.clone();
    if taken.iter().any(|(own, _)| *own == name) {
        name = format!("{base}_{}", taken.len() + 1);
    }
    taken.push((name.clone(), place.to_owned()));
    format!("${{{name}}}")
}
