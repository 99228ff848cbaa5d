//! Putting a pipeline together.

mod assemble;
pub(crate) mod plan;
mod wiring;

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use smol_str::SmolStr;

use self::plan::Resolver;
use crate::component::Draft;
use crate::component::input::Accepts;
use crate::component::role::{IsInitializer, IsSink, IsStep};
use crate::error::BoxError;
use crate::pipeline::Factory;
use crate::run::background::Executor;
use crate::run::close::CloseHandler;
use crate::run::failure::PipelineHandler;
use crate::run::objects::{Given, Indexer, Picker};
use crate::uid::UidGenerator;
use crate::value::{Type, Value};
use crate::{
    AnyPipeline, AsComponent, Batch, Context, Error, Failure, Family, Indexable, Job, ManualClock,
    Output, Part, Pipeline, Result, Sink, Step, Tags,
};

/// Collects the parts of a pipeline whose input is an `I`, and whose runs return an `O`.
#[must_use = "call `build` to get the pipeline"]
pub struct Builder<I, O = Output> {
    parts: Parts,
    factory: Factory<O>,
    input: PhantomData<fn(I)>,
}

type Defaults = Box<dyn Fn() -> Draft + Send>;

/// All that a builder holds and that does not depend on its types.
#[derive(Default)]
struct Parts {
    id: SmolStr,
    initializers: Vec<Draft>,
    indexers: Vec<Box<dyn Indexer>>,
    steps: Vec<Draft>,
    sinks: Vec<Draft>,
    step_defaults: Option<Defaults>,
    sink_defaults: Option<Defaults>,
    handlers: Vec<PipelineHandler>,
    has_async_handler: bool,
    recoveries: Vec<AnyPipeline>,
    uids: Option<Box<dyn UidGenerator>>,
    author_resolver: Option<Resolver<SmolStr>>,
    tag_resolver: Option<Resolver<Tags>>,
    most_tag_sets: Option<usize>,
    timed: bool,
    has_factory: bool,
    overlap: Option<usize>,
    stand_ins: Vec<(Family, SmolStr, Draft)>,
    clock: Option<ManualClock>,
    queue: Option<u32>,
    threads: Option<usize>,
    executor: Option<Executor>,
    close_handlers: Vec<CloseHandler>,
    has_async_close_handler: bool,
}

impl<I: Any + Send + Sync> Builder<I> {
    pub(crate) fn new(id: &str) -> Self {
        let parts = Parts { id: id.into(), ..Parts::default() };
        Self { parts, factory: Arc::new(Ok), input: PhantomData }
    }
}

fn draft<I, M, C: AsComponent<M, Input: Accepts<I>>>(component: C) -> Draft {
    let mut draft = component.part().draft;
    draft.signature.borrow_input = C::Input::borrower();
    draft
}

fn defaults<R>(set: impl Fn(Part<R>) -> Part<R> + Send + 'static) -> Option<Defaults> {
    Some(Box::new(move || set(Part::from_fn(|_| Ok(Batch::new()))).draft))
}

impl<I: Any + Send + Sync, O> Builder<I, O> {
    fn set(mut self, set: impl FnOnce(&mut Parts)) -> Self {
        set(&mut self.parts);
        self
    }

    /// Sets what turns the input into the payload. Without one, the input is the payload.
    pub fn initializer<C, M>(self, initializer: C) -> Self
    where
        C: AsComponent<M, Role: IsInitializer, Input: Accepts<I>>,
    {
        self.set(|parts| parts.initializers.push(draft(initializer)))
    }

    /// Adds one object, borrowed from the payload. Without indexers the payload is the only object.
    pub fn index_one<P: Any, T: Indexable>(
        self,
        pick: impl Fn(&P) -> &T + Send + Sync + 'static,
    ) -> Self {
        self.index_many(move |payload| std::slice::from_ref(pick(payload)))
    }

    /// Adds many objects, borrowed from the payload. `pick` is called whenever one is read.
    pub fn index_many<P: Any, T: Indexable>(
        self,
        pick: impl Fn(&P) -> &[T] + Send + Sync + 'static,
    ) -> Self {
        self.set(|parts| parts.indexers.push(Box::new(Picker::new(|_: &P| None, pick))))
    }

    /// Adds many objects, made from the payload once a run.
    pub fn index_owned<P: Any, T: Indexable>(
        self,
        make: impl Fn(&P) -> Vec<T> + Send + Sync + 'static,
    ) -> Self {
        let make = move |payload: &P| Some(Value::new(make(payload)));
        self.set(|parts| parts.indexers.push(Box::new(Picker::new(make, Vec::<T>::as_slice))))
    }

    /// Adds an object that does not come from the payload.
    pub(crate) fn index_given<T: Indexable>(self, object: T) -> Self {
        self.set(|parts| parts.indexers.push(Box::new(Given::new(object))))
    }

    /// Adds a step.
    pub fn step<C, M>(self, step: C) -> Self
    where
        C: AsComponent<M, Role: IsStep, Input: Accepts<I>>,
    {
        self.set(|parts| parts.steps.push(draft(step)))
    }

    /// Adds a sink.
    pub fn sink<C, M>(self, sink: C) -> Self
    where
        C: AsComponent<M, Role: IsSink, Input: Accepts<I>>,
    {
        self.set(|parts| parts.sinks.push(draft(sink)))
    }

    /// For tests: puts a stand-in in place of the step with this id. The id stays, and so does each
    /// modifier that the stand-in does not set.
    pub fn replace_step<C, M>(self, id: &str, stand_in: C) -> Self
    where
        C: AsComponent<M, Role: IsStep, Input: Accepts<I>>,
    {
        self.set(|parts| parts.stand_ins.push((Family::Step, id.into(), draft(stand_in))))
    }

    /// Like [`replace_step`](Self::replace_step), for a sink.
    pub fn replace_sink<C, M>(self, id: &str, stand_in: C) -> Self
    where
        C: AsComponent<M, Role: IsSink, Input: Accepts<I>>,
    {
        self.set(|parts| parts.stand_ins.push((Family::Sink, id.into(), draft(stand_in))))
    }

    /// Under `run_async`, lets up to `limit` calls of one run be under way at once: those of steps
    /// that do not read each other's results, and those of one step on different objects.
    ///
    /// Results, their order, lineage and the outcome stay those of a run without overlap. Nothing
    /// starts ahead of a step with an evaluator, and a step that asks for `Results` or `&Call`
    /// waits for all calls before it.
    pub fn overlap(self, limit: usize) -> Self {
        self.set(|parts| parts.overlap = Some(limit))
    }

    /// Sets the modifiers of steps that do not set them. `set` is called once for each step, so
    /// each gets wrappers of its own.
    pub fn step_defaults(self, set: impl Fn(Step) -> Step + Send + 'static) -> Self {
        self.set(|parts| parts.step_defaults = defaults(set))
    }

    /// Like [`step_defaults`](Self::step_defaults), for sinks.
    pub fn sink_defaults(self, set: impl Fn(Sink) -> Sink + Send + 'static) -> Self {
        self.set(|parts| parts.sink_defaults = defaults(set))
    }

    /// Adds a handler for errors that end a run. It recovers with an output, or passes an error
    /// on to the next handler.
    pub fn on_error(
        self,
        handler: impl Fn(Failure) -> Result<Output> + Send + Sync + 'static,
    ) -> Self {
        let handler: PipelineHandler =
            Box::new(move |failure, _| Box::pin(std::future::ready(handler(failure))));
        self.set(|parts| parts.handlers.push(handler))
    }

    /// Like [`on_error`](Self::on_error), with a handler that awaits.
    pub fn on_error_async<F>(
        mut self,
        handler: impl Fn(Failure) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Output>> + Send + 'static,
    {
        self.parts.has_async_handler = true;
        self.set(|parts| {
            parts.handlers.push(Box::new(move |failure, _| Box::pin(handler(failure))))
        })
    }

    /// Adds a handler that answers every error with [`Failure::recover`] and this pipeline.
    pub fn recover_with(mut self, recovery: Pipeline<I>) -> Self {
        self.parts.recoveries.push(AnyPipeline::from(&recovery));
        let handler: PipelineHandler = Box::new(move |failure, mode| {
            let recovery = recovery.clone();
            Box::pin(async move { failure.recover_in(&recovery, mode).await })
        });
        self.set(|parts| parts.handlers.push(handler))
    }

    /// Makes runs return your own type, which `factory` makes of the output.
    pub fn output<T>(
        self,
        factory: impl Fn(Output) -> Result<T> + Send + Sync + 'static,
    ) -> Builder<I, T> {
        let parts = Parts { has_factory: true, ..self.parts };
        Builder { parts, factory: Arc::new(factory), input: PhantomData }
    }

    /// Sets what makes the uids of runs and calls. The default is [`Ksuid`](crate::uid::Ksuid).
    pub fn uid_generator(self, generator: impl UidGenerator) -> Self {
        self.set(|parts| parts.uids = Some(Box::new(generator)))
    }

    /// Sets what names the author of each run. The default is `anonymous`.
    pub fn author_resolver(
        self,
        resolve: impl Fn(&I, &Context) -> String + Send + Sync + 'static,
    ) -> Self {
        let resolve = move |input: &Value, context: &_| Some(resolve(input.get()?, context).into());
        self.set(|parts| parts.author_resolver = Some(Box::new(resolve)))
    }

    /// Sets what gives each run the tags that label its metrics and logs.
    pub fn tag_resolver(
        self,
        resolve: impl Fn(&I, &Context) -> Tags + Send + Sync + 'static,
    ) -> Self {
        let resolve = move |input: &Value, context: &_| Some(resolve(input.get()?, context));
        self.set(|parts| parts.tag_resolver = Some(Box::new(resolve)))
    }

    /// Sets how many distinct sets of tags get metric series of their own. The default is 100.
    /// Further sets are counted together, under the label `overflow="true"`.
    pub fn most_tag_sets(self, most: u16) -> Self {
        self.set(|parts| parts.most_tag_sets = Some(most.into()))
    }

    /// Measures how long runs and calls take. They are always counted.
    pub fn timed(self) -> Self {
        self.set(|parts| parts.timed = true)
    }

    /// Makes blocking runs wait on a clock that a test controls.
    pub fn clock(self, clock: &ManualClock) -> Self {
        self.set(|parts| parts.clock = Some(clock.clone()))
    }

    /// Sets how many calls of background sinks may be queued or running. The default is 1,024.
    /// A run that finds the queue full waits.
    pub fn background_queue(self, calls: u32) -> Self {
        self.set(|parts| parts.queue = Some(calls))
    }

    /// Sets how many threads call blocking background sinks. The default is 4. With 1, calls keep
    /// the order in which they were queued.
    pub fn background_threads(self, threads: usize) -> Self {
        self.set(|parts| parts.threads = Some(threads))
    }

    /// Hands the calls of background sinks to your own pool or executor.
    pub fn background_executor(self, spawn: impl Fn(Job) + Send + Sync + 'static) -> Self {
        self.set(|parts| parts.executor = Some(Box::new(spawn)))
    }

    /// Adds a handler that `close` calls once, after the background sinks have drained.
    pub fn on_close(self, handler: impl FnOnce() -> Result<(), BoxError> + Send + 'static) -> Self {
        let handler: CloseHandler =
            Box::new(|| Box::pin(std::future::ready(handler().map_err(Error::new))));
        self.set(|parts| parts.close_handlers.push(handler))
    }

    /// Like [`on_close`](Self::on_close), with a future that `close_async` awaits.
    pub fn on_close_async<E: Into<BoxError>>(
        mut self,
        handler: impl Future<Output = Result<(), E>> + Send + 'static,
    ) -> Self {
        self.parts.has_async_close_handler = true;
        let handler: CloseHandler =
            Box::new(|| Box::pin(async { handler.await.map_err(Error::new) }));
        self.set(|parts| parts.close_handlers.push(handler))
    }

    /// Checks the wiring, and gives the pipeline.
    ///
    /// # Errors
    ///
    /// One of kind [`Wiring`](crate::ErrorKind::Wiring) that lists every mistake found.
    pub fn build(self) -> Result<Pipeline<I, O>> {
        Ok(Pipeline::new(self.parts.assemble(Type::of::<I>())?, self.factory))
    }
}
