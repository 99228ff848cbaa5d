//! The pipeline's own error handlers.

use std::any::Any;
use std::pin::pin;

use super::objects::Objects;
use crate::build::plan::Plan;
use crate::error::guarded;
use crate::time::{Mode, block_on};
use crate::value::Type;
use crate::wrapper::{BoxFuture, guarded_future};
use crate::{Context, Error, Output, Pipeline, Result};

pub(crate) type PipelineHandler =
    Box<dyn Fn(Failure, Mode) -> BoxFuture<'static, Result<Output>> + Send + Sync>;

/// An error that ended a run, with what the run had got to.
#[derive(Debug)]
pub struct Failure {
    error: Error,
    output: Output,
}

impl Failure {
    /// The error.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The output as it stands, or `None` if initialization failed.
    pub fn output(&self) -> Option<&Output> {
        (!matches!(self.output.run.objects, Objects::None)).then_some(&self.output)
    }

    /// The run's input, if it is a `T`.
    pub fn input<T: Any>(&self) -> Option<&T> {
        self.output.input()
    }

    /// The run's context.
    pub fn context(&self) -> &Context {
        self.output.context()
    }

    /// The error, to pass on.
    pub fn into_error(self) -> Error {
        self.error
    }

    /// The output as it stands, to recover with. It is empty if initialization failed.
    pub fn into_output(mut self) -> Output {
        if self.output().is_none() {
            self.output.run_mut().context.inherited = None;
        }
        self.output
    }

    /// A context for a recovery pipeline: the run's entries, with its results as inherited ones.
    pub fn recovery_context(&self) -> Context {
        self.context().clone().inherit(self.output.clone())
    }

    /// Runs `pipeline` on the same input, with the [recovery context](Self::recovery_context).
    pub fn recover<I: Any + Send + Sync>(self, pipeline: &Pipeline<I>) -> Result<Output> {
        block_on(pipeline.plan().clock.as_ref(), pin!(self.recover_in(pipeline, Mode::Blocking)))
    }

    /// Like [`recover`](Self::recover), for a pipeline with async components.
    pub async fn recover_async<I: Any + Send + Sync>(
        self,
        pipeline: &Pipeline<I>,
    ) -> Result<Output> {
        self.recover_in(pipeline, Mode::Async).await
    }

    pub(crate) async fn recover_in<I: Any + Send + Sync>(
        self,
        pipeline: &Pipeline<I>,
        mode: Mode,
    ) -> Result<Output> {
        let input = self.output.run.input.clone();
        if input.get::<I>().is_none() {
            return Err(Error::wiring(format!(
                "recovery pipeline `{}` takes a `{}`, but the input is a `{}`; \
                 run it yourself with `recovery_context`. The error was: {}",
                pipeline.id(),
                Type::of::<I>(),
                input.ty(),
                self.error
            )));
        }
        let context = self.context().clone().inherit(self.output);
        pipeline.execute(input, context, mode).await
    }
}

/// Tries the pipeline's handlers in order, until one recovers.
pub(super) async fn handle(
    plan: &Plan,
    mut error: Error,
    output: Output,
    mode: Mode,
) -> Result<Output> {
    for handler in &plan.handlers {
        let failure = Failure { error, output: output.clone() };
        let recovered = match guarded(|| handler(failure, mode)) {
            Ok(recovery) => guarded_future(recovery).await,
            Err(panic) => Err(panic),
        };
        match recovered {
            Ok(output) => return Ok(output),
            Err(next) => error = next,
        }
    }
    Err(error)
}
