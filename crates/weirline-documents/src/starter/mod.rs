//! Drafts a small pipeline file, with a test, from a sample of documents.

mod dates;
mod numbers;
mod survey;

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use self::dates::{DateFormats, parameter};
use self::survey::{Finding, Survey};
use crate::file::Source;
use crate::file::quoting::scalar;
use crate::json::{members, unquote};
use crate::run::{Documents, InputFormat, InputSpec, ReadSettings};
use crate::testing::Tests;
use crate::{Document, Editor, Fate, FieldPath, PipelineFile, Registry, StageError, Value, View};

/// How much of a sample is read.
const MOST_RECORDS: usize = 100_000;
const MOST_BYTES: usize = 64 << 20;
const MOST_STAGES: usize = 20;

const HEAD: &str =
    "# `weirline stages` lists what a stage can do, and `weirline test` runs the tests below.\n";

const WITHOUT_SAMPLE: &str = "\
stages:
  - id: drop-drafts
    discard: {}
    when: { equals: { status: draft } }
  - date: { from: published }

tests:
  - name: a date is written in UTC
    input: { id: a, published: '2026-07-01T14:00:00+02:00' }
    expect:
      fields: { published: '2026-07-01T12:00:00Z' }
  - name: a draft is discarded
    input: { id: b, status: draft }
    expect:
      discarded: { by: drop-drafts }
";

const FOR_FILES: &str = "\
stages:
  # Reads PDF, Office, HTML and text files. A file of another type is rejected.
  - extract: { to: text, metadata: meta }
  # Each passage becomes a document of its own.
  - chunk: { from: text, size: 1000, overlap: 100 }

tests:
  - name: a file becomes passages
    input: { id: note.txt }
    attach: { name: note.txt, text: The lock is closed on Monday. }
    expect:
      children:
        - fields: { id: 'note.txt#0', parent_id: note.txt, text: The lock is closed on Monday. }
";

/// A pipeline file to start from.
#[derive(Debug)]
pub struct Starter {
    /// Its text.
    pub yaml: String,
    /// Whether its `inputs` name the sample.
    pub has_input: bool,
    /// What its author has yet to decide or look at.
    pub notes: Vec<String>,
}

impl Starter {
    /// One that shows the form of a file.
    pub fn plain() -> Self {
        Self { yaml: format!("{HEAD}{WITHOUT_SAMPLE}"), has_input: false, notes: Vec::new() }
    }

    /// One with the stages that the documents at `path` call for. Its test has been run.
    ///
    /// # Errors
    /// If the sample cannot be read, or holds no document.
    pub fn for_sample(path: &Path, settings: &ReadSettings) -> Result<Self, StageError> {
        let (registry, name) = (&Registry::standard(), path.display());
        let input = InputSpec::for_path(path.into()).with_settings(settings);
        let bare = Arc::new(PipelineFile::parse("stages: []", "sample", registry)?);
        let formats = DateFormats::new(registry)?;
        let (mut survey, mut unreadable) = (Survey::default(), None);
        let (mut bytes, mut has_files) = (0, false);
        for read in Documents::open(std::slice::from_ref(&input), &bare)?.take(MOST_RECORDS) {
            let read = read?;
            match read.document {
                Ok(document) => {
                    survey.add(&document, &formats);
                    has_files = !document.attachments().is_empty();
                    bytes += document.as_str().len();
                }
                Err(cause) => {
                    _ = unreadable
                        .get_or_insert_with(|| format!("{}:{}: {cause}", read.file, read.line))
                }
            }
            if has_files || bytes > MOST_BYTES {
                break;
            }
        }
        if survey.documents == 0 {
            let empty = || format!("{name} holds no documents; give a sample with some, or none");
            return Err(unreadable.unwrap_or_else(empty).into());
        }

        let mut starter = Self { yaml: HEAD.into(), has_input: false, notes: Vec::new() };
        starter.notes.extend(
            unreadable.map(|first| format!("a run will reject what is no document, first {first}")),
        );
        if let Some(path) =
            path.to_str().filter(|_| !input.is_standard() && *settings == ReadSettings::default())
        {
            // A bare word may be the name of a format, such as `files`.
            let here = if path.contains(['.', '/']) { "" } else { "./" };
            writeln!(starter.yaml, "inputs:\n  - {}\n", scalar(&format!("{here}{path}")))?;
            starter.has_input = true;
        }
        if has_files {
            starter.yaml += FOR_FILES;
        } else {
            let is_table =
                matches!(input.format()?, InputFormat::Csv | InputFormat::Tsv | InputFormat::Xlsx);
            let examples = starter.write_stages(&survey, is_table, &formats)?;
            starter.write_test(examples, registry)?;
        }
        let source = Source::new(&starter.yaml, "the draft");
        match Tests::of(&source, registry)?.run().find(|verdict| !verdict.failures.is_empty()) {
            Some(verdict) => {
                Err(format!("the draft fails its own test: {:?}", verdict.failures).into())
            }
            None => Ok(starter),
        }
    }

    /// Gives a value from the sample for each field that the test is to show.
    fn write_stages(
        &mut self,
        survey: &Survey,
        is_table: bool,
        formats: &DateFormats,
    ) -> Result<Vec<(FieldPath, Value<'static>)>, StageError> {
        let (yaml, id) = (&mut self.yaml, survey.id());
        let mut examples = Vec::new();
        if let Some(id) = id {
            examples.extend(survey.fields[id].example.clone().map(|value| (id.clone(), value)));
            if *id != FieldPath::key("id") {
                writeln!(
                    yaml,
                    "# It differs in every document of the sample.\nid_field: {}\n",
                    key(id)
                )?;
            }
        }
        *yaml += "stages:\n";
        let others =
            survey.fields.iter().filter(|(path, _)| Some(*path) != id && !survey.meets_list(path));
        let mut findings = others
            .clone()
            .filter_map(|(path, field)| Some((path, field, field.finding(is_table, formats)?)));
        let mut stages = 0;
        for (path, field, finding) in findings.by_ref().take(MOST_STAGES) {
            let (from, mut example) = (key(path), field.example.clone());
            match finding {
                Finding::Date(fitting) => {
                    let mut lines = Vec::new();
                    for format in &fitting {
                        lines.push(format!(
                            "- date: {{ from: {from}{} }}",
                            parameter(format.text.as_deref())
                        ));
                        lines.extend(
                            field
                                .has_blanks
                                .then(|| format!("  when: {{ matches: {{ {from}: '\\S' }} }}")),
                        );
                    }
                    if fitting.len() > 1 {
                        *yaml += "  # The sample does not tell the day from the month. Use one of these:\n";
                        lines.iter().try_for_each(|line| writeln!(yaml, "  # {line}"))?;
                        self.notes.push(format!("the sample does not tell the day from the month in {from}; choose its format in the file"));
                        continue;
                    }
                    *yaml += "  # What gives no offset is read as UTC; a `zone` such as Europe/Berlin changes that.\n";
                    lines.iter().try_for_each(|line| writeln!(yaml, "  {line}"))?;
                }
                Finding::UnclearNumber => {
                    self.notes.push(format!(
                        "the sample does not tell decimals from thousands in {from}, so it stays \
                         text; add a `convert` stage with its marks"
                    ));
                    continue;
                }
                Finding::Number(notation) => {
                    let mark = notation.parameters();
                    writeln!(yaml, "  - convert: {{ from: {from}, type: number{mark} }}")?;
                }
                Finding::Html => {
                    writeln!(
                        yaml,
                        "  # Keeps the text, and drops the tags.\n  - html: {{ from: {from} }}"
                    )?;
                    example = field.tagged.clone().or(Some(Value::text("<p>Some <b>text</b></p>")));
                }
            }
            stages += 1;
            examples.extend(example.map(|value| (path.clone(), value)));
        }
        if let more @ 1.. = findings.count() {
            self.notes.push(format!("{more} more fields hold dates, numbers or HTML; add stages like the first {MOST_STAGES}"));
        }
        if stages == 0 {
            *yaml += "  # Documents pass through until there is a stage, such as:\n  # - set: { fields: { source: export } }\n";
            let plain = others.filter(|(path, _)| !path.is_nested());
            examples.extend(
                plain.filter_map(|(path, it)| Some((path.clone(), it.example.clone()?))).take(2),
            );
        }
        Ok(examples)
    }

    fn write_test(
        &mut self,
        mut examples: Vec<(FieldPath, Value<'static>)>,
        registry: &Registry,
    ) -> Result<(), StageError> {
        if examples.is_empty() {
            examples.push((FieldPath::key("id"), Value::text("a")));
        }
        let empty = Document::parse(b"{}")?;
        let mut editor = Editor::new("sample", View::new(&empty, &[]));
        // One fails where a field is an object in only some documents.
        examples.retain(|(path, value)| editor.set(path, value.clone()).is_ok());
        let input = editor.finish();
        let mut line = Vec::new();
        View::new(&empty, &Vec::from_iter(&input)).write(&mut line);
        let input = Document::parse(&line)?;

        let draft = PipelineFile::parse(&self.yaml, "the draft", registry)?;
        let Fate::Kept(result) = draft.pipeline().process(input.clone()) else {
            return Err("the draft does not deliver its own example".into());
        };
        self.yaml += "\ntests:\n  - name: values from the sample\n    input:\n";
        write_object(&mut self.yaml, input.as_str(), 6)?;
        self.yaml += "    expect:\n      fields:\n";
        for (path, _) in &examples {
            if let Some(value) = result.with_view(|view| view.get(path).map(Value::into_owned))
                && value.as_text().is_some()
            {
                writeln!(self.yaml, "        {}: {}", key(path), plain(value.json()))?;
            }
        }
        Ok(())
    }
}

fn key(path: &FieldPath) -> String {
    scalar(&path.to_string())
}

/// A text, number or boolean as YAML.
fn plain(json: &str) -> String {
    if json.starts_with('"') { scalar(&unquote(json)) } else { json.to_owned() }
}

fn write_object(yaml: &mut String, object: &str, indent: usize) -> std::fmt::Result {
    for member in members(object) {
        write!(yaml, "{:indent$}{}:", "", plain(member.quoted_key(object)))?;
        match member.value(object) {
            inner if inner.starts_with('{') => {
                yaml.push('\n');
                write_object(yaml, inner, indent + 2)?;
            }
            value => writeln!(yaml, " {}", plain(value))?,
        }
    }
    Ok(())
}
