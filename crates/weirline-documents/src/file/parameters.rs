//! A worker's parameters, which come as JSON and are read just as those of a pipeline file.

use serde::de::DeserializeOwned;

use super::error::Place;
use super::node::{Content, Node};
use super::{Mistake, Secrets};
use crate::json::{items, members, scan_value, unquote};
use crate::registry::prepared;
use crate::{ParameterError, Query};

const MAX_QUERY_BYTES: usize = 64 << 10;

/// What Hydra keeps beside a stage's own parameters.
const HYDRA_KEYS: [&str; 4] = ["stageClass", "query", "numberOfThreads", "processingTimeout"];

/// Why a worker's parameters do not fit its stage.
#[derive(Debug, thiserror::Error)]
#[error("`{path}`: {message}")]
#[non_exhaustive]
pub struct WrongParameter {
    /// Where the mistake is, such as `parameters.limits.en[2]`.
    pub path: String,
    /// What is wrong, and what to try. It may quote the value.
    pub message: String,
}

/// Reads `json` as the parameters of a stage, and runs its `prepare`.
///
/// Hydra's own keys, such as `stageClass`, are passed over unless `S` has them.
///
/// # Errors
/// At the first unknown key or wrong type, or if `prepare` refuses.
pub fn read_parameters<S: DeserializeOwned>(
    json: &str,
    prepare: fn(&mut S) -> Result<(), ParameterError>,
) -> Result<S, WrongParameter> {
    let whole = || "parameters".to_owned();
    let json = scan_value(json, 1)
        .map_err(|error| WrongParameter { path: whole(), message: error.to_string() })?;
    let mut paths = Vec::new();
    let mut root = tree(json, whole(), &mut paths);
    loop {
        let Mistake { message, place } = match prepared(&root, prepare) {
            Ok(stage) => return Ok(stage),
            Err(mistake) => mistake,
        };
        if let Content::Mapping(entries) = &mut root.content {
            let is_hydras = |key: &Node| HYDRA_KEYS.contains(&key.text());
            let blamed = |key: &Node| Some(key.place) == place && is_hydras(key);
            if let Some(at) = entries.iter().position(|(key, _)| blamed(key)) {
                entries.remove(at);
                continue;
            }
            // A struct with no fields at all is written as nothing.
            if entries.iter().all(|(key, _)| is_hydras(key))
                && root.read::<S>().is_err()
                && let Ok(stage) = prepared(&tree("null", whole(), &mut paths), prepare)
            {
                return Ok(stage);
            }
        }
        let path = place.and_then(|place| paths.get(place.line)).cloned();
        return Err(WrongParameter { path: path.unwrap_or_else(whole), message });
    }
}

impl Query {
    /// Reads a query from JSON, just as from a pipeline file.
    ///
    /// # Errors
    /// At its first mistake.
    pub fn from_json(json: &str) -> Result<Self, WrongParameter> {
        let wrong = |path: Option<&String>, message| WrongParameter {
            path: path.map_or("query", |it| it).into(),
            message,
        };
        if json.len() > MAX_QUERY_BYTES {
            return Err(wrong(None, "a query may hold 64 KiB; make it shorter".into()));
        }
        let json = scan_value(json, crate::MAX_DEPTH - 64).map_err(|error| {
            let deep = format!("deeper than {} levels", crate::MAX_DEPTH);
            wrong(None, error.to_string().replace(&deep, "deeper than 64 levels"))
        })?;
        let mut paths = Vec::new();
        let read = tree(json, "query".into(), &mut paths).read();
        read.map_err(|Mistake { message, place }| {
            wrong(place.and_then(|it| paths.get(it.line)), message)
        })
    }
}

/// JSON has no lines to point at, so a node's line is the position of its path in `paths`.
fn tree(json: &str, path: String, paths: &mut Vec<String>) -> Node {
    let place = Place { line: paths.len(), column: 1 };
    paths.push(path.clone());
    let content = match json.as_bytes().first() {
        Some(b'{') => Content::Mapping(Vec::from_iter(members(json).map(|member| {
            let key = member.quoted_key(json);
            // Cut, since every value below repeats it.
            let path = format!("{path}.{:.60}", unquote(key));
            (tree(key, path.clone(), paths), tree(member.value(json), path, paths))
        }))),
        Some(b'[') => Content::List(Vec::from_iter(
            items(json).enumerate().map(|(at, item)| tree(item, format!("{path}[{at}]"), paths)),
        )),
        Some(b'"') => Content::Scalar { text: unquote(json).into_owned(), bare: false },
        _ => Content::Scalar { text: json.to_owned(), bare: true },
    };
    Node { place, content, secrets: Secrets::default() }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;

    use super::*;
    use crate::Value;

    #[derive(Debug, Default, Deserialize)]
    #[serde(default)]
    struct Own {
        limits: BTreeMap<String, Vec<u32>>,
        query: String,
        exact: Option<Value<'static>>,
    }

    fn read<S: DeserializeOwned>(json: &str) -> Result<S, String> {
        read_parameters(json, |_| Ok(())).map_err(|wrong| wrong.to_string())
    }

    #[test]
    fn values_keep_their_spelling_and_hydras_keys_are_passed_over() {
        let exact = r#"[123456789012345678901234567890,1.50,"${x}"]"#;
        let json = format!(r#"{{"stageClass":"a.B","query":"own","exact":{exact}}}"#);
        let own: Own = read(&json).unwrap();
        assert_eq!((own.exact.unwrap().json(), &*own.query), (exact, "own"));

        #[derive(Deserialize)]
        struct Nothing;
        assert!(read::<Nothing>(r#"{"numberOfThreads":2}"#).is_ok());
        assert!(read::<Nothing>(r#"{"other":2}"#).is_err());
    }

    #[test]
    fn a_mistake_has_its_path() {
        assert_eq!(
            read::<Own>(r#"{"limits":{"en":[1,"2"]}}"#).unwrap_err(),
            "`parameters.limits.en[1]`: expected a whole number from 0, found the text `2`"
        );
        assert_eq!(
            read::<Own>(r#"{"limit":{}}"#).unwrap_err(),
            "`parameters.limit`: unknown key `limit`; did you mean `limits`?"
        );
    }
}
