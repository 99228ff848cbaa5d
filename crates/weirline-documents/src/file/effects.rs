//! What a stage may and must do to fields, as far as the pipeline file shows.

use super::node::{Content, Node};
use crate::parameters::NamePattern;
use crate::path::Relation;
use crate::{FieldPath, OneOrMany, Query, Template};

/// A field, with the place that names it.
pub(super) type Named<'a> = (FieldPath, &'a Node);

/// A stage, or one field of a `set`. It reads, then removes, then writes.
#[derive(Default)]
pub(super) struct Effect<'a> {
    pub stage: &'a str,
    /// It may read and write any field.
    pub is_unknown: bool,
    /// No document goes on without its having run to the end.
    pub is_certain: bool,
    /// Fields that it is of no use without.
    pub needs: Vec<Named<'a>>,
    /// Fields that it only looks at in case they are there.
    pub peeks: Vec<FieldPath>,
    pub peeks_at_all: bool,
    /// The stages that its `when` asks about.
    pub touched: Vec<String>,
    pub removes: Option<Removal>,
    pub writes: Vec<Named<'a>>,
    /// It writes whatever the document holds.
    pub always_writes: bool,
    /// It is there for what it writes, and cannot be meant as a check of the data.
    pub only_writes: bool,
}

pub(super) struct Removal {
    pub verb: &'static str,
    fields: Vec<FieldPath>,
    patterns: Option<OneOrMany<NamePattern>>,
    /// It removes all but these.
    keeps: bool,
}

impl Removal {
    /// The fields that it removes by name.
    pub fn named(&self) -> &[FieldPath] {
        if self.keeps { &[] } else { &self.fields }
    }

    pub fn takes(&self, field: &FieldPath) -> bool {
        let matches = NamePattern::any_matches(self.patterns.as_deref().unwrap_or_default(), field);
        match self.keeps {
            true => !matches && !self.fields.iter().any(|kept| overlap(kept, field)),
            false => matches || self.fields.iter().any(|removed| holds(removed, field)),
        }
    }
}

/// The fields that a stage which fans out reads and sets.
pub(super) fn id_fields(root: &Node) -> [FieldPath; 2] {
    [("id_field", "id"), ("parent_id_field", "parent_id")].map(|(key, default)| {
        root.get(key).and_then(|it| it.read().ok()).unwrap_or(FieldPath::key(default))
    })
}

pub(super) fn holds(outer: &FieldPath, inner: &FieldPath) -> bool {
    matches!(outer.relation_to(inner), Relation::Holds(_))
}

pub(super) fn overlap(one: &FieldPath, other: &FieldPath) -> bool {
    !matches!(one.relation_to(other), Relation::Apart)
}

/// Kinds that read `from` and write `to`, or else `from`.
const WRITERS: [&str; 10] = [
    "copy",
    "rename",
    "hash",
    "regex",
    "lowercase",
    "uppercase",
    "trim",
    "join",
    "split_text",
    "merge",
];
/// The same, but an author may use them for the documents on which they fail.
const CHECKERS: [&str; 10] = [
    "convert",
    "date",
    "map",
    "parse_json",
    "html",
    "fetch",
    "attach",
    "extract",
    "split",
    "chunk",
];

impl<'a> Effect<'a> {
    /// That of the `when` in `item`, if it has one.
    pub fn of_condition(stage: &'a str, item: &'a Node) -> Self {
        let mut effect = Self { stage, ..Self::default() };
        if let Some(when) = item.get("when") {
            effect.test(when);
            let query = when.read::<Query>();
            effect.touched = query.iter().flat_map(Query::stages).map(String::from).collect();
        }
        effect
    }

    /// Those of the stage `item`. `ids` are the fields that a stage which fans out reads and sets.
    pub fn of_stage(stage: &'a str, kind: &str, item: &'a Node, ids: &[FieldPath]) -> Vec<Self> {
        let may_be_skipped = item.get("on_error").is_some_and(|it| it.text() != "reject");
        let is_certain = item.get("when").is_none() && !may_be_skipped;
        let new = || Self { stage, is_certain, ..Self::default() };
        let Some(parameters) = item.get(kind) else {
            return vec![Self { is_unknown: true, ..new() }];
        };
        let if_present = parameters.get("if_present").map(Node::text);
        let mut effect = new();
        // What a variable chooses here may be otherwise where the pipeline really runs.
        let is_chosen_outside = |key| parameters.get(key).is_some_and(is_from_environment);
        effect.is_unknown = is_chosen_outside("if_present")
            || (matches!(kind, "remove" | "keep") && is_from_environment(parameters));
        match kind {
            "discard" => {}
            "set" => {
                let fields = parameters.get("fields").and_then(|it| it.entries().ok());
                let each = fields.unwrap_or_default().iter().map(|(key, value)| {
                    let mut own = Self { is_unknown: effect.is_unknown, ..new() };
                    own.fill(value);
                    own.writes = own.paths(Some(key));
                    own.always_writes = if_present.is_none_or(|it| it == "overwrite");
                    own.only_writes = if_present != Some("fail");
                    if !own.always_writes {
                        own.peek_at_writes();
                    }
                    own
                });
                return each.collect();
            }
            "remove" | "keep" => {
                let fields = effect.paths(parameters.get("fields"));
                effect.removes = Some(Removal {
                    verb: if kind == "keep" { "does not keep" } else { "removes" },
                    fields: fields.into_iter().map(|(field, _)| field).collect(),
                    patterns: parameters.get("pattern").and_then(|it| it.read().ok()),
                    keeps: kind == "keep",
                });
            }
            _ if WRITERS.contains(&kind) || CHECKERS.contains(&kind) => {
                effect.needs = effect.paths(parameters.get("from"));
                effect.writes = match (parameters.get("to"), kind) {
                    (None, "extract") => vec![(FieldPath::key("text"), parameters)],
                    (None, "attach" | "fetch") => Vec::new(),
                    (None, _) => effect.needs.clone(),
                    (to, _) => effect.paths(to),
                };
                effect.only_writes = WRITERS.contains(&kind) && if_present != Some("fail");
                let selections = parameters.get("select").and_then(|it| it.items().ok());
                let selected = selections.unwrap_or_default().iter().map(|it| it.get("to"));
                for node in ["position", "metadata", "title"]
                    .map(|key| parameters.get(key))
                    .into_iter()
                    .chain(selected)
                {
                    let fields = effect.paths(node);
                    effect.writes.extend(fields);
                }
                if if_present.is_some() || kind == "rename" {
                    effect.peek_at_writes();
                }
                effect.add_own(kind, parameters, ids);
            }
            _ => effect.is_unknown = true,
        }
        vec![effect]
    }

    fn add_own(&mut self, kind: &str, parameters: &'a Node, ids: &[FieldPath]) {
        match kind {
            "rename" if parameters.get("if_present").is_none_or(|it| it.text() != "keep") => {
                let fields = self.needs.iter().map(|(field, _)| field.clone()).collect();
                self.removes =
                    Some(Removal { verb: "renames", fields, patterns: None, keeps: false });
            }
            "merge" => {
                self.peeks_at_all = parameters.get("pattern").is_some();
                // Naming `to` among `from` only says to keep what it may have.
                let writes = &self.writes;
                let own =
                    self.needs.extract_if(.., |(field, _)| writes.iter().any(|it| it.0 == *field));
                self.peeks.extend(own.map(|(field, _)| field));
            }
            "fetch" => {
                let templates = ["url", "body"].into_iter().filter_map(|key| parameters.get(key));
                templates.for_each(|template| self.fill(template));
            }
            "split" | "chunk" => {
                self.peeks.extend_from_slice(ids);
                self.writes.extend(ids.iter().map(|id| (id.clone(), parameters)));
            }
            _ => {}
        }
    }

    fn peek_at_writes(&mut self) {
        self.peeks.extend(self.writes.iter().map(|(field, _)| field.clone()));
    }

    /// The one path or the list of them in `node`.
    fn paths(&mut self, node: Option<&'a Node>) -> Vec<Named<'a>> {
        let Some(node) = node else { return Vec::new() };
        self.is_unknown |= is_from_environment(node);
        let items = node.items().unwrap_or(std::slice::from_ref(node));
        items.iter().filter_map(|item| Some((item.text().parse().ok()?, item))).collect()
    }

    /// Notes the fields of the templates in `node`.
    fn fill(&mut self, node: &'a Node) {
        if matches!(node.content, Content::Scalar { .. })
            && let Ok(template) = node.text().parse::<Template>()
        {
            match is_from_environment(node) {
                true => self.peeks.extend(template.fields().cloned()),
                false => self.needs.extend(template.fields().map(|field| (field.clone(), node))),
            }
        }
        node.children().for_each(|child| self.fill(child));
    }

    /// Notes the fields of the query in `node`.
    fn test(&mut self, node: &'a Node) {
        for (operator, operand) in node.entries().unwrap_or_default() {
            let named = match operator.text() {
                "exists" => vec![operand],
                "equals" | "not_equals" | "matches" => {
                    operand.entries().unwrap_or_default().iter().map(|(key, _)| key).collect()
                }
                "all" | "any" | "not" => {
                    let queries = operand.items().unwrap_or(std::slice::from_ref(operand));
                    queries.iter().for_each(|query| self.test(query));
                    continue;
                }
                _ => continue,
            };
            for node in named {
                let fields = self.paths(Some(node));
                self.needs.extend(fields);
            }
        }
    }
}

fn is_from_environment(node: &Node) -> bool {
    node.all_secrets().first_name().is_some()
}
