//! Conditions on a document.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Action, FieldPath, OneOrMany, Pattern, Value, View};

/// A condition on a document. Where it has several operators, all must hold.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Operators")]
#[schemars(with = "Operators")]
pub struct Query(Vec<Test>);

#[derive(Debug)]
enum Test {
    Equals(FieldPath, Value<'static>),
    NotEquals(FieldPath, Value<'static>),
    Exists(FieldPath),
    Matches(FieldPath, Pattern),
    Touched(String),
    Action(Action),
    Any(Vec<Query>),
    Not(Query),
}

/// A condition on a document. Where it has several operators, all must hold.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a query such as `{ equals: { lang: en } }`")]
struct Operators {
    /// Each field has the given value.
    equals: Option<IndexMap<FieldPath, Value<'static>>>,
    /// Each field is missing or has another value than the given one.
    not_equals: Option<IndexMap<FieldPath, Value<'static>>>,
    /// Each field is present, even as `null`.
    exists: Option<OneOrMany<FieldPath>>,
    /// Each field's text matches the given regular expression somewhere.
    matches: Option<IndexMap<FieldPath, Pattern>>,
    /// Each stage, given by id, has changed the document.
    touched: Option<OneOrMany<String>>,
    /// The document has this action.
    action: Option<Action>,
    /// Every one of these queries holds.
    all: Option<Vec<Query>>,
    /// At least one of these queries holds.
    any: Option<Vec<Query>>,
    /// This query does not hold.
    not: Option<Box<Query>>,
}

impl TryFrom<Operators> for Query {
    type Error = &'static str;

    fn try_from(operators: Operators) -> Result<Self, Self::Error> {
        let Operators { equals, not_equals, exists, matches, touched, action, all, any, not } =
            operators;
        let mut tests = Vec::new();
        tests.extend(action.map(Test::Action));
        tests.extend(touched.iter().flat_map(|ids| ids.to_vec()).map(Test::Touched));
        tests.extend(exists.iter().flat_map(|paths| paths.to_vec()).map(Test::Exists));
        tests.extend(equals.into_iter().flatten().map(|(at, value)| Test::Equals(at, value)));
        tests.extend(not_equals.into_iter().flatten().map(|(at, not)| Test::NotEquals(at, not)));
        tests.extend(matches.into_iter().flatten().map(|(at, regex)| Test::Matches(at, regex)));
        tests.extend(all.into_iter().flatten().flat_map(|query| query.0));
        tests.extend(any.map(Test::Any));
        tests.extend(not.map(|query| Test::Not(*query)));
        // An empty query would hold for every document, and so let a `discard` drop them all.
        match tests.is_empty() {
            true => Err("the query tests nothing; write one such as `{ equals: { lang: en } }`"),
            false => Ok(Self(tests)),
        }
    }
}

/// A test that came out otherwise than its query needs.
pub(crate) struct Unmet<'a> {
    pub test: &'static str,
    pub is_negated: bool,
    pub field: Option<&'a FieldPath>,
    pub wanted: Option<Value<'a>>,
    pub found: Option<Value<'a>>,
}

impl Test {
    #[inline]
    fn holds(&self, document: &View<'_>) -> bool {
        match self {
            Self::Equals(path, value) => document.get(path).is_some_and(|found| found == *value),
            Self::NotEquals(path, value) => document.get(path).is_none_or(|found| found != *value),
            Self::Exists(path) => document.has(path),
            Self::Matches(path, pattern) => document
                .get(path)
                .is_some_and(|found| found.as_text().is_some_and(|text| pattern.is_match(&text))),
            Self::Touched(stage) => document.touched_by(stage),
            Self::Action(action) => document.action() == *action,
            Self::Any(queries) => queries.iter().any(|query| query.holds(document)),
            Self::Not(query) => !query.holds(document),
        }
    }
}

impl Query {
    /// Whether `document` meets the condition.
    pub fn holds(&self, document: &View<'_>) -> bool {
        self.0.iter().all(|test| test.holds(document))
    }

    /// Shows `look` the tests that keep it from being `wanted` for `document`, which it is not.
    pub(crate) fn explain(
        &self,
        document: &View<'_>,
        wanted: bool,
        look: &mut impl FnMut(Unmet<'_>),
    ) {
        let is_alone = self.0.len() == 1;
        for test in self.0.iter().filter(|test| is_alone || test.holds(document) != wanted) {
            let word = |action: Action| Value::from_serialize(&action).ok();
            let (name, field, value) = match test {
                Test::Equals(path, value) => {
                    ("equals", Some(path), Some(Value::borrowed(value.json())))
                }
                Test::NotEquals(path, value) => {
                    ("not_equals", Some(path), Some(Value::borrowed(value.json())))
                }
                Test::Exists(path) => ("exists", Some(path), None),
                Test::Matches(path, _) => ("matches", Some(path), None),
                Test::Touched(stage) => ("touched", None, Some(Value::text(stage))),
                Test::Action(action) => ("action", None, word(*action)),
                Test::Any(queries) => {
                    let others = queries.iter().filter(|query| query.holds(document) != wanted);
                    others.for_each(|query| query.explain(document, wanted, look));
                    continue;
                }
                Test::Not(query) => {
                    query.explain(document, !wanted, look);
                    continue;
                }
            };
            let found = match test {
                Test::Action(_) => word(document.action()),
                _ => field.and_then(|field| document.get(field)),
            };
            look(Unmet { test: name, is_negated: !wanted, field, wanted: value, found });
        }
    }

    /// Whether it tests the action anywhere.
    pub fn names_action(&self) -> bool {
        self.tests().iter().any(|test| matches!(test, Test::Action(_)))
    }

    /// The stage ids that it names.
    pub(crate) fn stages(&self) -> impl Iterator<Item = &str> {
        self.tests().into_iter().filter_map(|test| match test {
            Test::Touched(stage) => Some(stage.as_str()),
            _ => None,
        })
    }

    /// Its tests at every depth, without the `any` and `not` around them.
    fn tests(&self) -> Vec<&Test> {
        let leaves = self.0.iter().flat_map(|test| match test {
            Test::Any(queries) => queries.iter().flat_map(Self::tests).collect(),
            Test::Not(query) => query.tests(),
            leaf => vec![leaf],
        });
        leaves.collect()
    }
}
