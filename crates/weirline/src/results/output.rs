//! What a run gives back.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::ledger::Ledger;
use super::store::Store;
use crate::record::log::Retries;
use crate::run::objects::Objects;
use crate::value::{Type, Value};
use crate::{Context, Error, ErrorKind, Lineage, PipelineTag, Result, Results, Tags, Uid};

/// All that a run holds.
#[derive(Clone)]
pub(crate) struct Run {
    pub tag: PipelineTag,
    pub tags: Tags,
    pub input: Value,
    pub context: Context,
    /// `None` without an initializer, where the input stands in.
    pub payload: Option<Value>,
    pub objects: Objects,
    pub store: Store,
    pub failures: Vec<Error>,
    pub traced: bool,
    pub retries: Retries,
    /// The inherited and the current results together, made when first needed.
    ledger: OnceLock<Arc<Ledger>>,
}

impl Run {
    #[inline]
    pub fn payload(&self) -> Option<&(dyn Any + Send + Sync)> {
        let initialized = !matches!(self.objects, Objects::None);
        initialized.then(|| self.payload.as_ref().unwrap_or(&self.input).as_any())
    }

    #[inline]
    pub fn object(&self, object: u32) -> Option<&dyn Any> {
        self.objects.get(&self.tag.plan().indexers, self.payload()?, object)
    }

    #[inline]
    pub fn inherited(&self) -> &Ledger {
        self.context.inherited.as_deref().unwrap_or(Ledger::empty())
    }

    pub fn inherited_len(&self) -> usize {
        self.inherited().len()
    }

    pub fn ledger(&self) -> &Arc<Ledger> {
        self.ledger.get_or_init(|| Arc::new(self.inherited().followed_by(self)))
    }
}

/// The tag, input, payload, context and results of a run. A clone shares them.
#[derive(Clone)]
pub struct Output {
    // Unlike the standard `Arc`, this one can tell that it is the only owner without a locked
    // instruction, and the engine asks after every call.
    pub(crate) run: triomphe::Arc<Run>,
}

impl Output {
    #[inline]
    pub(crate) fn new(tag: PipelineTag, input: Value, context: Context) -> Self {
        let (tags, payload, objects, store, failures, traced, retries, ledger) = Default::default();
        let run = Run {
            tag,
            tags,
            input,
            context,
            payload,
            objects,
            store,
            failures,
            traced,
            retries,
            ledger,
        };
        Self { run: triomphe::Arc::new(run) }
    }

    /// The run, for changing. It is copied only if a late call still reads it.
    #[inline(always)]
    pub(crate) fn run_mut(&mut self) -> &mut Run {
        if !self.run.is_unique() || self.run.ledger.get().is_some() {
            self.unshare();
        }
        triomphe::Arc::get_mut(&mut self.run).expect("nothing can share what is borrowed mutably")
    }

    #[cold]
    fn unshare(&mut self) {
        triomphe::Arc::make_mut(&mut self.run).ledger.take();
    }

    /// The same run with other results.
    pub(crate) fn with_store(&self, store: Store) -> Self {
        let run = &*self.run;
        let mut copy = Self::new(run.tag.clone(), run.input.clone(), run.context.clone());
        let own = copy.run_mut();
        (own.tags, own.payload) = (run.tags.clone(), run.payload.clone());
        (own.objects, own.store, own.traced) = (run.objects.clone(), store, run.traced);
        own.retries = run.retries.clone();
        copy
    }

    /// The run's tag.
    #[inline]
    pub fn tag(&self) -> &PipelineTag {
        &self.run.tag
    }

    /// The run's resolved tags.
    pub fn tags(&self) -> &Tags {
        &self.run.tags
    }

    /// The input, if it is a `T`.
    #[inline]
    pub fn input<T: Any>(&self) -> Option<&T> {
        self.run.input.get()
    }

    /// The payload, if it is a `T`. Without an initializer it is the input.
    #[inline]
    pub fn payload<T: Any>(&self) -> Option<&T> {
        self.run.payload()?.downcast_ref()
    }

    /// The context that the run was given.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.run.context
    }

    /// The uids of the objects in order, discarded ones too.
    pub fn objects(&self) -> impl ExactSizeIterator<Item = &Uid> {
        (0..self.run.objects.len()).map(|object| self.run.objects.uid(object))
    }

    /// The object with this uid, if it is a `T`.
    pub fn object<T: Any>(&self, uid: impl Into<Uid>) -> Option<&T> {
        self.run.object(self.run.objects.position(&uid.into())?)?.downcast_ref()
    }

    /// The errors of optional steps, in the order of their calls. Each names its step and object.
    pub fn failures(&self) -> &[Error] {
        &self.run.failures
    }

    /// The current results of all objects.
    #[inline]
    pub fn results(&self) -> Results<'_> {
        Results::new(&self.run, None)
    }

    /// The most recent current result of type `T`.
    #[inline]
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.results().get()
    }

    /// Like [`get`](Self::get), with an error of kind [`Missing`](ErrorKind::Missing) if there is
    /// none.
    #[inline]
    pub fn require<T: Any>(&self) -> Result<&T> {
        self.get().ok_or_else(missing::<T>)
    }

    /// Moves the most recent current result of type `T` out. Its lineage stays.
    ///
    /// # Errors
    ///
    /// If there is none, or if something else can still read it: a background sink, a clone of
    /// this output, or a context that inherited it.
    pub fn take<T: Any + Send + Sync>(&mut self) -> Result<T> {
        let stored = self.results().stored::<T>().next_back().ok_or_else(missing::<T>)?;
        let id = (stored.index - self.run.inherited_len() + 1) as u32;
        let run = self.run.is_unique().then(|| self.run_mut());
        let value = run.and_then(|run| run.store.entry_mut(id).value.take_if(|v| !v.is_shared()));
        value.and_then(Value::into_inner).ok_or_else(|| {
            Error::wiring(format!(
                "`{}` cannot be moved out while a background sink, a clone of the output or a \
                 context shares it; borrow it with `get`",
                Type::of::<T>()
            ))
        })
    }

    /// How all current results came about.
    pub fn lineage(&self) -> Lineage {
        let start = self.run.inherited_len();
        Lineage::trace(&self.run, start..start + self.run.store.len() as usize)
    }

    /// How the latest result of type `T` came about, back to the input.
    pub fn lineage_of<T: Any>(&self) -> Lineage {
        let mut of_type = self.run.ledger().of_type(None, Type::of::<T>().id, usize::MAX);
        Lineage::trace(&self.run, of_type.next_back())
    }
}

#[cold]
fn missing<T: Any>() -> Error {
    Error::of_kind(ErrorKind::Missing, format!("the output has no `{}`", Type::of::<T>()))
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output").field("tag", self.tag()).field("results", &self.results()).finish()
    }
}
