//! Keeps passwords out of the pipeline file.

use super::json::Json;
use crate::file::quoting::literally;

const SECRET_WORDS: [&str; 9] = [
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "secret",
    "token",
    "apikey",
    "authorization",
    "credentials",
];

/// Puts a variable, named after `place`, where `value` holds a secret. `taken` has the names so
/// far, each with the place that it stands for.
pub(super) fn hide(value: &mut Json, place: &str, taken: &mut Vec<(String, String)>) {
    let letters = place.replace(|it: char| !it.is_ascii_alphabetic(), "").to_lowercase();
    let is_secret = SECRET_WORDS.iter().any(|word| letters.ends_with(word))
        || ["secretkey", "accesskey", "privatekey"].iter().any(|word| letters.ends_with(word));
    match value {
        Json::Text(text) if text.is_empty() => {}
        Json::Text(_) | Json::Number(_) if is_secret => {
            *value = Json::Variables(variable(place, taken))
        }
        Json::Text(text) => {
            let (mut hidden, mut from) = (String::new(), 0);
            while let Some((start, end)) = password_in_url(text, from) {
                hidden += &literally(&text[from..start]);
                hidden += &variable(&format!("{place} password"), taken);
                from = end;
            }
            if from > 0 {
                *value = Json::Variables(hidden + &literally(&text[from..]));
            }
        }
        Json::List(items) => items.iter_mut().for_each(|item| hide(item, place, taken)),
        Json::Object(entries) => {
            entries.iter_mut().for_each(|(key, it)| hide(it, &format!("{place}.{key}"), taken));
        }
        _ => {}
    }
}

/// Says what to do about a variable that `hide` has taken.
pub(super) fn note((name, place): &(String, String), is_for_worker: bool) -> String {
    let share = format!(", and let workers have it with `weirline serve --share-env {name}`");
    let share = if is_for_worker { &share } else { "" };
    format!("A secret is left out: set {name} to `{place}`{share}.")
}

/// Where the next `://user:password@` has its password.
fn password_in_url(text: &str, from: usize) -> Option<(usize, usize)> {
    text[from..].match_indices("://").find_map(|(at, mark)| {
        let start = from + at + mark.len();
        let authority = text[start..].split(|it: char| it == '/' || it.is_whitespace()).next()?;
        let user = &authority[..authority.rfind('@')?];
        Some((start + user.find(':')? + 1, start + user.len()))
    })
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
