//! What one call of a step returns.

use std::any::Any;
use std::fmt;

use smol_str::SmolStr;

use crate::value::{Draft, Value};

/// The results of one call, in order: none, one or several, of any types.
///
/// Evaluators, wrappers and error handlers deal in batches. A step may return one, and then lists
/// the types that it can hold with `makes`.
#[derive(Default)]
pub struct Batch(pub(crate) Items);

#[derive(Default)]
pub(crate) enum Items {
    #[default]
    None,
    One(Value),
    #[expect(clippy::box_collection, reason = "it gives each reply a tag that is quick to test")]
    Several(Box<Vec<(Value, Option<SmolStr>)>>),
}

impl Batch {
    /// No results.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// One result.
    #[inline]
    pub fn of(result: impl Any + Send + Sync) -> Self {
        Self(Items::One(Value::new(result)))
    }

    /// Adds a result.
    #[must_use]
    pub fn with(self, result: impl Any + Send + Sync) -> Self {
        self.push(Value::new(result), None)
    }

    /// Adds a result under a name of its own.
    #[must_use]
    pub fn with_named(self, name: impl AsRef<str>, result: impl Any + Send + Sync) -> Self {
        self.push(Value::new(result), Some(name.as_ref().into()))
    }

    /// The last result of type `T`.
    #[inline]
    pub fn get<T: Any>(&self) -> Option<&T> {
        match &self.0 {
            Items::One(value) => value.get(),
            _ => self.search(),
        }
    }

    #[inline(never)]
    fn search<T: Any>(&self) -> Option<&T> {
        self.all().next_back()
    }

    /// The results of type `T`.
    #[inline]
    pub fn all<T: Any>(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.items().filter_map(|(value, _)| value.get())
    }

    /// Whether there is a result of type `T`.
    #[inline]
    pub fn has<T: Any>(&self) -> bool {
        self.get::<T>().is_some()
    }

    /// How many results there are.
    pub fn len(&self) -> usize {
        self.items().count()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn push(self, value: Value, name: Option<SmolStr>) -> Self {
        let mut items = match self.0 {
            Items::None if name.is_none() => return Self(Items::One(value)),
            Items::None => Box::default(),
            Items::One(first) => Box::new(vec![(first, None)]),
            Items::Several(items) => items,
        };
        items.push((value, name));
        Self(Items::Several(items))
    }

    #[inline]
    pub(crate) fn items(&self) -> impl DoubleEndedIterator<Item = (&Value, Option<&SmolStr>)> {
        let (one, several) = match &self.0 {
            Items::None => (None, &[][..]),
            Items::One(value) => (Some((value, None)), &[][..]),
            Items::Several(items) => (None, &items[..]),
        };
        one.into_iter().chain(several.iter().map(|(value, name)| (value, name.as_ref())))
    }
}

impl<T: Any + Send + Sync> From<Draft<T>> for Batch {
    #[inline(always)]
    fn from(result: Draft<T>) -> Self {
        Self(Items::One(result.into_value()))
    }
}

/// A clone shares the results, so a wrapper can keep a batch and answer with it again.
impl Clone for Batch {
    fn clone(&self) -> Self {
        self.items()
            .fold(Self::new(), |batch, (value, name)| batch.push(value.clone(), name.cloned()))
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.items().map(|(value, _)| value.ty().to_string())).finish()
    }
}

/// Several results of one type. A plain `Vec<T>` is one result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Many<T>(pub Vec<T>);

impl<T> FromIterator<T> for Many<T> {
    fn from_iter<I: IntoIterator<Item = T>>(results: I) -> Self {
        Self(results.into_iter().collect())
    }
}

/// A result that asks to change the flow. It does so only through an evaluator, such as
/// [`Strategy::on_interruption`](crate::Strategy::on_interruption).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interruption {
    message: String,
}

impl Interruption {
    /// An interruption, with its reason.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into() }
    }

    /// The reason.
    pub fn message(&self) -> &str {
        &self.message
    }
}

/// What a step returns that makes either its result or an [`Interruption`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Interruptible<T> {
    /// The step's result.
    Done(T),
    /// An interruption in its place.
    Interrupted(Interruption),
}
