//! The format of a recorded case.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub struct Case {
    pub name: String,
    pub pipeline: Script,
    pub runs: Vec<Run>,
    pub expected: Value,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    pub types: HashMap<String, Kind>,
    pub initializer: Initializer,
    #[serde(default)]
    pub indexers: Vec<Indexer>,
    pub steps: Vec<Step>,
    #[serde(default)]
    pub sinks: Vec<Sink>,
    #[serde(default)]
    pub handlers: Vec<Plain>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum Kind {
    X,
    Y,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Initializer {
    pub script: Vec<Act>,
    pub handler: Option<Handler<Vec<String>>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    Ok,
    Throw,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handler<T> {
    Rethrow,
    Replace,
    Recover(T),
}

/// A handler that recovers with nothing.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Plain {
    Rethrow,
    Replace,
    Recover,
}

impl From<Plain> for Handler<()> {
    fn from(plain: Plain) -> Self {
        match plain {
            Plain::Rethrow => Self::Rethrow,
            Plain::Replace => Self::Replace,
            Plain::Recover => Self::Recover(()),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Indexer {
    One(String),
    Many(Vec<String>),
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub id: String,
    pub watch: Type,
    pub only: Option<Kind>,
    #[serde(default)]
    pub pinned: bool,
    pub script: HashMap<String, Vec<Emit>>,
    #[serde(default)]
    pub wrappers: Vec<String>,
    #[serde(default)]
    pub handlers: Vec<Handler<Emit>>,
    pub evaluator: Option<Evaluator>,
}

#[derive(Clone, Copy, Deserialize)]
pub enum Type {
    A,
    B,
    C,
    Interruption,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Emit {
    Throw,
    One((Type, i64)),
    Many(Vec<(Type, i64)>),
    Optional(Option<(Type, i64)>),
    Interrupt(i64),
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evaluator {
    pub rules: Vec<Rule>,
    #[serde(rename = "else")]
    pub otherwise: String,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub object: Option<String>,
    pub has: Option<Type>,
    #[serde(default)]
    pub empty: bool,
    pub then: String,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sink {
    pub id: String,
    pub script: Vec<Act>,
    #[serde(default)]
    pub handlers: Vec<Plain>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Run {
    pub input: Input,
    #[serde(default)]
    pub inherit: bool,
}

#[derive(Clone, Deserialize)]
pub struct Input {
    pub n: usize,
    pub items: Vec<String>,
}

impl Input {
    /// The entry of a script for this run.
    pub fn pick<'a, T>(&self, script: &'a [T]) -> &'a T {
        &script[self.n.min(script.len() - 1)]
    }
}

/// The project's cases, or those of the file that `WEIRLINE_ENGINE_CASES` names.
pub fn load() -> Vec<Case> {
    let own = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conformance/engine.jsonl");
    let path = std::env::var_os("WEIRLINE_ENGINE_CASES").unwrap_or(own.into());
    let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
    let cases = serde_json::Deserializer::from_str(&text).into_iter().map(Result::unwrap);
    let cases = Vec::from_iter(cases);
    assert!(!cases.is_empty(), "{path:?} has no cases");
    cases
}
