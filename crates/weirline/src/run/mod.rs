//! The control flow of a run, written once: a blocking run polls the same future as an async one.

pub(crate) mod background;
pub(crate) mod close;
pub(crate) mod failure;
pub(crate) mod objects;
mod overlap;
mod pool;
pub(crate) mod spans;
mod steps;

use std::time::Instant;

use tracing::{Instrument, Span};

use self::objects::Objects;
use crate::build::plan::{Node, Plan};
use crate::component::call::Notes;
use crate::context::Limit;
use crate::error::guarded;
use crate::metrics::{Meter, RUN};
use crate::pipeline::Shared;
use crate::time::{Mode, Timer, later};
use crate::value::Value;
use crate::wrapper::{Next, Reply};
use crate::{Batch, Call, Context, Error, ErrorKind, Output, PipelineTag, Result};

pub(crate) struct Runner<'p> {
    plan: &'p Plan,
    output: Output,
    meter: Meter<'p>,
    flow: steps::Flow,
    deadline: Option<Instant>,
    mode: Mode,
}

/// Calls a component and waits for it if need be. A macro, because a future that is ready at
/// once would still cost every blocking call its state.
macro_rules! outcome {
    ($runner:expr, $call:expr) => {
        match Next::start(&$call) {
            Reply::Ready(outcome) => outcome,
            pending => {
                let outcome = pending.await;
                $runner.meter.resume();
                outcome
            }
        }
    };
}
use outcome;

impl<'p> Runner<'p> {
    /// Runs a pipeline once. The future starts small and makes its state in place, because moving
    /// that state would cost a short run as much as a step does.
    pub async fn run<O>(
        pipeline: &'p Shared,
        input: Value,
        context: Context,
        mode: Mode,
        factory: &(dyn Fn(Output) -> Result<O> + Sync),
    ) -> Result<O> {
        let plan = &*pipeline.plan;
        let output = Output::new(PipelineTag::new(pipeline.admit(mode)?), input, context);
        let mut runner = Self {
            plan,
            output,
            meter: plan.metrics.meter(),
            flow: steps::Flow::default(),
            deadline: None,
            mode,
        };
        let recorder = plan.recorder.get();
        if recorder.is_some() {
            runner.meter.open_log();
        }
        let started = runner.meter.reading();
        let make = |output| guarded(|| factory(output)).flatten();
        let span = spans::of_run(&plan.id);
        let phases = match span.is_disabled() {
            true => runner.phases(&span).await,
            false => Box::pin(runner.phases(&span).instrument(span.clone())).await,
        };
        match phases {
            Ok(()) => {
                let made = match (recorder, runner.meter.log.take()) {
                    (Some(recorder), Some(log)) => {
                        let (end, tags) = (runner.meter.reading(), &runner.meter.series().tags);
                        recorder.succeeded(log, end, tags, runner.output, make)
                    }
                    _ => make(runner.output),
                };
                let made = made.inspect_err(|error| spans::fail(&span, error));
                runner.meter.count_since(RUN, started, made.as_ref().err().map(Error::kind));
                made
            }
            Err(error) => {
                spans::fail(&span, &error);
                runner.meter.lap();
                runner.meter.count_since(RUN, started, Some(error.kind()));
                if let (Some(recorder), Some(log)) = (recorder, runner.meter.log.take()) {
                    recorder.failed(log, runner.meter.reading(), &runner.output, &error);
                }
                make(
                    Box::pin(failure::handle(plan, error, runner.output, mode).instrument(span))
                        .await?,
                )
            }
        }
    }

    async fn phases(&mut self, span: &Span) -> Result<()> {
        if self.output.context().deadline.is_some() {
            self.fix_deadline();
        }
        self.resolve()?;
        if !span.is_disabled() {
            self.output.run_mut().traced = true;
            guarded(|| spans::identify(span, &self.output))?;
        }
        if let Some(node) = self.plan.initializer() {
            let notes = Notes::default();
            let call = Call::new(&self.output, node, &notes, self.mode).by(self.deadline);
            let payload =
                outcome!(self, call).or_else(|error| recover(&call, error, &mut self.meter));
            let payload = payload.and_then(|batch| only_payload(&call, batch));
            let initialized = payload.and_then(|payload| {
                self.output.run_mut().payload = Some(payload);
                self.index()
            });
            let failure = initialized.as_ref().err().map(|error| self.meter.failed(error));
            self.meter.count(node, None, &notes, failure);
            initialized?;
        } else {
            self.index()?;
        }
        match self.plan.overlap {
            Some(limit) if self.mode == Mode::Async => {
                Box::pin(self.overlapped_steps(limit)).await?
            }
            _ => _ = self.steps(self.plan.steps(), 0..self.output.run.objects.len()).await?,
        }
        if !self.flow.reaches_sinks() {
            return Ok(());
        }
        for node in self.plan.sinks() {
            let notes = Notes::default();
            let call = Call::new(&self.output, node, &notes, self.mode);
            if node.background {
                let queued = Box::pin(background::enqueue(call, self.meter.series())).await;
                self.meter.resume();
                let queued = queued.inspect_err(|error| _ = self.meter.failed(error));
                self.meter.queued(node);
                queued?;
            } else {
                let outcome = outcome!(self, call);
                settle_sink(&call, outcome, &mut self.meter)?;
            }
        }
        Ok(())
    }

    /// Makes the deadline a point in time, also for the pipelines that get this run's context.
    #[cold]
    fn fix_deadline(&mut self) {
        let now = Timer { mode: self.mode, clock: self.plan.clock.as_ref() }.now();
        if let Some(limit) = &mut self.output.run_mut().context.deadline {
            let end = match **limit {
                Limit::Within(limit) => later(now, limit),
                Limit::Until(end) => end,
            };
            (**limit, self.deadline) = (Limit::Until(end), Some(end));
        }
    }

    /// Asks the resolvers for the run's author and tags.
    #[inline]
    fn resolve(&mut self) -> Result<()> {
        let failed = |what| move |error: Error| error.context(what);
        if let Some(resolver) = &self.plan.author_resolver {
            let run = self.output.run_mut();
            let author = guarded(|| resolver(&run.input, &run.context));
            run.tag.author = author.map_err(failed("the author resolver"))?;
        }
        if let Some(resolver) = &self.plan.tag_resolver {
            let run = self.output.run_mut();
            let tags = guarded(|| resolver(&run.input, &run.context));
            run.tags = tags.map_err(failed("the tag resolver"))?.unwrap_or_default();
            self.meter.switch(self.plan.metrics.series_for(&run.tags, &self.plan.id));
        }
        Ok(())
    }

    #[inline(always)]
    fn index(&mut self) -> Result<()> {
        let (plan, run) = (self.plan, self.output.run_mut());
        if plan.indexers.is_empty() {
            run.objects = Objects::Payload;
        } else {
            run.objects.index(&plan.indexers, run.payload.as_ref().unwrap_or(&run.input))?;
        }
        let objects = run.objects.len() as usize;
        // Enough for the usual result a call, but not a vast table for steps that rarely run.
        let expected = objects.saturating_mul(plan.steps().len()).min(objects.max(1 << 20) * 8);
        run.store.prepare(plan.slots.len(), objects, expected);
        Ok(())
    }
}

/// Tries the component's handlers in order, until one recovers.
#[cold]
fn recover(call: &Call<'_>, error: Error, meter: &mut Meter<'_>) -> Result<Batch> {
    meter.failed(&error);
    let mut error = call.locate(error);
    for handler in &call.node.handlers {
        match guarded(|| (handler.handle)(error, call)).flatten() {
            Ok(batch) => {
                meter.recovered();
                return Ok(batch);
            }
            Err(next) => error = call.locate(next),
        }
    }
    Err(error)
}

fn only_payload(call: &Call<'_>, batch: Batch) -> Result<Value> {
    let wanted = call.pipeline_tag().plan().payload;
    let mut items = batch.items();
    match (items.next(), items.next()) {
        (Some((payload, _)), None) if payload.type_id() == wanted.id => Ok(payload.clone()),
        _ => Err(call.locate(Error::wiring(format!(
            "it gave {batch:?} as the payload; give `Batch::of` one `{wanted}`"
        )))),
    }
}

#[inline]
fn settle_sink(call: &Call<'_>, outcome: Result<Batch>, meter: &mut Meter<'_>) -> Result<()> {
    let failure: Option<ErrorKind> = outcome.as_ref().err().map(Error::kind);
    let settled = outcome.or_else(|error| recover(call, error, meter));
    meter.count(call.node, None, call.notes, failure);
    settled.map(drop)
}

impl Node {
    /// Whether the step's conditions hold for this call.
    #[inline]
    fn admits(&self, call: &Call<'_>) -> Result<bool> {
        if self.conditions.is_empty() {
            return Ok(true);
        }
        let mut answers = self.conditions.iter().map(|condition| (condition.holds)(call));
        guarded(|| answers.find(|answer| !matches!(answer, Ok(true))).unwrap_or(Ok(true)))
            .flatten()
            .map_err(|error| error.context("its condition"))
    }
}
