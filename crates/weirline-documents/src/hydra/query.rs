//! A Hydra query: the stages that it waits for, and the rest as a `when`.

use super::json::{Json, Object};
use super::parameters::{Parameters, Problem, Translated, object, text};
use crate::FieldPath;

#[derive(Default)]
pub(super) struct Query {
    /// Stages that must have run on the document (`true`), or must not.
    pub touched: Vec<(String, bool)>,
    /// Queries of ours that must all hold.
    pub tests: Vec<Json>,
    /// The fields that those read.
    pub reads: Vec<String>,
    pub notes: Vec<String>,
}

/// The path of a top-level field, whatever its name holds.
pub(super) fn path(name: &str) -> String {
    FieldPath::key(name).to_string()
}

pub(super) fn not(query: Json) -> Json {
    Json::object([("not", query)])
}

/// One query that holds where all of these do.
pub(super) fn all(tests: &[Json]) -> Option<Json> {
    let mut merged = Object::new();
    for (operator, value) in tests.iter().filter_map(Json::as_object).flatten() {
        if merged.insert(operator.clone(), value.clone()).is_some() {
            return Some(Json::object([("all", Json::List(tests.to_vec()))]));
        }
    }
    (!merged.is_empty()).then_some(Json::Object(merged))
}

impl Query {
    pub fn read(stage: &Parameters<'_>) -> Translated<Self> {
        let mut query = Self::default();
        let Some(clauses) = stage.optional("query", object())?.map(Parameters::new) else {
            return Ok(query);
        };
        let entries = |clause| Ok(clauses.optional(clause, object())?.into_iter().flatten());
        let flag = |clause: &str, name: &str, value: &Json| {
            let wrong = format!("`{name}` in the query's `{clause}` must be true or false");
            value.as_bool().ok_or(Problem::Refused(wrong))
        };
        for (name, value) in entries("touched")? {
            query.touched.push((name.clone(), flag("touched", name, value)?));
        }
        for (name, value) in entries("exists")? {
            let exists = Json::object([("exists", query.field(name)?)]);
            query.tests.push(if flag("exists", name, value)? { exists } else { not(exists) });
        }
        for (clause, operator) in [("equals", "equals"), ("notEquals", "not_equals")] {
            let mut fields = Object::new();
            for (name, value) in entries(clause)? {
                query.field(name)?;
                fields.insert(path(name), value.clone());
            }
            if !fields.is_empty() {
                query.tests.push(Json::object([(operator, Json::Object(fields))]));
            }
        }
        match clauses.optional("action", text())? {
            Some(action @ ("ADD" | "UPDATE" | "DELETE")) => {
                query.tests.push(Json::object([("action", Json::Text(action.to_lowercase()))]));
            }
            Some(_) => {
                return Err(Problem::Refused("`action` must be ADD, UPDATE or DELETE".into()));
            }
            None => {}
        }
        Ok(Self { notes: clauses.unasked("query's key"), ..query })
    }

    fn field(&mut self, name: &str) -> Translated<Json> {
        if name.is_empty() {
            return Err(Problem::Refused("the query has an empty field name; fill it in".into()));
        }
        self.reads.push(name.to_owned());
        Ok(Json::Text(path(name)))
    }
}
