//! Reading results.

use std::any::{Any, TypeId};
use std::fmt;

use smol_str::SmolStr;

use super::ledger::Ledger;
use super::output::Run;
use super::store::Entry;
use crate::build::plan::{Node, Product};
use crate::{Lineage, PipelineTag, Uid};

/// A view of results, oldest first. It starts with the current ones, those of this run.
///
/// ```
/// # use weirline::prelude::*;
/// let pipeline = Pipeline::builder("demo").step(step_fn!(|| Many(vec![1_u8, 2]))).build()?;
/// let output = pipeline.run(())?;
/// assert_eq!(output.results().get::<u8>(), Some(&2));
/// assert_eq!(output.results().all::<u8>().sum::<u8>(), 3);
/// # Ok::<(), weirline::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Results<'a> {
    run: &'a Run,
    scope: Scope<'a>,
    name: Option<&'a str>,
    latest: bool,
}

#[derive(Clone, Copy)]
enum Scope<'a> {
    /// One of this run's objects, or all objects.
    Run(Option<u32>),
    /// An object that only earlier runs had.
    Inherited(&'a Uid),
    Unknown,
}

impl<'a> Results<'a> {
    #[inline]
    pub(crate) fn new(run: &'a Run, object: Option<u32>) -> Self {
        Self { run, scope: Scope::Run(object), name: None, latest: false }
    }

    #[inline]
    pub(crate) fn narrowed(self, name: Option<&'a str>, latest: bool) -> Self {
        Self { name, latest, ..self }
    }

    /// Also the results inherited from earlier runs, which come first.
    #[must_use]
    pub fn latest(self) -> Self {
        Self { latest: true, ..self }
    }

    /// Only the results of this name. A result's name is its type's, unless it was given one.
    #[must_use]
    pub fn named(self, name: &'a str) -> Self {
        Self { name: Some(name), ..self }
    }

    /// The results of the object with this uid.
    #[must_use]
    pub fn of(self, object: impl Into<Uid>) -> Self {
        let uid = object.into();
        let inherited =
            || Some(Scope::Inherited(self.run.context.inherited.as_ref()?.object(&uid)?));
        let current = self.run.objects.position(&uid).map(|object| Scope::Run(Some(object)));
        Self { scope: current.or_else(inherited).unwrap_or(Scope::Unknown), ..self }
    }

    /// The results of all objects.
    #[must_use]
    pub fn across_objects(self) -> Self {
        Self { scope: Scope::Run(None), ..self }
    }

    /// The most recent result of type `T`.
    #[inline]
    pub fn get<T: Any>(self) -> Option<&'a T> {
        self.last_in(self.slot::<T>())
    }

    /// The results of type `T`.
    #[inline(always)]
    pub fn all<T: Any>(self) -> impl DoubleEndedIterator<Item = &'a T> + Clone + use<'a, T> {
        self.all_in(self.slot::<T>())
    }

    /// The results of type `T`, each with where it came from.
    pub fn stored<T: Any>(self) -> impl DoubleEndedIterator<Item = Stored<'a>> + use<'a, T> {
        let inherited = self.inherited(TypeId::of::<T>());
        let current = self.ids(self.slot::<T>()).map(move |id| Stored::current(self.run, id));
        inherited
            .chain(current.filter(move |stored| self.shows(stored) && stored.get::<T>().is_some()))
    }

    /// The results of all types, each with where it came from.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Stored<'a>> + use<'a> {
        let (ledger, object) = self.ledger();
        let mut ids = match self.scope {
            Scope::Run(None) => Vec::from_iter(1..=self.run.store.len()),
            _ => {
                let slots = 0..self.run.tag.plan().slots.len() as u32;
                Vec::from_iter(slots.flat_map(|slot| self.ids(Some(slot))))
            }
        };
        ids.sort_unstable();
        (ledger.of_any_type(object).into_iter())
            .map(move |index| Stored::recorded(self.run, ledger, index))
            .chain(ids.into_iter().map(move |id| Stored::current(self.run, id)))
            .filter(move |stored| self.shows(stored))
    }

    /// How many results there are.
    pub fn len(self) -> usize {
        self.iter().count()
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn slot<T: Any>(self) -> Option<u32> {
        // A pipeline has few types, so this is quicker than hashing.
        self.run
            .tag
            .plan()
            .slots
            .iter()
            .position(|&ty| ty == TypeId::of::<T>())
            .map(|slot| slot as u32)
    }

    #[inline]
    fn ids(self, slot: Option<u32>) -> super::store::Ids<'a> {
        match self.scope {
            Scope::Run(object) => self.run.store.ids(slot, object),
            _ => self.run.store.ids(None, None),
        }
    }

    #[inline]
    fn value<T: Any>(self, id: u32) -> Option<&'a T> {
        let value = self.run.store.entry(id).value.as_ref()?.get()?;
        self.name.is_none_or(|name| has_name(self.run, id, name)).then_some(value)
    }

    #[inline(always)]
    pub(crate) fn last_in<T: Any>(self, slot: Option<u32>) -> Option<&'a T> {
        if let (Scope::Run(object), None) = (self.scope, self.name) {
            match self.run.store.last(slot, object) {
                Some(Entry { value: Some(last), .. }) => return last.get(),
                None if !self.latest => return None,
                _ => {}
            }
        }
        // Passed in parts, so that the usual case above never has to put the view in memory.
        let Self { run, scope, name, latest } = self;
        Self { run, scope, name, latest }.search(slot)
    }

    #[cold]
    #[inline(never)]
    fn search<T: Any>(self, slot: Option<u32>) -> Option<&'a T> {
        let current = self.ids(slot).rev().find_map(|id| self.value(id));
        current.or_else(|| self.inherited(TypeId::of::<T>()).next_back()?.get())
    }

    #[inline(always)]
    pub(crate) fn all_in<T: Any>(
        self,
        slot: Option<u32>,
    ) -> impl DoubleEndedIterator<Item = &'a T> + Clone + use<'a, T> {
        let inherited = if self.latest { self.all_inherited() } else { Vec::new() };
        inherited.into_iter().chain(self.ids(slot).filter_map(move |id| self.value(id)))
    }

    #[inline(never)]
    fn all_inherited<T: Any>(self) -> Vec<&'a T> {
        self.inherited(TypeId::of::<T>()).filter_map(|stored| stored.get()).collect()
    }

    #[inline]
    fn ledger(self) -> (&'a Ledger, Option<&'a Uid>) {
        match self.scope {
            Scope::Run(object) if self.latest => {
                (self.run.inherited(), object.map(|object| self.run.objects.uid(object)))
            }
            Scope::Inherited(uid) if self.latest => (self.run.inherited(), Some(uid)),
            _ => (Ledger::empty(), None),
        }
    }

    #[inline]
    fn inherited(
        self,
        ty: TypeId,
    ) -> impl DoubleEndedIterator<Item = Stored<'a>> + Clone + use<'a> {
        let (ledger, object) = self.ledger();
        let recorded = move |index| Stored::recorded(self.run, ledger, index);
        ledger
            .of_type(object, ty, usize::MAX)
            .map(recorded)
            .filter(move |stored| self.shows(stored))
    }

    fn shows(self, stored: &Stored<'_>) -> bool {
        stored.entry.value.is_some() && self.name.is_none_or(|name| name == stored.name())
    }
}

#[inline(never)]
fn has_name(run: &Run, id: u32, name: &str) -> bool {
    Stored::current(run, id).name() == name
}

impl fmt::Debug for Results<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// A result, with where it came from.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    run: &'a Run,
    /// Its place among the inherited results, then the current ones.
    pub(crate) index: usize,
    pub(crate) entry: &'a Entry,
    given_name: Option<&'a SmolStr>,
    object: &'a Uid,
    tag: &'a PipelineTag,
}

impl<'a> Stored<'a> {
    fn current(run: &'a Run, id: u32) -> Self {
        let entry = run.store.entry(id);
        Self {
            run,
            index: run.inherited_len() + id as usize - 1,
            entry,
            given_name: run.store.given_name(id),
            object: run.objects.uid(entry.made.object()),
            tag: &run.tag,
        }
    }

    pub(crate) fn recorded(run: &'a Run, ledger: &'a Ledger, index: usize) -> Self {
        let record = ledger.record(index);
        Self {
            run,
            index,
            entry: &record.entry,
            given_name: record.given_name.as_ref(),
            object: &record.object,
            tag: &record.tag,
        }
    }

    /// The value, if it is a `T`.
    pub fn get<T: Any>(&self) -> Option<&'a T> {
        self.entry.value.as_ref()?.get()
    }

    /// The name of its type, without module paths.
    pub fn type_name(&self) -> &'a str {
        &self.product().type_name
    }

    /// Its name, which is its type's unless it was given one.
    pub fn name(&self) -> &'a str {
        self.given_name.unwrap_or(&self.product().name)
    }

    /// The id of the step that made it.
    pub fn step(&self) -> &'a str {
        &self.node().id
    }

    /// The uid of the object that it belongs to.
    pub fn object(&self) -> &'a Uid {
        self.object
    }

    /// The tag of the run that made it.
    pub fn pipeline_tag(&self) -> &'a PipelineTag {
        self.tag
    }

    /// Whether this run made it. Otherwise it was inherited.
    pub fn is_current(&self) -> bool {
        self.index >= self.run.inherited_len()
    }

    /// How it came about, back to the input.
    pub fn lineage(&self) -> Lineage {
        Lineage::trace(self.run, [self.index])
    }

    fn product(&self) -> &'a Product {
        &self.tag.plan().products[self.entry.made.product()]
    }

    pub(crate) fn node(&self) -> &'a Node {
        &self.tag.plan().nodes[self.product().node]
    }
}

impl fmt::Debug for Stored<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from `{}` on `{}`", self.name(), self.step(), self.object)
    }
}
