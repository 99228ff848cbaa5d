//! One call of one component, as its modifiers see it.

use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::build::plan::Node;
use crate::error::Place;
use crate::time::{ManualClock, Mode, Timer, later};
use crate::{ComponentTag, Context, Error, Output, PipelineTag, Result, Results, Tags, Uid, Uids};

/// One call of a component: what conditions, evaluators, error handlers and wrappers see.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub(crate) output: &'a Output,
    pub(crate) node: &'a Node,
    pub(crate) notes: &'a Notes,
    pub(crate) deadline: Option<Instant>,
    /// Only a step is called on an object.
    pub(crate) object: Option<u32>,
    pub(crate) mode: Mode,
}

/// What the engine learns of a call while it only lends it out.
#[derive(Default)]
pub(crate) struct Notes {
    attempts: AtomicU32,
    saw_results: AtomicBool,
}

impl Notes {
    #[inline]
    pub fn attempts(&self) -> u32 {
        self.attempts.load(Relaxed)
    }

    pub fn saw_results(&self) -> bool {
        self.saw_results.load(Relaxed)
    }

    // One task drives a call, so this needs no locked addition.
    #[inline]
    pub fn count_attempt(&self) {
        self.attempts.store(self.attempts().saturating_add(1), Relaxed);
    }
}

impl<'a> Call<'a> {
    #[inline]
    pub(crate) fn new(output: &'a Output, node: &'a Node, notes: &'a Notes, mode: Mode) -> Self {
        Self { output, node, notes, deadline: None, object: None, mode }
    }

    #[inline]
    pub(crate) fn by(self, deadline: Option<Instant>) -> Self {
        Self { deadline, ..self }
    }

    #[inline]
    pub(crate) fn on(self, object: u32) -> Self {
        Self { object: Some(object), ..self }
    }

    /// The component's id.
    pub fn id(&self) -> &'a str {
        &self.node.id
    }

    /// The run's input, if it is a `T`.
    #[inline]
    pub fn input<T: Any>(&self) -> Option<&'a T> {
        self.output.input()
    }

    /// The payload, if it is a `T`.
    #[inline]
    pub fn payload<T: Any>(&self) -> Option<&'a T> {
        self.output.payload()
    }

    /// The object that a step is called on, if it is a `T`.
    #[inline]
    pub fn object<T: Any>(&self) -> Option<&'a T> {
        self.output.run.object(self.object?)?.downcast_ref()
    }

    /// The uid of the object that a step is called on.
    pub fn object_uid(&self) -> Option<&'a Uid> {
        self.object.map(|object| self.output.run.objects.uid(object))
    }

    /// The current results so far: for a step those of its object, for a sink all.
    #[inline]
    pub fn results(&self) -> Results<'a> {
        self.notes.saw_results.store(true, Relaxed);
        Results::new(&self.output.run, self.object)
    }

    /// The run's context.
    #[inline]
    pub fn context(&self) -> &'a Context {
        self.output.context()
    }

    /// The run's tag.
    pub fn pipeline_tag(&self) -> &'a PipelineTag {
        self.output.tag()
    }

    /// A tag for this call, with a new uid.
    pub fn component_tag(&self) -> ComponentTag {
        ComponentTag {
            pipeline: self.pipeline_tag().fixed(),
            uid: self.uids().generate(),
            id: self.node.id.clone(),
            family: self.node.family,
        }
    }

    /// The run's resolved tags.
    pub fn tags(&self) -> &'a Tags {
        self.output.tags()
    }

    /// The pipeline's uid generator.
    pub fn uids(&self) -> &'a Uids {
        &self.pipeline_tag().plan().uids
    }

    /// How often the component has been entered for this call: 1 in its first attempt.
    pub fn attempt(&self) -> u32 {
        self.notes.attempts()
    }

    /// When the call should have ended.
    pub fn deadline(&self) -> Deadline {
        Deadline { end: self.deadline, mode: self.mode, clock: self.timer().clock.cloned() }
    }

    /// The time on the run's clock, which tests can control.
    pub fn now(&self) -> Instant {
        self.timer().now()
    }

    /// Waits on the run's clock. In a blocking run this blocks the thread.
    pub async fn sleep(self, duration: Duration) -> Result<()> {
        self.timer().sleep_until(later(self.now(), duration)).await
    }

    pub(crate) fn timer(&self) -> Timer<'a> {
        Timer { mode: self.mode, clock: self.pipeline_tag().plan().clock.as_ref() }
    }

    /// Says in the error that it arose here, unless it says so already.
    #[cold]
    pub(crate) fn locate(&self, error: Error) -> Error {
        let indexed = self.output.run.objects.are_indexed();
        error.at(|| Place {
            family: self.node.family,
            component: self.node.id.clone(),
            object: self.object_uid().filter(|_| indexed).cloned(),
        })
    }

    pub(crate) fn detach(&self) -> DetachedCall {
        // The run is copied if it goes on while this is held, and both copies need the same uid.
        self.pipeline_tag().uid();
        let detached =
            DetachedCall::new(self.output.clone(), self.node, self.object, self.deadline);
        detached.notes.attempts.store(self.attempt(), Relaxed);
        detached
    }
}

/// A call that borrows nothing, for another thread.
pub(crate) struct DetachedCall {
    output: Output,
    node: usize,
    notes: Notes,
    deadline: Option<Instant>,
    object: Option<u32>,
}

impl DetachedCall {
    pub fn new(
        output: Output,
        node: &Node,
        object: Option<u32>,
        deadline: Option<Instant>,
    ) -> Self {
        Self { output, node: node.index, notes: Notes::default(), deadline, object }
    }

    pub fn into_notes(self) -> Notes {
        self.notes
    }

    pub fn call(&self, mode: Mode) -> Call<'_> {
        let node = &self.output.tag().plan().nodes[self.node];
        let Self { output, notes, deadline, object, .. } = self;
        Call { output, node, notes, deadline: *deadline, object: *object, mode }
    }
}

/// When a call should have ended. A blocking component cannot be cancelled, so one that may take
/// long asks for this and gives up by itself.
#[derive(Clone)]
pub struct Deadline {
    end: Option<Instant>,
    mode: Mode,
    clock: Option<ManualClock>,
}

impl Deadline {
    /// The time that is left, or `None` without a deadline.
    pub fn remaining(&self) -> Option<Duration> {
        let timer = Timer { mode: self.mode, clock: self.clock.as_ref() };
        self.end.map(|end| end.saturating_duration_since(timer.now()))
    }

    /// Whether there is a deadline and it has passed.
    pub fn has_passed(&self) -> bool {
        self.remaining() == Some(Duration::ZERO)
    }
}
