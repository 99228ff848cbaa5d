//! A pipeline as a step of another.

use std::any::Any;

use super::arguments::{declare_object, declare_read, object};
use super::body::Body;
use super::input::SameInput;
use super::signature::{Amount, Signature};
use super::{Component, Part, Step, role};
use crate::value::{Type, Value};
use crate::wrapper::Reply;
use crate::{Batch, Call, Context, Error, Pipeline, Result};

struct Nested<I, O, F> {
    pipeline: Pipeline<I, O>,
    input: F,
}

impl<I, O, F> Body for Nested<I, O, F>
where
    I: Any + Send + Sync,
    O: Any + Send + Sync,
    F: Fn(&Call<'_>) -> Result<Value> + Send + Sync,
{
    fn call<'a>(&'a self, call: &Call<'a>) -> Reply<'a> {
        let call = *call;
        Reply::later(async move {
            let (input, context) = ((self.input)(&call)?, call.context().clone());
            let context = call.deadline.into_iter().fold(context, Context::until);
            let output = self.pipeline.execute(input, context, call.mode).await;
            output.map(Batch::of).map_err(Error::new)
        })
    }
}

impl<I: Any + Send + Sync, O: Any + Send + Sync> Pipeline<I, O> {
    /// This pipeline as a step, with an input made from a result of the outer pipeline.
    pub fn on_result<T, F>(self, input: F) -> Step
    where
        T: Any + Send + Sync,
        F: Fn(&T) -> I + Send + Sync + 'static,
    {
        let mut signature = Signature::default();
        let reader = declare_read::<role::Step, T>(&mut signature, None, false, Amount::One);
        self.nest(signature, move |call| Ok(Value::new(input(reader.one(call)?))))
    }

    /// This pipeline as a step, with an input made from each object of type `T`.
    pub fn on_object<T: Any>(self, input: impl Fn(&T) -> I + Send + Sync + 'static) -> Step {
        let mut signature = Signature::default();
        declare_object::<T>(&mut signature);
        self.nest(signature, move |call| Ok(Value::new(input(object(call)?))))
    }

    fn nest<N, F>(self, mut signature: Signature, input: F) -> Step<N>
    where
        F: Fn(&Call<'_>) -> Result<Value> + Send + Sync + 'static,
    {
        let inner = crate::AnyPipeline::from(&self);
        signature.is_async = inner.plan().first_async.is_some();
        signature.context.push(None);
        signature.make(Type::of::<O>());
        let mut step = Part::new(signature, Nested { pipeline: self, input });
        step.draft.declared.id = Some(inner.id().into());
        step.draft.nested = Some(inner);
        step
    }
}

/// A pipeline is a step that runs on the outer pipeline's input and context. Its result is its
/// output.
impl<I: Any + Send + Sync, O: Any + Send + Sync> Component for Pipeline<I, O> {
    type Role = role::Step;
    type Input = SameInput<I>;

    fn into_part(self) -> Step<SameInput<I>> {
        let signature = Signature { input: true, ..Signature::default() };
        self.nest(signature, |call| Ok(call.output.run.input.clone()))
    }
}
