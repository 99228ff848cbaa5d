//! Puts the ordered stages together as a pipeline file.

use std::collections::HashSet;

use super::json::{Json, Object};
use super::query::{all, not, path};
use super::{Imported, Stage, secrets, yaml};
use crate::file::closest;
use crate::file::quoting::scalar;

/// Set and removed again, only so that `touched` can tell later on that a condition held.
const MARK: &str = "_hydra_mark";

pub(super) fn pipeline(stages: &[Stage]) -> Imported {
    let mut writer = Writer {
        stages,
        ids: stages.iter().map(|stage| stage.name.clone()).collect(),
        ran: Vec::new(),
        variables: Vec::new(),
        outputs: String::new(),
        file: Imported { yaml: "stages:\n".into(), notes: Vec::new() },
    };
    writer.comment("In Hydra a null field is a missing field.");
    let source = Json::text("for name in doc.null_keys() { doc.remove(name); }\n");
    let id = writer.free_id("drop-nulls");
    writer.item(&id, ("script", Json::object([("source", source)])), &[], None);
    (0..stages.len()).for_each(|at| writer.stage(at));
    let outputs = stages.iter().filter_map(|stage| stage.local.output.as_ref());
    if let Some(id) = outputs.filter_map(|it| it.id_field.as_deref()).find(|id| *id != "id") {
        writer.file.yaml.insert_str(0, &format!("id_field: {}\n", scalar(&path(id))));
    }
    if !writer.outputs.is_empty() {
        writer.file.yaml.extend(["\noutputs:\n", &writer.outputs]);
    }
    writer.file
}

struct Writer<'a> {
    stages: &'a [Stage],
    ids: HashSet<String>,
    /// For each stage so far, the queries that later stages use to tell that it ran.
    ran: Vec<Vec<Json>>,
    variables: Vec<(String, String)>,
    /// The items of `outputs` so far.
    outputs: String,
    file: Imported,
}

impl Writer<'_> {
    fn stage(&mut self, at: usize) {
        let stage = &self.stages[at];
        self.file.yaml.push('\n');
        self.comment(stage.class.rsplit('.').next().unwrap_or_default());
        let mut tests = self.condition(at);
        let mut parts = stage.local.stages.clone();
        if let Some((why, parameters)) = &stage.remote {
            self.note(stage, &format!("It stays remote, because {why}."));
            parts.push(("remote", self.without_secrets(stage, parameters)));
        }
        let output = stage.local.output.as_ref();
        let output = output.map(|it| (it.kind.into(), self.without_secrets(stage, &it.settings)));
        stage.query.notes.iter().chain(&stage.local.notes).for_each(|note| self.note(stage, note));

        if !tests.is_empty() && !self.lasts(at, parts.len()) {
            self.comment(
                "Marks the documents that it runs on, as its condition may cease to hold.",
            );
            let id = self.free_id(&format!("{}-runs", stage.name));
            let mark = Json::object([("fields", Json::object([(MARK, Json::Bool(true))]))]);
            self.item(&id, ("set", mark), &tests, None);
            tests = vec![Json::object([("touched", Json::Text(id))])];
            let unmark = Json::object([("fields", Json::List(vec![Json::text(MARK)]))]);
            let id = self.free_id(&format!("{}-unmark", stage.name));
            self.item(&id, ("remove", unmark), &tests, None);
        }
        for (index, part) in parts.into_iter().enumerate() {
            let id = if index == 0 { stage.name.clone() } else { self.free_id(&stage.name) };
            self.item(&id, part, &tests, stage.timeout_ms);
        }
        if let Some(output) = output {
            let (mut item, mut tests) = (Object::from([output]), tests.clone());
            yaml::comment(&mut self.outputs, 2, &stage.name);
            if !tests.is_empty() {
                let why = "It names the actions, or a delete would pass whatever its fields.";
                yaml::comment(&mut self.outputs, 2, why);
                let action = |name| Json::object([("action", Json::text(name))]);
                let actions = ["add", "update", "delete"].map(action);
                tests.push(Json::object([("any", Json::List(actions.into()))]));
            }
            item.extend(all(&tests).map(|when| ("when".into(), when)));
            yaml::stage(&mut self.outputs, &item);
        }
        self.ran.push(tests);
    }

    fn without_secrets(&mut self, stage: &Stage, parameters: &Json) -> Json {
        let (mut parameters, known) = (parameters.clone(), self.variables.len());
        secrets::hide(&mut parameters, &stage.name, &mut self.variables);
        for variable in &self.variables.clone()[known..] {
            self.note(stage, &secrets::note(variable, stage.remote.is_some()));
        }
        parameters
    }

    /// Hydra's `touched` means that a stage ran, which it did wherever its own condition held.
    fn condition(&mut self, at: usize) -> Vec<Json> {
        let stage = &self.stages[at];
        let mut tests = Vec::new();
        for (name, has_run) in &stage.query.touched {
            match self.stages.iter().position(|other| other.name == *name) {
                Some(other) if other < at && *has_run => tests.extend(self.ran[other].clone()),
                Some(other) if other < at => tests.push(self.has_not_run(stage, other)),
                Some(other) if other == at => {}
                Some(_) => self.comment(&format!("It has to come before `{name}`.")),
                None => self.unknown(stage, name, *has_run),
            }
        }
        // An output ends the trip of each document that it takes.
        for output in (0..at).filter(|&other| self.stages[other].is_output) {
            tests.push(self.has_not_run(stage, output));
        }
        tests.extend(stage.query.tests.iter().cloned());
        let mut distinct = Vec::new();
        for test in tests {
            if !distinct.contains(&test) {
                distinct.push(test);
            }
        }
        distinct
    }

    fn has_not_run(&mut self, stage: &Stage, other: usize) -> Json {
        all(&self.ran[other]).map(not).unwrap_or_else(|| {
            let name = &self.stages[other].name;
            self.note(stage, &format!("It never runs, since `{name}` takes every document first."));
            Json::object([("any", Json::List(Vec::new()))])
        })
    }

    fn unknown(&mut self, stage: &Stage, name: &str, has_run: bool) {
        let names = self.stages.iter().map(|other| other.name.as_str());
        let hint = match closest(name, names.filter(|other| *other != stage.name)) {
            Some(near) => format!("Did you mean `{near}`?"),
            None => "Unless it is what feeds the pipeline, import its file too.".into(),
        };
        let taken = if has_run { "every document" } else { "no document" };
        let note = format!(
            "Its query names `{name}`, which is not among the files and is taken to have touched \
             {taken}. {hint}"
        );
        self.note(stage, &note);
    }

    /// Whether the condition of a stage gives the same answer wherever it is asked again.
    fn lasts(&self, at: usize, parts: usize) -> bool {
        let stage = &self.stages[at];
        let asks = |it: &Stage| stage.is_output || it.names(stage, true) || it.names(stage, false);
        // Whoever asks hands the condition on, so it has to last to the end.
        let has_outputs = self.stages.iter().any(|it| it.local.output.is_some());
        let end = match stage.local.output.is_some() || self.stages[at + 1..].iter().any(asks) {
            // The `when` of an output is asked after the last stage.
            true => self.stages.len() - usize::from(!has_outputs),
            false => at + usize::from(parts > 1),
        };
        !self.stages[at..end].iter().any(|later| later.local.may_write(&stage.query.reads))
    }

    fn item(&mut self, id: &str, part: (&str, Json), tests: &[Json], timeout_ms: Option<i32>) {
        let (kind, parameters) = part;
        let mut item = Object::from([("id".into(), Json::text(id)), (kind.into(), parameters)]);
        item.extend(all(tests).map(|when| ("when".into(), when)));
        item.extend(timeout_ms.map(|ms| ("timeout".into(), Json::Text(format!("{ms}ms")))));
        yaml::stage(&mut self.file.yaml, &item);
    }

    fn free_id(&mut self, base: &str) -> String {
        let (mut id, mut number) = (base.to_owned(), 1);
        while !self.ids.insert(id.clone()) {
            number += 1;
            id = format!("{base}-{number}");
        }
        id
    }

    fn comment(&mut self, text: &str) {
        yaml::comment(&mut self.file.yaml, 2, text);
    }

    fn note(&mut self, stage: &Stage, note: &str) {
        self.comment(note);
        self.file.notes.push(format!("stage `{}`: {note}", stage.name));
    }
}
