//! The phase of steps: each step on each object, and what follows from each call.

use super::{Runner, outcome, recover};
use crate::build::plan::Node;
use crate::component::call::Notes;
use crate::error::guarded;
use crate::results::store::{Made, Store};
use crate::value::Type;
use crate::wrapper::{Next, Reply};
use crate::{Batch, Call, Error, Result, Strategy};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sinks {
    Follow,
    Skipped,
}

/// Which objects the steps that are not pinned still see.
#[derive(Default)]
pub(super) struct Retained {
    stopped: bool,
    /// Grows only when an object is discarded.
    discarded: Vec<bool>,
}

/// What follows a call.
pub(super) enum Then {
    NextObject,
    NextStep,
    End(Sinks),
}

impl Retained {
    #[inline]
    pub fn offers(&self, node: &Node, object: u32) -> bool {
        node.pinned || !(self.stopped || self.discarded.get(object as usize) == Some(&true))
    }

    #[inline]
    pub fn apply(&mut self, strategy: Strategy, object: u32) -> Then {
        match strategy {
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
            Strategy::Abort => Then::End(Sinks::Follow),
            Strategy::Exit => Then::End(Sinks::Skipped),
        }
    }
}

impl<'p> Runner<'p> {
    pub(super) async fn steps(&mut self) -> Result<Sinks> {
        let mut retained = Retained::default();
        let objects = self.output.run.objects.len();
        for node in self.plan.steps() {
            for object in 0..objects {
                if !retained.offers(node, object) || !node.takes(&self.output, object) {
                    continue;
                }
                let notes = Notes::default();
                let call = Call::new(&self.output, node, &notes, self.mode).on(object);
                let outcome = match node.admits(&call) {
                    Ok(true) => outcome!(self, call),
                    Ok(false) => continue,
                    Err(error) => Err(error),
                };
                match retained.apply(self.settle(node, object, &notes, outcome)?, object) {
                    Then::NextObject => {}
                    Then::NextStep => break,
                    Then::End(sinks) => return Ok(sinks),
                }
            }
        }
        Ok(Sinks::Follow)
    }

    /// Ends a call: runs its handlers and its evaluator, stores its results, and counts it.
    #[inline]
    pub(super) fn settle(
        &mut self,
        node: &'p Node,
        object: u32,
        notes: &Notes,
        outcome: Result<Batch>,
    ) -> Result<Strategy> {
        let failure = outcome.as_ref().err().map(Error::kind);
        let strategy = self.evaluate_and_store(node, object, notes, outcome);
        self.meter.count(node, failure.or(strategy.as_ref().err().map(Error::kind)));
        strategy.map_err(|error| {
            Call::new(&self.output, node, notes, self.mode).on(object).locate(error)
        })
    }

    #[inline]
    fn evaluate_and_store(
        &mut self,
        node: &'p Node,
        object: u32,
        notes: &Notes,
        outcome: Result<Batch>,
    ) -> Result<Strategy> {
        let call = || Call::new(&self.output, node, notes, self.mode).on(object);
        let recovered = outcome.is_err();
        let batch = outcome.or_else(|error| recover(&call(), error))?;
        let strategy = match &node.evaluator {
            Some(evaluator) => guarded(|| evaluator(&batch, &call()))
                .map_err(|error| error.context("its evaluator"))?,
            None => Strategy::Continue,
        };

        let store = &mut self.output.run_mut().store;
        let attempts = notes.attempts().try_into().unwrap_or(u16::MAX);
        let made = Made { object, horizon: store.len(), attempts, recovered };
        let products = &self.plan.products[node.products.clone()];
        batch.try_for_each(|value, name| {
            let ty = value.type_id();
            let Some(at) = products.iter().position(|product| product.ty.id == ty) else {
                return Err(undeclared(value.ty()));
            };
            let product = node.products.start + at;
            self.meter.count_result(product);
            if store.len() as usize == Store::MOST {
                return Err(Error::wiring(format!("a run has at most {} results", Store::MOST)));
            }
            if strategy != Strategy::Skip {
                store.push(value, name, products[at].slot, product as u32, made);
            }
            Ok(())
        })?;
        Ok(strategy)
    }
}

#[cold]
fn undeclared(ty: Type) -> Error {
    Error::wiring(format!(
        "it gave a `{ty}`, which is not among the types that it makes; \
         if that is meant, add `.makes::<{ty}>()` to the step"
    ))
}
