//! Values whose type is known only at run time.

use std::any::{Any, TypeId, type_name};
use std::fmt;

use triomphe::Arc;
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
