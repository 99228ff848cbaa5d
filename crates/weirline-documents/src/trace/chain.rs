//! Follows a field back through the stages that gave it its value.

use std::collections::HashSet;

use serde::Serialize;

use super::{Journey, Step, StepEdit, StepOutcome, Trace};
use crate::document::descend;
use crate::file::closest;
use crate::path::Relation;
use crate::write::write_value;
use crate::{FieldPath, Value};

/// Why a field has its value.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Chain {
    /// The field.
    pub field: FieldPath,
    /// Its value after the last stage that the document reached, unless it is missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value<'static>>,
    /// A tree, in preorder: below each link stands what its stage read for it.
    pub links: Vec<Link>,
    /// For a field that never existed, the list that it runs into, or the one likely meant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<String>,
}

/// Where one value or file came from.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Link {
    /// How many links stand above it in the tree.
    pub depth: usize,
    /// The path of the field, or the name of the file.
    pub name: String,
    /// The field's value then, unless it was missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value<'static>>,
    /// How it came about.
    pub source: Source,
    /// The id of the stage, unless it goes back to the input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    /// What its stage read stands at an earlier link.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub repeated: bool,
}

/// How a value came about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// The document came with it.
    Input,
    /// The field had never existed.
    Missing,
    /// A stage set it.
    Set,
    /// A stage removed it. For the field asked about, the links below give what it held.
    Removed,
    /// It is a file, which a stage attached or the document came with.
    File,
}

/// An edit that took effect.
struct Event<'a> {
    step: &'a Step,
    edit: &'a StepEdit,
    /// How many events its reads could see.
    seen: usize,
}

/// All that happened to one document or child, oldest first.
struct History<'a> {
    input: &'a str,
    events: Vec<Event<'a>>,
    /// Each step, with how many events came before its stage.
    steps: Vec<(&'a Step, usize)>,
}

/// A link, with what is yet to be followed below it.
struct Found<'a> {
    link: Link,
    /// The step that it leads to, and the edit if that has reads of its own.
    key: (usize, Option<usize>),
    reads: Vec<FieldPath>,
    files: &'a [String],
    seen: usize,
}

impl Trace {
    /// Why `field` has its value at the end of `descent`: the document's journey, then those of any
    /// children down to the one that is meant.
    pub fn chain(&self, descent: &[&Journey], field: &FieldPath) -> Chain {
        let history = History::new(self.input.as_ref().map_or("{}", Value::json), descent);
        let (mut links, mut followed) = (Vec::new(), HashSet::new());
        let mut waiting = history.sources(field, history.events.len(), 0);
        waiting.reverse();
        while let Some(Found { mut link, key, reads, files, seen }) = waiting.pop() {
            let has_more = !(reads.is_empty() && files.is_empty());
            link.repeated = has_more && link.source != Source::Removed && !followed.insert(key);
            if !link.repeated {
                let (start, depth) = (waiting.len(), link.depth + 1);
                waiting.extend(reads.iter().flat_map(|read| history.sources(read, seen, depth)));
                waiting.extend(files.iter().map(|name| history.file(name, key.0, depth)));
                waiting[start..].reverse();
            }
            links.push(link);
        }
        let never_existed = links.iter().all(|link| link.source == Source::Missing);
        Chain {
            field: field.clone(),
            value: history.value(field, history.events.len()),
            suggestion: never_existed.then(|| history.suggest(field)).flatten(),
            links,
        }
    }
}

impl<'a> History<'a> {
    fn new(input: &'a str, descent: &[&'a Journey]) -> Self {
        let (mut events, mut steps, mut start) = (Vec::new(), Vec::new(), 0);
        let all = descent.iter().flat_map(|journey| &journey.stages);
        for step in all.filter(|step| step.took_effect()) {
            // Making a child is the second half of the stage that split its parent.
            let is_made = step.outcome == StepOutcome::Made;
            start = if is_made { start } else { events.len() };
            steps.push((step, start));
            for edit in &step.edits {
                let seen = if edit.from.is_some() && !is_made { events.len() } else { start };
                events.push(Event { step, edit, seen });
            }
        }
        Self { input, events, steps }
    }

    /// The last of the first `seen` events that gave the field whole, and those inside it since.
    fn bearing_on(&self, field: &FieldPath, seen: usize) -> (Option<usize>, Vec<usize>) {
        let (mut inside, mut given) = (Vec::new(), HashSet::new());
        let whole = (0..seen).rev().find(|&at| {
            let Event { step, edit, .. } = self.events[at];
            match edit.field.relation_to(field) {
                Relation::Apart => false,
                Relation::Inside(_) => {
                    let is_replaced = edit.field.parents().any(|parent| given.contains(&parent));
                    if !is_replaced && given.insert(edit.field.clone()) {
                        inside.push(at);
                    }
                    false
                }
                Relation::Holds(rest) => {
                    let [before, after] = [&edit.before, &edit.value]
                        .map(|value| value.as_ref().and_then(|it| descend(it.json(), rest)));
                    // These two rewrite an object only to take other fields out of it.
                    let prunes = matches!(step.kind.as_str(), "keep" | "remove");
                    before != after || (after.is_some() && !prunes)
                }
            }
        });
        inside.reverse();
        (whole, inside)
    }

    /// The field as event `whole` gave it, or else the input.
    fn given(&self, field: &FieldPath, whole: Option<usize>) -> Option<&'a str> {
        let Some(edit) = whole.map(|at| self.events[at].edit) else {
            return descend(self.input, Some(field.keys()));
        };
        match edit.field.relation_to(field) {
            Relation::Holds(rest) => descend(edit.value.as_ref()?.json(), rest),
            _ => None,
        }
    }

    fn value(&self, field: &FieldPath, seen: usize) -> Option<Value<'static>> {
        let (whole, _) = self.bearing_on(field, seen);
        let later = self.events[whole.map_or(0, |at| at + 1)..seen].iter();
        let changes = Vec::from_iter(later.filter_map(|Event { edit, .. }| {
            let Relation::Inside(keys) = edit.field.relation_to(field) else { return None };
            Some((keys, edit.value.as_ref().map(Value::json)))
        }));
        if changes.is_empty() {
            return self.given(field, whole).map(Value::owned);
        }
        let mut json = Vec::new();
        write_value(self.given(field, whole), &changes, &mut json);
        Some(Value::owned(String::from_utf8_lossy(&json)))
    }

    /// What made the field as it was after `seen` events.
    fn sources(&self, field: &FieldPath, seen: usize, depth: usize) -> Vec<Found<'a>> {
        let (whole, inside) = self.bearing_on(field, seen);
        let first = self.found(field, whole, depth);
        let is_made_of_parts = first.link.source == Source::Missing && !inside.is_empty();
        let parts =
            inside.iter().map(|&at| self.found(&self.events[at].edit.field, Some(at), depth));
        (!is_made_of_parts).then_some(first).into_iter().chain(parts).collect()
    }

    fn found(&self, field: &FieldPath, event: Option<usize>, depth: usize) -> Found<'a> {
        let value = self.given(field, event).map(Value::owned);
        let source = match (event, &value) {
            (None, Some(_)) => Source::Input,
            (None, None) => Source::Missing,
            (Some(_), Some(_)) => Source::Set,
            (Some(_), None) => Source::Removed,
        };
        let stage = event.map(|at| self.events[at].step.stage.clone());
        let link = Link { depth, name: field.to_string(), value, source, stage, repeated: false };
        let mut found = Found { link, key: (0, None), reads: Vec::new(), files: &[], seen: 0 };
        let Some(at) = event else { return found };
        let Event { step, edit, seen } = self.events[at];
        if source == Source::Set {
            let position = self.steps.iter().position(|(own, _)| std::ptr::eq(*own, step));
            found.key = (position.unwrap_or_default(), edit.from.is_some().then_some(at));
            found.reads = edit.from.as_ref().unwrap_or(&step.reads).clone();
            (found.files, found.seen) = (&step.files, seen);
        } else if depth == 0 {
            // What a stage that split the document left there for its children is no value.
            let seen = if step.outcome == StepOutcome::Made { seen } else { at };
            (found.reads, found.seen) = (vec![field.clone()], seen);
        }
        found
    }

    /// Where the file came from that the step at `reader` read.
    fn file(&self, name: &str, reader: usize, depth: usize) -> Found<'a> {
        let attaches = |(step, _): &(&Step, _)| step.attached.iter().any(|own| own == name);
        let position = self.steps[..reader].iter().rposition(attaches);
        let step = position.map(|at| self.steps[at]);
        let (name, stage) = (name.to_owned(), step.map(|(step, _)| step.stage.clone()));
        Found {
            link: Link { depth, name, value: None, source: Source::File, stage, repeated: false },
            key: (position.unwrap_or_default(), None),
            reads: step.map(|(step, _)| step.reads.clone()).unwrap_or_default(),
            files: &[],
            seen: step.map_or(0, |(_, seen)| seen),
        }
    }

    fn suggest(&self, field: &FieldPath) -> Option<String> {
        // A path does not reach into a list.
        let is_list = |path: &FieldPath| {
            self.value(path, self.events.len()).is_some_and(|value| value.is_list())
        };
        if let Some(list) = field.parents().find(is_list) {
            return Some(list.to_string());
        }
        let mut known = Vec::new();
        list_fields(None, self.input, &mut known);
        for Event { edit, .. } in &self.events {
            known.push(edit.field.to_string());
            let json = edit.value.as_ref().map_or("", Value::json);
            list_fields(Some(&edit.field), json, &mut known);
        }
        let (name, names) = (field.to_string(), || known.iter().map(String::as_str));
        let nested = || names().find(|known| known.ends_with(&format!(".{name}")));
        let near = || closest(&name, names().filter(|it| !name.starts_with(&format!("{it}."))));
        nested().or_else(near).map(String::from)
    }
}

fn list_fields(at: Option<&FieldPath>, json: &str, known: &mut Vec<String>) {
    for (key, value) in Value::borrowed(json).fields() {
        let path = at.map_or_else(|| key.clone(), |at| at.join(&key));
        known.push(path.to_string());
        list_fields(Some(&path), value.json(), known);
    }
}
