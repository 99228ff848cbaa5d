//! Which stage of one version is which of the other, and which is to blame for a change.

use std::collections::{BTreeSet, HashMap};

use super::report::{StageChange, Through};
use crate::path::Relation;
use crate::{Edit, Edits, FieldPath, Value};

/// A stage as its file defines it.
pub(super) struct Defined {
    pub id: String,
    pub kind: String,
    pub definition: String,
}

/// The stages of both versions, each once.
pub(super) struct Stages {
    all: Vec<(String, StageChange)>,
    /// For the old and the new version, the position in `all` of each id.
    by_id: [HashMap<String, usize>; 2],
}

/// A stage that is to blame, and the unchanged one through which that reached the field, if any.
pub(super) type Blame = (usize, Option<usize>);

type Likeness<'a> = &'a dyn Fn(&Defined, &Defined) -> bool;

impl Stages {
    /// Ids such as `set-2` shift when a stage is added, so a like definition counts for more.
    pub fn align(old: &[Defined], new: &[Defined]) -> Self {
        let has_own_id = |stage: &Defined| {
            stage.id.trim_end_matches(|it: char| it == '-' || it.is_ascii_digit()) != stage.kind
        };
        let likenesses: [Likeness<'_>; 4] = [
            &|a, b| a.id == b.id && a.definition == b.definition,
            &|a, b| a.definition == b.definition,
            &|a, b| a.id == b.id && has_own_id(a),
            &|a, b| a.kind == b.kind && !(has_own_id(a) && has_own_id(b)),
        ];
        let (mut partners, mut taken) = (vec![None; new.len()], vec![false; old.len()]);
        for alike in likenesses {
            for (stage, partner) in new.iter().zip(&mut partners).filter(|(_, it)| it.is_none()) {
                *partner = (0..old.len()).find(|&at| !taken[at] && alike(&old[at], stage));
                partner.iter().for_each(|&at| taken[at] = true);
            }
        }
        let mut stages = Self { all: Vec::new(), by_id: Default::default() };
        let mut old_order = (0..old.len()).filter(|&at| taken[at]);
        for (stage, partner) in new.iter().zip(partners) {
            let change = match partner.map(|at| (at, old_order.next() == Some(at))) {
                None => StageChange::Added,
                Some((at, _)) if old[at].definition != stage.definition => StageChange::Changed,
                Some((_, false)) => StageChange::Moved,
                Some((_, true)) => StageChange::Unchanged,
            };
            stages.add([partner.map(|at| &old[at]), Some(stage)], change);
        }
        for (stage, _) in old.iter().zip(&taken).filter(|(_, taken)| !**taken) {
            stages.add([Some(stage), None], StageChange::Removed);
        }
        stages
    }

    fn add(&mut self, versions: [Option<&Defined>; 2], change: StageChange) {
        let mut id = "";
        for (by_id, stage) in self.by_id.iter_mut().zip(versions) {
            if let Some(stage) = stage {
                id = &stage.id;
                by_id.insert(stage.id.clone(), self.all.len());
            }
        }
        self.all.push((id.to_owned(), change));
    }

    pub fn find(&self, side: usize, id: &str) -> Option<usize> {
        self.by_id[side].get(id).copied()
    }

    pub fn is_edited(&self, stage: usize) -> bool {
        !matches!(self.all[stage].1, StageChange::Unchanged | StageChange::Moved)
    }

    pub fn through(&self, (stage, via): Blame, documents: u64) -> Through {
        let (stage, change) = self.all[stage].clone();
        Through { stage, change, via: via.map(|via| self.all[via].0.clone()), documents }
    }
}

/// What the stages of both versions did to one document.
pub(super) struct Histories<'a> {
    stages: &'a Stages,
    sides: [Vec<(usize, &'a Edits)>; 2],
    /// Each edit with its result's position in `sides`, sorted by tag, as there may be thousands.
    edits: [Vec<(usize, &'a Edit)>; 2],
}

impl<'a> Histories<'a> {
    pub fn new(stages: &'a Stages, histories: [Vec<&'a Edits>; 2]) -> Self {
        let side = |side: usize| {
            let known = |edits: &&'a Edits| Some((stages.find(side, edits.stage())?, *edits));
            histories[side].iter().filter_map(known).collect()
        };
        let sides: [Vec<(usize, &Edits)>; 2] = [side(0), side(1)];
        let edits = sides.each_ref().map(|side| {
            let results = side.iter().enumerate();
            let all = results
                .flat_map(|(at, &(_, result))| result.edits().iter().map(move |it| (at, it)));
            let mut all = Vec::from_iter(all);
            all.sort_by_key(|(_, edit)| edit.path().tag());
            all
        });
        Self { stages, sides, edits }
    }

    /// The edited stages that treat the field differently. If there are none, an unchanged stage
    /// was given something else to read, and those that are to blame for that take their place.
    pub fn blame(&self, path: &FieldPath) -> Vec<Blame> {
        let direct = self.differing(path, None);
        let is_edited = |stage: &&usize| self.stages.is_edited(**stage);
        let edited = Vec::from_iter(direct.iter().filter(is_edited).map(|&stage| (stage, None)));
        if !edited.is_empty() {
            return edited;
        }
        // With like edits in another order, the last one decides.
        let last = self.edits_of(1, path).last().map(|(at, _)| self.sides[1][at].0);
        let Some(via) = direct.last().copied().or(last) else {
            return Vec::new();
        };
        let (mut waiting, mut seen) = (Vec::from_iter(direct.iter().copied()), direct);
        let mut found = Vec::new();
        while let Some(reader) = waiting.pop() {
            let results = self.sides.iter().flatten().filter(|(stage, _)| *stage == reader);
            for read in results.flat_map(|(_, edits)| edits.reads()) {
                for stage in self.differing(read, Some(reader)) {
                    match (seen.insert(stage), self.stages.is_edited(stage)) {
                        (true, true) => found.push((stage, Some(via))),
                        (true, false) => waiting.push(stage),
                        (false, _) => {}
                    }
                }
            }
        }
        if found.is_empty() { vec![(via, None)] } else { found }
    }

    /// The stages whose edits of the field differ between the versions.
    fn differing(&self, path: &FieldPath, before: Option<usize>) -> BTreeSet<usize> {
        let [old, new] = [0, 1].map(|side| {
            let results = &self.sides[side];
            let end = results.iter().position(|(stage, _)| Some(*stage) == before);
            let earlier =
                self.edits_of(side, path).filter(|(at, _)| end.is_none_or(|end| *at < end));
            let facts = |(at, edit): (usize, &'a Edit)| {
                (results[at].0, edit.path(), edit.value().map(Value::json))
            };
            Vec::from_iter(earlier.map(facts))
        });
        let stages = BTreeSet::from_iter(old.iter().chain(&new).map(|(stage, ..)| *stage));
        let differs = |stage: &usize| {
            let [old, new] = [&old, &new].map(|side| side.iter().filter(|it| it.0 == *stage));
            !old.eq(new)
        };
        stages.into_iter().filter(differs).collect()
    }

    /// The edits that bear on a field, in order.
    fn edits_of(&self, side: usize, path: &FieldPath) -> impl Iterator<Item = (usize, &'a Edit)> {
        let all = &self.edits[side];
        let from = all.partition_point(|(_, edit)| edit.path().tag() < path.tag());
        let alike = all[from..].iter().copied().take_while(|(_, it)| it.path().tag() == path.tag());
        alike.filter(|(_, edit)| !matches!(edit.path().relation_to(path), Relation::Apart))
    }
}
