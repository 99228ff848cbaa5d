//! Where results came from.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use serde::Serialize;

use super::ledger::{Ledger, Record};
use super::output::Run;
use crate::component::signature::{Amount, Signature, View};
use crate::{Stored, Uid};

/// Some results, and all that they were made from. Displays as one line a result, newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Lineage {
    /// The results, oldest first.
    pub results: Vec<Origin>,
}

/// How one result came about.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Origin {
    /// Its place among all results of the output, inherited ones first.
    pub id: usize,
    /// Its type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Its name, which is its type's unless it was given one.
    pub name: String,
    /// The object that it belongs to.
    pub object: Uid,
    /// The step that made it.
    pub step: String,
    /// That step's pipeline.
    pub pipeline: String,
    /// The uid of the run.
    pub run: Uid,
    /// Whether it was made by the output's own run, and not inherited.
    pub current: bool,
    /// How often the step was entered. It is 0 if a wrapper answered in its place.
    pub attempts: u16,
    /// Whether the step failed, and its error handler gave the result.
    pub recovered: bool,
    /// What the step read.
    pub read: Vec<Source>,
}

/// Something that a component read.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// The run's input.
    Input,
    /// The payload, or the step's object within it.
    Payload {
        /// The initializer that made it.
        initializer: String,
        /// What the initializer read.
        read: Vec<Source>,
    },
    /// The context.
    Context {
        /// The entry, or `None` for all of it.
        key: Option<&'static str>,
    },
    /// A result.
    Result {
        /// Its [`Origin::id`].
        id: usize,
    },
    /// A view of all results that were there.
    AllResults {
        /// They are those with a lower [`Origin::id`] than this.
        before: usize,
    },
}

impl Lineage {
    pub(crate) fn trace(run: &Run, roots: impl IntoIterator<Item = usize>) -> Self {
        let ledger = run.ledger();
        let (mut wanted, mut all_before) = (BTreeSet::from_iter(roots), 0);
        let mut results = Vec::new();
        // A result reads only older ones, so going from the newest visits each once.
        while let Some(id) = wanted.pop_last() {
            let origin = Origin::of(Stored::recorded(run, ledger, id), run, ledger, usize::MAX);
            for source in &origin.read {
                match *source {
                    Source::Result { id } => drop(wanted.insert(id)),
                    Source::AllResults { before } if before > all_before => {
                        wanted.extend(std::mem::replace(&mut all_before, before)..before);
                    }
                    _ => {}
                }
            }
            results.push(origin);
        }
        results.reverse();
        Self { results }
    }

    /// The lineage as JSON. It is also `Serialize`.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// The lineage as a graph, in Graphviz's DOT language.
    pub fn to_dot(&self) -> String {
        let quoted =
            |text: String| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        let mut lines = vec!["rankdir=LR".to_owned()];
        let mut shared = BTreeSet::new();
        for origin in &self.results {
            let label = quoted(format!("{}\n{}", origin.title(), origin.step));
            lines.push(format!("r{} [shape=box, label={label}]", origin.id));
            for source in &origin.read {
                let from = match source {
                    Source::Result { id } => format!("r{id}"),
                    Source::Payload { initializer, read } => {
                        let payload = quoted(format!("the payload\n{initializer}"));
                        let from = read.iter().map(|source| quoted(self.words(source)));
                        shared.extend(from.map(|from| format!("{from} -> {payload}")));
                        payload
                    }
                    other => quoted(self.words(other)),
                };
                lines.push(format!("{from} -> r{}", origin.id));
            }
        }
        lines.extend(shared);
        format!("digraph lineage {{\n  {};\n}}\n", lines.join(";\n  "))
    }

    fn words(&self, source: &Source) -> String {
        match source {
            Source::Input => "the input".into(),
            Source::Payload { initializer, read } => {
                format!("the payload (by `{initializer}` from {})", self.list(read))
            }
            Source::Context { key: Some(key) } => format!("the context's `{key}`"),
            Source::Context { key: None } => "the context".into(),
            Source::AllResults { before } => format!("all results before #{before}"),
            Source::Result { id } => match self.results.binary_search_by_key(id, |r| r.id) {
                Ok(at) => format!("{} #{id}", self.results[at].name),
                Err(_) => format!("#{id}"),
            },
        }
    }

    fn list(&self, sources: &[Source]) -> String {
        let words = Vec::from_iter(sources.iter().map(|source| self.words(source)));
        if words.is_empty() { "nothing".into() } else { words.join(", ") }
    }
}

impl Origin {
    /// Of an argument that reads many results, it lists the `most` latest.
    pub(crate) fn of(stored: Stored<'_>, run: &Run, ledger: &Ledger, most: usize) -> Self {
        let (tag, signature, made) =
            (stored.pipeline_tag(), &stored.node().signature, stored.entry.made);
        let &Record { run_start, horizon, .. } = ledger.record(stored.index);

        let initializer = tag.plan().initializer();
        let mut read = outer_sources(signature, initializer.is_none());
        if let Some(initializer) = initializer.filter(|_| signature.reads_payload()) {
            let (initializer, sources) =
                (&initializer.id, outer_sources(&initializer.signature, false));
            read.push(Source::Payload { initializer: initializer.to_string(), read: sources });
        }
        let mut ids = Vec::new();
        for wanted in &signature.reads {
            let seen = ledger.of_type(Some(stored.object()), wanted.ty.id, horizon).rev();
            let seen = seen.take_while(|&id| wanted.latest || id >= run_start).filter(|&id| {
                wanted.name.is_none_or(|name| name == Stored::recorded(run, ledger, id).name())
            });
            ids.extend(seen.take(if wanted.amount == Amount::All { most } else { 1 }));
        }
        if signature.view == View::OwnObject {
            let own = ledger.of_any_type(Some(stored.object()));
            ids.extend(own.into_iter().rev().skip_while(|&id| id >= horizon).take(most));
        }
        ids.sort_unstable();
        ids.dedup();
        read.extend(ids.into_iter().map(|id| Source::Result { id }));
        if signature.view == View::AllObjects && horizon > 0 {
            read.push(Source::AllResults { before: horizon });
        }

        Self {
            id: stored.index,
            type_name: stored.type_name().into(),
            name: stored.name().into(),
            object: stored.object().clone(),
            step: stored.step().into(),
            pipeline: tag.pipeline().into(),
            run: tag.uid().clone(),
            current: stored.is_current(),
            attempts: made.attempts(),
            recovered: made.recovered(),
            read,
        }
    }

    fn title(&self) -> String {
        let mut title = format!("{} #{}", self.name, self.id);
        if self.object != Uid::PAYLOAD {
            let _ = write!(title, " of `{}`", self.object);
        }
        title
    }
}

/// What a component read of the caller's input and context.
fn outer_sources(signature: &Signature, payload_is_input: bool) -> Vec<Source> {
    let input = signature.input || (payload_is_input && signature.reads_payload());
    let context = signature.context.iter().map(|&key| Source::Context { key });
    input.then_some(Source::Input).into_iter().chain(context).collect()
}

impl fmt::Display for Lineage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.results.is_empty() {
            return f.write_str("no result");
        }
        for (line, origin) in self.results.iter().rev().enumerate() {
            let by = if origin.recovered { "by the error handler of" } else { "by" };
            let newline = if line == 0 { "" } else { "\n" };
            write!(f, "{newline}{}: {by} `{}`", origin.title(), origin.step)?;
            if !origin.current {
                write!(f, " in an earlier run of `{}`", origin.pipeline)?;
            }
            if origin.attempts > 1 {
                write!(f, " after {} attempts", origin.attempts)?;
            }
            write!(f, " from {}", self.list(&origin.read))?;
        }
        Ok(())
    }
}
