//! The reference of the stages, written from their parameter structs.

use std::fmt::Write;

use schemars::SchemaGenerator;
use serde_json::Value as Json;

use crate::Registry;
use crate::file::unknown;

const INTRODUCTION: &str = "\
# Stages

<!-- Generated from the stages' doc comments. To renew it:
     cargo run -p weirline-cli -- stages --markdown > docs/stages.md -->

`weirline stages NAME` prints any section of this page. What may stand beside a stage, and how to
write a field path, is in [pipeline-file.md](pipeline-file.md). Each example is a pipeline file, its
input and its output.

- A stage whose `from` is missing leaves the document alone, and the summary counts that.
- A stage that reads text reads a number or a boolean as it is spelled, counts `null` as missing, and
  fails on an object. Unless it says otherwise, it applies to each item of a list.
- Only `remove` and `keep` reach through a list of objects, as `authors.email` does.
";

impl Registry {
    /// The first sentence of a kind's description.
    pub fn summary(&self, kind: &str) -> Option<String> {
        let schema = self.schema(kind, &mut SchemaGenerator::default())?;
        let paragraph = description(schema.as_value()).split("\n\n").next().unwrap_or_default();
        let paragraph = paragraph.replace('\n', " ");
        Some(paragraph.split_inclusive(". ").next().unwrap_or_default().trim_end().to_owned())
    }

    /// A kind's description, parameters and example, in Markdown.
    ///
    /// # Errors
    /// If there is no such kind; the message suggests one.
    pub fn reference(&self, kind: &str) -> Result<String, String> {
        let mut generator = SchemaGenerator::default();
        let schema = self.schema(kind, &mut generator);
        let schema = schema.ok_or_else(|| unknown("stage", kind, &Vec::from_iter(self.kinds())))?;
        let text = description(schema.as_value());
        let (prose, example) = text.split_at(text.find("```yaml").unwrap_or(text.len()));
        let mut table = Table { generator: &generator, open: Vec::new(), rows: String::new() };
        table.add("", schema.as_value());
        let head = if table.rows.is_empty() { "" } else { "| parameter | meaning |\n|---|---|\n" };
        let parts = [&format!("## {kind}"), prose, &format!("{head}{}", table.rows), example];
        let parts = parts.map(str::trim_end).into_iter().filter(|part| !part.is_empty());
        Ok(Vec::from_iter(parts).join("\n\n") + "\n")
    }

    /// The reference of all kinds, as one Markdown page.
    pub fn manual(&self) -> String {
        let mut page = format!("{INTRODUCTION}\n| stage | what it does |\n|---|---|\n");
        for kind in self.kinds() {
            let summary = cell(&self.summary(kind).unwrap_or_default());
            let _ = writeln!(page, "| [`{kind}`](#{kind}) | {summary} |");
        }
        for section in self.kinds().flat_map(|kind| self.reference(kind)) {
            page.extend(["\n", &section]);
        }
        page
    }
}

struct Table<'a> {
    generator: &'a SchemaGenerator,
    /// The definitions being listed, since one may hold itself.
    open: Vec<&'a str>,
    rows: String,
}

impl<'a> Table<'a> {
    /// A parameter's description, with any of its choices that this leaves out.
    fn meaning(&self, parameter: &Json) -> String {
        let mut meaning = description(parameter).to_owned();
        let paths = [parameter].into_iter().chain(items(&parameter["anyOf"]));
        let names = paths.filter_map(|it| it["$ref"].as_str()?.rsplit('/').next());
        let types = names.filter_map(|name| self.generator.definitions().get(name));
        let mut choices = Vec::new();
        for choice in types.flat_map(|it| [it].into_iter().chain(items(&it["oneOf"]))) {
            choices.extend(items(&choice["enum"]).flat_map(Json::as_str).map(|word| (word, "")));
            choices.extend(choice["const"].as_str().map(|word| (word, description(choice))));
        }
        if choices.iter().any(|(word, _)| !meaning.contains(word)) {
            let choices = choices.iter().map(|(word, what)| match what.trim_end_matches('.') {
                "" => format!("`{word}`"),
                what => format!("`{word}` ({what})"),
            });
            meaning += &format!(" One of {}.", Vec::from_iter(choices).join(", "));
        }
        meaning
    }

    /// Adds a row for each parameter in `schema`, at any depth.
    fn add(&mut self, prefix: &str, schema: &'a Json) {
        let name = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next());
        if let Some(name) = name.filter(|name| !self.open.contains(name))
            && let Some(definition) = self.generator.definitions().get(name)
        {
            self.open.push(name);
            self.add(prefix, definition);
            self.open.pop();
        }
        let is_required = |name: &str| items(&schema["required"]).any(|it| it == name);
        let mut parameters = Vec::from_iter(schema["properties"].as_object().into_iter().flatten());
        parameters
            .sort_by_key(|&(name, _)| (name != "from", name != "to", !is_required(name), name));
        for (name, parameter) in parameters {
            let required = if is_required(name) { " (required)" } else { "" };
            let meaning = cell(&self.meaning(parameter));
            let row = format!("| `{prefix}{name}`{required} | {meaning} |\n");
            if !self.rows.contains(&row) {
                self.rows.push_str(&row);
                self.add(&format!("{prefix}{name}."), parameter);
            }
        }
        for inner in
            items(&schema["anyOf"]).chain(items(&schema["oneOf"])).chain(schema.get("items"))
        {
            self.add(prefix, inner);
        }
        if let Some(values) = schema.get("additionalProperties") {
            self.add(&format!("{prefix}*."), values);
        }
    }
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

fn description(schema: &Json) -> &str {
    schema["description"].as_str().unwrap_or_default()
}

fn cell(text: &str) -> String {
    text.replace('\n', " ").replace('|', r"\|")
}
