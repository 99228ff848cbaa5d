//! Values whose type is known only at run time.

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::ops::{Deref, DerefMut};

use triomphe::{Arc, UniqueArc};
use unsize::{CoerceUnsize, Coercion};

trait Erased: Any + Send + Sync {
    fn of(&self) -> Type;

    fn value(&self) -> Option<&(dyn Any + Send + Sync)>;
}

/// The value is optional so that it can be moved out from behind a `dyn` pointer.
struct Holder<T>(Option<T>);

impl<T: Any + Send + Sync> Erased for Holder<T> {
    fn of(&self) -> Type {
        Type::of::<T>()
    }

    fn value(&self) -> Option<&(dyn Any + Send + Sync)> {
        Some(self.0.as_ref()?)
    }
}

/// An input, payload, result or context entry. A clone shares the value, so that work which
/// outlives a run can keep reading it.
// With no weak count, this `Arc` is dropped with one locked instruction in place of two.
#[derive(Clone)]
pub(crate) struct Value(Arc<dyn Erased>);

impl Unpin for Value {}

impl Value {
    #[inline]
    pub fn new<T: Any + Send + Sync>(value: T) -> Self {
        Self(Arc::new(Holder(Some(value))).unsize(Coercion!(to dyn Erased)))
    }

    #[inline]
    pub fn as_any(&self) -> &(dyn Any + Send + Sync) {
        self.0.value().unwrap_or(&())
    }

    #[inline]
    pub fn get<T: Any>(&self) -> Option<&T> {
        (&*self.0 as &dyn Any).downcast_ref::<Holder<T>>()?.0.as_ref()
    }

    #[inline]
    pub fn type_id(&self) -> TypeId {
        self.0.of().id
    }

    pub fn ty(&self) -> Type {
        self.0.of()
    }

    pub fn is_shared(&self) -> bool {
        !self.0.is_unique()
    }

    pub fn into_inner<T: Any + Send + Sync>(mut self) -> Option<T> {
        (Arc::get_mut(&mut self.0)? as &mut dyn Any).downcast_mut::<Holder<T>>()?.0.take()
    }
}

/// A result that is built where the run will keep it, which spares a large one its moves.
///
/// ```
/// # use weirline::{Batch, Draft};
/// let mut counts = Draft::new(|| [0_u32; 64]);
/// counts[7] += 1;
/// assert_eq!(Batch::from(counts).get::<[u32; 64]>().map(|counts| counts[7]), Some(1));
/// ```
pub struct Draft<T>(UniqueArc<Holder<T>>);

impl<T: Any + Send + Sync> Draft<T> {
    /// Makes room, and puts there what `start` gives.
    #[inline(always)]
    pub fn new(start: impl FnOnce() -> T) -> Self {
        let mut holder = UniqueArc::new(Holder(None));
        // Assigning would build the result elsewhere first, in case the old value's drop panics.
        std::mem::forget(holder.0.replace(start()));
        Self(holder)
    }

    /// The result, for use outside a run.
    pub fn into_inner(mut self) -> T {
        self.0.0.take().expect(FILLED)
    }

    #[inline(always)]
    pub(crate) fn into_value(self) -> Value {
        Value(self.0.shareable().unsize(Coercion!(to dyn Erased)))
    }
}

const FILLED: &str = "a draft is filled when it is made";

impl<T> Deref for Draft<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.0.0.as_ref().expect(FILLED)
    }
}

impl<T> DerefMut for Draft<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.0.0.as_mut().expect(FILLED)
    }
}

impl<T: fmt::Debug> fmt::Debug for Draft<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// A type, with its name for messages. It displays without module paths.
#[derive(Clone, Copy)]
pub(crate) struct Type {
    pub id: TypeId,
    pub path: &'static str,
}

impl Type {
    pub fn of<T: ?Sized + 'static>() -> Self {
        Self { id: TypeId::of::<T>(), path: type_name::<T>() }
    }
}

impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let in_path = |c: char| c.is_alphanumeric() || "_:{}".contains(c);
        self.path
            .split_inclusive(|c| !in_path(c))
            .try_for_each(|piece| f.write_str(piece.rsplit("::").next().unwrap_or(piece)))
    }
}
