//! A served pipeline as the engine would describe it, with fields in place of types.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Mutex, MutexGuard};

use weirline::wrapper::WrapperDescription;
use weirline::{ComponentDescription, Description, Family, Timing};

use super::Served;
use crate::file::Outline;
use crate::hide_logins;
use crate::lock::lock;
use crate::path::Relation;
use crate::trace::{Journey, Trace};

/// A longer lineage is not worth reading for the names of its fields.
const MOST_LINEAGE_BYTES: usize = 1 << 20;

pub(super) struct Graph {
    /// They gain the fields that documents show.
    stages: Mutex<Vec<Outline>>,
    outputs: Vec<Outline>,
}

impl Graph {
    /// Numbers the outputs whose ids are taken.
    pub fn new(stages: Vec<Outline>, mut outputs: Vec<Outline>) -> Self {
        let mut taken = HashSet::<_>::from_iter(stages.iter().map(|it| it.id.clone()));
        for output in &mut outputs {
            let (name, mut number) = (output.id.clone(), 1);
            while !taken.insert(output.id.clone()) {
                number += 1;
                output.id = format!("{name} {number}");
            }
        }
        Self { stages: Mutex::new(stages), outputs }
    }

    fn stages(&self) -> MutexGuard<'_, Vec<Outline>> {
        lock(&self.stages)
    }
}

impl Served {
    /// Notes the fields in the lineage of a document that ran on this version. The file does not
    /// tell those of a script, a worker or a stage of the user's own.
    pub fn learn_from(&self, lineage: &str) {
        if lineage.len() <= MOST_LINEAGE_BYTES
            && let Ok(trace) = Trace::from_line(lineage, None, self.file.pipeline())
        {
            learn(&mut self.graph.stages(), &trace.journey, 0);
        }
    }

    /// The time that one document spends in the local stages, in this process.
    pub fn timing(&self) -> Option<Timing> {
        self.file.pipeline().timing()
    }

    /// A step for each stage and a sink for each output, with no secret. The counts of the whole
    /// are left for the store to give.
    pub fn describe(&self) -> Description {
        let (mut description, stages) = (Description::default(), self.graph.stages().clone());
        description.id = self.file.name().to_owned();
        description.input = "Document".to_owned();
        description.steps = self.file.pipeline().steps();
        for (at, step) in description.steps.iter_mut().enumerate() {
            self.fill(step, &stages[at], &stages[..at]);
        }
        for station in &self.stations {
            let step = &mut description.steps[station.position];
            // Its step only takes an answer that is already there.
            step.counts.timing = None;
            let mut retry = WrapperDescription::new("retry");
            retry.settings = self.file.redact(&format!("{} attempts", station.patience.attempts));
            step.wrappers = vec![retry];
        }
        for output in &self.graph.outputs {
            let mut sink = ComponentDescription::default();
            sink.family = Family::Sink;
            self.fill(&mut sink, output, &stages);
            description.sinks.push(sink);
        }
        description
    }

    fn fill(&self, part: &mut ComponentDescription, own: &Outline, earlier: &[Outline]) {
        let shown = |text: String| self.file.redact(&text);
        part.id.clone_from(&own.id);
        part.name = Some(own.kind.clone());
        part.conditions = own.when.iter().map(|when| hide_logins(when)).collect();
        part.reads = own.reads.iter().map(|field| shown(field.to_string())).collect();
        let edits = own.edits.iter().map(|(field, is_removed)| match is_removed {
            true => format!("-{field}"),
            false => field.to_string(),
        });
        part.makes = edits.map(shown).collect();
        let (sources, reads_input) = sources(own, earlier);
        part.reads_from = sources.into_iter().map(|at| earlier[at].id.clone()).collect();
        (part.reads_input, part.reads_payload) = (reads_input, false);
        // Every stage has these, as the way in which it discards and follows its `on_error`.
        (part.evaluator, part.error_handlers) = (false, 0);
        part.wrappers.iter_mut().for_each(|it| it.settings = self.file.redact(&it.settings));
    }
}

/// `next` is the position of the first stage that the journey has not passed.
fn learn(stages: &mut [Outline], journey: &Journey, mut next: usize) {
    for step in &journey.stages {
        let known = stages.iter().position(|stage| stage.id == step.stage);
        next = known.map_or(next, |at| at + 1);
        // What a pool's workers save is noted under their own names, before the pool's step.
        let pool = || (next..stages.len()).find(|&at| stages[at].kind == "pool");
        let Some(stage) = known.or_else(pool).map(|at| &mut stages[at]) else { continue };
        step.reads.iter().for_each(|field| stage.read(field));
        for edit in step.edits.iter().filter(|_| step.took_effect()) {
            edit.from.iter().flatten().for_each(|field| stage.read(field));
            stage.edit(&edit.field, edit.removed);
        }
    }
    journey.children.iter().for_each(|child| learn(stages, child, next));
}

/// The positions of the stages that `own` reads from, and whether it reads a field that none makes.
fn sources(own: &Outline, earlier: &[Outline]) -> (BTreeSet<usize>, bool) {
    let touched = (0..earlier.len()).filter(|&at| own.touched.contains(&earlier[at].id));
    let (mut sources, mut reads_input) = (BTreeSet::from_iter(touched), false);
    for field in &own.reads {
        let mut is_made = false;
        for (at, stage) in earlier.iter().enumerate().rev() {
            let made = stage.edits.iter().filter(|(_, is_removed)| !is_removed);
            let mut relations = made.map(|(made, _)| made.relation_to(field));
            if relations.clone().any(|it| !matches!(it, Relation::Apart)) {
                sources.insert(at);
                is_made = true;
            }
            // Where a stage has a `when` or sets only a part, what came before may still be there.
            if stage.when.is_none() && relations.any(|it| matches!(it, Relation::Holds(_))) {
                break;
            }
        }
        reads_input |= !is_made;
    }
    (sources, reads_input)
}
