//! The phase of steps, with calls that overlap.
//!
//! Calls may start and end in any order, but are settled (handlers, evaluator, store, counts) in
//! the order of a plain run, by the same code. The first call not yet settled is the head, and sees
//! the run itself. A call ahead of it sees a copy that holds only what its arguments read.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::stream::{FuturesUnordered, StreamExt};
use smol_str::SmolStr;

use super::Runner;
use super::steps::Then;
use crate::build::plan::Node;
use crate::component::call::{DetachedCall, Notes};
use crate::component::signature::View;
use crate::error::guarded;
use crate::metrics::Stopwatch;
use crate::results::store::{Made, Store};
use crate::time::Mode;
use crate::value::Value;
use crate::wrapper::Next;
use crate::{Batch, Output, Result};

/// The calls of one step that have started and are not yet settled, in the order of objects.
#[derive(Default)]
struct Lane {
    /// The object of the first cell.
    first: u32,
    cells: VecDeque<Cell>,
    /// How many cells have no batch that later steps may count on.
    open: usize,
}

enum Cell {
    Running,
    NotCalled,
    /// It looked at results that its copy of the run did not hold, and starts again as the head.
    Spoiled,
    Ended(Ended),
}

struct Ended {
    outcome: Result<Batch>,
    notes: Notes,
    start: u64,
    end: u64,
}

impl Lane {
    fn next_object(&self) -> u32 {
        self.first + self.cells.len() as u32
    }

    fn cell(&self, object: u32) -> Option<&Cell> {
        self.cells.get(object.checked_sub(self.first)? as usize)
    }
}

impl Cell {
    /// Whether settling can add no results to those that it holds now.
    fn is_final(&self, node: &Node) -> bool {
        match self {
            Self::Running | Self::Spoiled => false,
            Self::NotCalled => true,
            Self::Ended(ended) => {
                ended.outcome.is_ok() || (node.optional && node.handlers.is_empty())
            }
        }
    }
}

impl Node {
    /// Whether its calls can start only as the head.
    fn needs_whole_run(&self) -> bool {
        self.signature.view != View::None || self.peeks.load(Relaxed)
    }

    fn never_waits(&self) -> bool {
        !self.signature.is_async
            && !self.offloaded
            && self.wrappers.is_empty()
            && self.nested.is_none()
    }
}

impl<'p> Runner<'p> {
    pub(super) async fn overlapped_steps(&mut self, limit: usize) -> Result<()> {
        let (steps, objects) = (self.plan.steps(), self.output.run.objects.len());
        let mut lanes = Vec::from_iter(steps.iter().map(|_| Lane::default()));
        let mut running = FuturesUnordered::new();
        let mut head = 0;
        // The copies must agree on the run's uid.
        guarded(|| self.output.tag().uid())?;
        if self.meter.log.is_some() {
            self.output.run.retries.share();
        }
        while let Some(node) = steps.get(head) {
            let lane = &mut lanes[head];
            let object = lane.first;
            let then = match lane
                .cells
                .pop_front_if(|cell| matches!(cell, Cell::NotCalled | Cell::Ended(_)))
            {
                _ if object == objects => Then::NextStep,
                Some(cell) => {
                    lane.first += 1;
                    lane.open -= usize::from(!cell.is_final(node));
                    let Cell::Ended(Ended { outcome, notes, start, end }) = cell else { continue };
                    self.meter.backdate(start, end);
                    self.settle(node, object, &notes, outcome)?;
                    self.flow.apply(object)
                }
                None if lane.cells.is_empty() && node.never_waits() => {
                    lane.first += 1;
                    self.meter.lap();
                    self.steps(std::slice::from_ref(node), object..object + 1).await?
                }
                None => {
                    while running.len() < limit
                        && let Some((step, object, call)) = self.next_call(&mut lanes, head)
                    {
                        let (is_head, watch) =
                            (step == head && object == lanes[head].first, self.meter.stopwatch());
                        running
                            .push(async move { (step, object, make(call, is_head, watch).await) });
                    }
                    // The head may have turned out to need no call, which frees it to be settled.
                    if !matches!(lanes[head].cells.front(), Some(Cell::NotCalled))
                        && let Some((step, object, cell)) = running.next().await
                    {
                        let lane = &mut lanes[step];
                        lane.open -= usize::from(cell.is_final(&steps[step]));
                        lane.cells[(object - lane.first) as usize] = cell;
                    }
                    self.meter.resume();
                    continue;
                }
            };
            match then {
                Then::NextObject => {}
                Then::NextStep => {
                    // After `Stop`, all that still runs is of this step: it has an evaluator.
                    if lanes[head].first < objects {
                        running.clear();
                    }
                    lanes[head] = Lane { first: objects, ..Lane::default() };
                    head += 1;
                }
                Then::NoMoreSteps => break,
            }
        }
        self.meter.lap();
        Ok(())
    }

    /// The earliest call that can start now, which is marked as running.
    fn next_call(&self, lanes: &mut [Lane], head: usize) -> Option<(usize, u32, DetachedCall)> {
        let (steps, objects) = (self.plan.steps(), self.output.run.objects.len());
        let detach =
            |output, node, object| DetachedCall::new(output, node, Some(object), self.deadline);
        let first = lanes[head].first;
        if let Some(cell @ Cell::Spoiled) = lanes[head].cells.front_mut() {
            *cell = Cell::Running;
            return Some((head, first, detach(self.output.clone(), &steps[head], first)));
        }
        for (step, node) in steps.iter().enumerate().skip(head) {
            while let object = lanes[step].next_object()
                && object < objects
            {
                if !self.flow.offers(node, object) || !node.takes(&self.output, object) {
                    lanes[step].cells.push_back(Cell::NotCalled);
                    continue;
                }
                let output = if (step, object) == (head, first) {
                    self.output.clone()
                } else if self.can_start_ahead(lanes, node, object) {
                    self.copy_for(lanes, node, object)
                } else {
                    break;
                };
                lanes[step].cells.push_back(Cell::Running);
                lanes[step].open += 1;
                return Some((step, object, detach(output, node, object)));
            }
            if node.evaluator.is_some() {
                break;
            }
        }
        None
    }

    fn can_start_ahead(&self, lanes: &[Lane], node: &Node, object: u32) -> bool {
        let (steps, objects) = (self.plan.steps(), self.output.run.objects.len());
        let has_given = |&step: &usize| {
            object < lanes[step].first
                || lanes[step].cell(object).is_some_and(|cell| cell.is_final(&steps[step]))
        };
        let has_ended =
            |&step: &usize| lanes[step].next_object() == objects && lanes[step].open == 0;
        !node.needs_whole_run()
            && node.reads_from.iter().all(has_given)
            && node.after.iter().all(has_ended)
    }

    /// The run as a call ahead of the head sees it: the results of its object that it can read,
    /// the settled ones and then those that wait to be.
    fn copy_for(&self, lanes: &[Lane], node: &Node, object: u32) -> Output {
        let (plan, settled) = (self.plan, &self.output.run.store);
        let mut store = Store::default();
        store.prepare(plan.slots.len(), 1, 0);
        let mut slots = Vec::from_iter(node.signature.reads.iter().filter_map(|read| read.slot));
        slots.sort_unstable();
        slots.dedup();
        let mut add = |value: &Value, name: Option<&SmolStr>, product: usize| {
            let made = Made::new(object, 1, false).with_product(product);
            store.push(value.clone(), plan.products[product].slot, made);
            name.into_iter().for_each(|name| store.name_last(name.clone()));
        };
        for id in slots.into_iter().flat_map(|slot| settled.ids(Some(slot), Some(object))) {
            let entry = settled.entry(id);
            entry
                .value
                .iter()
                .for_each(|value| add(value, settled.given_name(id), entry.made.product()));
        }
        for &step in &node.reads_from {
            if let Some(Cell::Ended(Ended { outcome: Ok(batch), .. })) = lanes[step].cell(object) {
                for (value, name) in batch.items() {
                    plan.steps()[step]
                        .product_of(value)
                        .into_iter()
                        .for_each(|product| add(value, name, product));
                }
            }
        }
        self.output.with_store(store)
    }
}

async fn make(detached: DetachedCall, is_head: bool, stopwatch: Stopwatch<'_>) -> Cell {
    let start = stopwatch.read();
    let call = detached.call(Mode::Async);
    let spoiled = || {
        let spoiled = !is_head && call.notes.saw_results();
        if spoiled {
            call.node.peeks.store(true, Relaxed);
        }
        spoiled
    };
    let outcome = match call.node.admits(&call) {
        _ if spoiled() => return Cell::Spoiled,
        Ok(false) => return Cell::NotCalled,
        Ok(true) => Next::start(&call).await,
        Err(error) => Err(error),
    };
    if spoiled() {
        return Cell::Spoiled;
    }
    Cell::Ended(Ended { outcome, start, end: stopwatch.read(), notes: detached.into_notes() })
}
