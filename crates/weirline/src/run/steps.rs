//! The phase of steps: each step on each object, and what follows from each call.

use std::ops::Range;

use smol_str::SmolStr;

use super::{Runner, outcome, recover};
use crate::build::plan::Node;
use crate::component::batch::Items;
use crate::component::call::Notes;
use crate::error::guarded;
use crate::results::store::{Made, Store};
use crate::value::{Type, Value};
use crate::wrapper::{Next, Reply};
use crate::{Batch, Call, Error, Result, Strategy};

/// What the strategies so far have made of the run.
#[derive(Default)]
pub(super) struct Flow {
    /// The answer to the last call.
    strategy: Strategy,
    stopped: bool,
    /// Grows only when an object is discarded.
    discarded: Vec<bool>,
}

/// What follows a call.
pub(super) enum Then {
    NextObject,
    NextStep,
    NoMoreSteps,
}

impl Flow {
    #[inline]
    pub fn offers(&self, node: &Node, object: u32) -> bool {
        node.pinned || !(self.stopped || self.discarded.get(object as usize) == Some(&true))
    }

    /// Applies the answer to the last call, which was on `object`.
    #[inline]
    pub fn apply(&mut self, object: u32) -> Then {
        match self.strategy {
            Strategy::Continue | Strategy::Skip => Then::NextObject,
            Strategy::DiscardAndContinue => {
                self.discarded.resize(self.discarded.len().max(object as usize + 1), false);
                self.discarded[object as usize] = true;
                Then::NextObject
            }
            Strategy::Stop => {
                self.stopped = true;
                Then::NextStep
            }
            Strategy::Abort | Strategy::Exit => Then::NoMoreSteps,
        }
    }

    pub fn reaches_sinks(&self) -> bool {
        self.strategy != Strategy::Exit
    }
}

// These return one word and take plain numbers. Anything wider goes through memory, where reading
// it back whole stalls the processor for longer than the rest of a call takes.
impl<'p> Runner<'p> {
    /// Calls some steps on some objects. Gives what follows the last call.
    pub(super) async fn steps(&mut self, steps: &'p [Node], objects: Range<u32>) -> Result<Then> {
        let mut then = Then::NextObject;
        for node in steps {
            for object in objects.clone() {
                if !self.flow.offers(node, object) || !node.takes(&self.output, object) {
                    continue;
                }
                let notes = Notes::default();
                let call =
                    Call::new(&self.output, node, &notes, self.mode).on(object).by(self.deadline);
                let outcome = match node.admits(&call) {
                    Ok(true) => outcome!(self, call),
                    Ok(false) => continue,
                    Err(error) => Err(error),
                };
                self.settle(node, object, &notes, outcome)?;
                then = self.flow.apply(object);
                match then {
                    Then::NextObject => {}
                    Then::NextStep => break,
                    Then::NoMoreSteps => return Ok(then),
                }
            }
        }
        Ok(then)
    }

    /// Ends a call: runs its handlers and its evaluator, stores its results, and counts it.
    #[inline(always)]
    pub(super) fn settle(
        &mut self,
        node: &'p Node,
        object: u32,
        notes: &Notes,
        outcome: Result<Batch>,
    ) -> Result<()> {
        let (failure, accepted) = match outcome {
            Ok(batch) => (None, self.accept(node, object, notes, batch, false)),
            Err(error) => (Some(error.kind()), self.accept_recovery(node, object, notes, error)),
        };
        let failure =
            failure.or_else(|| accepted.as_ref().err().map(|error| self.meter.failed(error)));
        self.meter.count(node, Some(object), notes, failure);
        accepted.map_err(|error| self.call(node, notes).on(object).locate(error))
    }

    #[cold]
    fn accept_recovery(
        &mut self,
        node: &'p Node,
        object: u32,
        notes: &Notes,
        error: Error,
    ) -> Result<()> {
        let call = Call::new(&self.output, node, notes, self.mode).on(object).by(self.deadline);
        let batch = match recover(&call, error, &mut self.meter) {
            Err(error) if node.optional => {
                self.output.run_mut().failures.push(error);
                Batch::new()
            }
            recovered => recovered?,
        };
        self.accept(node, object, notes, batch, true)
    }

    #[inline(always)]
    fn accept(
        &mut self,
        node: &'p Node,
        object: u32,
        notes: &Notes,
        batch: Batch,
        recovered: bool,
    ) -> Result<()> {
        self.flow.strategy = match &node.evaluator {
            Some(evaluator) => guarded(|| evaluator(&batch, &self.call(node, notes).on(object)))
                .map_err(|error| error.context("its evaluator"))?,
            None => Strategy::Continue,
        };
        let made = Made::new(object, notes.attempts(), recovered);
        match batch.0 {
            Items::None => Ok(()),
            Items::One(value) => self.keep(node, value, made),
            Items::Several(items) => self.keep_several(node, *items, made),
        }
    }

    #[inline(never)]
    fn keep_several(
        &mut self,
        node: &Node,
        items: Vec<(Value, Option<SmolStr>)>,
        mut made: Made,
    ) -> Result<()> {
        for (value, name) in items {
            self.keep(node, value, made)?;
            made = made.following();
            if let Some(name) = name.filter(|_| self.flow.strategy != Strategy::Skip) {
                self.output.run_mut().store.name_last(name);
            }
        }
        Ok(())
    }

    /// Counts a result and, unless it is skipped, stores it.
    #[inline(always)]
    fn keep(&mut self, node: &Node, value: Value, made: Made) -> Result<()> {
        let Some(product) = node.product_of(&value) else { return Err(undeclared(value.ty())) };
        self.meter.count_result(product);
        if self.flow.strategy != Strategy::Skip {
            let store = &mut self.output.run_mut().store;
            if store.len() as usize == Store::MOST {
                return Err(Error::wiring(format!("a run has at most {} results", Store::MOST)));
            }
            store.push(value, self.plan.products[product].slot, made.with_product(product));
        }
        Ok(())
    }

    #[inline]
    fn call<'a>(&'a self, node: &'a Node, notes: &'a Notes) -> Call<'a> {
        Call::new(&self.output, node, notes, self.mode).by(self.deadline)
    }
}

#[cold]
fn undeclared(ty: Type) -> Error {
    Error::wiring(format!(
        "it gave a `{ty}`, which is not among the types that it makes; \
         if that is meant, add `.makes::<{ty}>()` to the step"
    ))
}
