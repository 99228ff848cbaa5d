//! Runs the `tests` of a pipeline file. No input, output or service is contacted.

mod case;
mod stand_in;

use std::path::Path;

pub(crate) use self::case::{Case, Children, Flag};
use self::case::{Child, Expect, Fields, File, Object};
use self::stand_in::StandIns;
use crate::ending::{Ending, history, reread, written};
use crate::file::Source;
use crate::json::{items, members, unquote};
use crate::path::{Keys, Relation};
use crate::{FieldPath, LoadError, PipelineFile, Processed, Registry, Shown, Value, changes};

/// The tests of a pipeline file, with its stages.
pub struct Tests {
    file: PipelineFile,
    stand_ins: StandIns,
}

/// How one test went.
#[derive(Debug)]
pub struct Verdict {
    /// The test's name.
    pub name: String,
    /// None if it passed.
    pub failures: Vec<Failure>,
}

/// One way in which a test failed. It holds no value from the environment.
#[derive(Debug)]
pub enum Failure {
    /// A field is not as expected.
    Field {
        /// For a child, its position among those delivered, from 1.
        child: Option<usize>,
        /// The field.
        path: String,
        /// The value that the test expects, or `None` for none.
        expected: Option<Shown>,
        /// The value that it has, or `None` if it is missing.
        found: Option<Shown>,
        /// The last stage that changed the field.
        stage: Option<String>,
    },
    /// The document has another fate.
    Fate {
        /// What the test expects, in words.
        expected: String,
        /// What happened, in words.
        found: String,
    },
    /// The test could not be run to its end. This says why, and what to try.
    Unfinished(String),
}

impl Tests {
    /// Reads the file at `path`. A `${NAME}` that only its inputs and outputs use need not be set.
    ///
    /// # Errors
    /// If it cannot be read, or at its first mistake.
    pub fn load(path: impl AsRef<Path>, registry: &Registry) -> Result<Self, LoadError> {
        Self::of(&Source::read(path.as_ref())?, registry)
    }

    pub(crate) fn of(source: &Source, registry: &Registry) -> Result<Self, LoadError> {
        let stand_ins = StandIns::default();
        let file =
            source.load(&["inputs", "outputs"], registry, |stage, _| stand_ins.fit(stage))?;
        Ok(Self { file, stand_ins })
    }

    /// The pipeline's name.
    pub fn name(&self) -> &str {
        self.file.name()
    }

    /// Runs each test when its verdict is asked for, in the order of the file.
    pub fn run(&mut self) -> impl Iterator<Item = Verdict> {
        let tests = &*self;
        let verdict =
            |case: &Case| Verdict { name: case.name.clone(), failures: tests.failures(case) };
        tests.file.tests().iter().map(verdict)
    }

    fn failures(&self, case: &Case) -> Vec<Failure> {
        let files = case.stand_in.values().map(|stand_in| &stand_in.attach).chain([&case.attach]);
        // Or a test that expects a rejection would pass for the lack of its file.
        for file in files.flatten() {
            if let File::Path(path) = file
                && !path.is_file()
            {
                let path = self.file.redact(&path.display().to_string());
                return vec![Failure::Unfinished(format!(
                    "there is no file {path} to attach; a path starts from the working directory"
                ))];
            }
        }
        let mut document = case.input.0.clone();
        if let Some(action) = case.action {
            document = document.with_action(action);
        }
        if let Some(file) = &case.attach {
            document = document.with_attachment(file.attachment());
        }
        self.stand_ins.start(&case.stand_in);
        let ending = Ending::of(self.file.pipeline().process(document));
        match self.stand_ins.lacking().first() {
            Some(id) => vec![Failure::Unfinished(format!(
                "it reaches the stage `{id}`, and a test contacts nothing; add \
                 `stand_in: {{ {id}: {{ set: {{ FIELD: VALUE }} }} }}`"
            ))],
            None => self.judge(&case.expect, &ending),
        }
    }

    fn judge(&self, expect: &Expect, ending: &Ending) -> Vec<Failure> {
        let by = |stage: &Option<String>| stage.as_ref().map(|id| format!(" by `{id}`"));
        let fits = |by: &Option<String>, stage: &str| by.as_ref().is_none_or(|by| by == stage);
        let expected = if let Some(Flag(discarded)) = &expect.discarded {
            if matches!(ending, Ending::Discarded { stage } if fits(&discarded.by, stage)) {
                return Vec::new();
            }
            format!("discarded{}", by(&discarded.by).unwrap_or_default())
        } else if let Some(Flag(rejected)) = &expect.rejected {
            let part = rejected.cause.as_ref().map(|part| self.file.redact(part));
            if let Ending::Rejected { stage, cause } = ending
                && fits(&rejected.by, stage)
                && part.as_ref().is_none_or(|part| self.file.redact(cause).contains(part))
            {
                return Vec::new();
            }
            let part = part.map(|part| format!(", with `{part}` in the cause")).unwrap_or_default();
            format!("rejected{}{part}", by(&rejected.by).unwrap_or_default())
        } else if let Some(children) = &expect.children {
            match (ending, children) {
                (Ending::Children { kept, .. }, _) if kept.len() as u64 != children.count() => {}
                (Ending::Children { .. }, Children::Count(_)) => return Vec::new(),
                (Ending::Children { kept, .. }, Children::Each(each)) => {
                    let compare = |((child, found), number): ((&Child, _), _)| {
                        let Child { fields, absent, document } = child;
                        self.compare(
                            fields,
                            absent.as_deref(),
                            document.as_ref(),
                            found,
                            Some(number),
                        )
                    };
                    return each.iter().zip(kept).zip(1..).flat_map(compare).collect();
                }
                _ => {}
            }
            Ending::children_in_words(children.count())
        } else if let Ending::Delivered(found) = ending {
            let Expect { fields, absent, document, .. } = expect;
            return self.compare(fields, absent.as_deref(), document.as_ref(), found, None);
        } else {
            "delivered".to_owned()
        };
        vec![Failure::Fate { expected, found: self.file.redact(&ending.to_string()) }]
    }

    fn compare(
        &self,
        fields: &Fields,
        absent: Option<&[FieldPath]>,
        whole: Option<&Object>,
        found: &Processed,
        child: Option<usize>,
    ) -> Vec<Failure> {
        let get = |path| found.with_view(|view| view.get(path).map(Value::into_owned));
        let mut pairs = Vec::from_iter(
            fields.iter().map(|(path, value)| (path.clone(), Some(value.clone()), get(path))),
        );
        let line = String::from_utf8_lossy(&written(found)).into_owned();
        let present = |path: &FieldPath| reach(line.trim(), Some(path.keys())).map(Value::owned);
        pairs.extend(absent.unwrap_or_default().iter().map(|it| (it.clone(), None, present(it))));
        if let Some(Object(whole)) = whole {
            match reread(line.as_bytes()) {
                Ok(found) => pairs.extend(
                    changes(whole, &found).into_iter().map(|it| (it.path, it.before, it.after)),
                ),
                Err(why) => return vec![Failure::Unfinished(why)],
            }
        }
        let history = history(found);
        let failure =
            |(path, expected, found): (FieldPath, Option<Value<'_>>, Option<Value<'_>>)| {
                let touches =
                    |edit: &crate::Edit| !matches!(edit.path().relation_to(&path), Relation::Apart);
                let last = history.iter().rfind(|edits| edits.edits().iter().any(touches));
                let redact = |text: &str| self.file.redact(text);
                let [expected, found] = Shown::pair([expected.as_ref(), found.as_ref()], redact);
                let stage = last.map(|edits| edits.stage().to_owned());
                Failure::Field { child, path: redact(&path.to_string()), expected, found, stage }
            };
        pairs.into_iter().filter(|(_, expected, found)| expected != found).map(failure).collect()
    }
}

/// The first value at `keys`, also within lists, where `remove` and `keep` reach.
fn reach<'a>(json: &'a str, keys: Option<Keys<'_>>) -> Option<&'a str> {
    let Some(keys) = keys else { return Some(json) };
    match json.as_bytes().first() {
        Some(b'[') => items(json).find_map(|item| reach(item, Some(keys))),
        Some(b'{') => {
            let name = format!("\"{}\"", keys.first.text);
            let mut named =
                members(json).filter(|it| unquote(it.quoted_key(json)) == unquote(&name));
            named.find_map(|member| reach(member.value(json), keys.rest()))
        }
        _ => None,
    }
}
