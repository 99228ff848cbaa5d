//! What differs between two endings of one document.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::stages::{Blame, Histories, Stages};
use super::version::Version;
use crate::ending::{Ending, history, reread, written};
use crate::{Action, FieldPath, Processed, Value, changes};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Fate(String),
    Field(FieldPath),
}

/// One change in one document, with the first of its children that shows it.
pub(super) struct Found {
    pub blames: BTreeSet<Blame>,
    pub child_id: Option<Value<'static>>,
    /// For a fate, its words as text.
    pub values: [Option<Value<'static>>; 2],
}

pub(super) struct Comparison<'a> {
    stages: &'a Stages,
    versions: &'a [Version; 2],
    found: IndexMap<Subject, Found>,
}

impl<'a> Comparison<'a> {
    pub fn of(
        endings: &[Ending; 2],
        stages: &'a Stages,
        versions: &'a [Version; 2],
    ) -> IndexMap<Subject, Found> {
        let mut comparison = Self { stages, versions, found: IndexMap::new() };
        match endings {
            [Ending::Delivered(old), Ending::Delivered(new)] => comparison.documents(old, new),
            [Ending::Children { kept: old, .. }, Ending::Children { kept: new, .. }] => {
                let [old, new] = [old, new].map(|kept| by_birth(kept));
                if !old.keys().eq(new.keys()) {
                    comparison.fates("other children".to_owned(), endings);
                }
                let pairs = old.iter().filter_map(|(birth, old)| Some((old, new.get(birth)?)));
                pairs.for_each(|(old, new)| comparison.documents(old, new));
            }
            [old, new] if word(old) == word(new) => {}
            [old, new] => comparison.fates(format!("{} -> {}", word(old), word(new)), endings),
        }
        comparison.found
    }

    fn fates(&mut self, name: String, endings: &[Ending; 2]) {
        let [old, new] = [0, 1].map(|side| {
            let ids = deciders(&endings[side]).into_iter();
            BTreeSet::from_iter(ids.filter_map(|id| self.stages.find(side, id)))
        });
        let both = || old.union(&new).copied();
        // What stopped a document explains more than what would have split it.
        let stopped = |side: usize| {
            matches!(endings[side], Ending::Discarded { .. } | Ending::Rejected { .. })
        };
        let mut stages = Vec::from_iter(match [stopped(0), stopped(1)] {
            [true, false] => old.clone(),
            [false, true] => new.clone(),
            _ => both().filter(|&stage| self.stages.is_edited(stage)).collect(),
        });
        if stages.is_empty() {
            stages.extend(old.symmetric_difference(&new));
        }
        if stages.is_empty() {
            stages.extend(both());
        }
        let values = endings.each_ref().map(|ending| Some(Value::text(&ending.to_string())));
        let blames = stages.into_iter().map(|stage| (stage, None)).collect();
        self.found.insert(Subject::Fate(name), Found { blames, child_id: None, values });
    }

    fn documents(&mut self, old: &Processed, new: &Processed) {
        let [earlier, later] = self.versions;
        let ids = [earlier, later].map(|version| version.file.pipeline().ids());
        // With one `id_field`, another id shows as a change of that field.
        if ids[0].id != ids[1].id {
            self.in_words("another id", [earlier.id(old), later.id(new)]);
        }
        if !earlier.outputs.is_empty() || !later.outputs.is_empty() {
            let takers = [earlier.takers(old), later.takers(new)].map(|names| match &names[..] {
                [] => "standard output".to_owned(),
                names => names.join(", "),
            });
            self.in_words("other outputs", takers);
        }
        let actions = [(old, ids[0]), (new, ids[1])].map(|(processed, ids)| {
            processed.with_view(|view| ids.action_of(&view).unwrap_or(view.action()))
        });
        if actions[0] != actions[1] {
            self.note("another action", actions.map(|it| action_word(it).to_owned()));
        }
        let lines = [old, new].map(written);
        if lines[0] == lines[1] {
            return;
        }
        let (before, after) = match lines.map(|line| reread(&line)) {
            [Ok(before), Ok(after)] => (before, after),
            sides => {
                let words = sides.map(|side| side.err().unwrap_or_else(|| "delivered".to_owned()));
                return self.note("other fields", words);
            }
        };
        let histories = Histories::new(self.stages, [history(old), history(new)]);
        for change in changes(&before, &after) {
            let blames = histories.blame(&change.path);
            let found = self.found.entry(Subject::Field(change.path)).or_insert_with(|| {
                let id = |_| after.field(&ids[1].id).map(Value::owned);
                let (child_id, values) =
                    (new.original().parent().and_then(id), [change.before, change.after]);
                Found { blames: BTreeSet::new(), child_id, values }
            });
            found.blames.extend(blames);
        }
    }

    /// Notes a change that no stage is to blame for, if the words differ.
    fn in_words(&mut self, name: &str, words: [String; 2]) {
        if words[0] != words[1] {
            self.note(name, words);
        }
    }

    fn note(&mut self, name: &str, words: [String; 2]) {
        let values = words.map(|words| Some(Value::text(&words)));
        let found = Found { blames: BTreeSet::new(), child_id: None, values };
        self.found.entry(Subject::Fate(name.to_owned())).or_insert(found);
    }
}

fn word(ending: &Ending) -> &'static str {
    match ending {
        Ending::Delivered(_) => "delivered",
        Ending::Children { .. } => "children",
        Ending::Discarded { .. } => "discarded",
        Ending::Rejected { .. } => "rejected",
    }
}

fn action_word(action: Action) -> &'static str {
    match action {
        Action::Add => "add",
        Action::Update => "update",
        Action::Delete => "delete",
    }
}

/// The ids of the stages that kept a document from being delivered whole.
fn deciders(ending: &Ending) -> BTreeSet<&str> {
    match ending {
        Ending::Delivered(_) => BTreeSet::new(),
        Ending::Discarded { stage } | Ending::Rejected { stage, .. } => [stage.as_str()].into(),
        Ending::Children { kept, discarded_by } => {
            let makers = kept.iter().flat_map(parents).filter_map(|it| it.edits().next_back());
            makers
                .map(|edits| edits.stage())
                .chain(discarded_by.iter().map(String::as_str))
                .collect()
        }
    }
}

fn parents(child: &Processed) -> impl Iterator<Item = &crate::Parent> {
    std::iter::successors(child.original().parent(), |it| it.document().parent())
}

/// Children by their position when they were made, which a discarded sibling does not shift.
fn by_birth(children: &[Processed]) -> BTreeMap<Vec<usize>, &Processed> {
    let birth = |child| {
        let mut numbers = Vec::from_iter(parents(child).map(crate::Parent::number));
        numbers.reverse();
        (numbers, child)
    };
    children.iter().map(birth).collect()
}
