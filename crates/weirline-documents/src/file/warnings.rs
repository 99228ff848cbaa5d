//! What is allowed in a pipeline file, but surely a mistake.

use std::fmt;
use std::path::Path;

use super::effects::{Effect, holds, id_fields, overlap};
use super::source::variable;
use super::{LoadError, Mistake, Node, PipelineFile, Source, yaml};
use crate::{FieldPath, Query, Registry};

/// Showing one reads the whole file again, to hide its logins.
const MOST_WARNINGS: usize = 20;

/// A part of a pipeline file that cannot do what its author meant. It displays like a
/// [`LoadError`]: the place, the line itself and what to try.
#[derive(Debug)]
pub struct Warning(LoadError);

impl Warning {
    /// What is wrong and what to try, without the place.
    pub fn message(&self) -> &str {
        self.0.message()
    }

    /// Its line and column, from 1.
    pub fn place(&self) -> (usize, usize) {
        self.0.place().unwrap_or((1, 1))
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl PipelineFile {
    /// Like [`load`](Self::load), with the file's warnings in the order of their places. It also
    /// reads the files that outputs name, such as a `mapping`.
    ///
    /// # Errors
    /// If it cannot be read, or at its first mistake.
    pub fn check(path: &Path, registry: &Registry) -> Result<(Self, Vec<Warning>), LoadError> {
        let source = Source::read(path)?;
        let check = || {
            let root = yaml::parse(&source.text, &variable)?;
            let file = Self::from_tree(&root, &source.origin, registry, |stage| stage)?;
            for (output, item) in file.outputs.iter().zip(root.list("outputs")?) {
                output.read_own_files(&file).map_err(|why| item.blame(why))?;
            }
            let warnings = file.warnings(&root, registry, &source);
            Ok((file, warnings))
        };
        check().map_err(|mistake| source.show(mistake))
    }

    pub(super) fn warnings(
        &self,
        root: &Node,
        registry: &Registry,
        source: &Source,
    ) -> Vec<Warning> {
        let mut found = self.mistakes(root, registry);
        found.sort_by_key(|mistake| mistake.place.map(|place| (place.line, place.column)));
        found.dedup_by(|one, other| one.place == other.place && one.message == other.message);
        found.truncate(MOST_WARNINGS);
        found.into_iter().map(|mistake| Warning(source.show(mistake))).collect()
    }

    fn mistakes(&self, root: &Node, registry: &Registry) -> Vec<Mistake> {
        let list = |key| root.list(key).unwrap_or_default();
        let ids = id_fields(root);
        let (mut effects, mut found, mut discard) = (Vec::new(), Vec::new(), None);
        for ((id, kind), item) in self.pipeline.stage_kinds().zip(list("stages")) {
            let when = item.get("when").and_then(|when| when.read::<Query>().ok());
            // A delete gets past a `discard` that does not name it.
            if !when.as_ref().is_some_and(Query::names_action)
                && let Some(discard) = discard.take()
            {
                found.push(item.blame(format!(
                    "only a delete reaches `{id}`, since `{discard}` discards all other documents; \
                     give `{discard}` a `when`"
                )));
            }
            // Nothing is known of a stage of the user's own, whatever its name.
            let kind = if registry.is_standard(kind) { kind } else { "" };
            if kind == "discard" && when.is_none() {
                discard = Some(id);
            }
            effects.push(Effect::of_condition(id, item));
            effects.extend(Effect::of_stage(id, kind, item, &ids));
        }
        effects.extend(list("outputs").iter().map(|item| Effect::of_condition("", item)));

        let touched = Vec::from_iter(effects.iter().flat_map(|effect| &effect.touched));
        for (at, effect) in effects.iter().enumerate().filter(|(_, effect)| !effect.is_unknown) {
            for (field, node) in &effect.needs {
                let Some((stage, verb)) = removed_by(field, &effects[..at]) else { continue };
                found.push(node.blame(format!(
                    "`{field}` is always missing here, since the stage `{stage}` {verb} it; read \
                     it before that stage, or name another field"
                )));
            }
            if !effect.only_writes || touched.iter().any(|id| *id == effect.stage) {
                continue;
            }
            for (field, node) in &effect.writes {
                let Some(stage) = overwritten_by(field, &effects[at + 1..]) else { continue };
                found.push(node.blame(format!(
                    "this value of `{field}` is never used, since the stage `{stage}` overwrites \
                     it before anything reads it; drop one of them, or give `{stage}` a `when` or \
                     `if_present: keep`"
                )));
            }
        }
        found
    }
}

/// The stage after which no document can have `field`, and what it does to it.
fn removed_by<'a>(field: &FieldPath, earlier: &[Effect<'a>]) -> Option<(&'a str, &'static str)> {
    for effect in earlier.iter().rev() {
        if effect.is_unknown || effect.writes.iter().any(|(written, _)| overlap(written, field)) {
            return None;
        }
        if let Some(removal) = &effect.removes
            && effect.is_certain
            && removal.takes(field)
        {
            return Some((effect.stage, removal.verb));
        }
    }
    None
}

/// The stage that replaces `field` in every document before anything can have read it.
fn overwritten_by<'a>(field: &FieldPath, later: &[Effect<'a>]) -> Option<&'a str> {
    for effect in later {
        let mut reads = effect.needs.iter().map(|(read, _)| read).chain(&effect.peeks);
        if effect.is_unknown || effect.peeks_at_all || reads.any(|read| overlap(read, field)) {
            return None;
        }
        let replaces = effect.writes.iter().any(|(written, _)| holds(written, field));
        if replaces && effect.is_certain && effect.always_writes {
            return Some(effect.stage);
        }
    }
    None
}
