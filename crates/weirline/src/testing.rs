//! Tests of one step. To swap a component of a whole pipeline for a stand-in, see
//! [`Builder::replace_step`] and [`Builder::replace_sink`].

use std::any::Any;

use crate::input::Accepts;
use crate::role::IsStep;
use crate::value::Type;
use crate::{
    AsComponent, Batch, Builder, Component, Context, Indexable, Initializer, Output, Pipeline,
    Result, Step,
};

/// One call of one step, with its modifiers, on what the test gives it.
///
/// ```
/// use weirline::prelude::*;
/// use weirline::testing::Trial;
///
/// struct Price(u32);
/// struct Total(u32);
///
/// #[step]
/// fn total(#[input] count: &u32, price: &Price) -> Total {
///     Total(count * price.0)
/// }
///
/// let made = Trial::new(3_u32).given(Price(20)).run(total)?;
/// assert_eq!(made.get::<Total>().unwrap().0, 60);
/// # Ok::<(), weirline::Error>(())
/// ```
#[must_use]
pub struct Trial<I> {
    input: I,
    context: Context,
    builder: Builder<I>,
    given: Batch,
}

const GIVEN: &str = "the trial's given results";

impl<I: Any + Send + Sync> Trial<I> {
    /// A trial with this input, which is `()` for a step that reads none.
    pub fn new(input: I) -> Self {
        Self {
            input,
            context: Context::new(),
            builder: Pipeline::builder("trial"),
            given: Batch::new(),
        }
    }

    /// Adds a result, as if an earlier step had made it.
    pub fn given(self, result: impl Any + Send + Sync) -> Self {
        Self { given: self.given.with(result), ..self }
    }

    /// Adds a result under a name.
    pub fn given_named(self, name: &str, result: impl Any + Send + Sync) -> Self {
        Self { given: self.given.with_named(name, result), ..self }
    }

    /// Sets the context.
    pub fn context(self, context: Context) -> Self {
        Self { context, ..self }
    }

    /// Sets the payload. Unless [`object`](Self::object) is set, it is the object too.
    pub fn payload<P: Any + Send + Sync>(self, payload: P) -> Self {
        let payload = Batch::of(payload);
        let initializer = Initializer::from_fn(move |_| Ok(payload.clone())).makes::<P>();
        Self { builder: self.builder.initializer(initializer), ..self }
    }

    /// Sets the object.
    pub fn object<T: Indexable>(self, object: T) -> Self {
        Self { builder: self.builder.index_given(object), ..self }
    }

    /// Waits on a clock that the test controls.
    pub fn clock(self, clock: &crate::ManualClock) -> Self {
        Self { builder: self.builder.clock(clock), ..self }
    }

    /// Calls a blocking step, and gives the results that it left.
    pub fn run<M>(
        self,
        step: impl AsComponent<M, Role: IsStep, Input: Accepts<I>>,
    ) -> Result<Batch> {
        let (pipeline, input, context) = self.build(step)?;
        made(&pipeline.run_with(input, context)?)
    }

    /// Like [`run`](Self::run), for any step.
    pub async fn run_async<M>(
        self,
        step: impl AsComponent<M, Role: IsStep, Input: Accepts<I>>,
    ) -> Result<Batch> {
        let (pipeline, input, context) = self.build(step)?;
        made(&pipeline.run_async_with(input, context).await?)
    }

    fn build<M>(
        self,
        step: impl AsComponent<M, Role: IsStep, Input: Accepts<I>>,
    ) -> Result<(Pipeline<I>, I, Context)> {
        let Self { input, context, builder, given } = self;
        let mut step = step.part();
        // What the test leaves out is absent, which is no mistake in wiring here.
        let read = step.draft.signature.reads.iter().map(|read| read.ty);
        let types: Vec<Type> = given.items().map(|(value, _)| value.ty()).chain(read).collect();
        step.draft.modifiers.after = None;
        step.draft.declared.after = None;
        step.draft.declared.id.get_or_insert("step_1".into());
        let mut giver = Step::from_fn(move |_| Ok(given.clone())).with_id(GIVEN);
        types.into_iter().for_each(|ty| giver.draft.signature.make(ty));
        Ok((builder.step(giver).step(step).build()?, input, context))
    }
}

/// A trial reports an optional step's failure too.
fn made(output: &Output) -> Result<Batch> {
    if let Some(failure) = output.failures().first() {
        return Err(failure.clone());
    }
    let own = output.results().iter().filter(|stored| stored.step() != GIVEN);
    Ok(own.fold(Batch::new(), |batch, stored| match &stored.entry.value {
        Some(value) => batch.push(value.clone(), Some(stored.name().into())),
        None => batch,
    }))
}
