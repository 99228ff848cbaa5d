//! The modifiers of one component, from one place.

use smol_str::SmolStr;

use crate::value::Type;
use crate::wrapper::Wrapper;
use crate::{Batch, Call, Error, Result, Strategy};

pub(crate) type Evaluator = Box<dyn Fn(&Batch, &Call<'_>) -> Strategy + Send + Sync>;

pub(crate) struct Condition {
    pub description: String,
    /// The only type of object for which it can hold.
    pub object: Option<Type>,
    pub holds: Box<Holds>,
}

type Holds = dyn Fn(&Call<'_>) -> Result<bool> + Send + Sync;

pub(crate) struct Handler {
    /// The type that it recovers with, where that is known before a run.
    pub gives: Option<Type>,
    pub handle: Box<Handle>,
}

type Handle = dyn Fn(Error, &Call<'_>) -> Result<Batch> + Send + Sync;

#[derive(Default)]
pub(crate) struct Modifiers {
    pub id: Option<SmolStr>,
    pub name: Option<SmolStr>,
    pub conditions: Vec<Condition>,
    pub evaluator: Option<Evaluator>,
    pub handlers: Vec<Handler>,
    pub wrappers: Vec<Box<dyn Wrapper>>,
    pub pinned: Option<bool>,
    pub optional: Option<bool>,
    pub after: Option<Vec<SmolStr>>,
    pub offloaded: bool,
    pub background: bool,
}

impl Modifiers {
    /// Takes from `lower` each modifier that is not set here. A chain counts as one modifier.
    pub fn or(self, lower: Self) -> Self {
        fn chain<T>(upper: Vec<T>, lower: Vec<T>) -> Vec<T> {
            if upper.is_empty() { lower } else { upper }
        }
        Self {
            id: self.id.or(lower.id),
            name: self.name.or(lower.name),
            conditions: chain(self.conditions, lower.conditions),
            evaluator: self.evaluator.or(lower.evaluator),
            handlers: chain(self.handlers, lower.handlers),
            wrappers: chain(self.wrappers, lower.wrappers),
            pinned: self.pinned.or(lower.pinned),
            optional: self.optional.or(lower.optional),
            after: self.after.or(lower.after),
            offloaded: self.offloaded || lower.offloaded,
            background: self.background || lower.background,
        }
    }
}
