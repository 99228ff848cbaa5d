//! Values whose type is known only at run time.

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::sync::Arc;

trait Erased: Any + Send + Sync {
    fn of(&self) -> Type;
}

impl<T: Any + Send + Sync> Erased for T {
    fn of(&self) -> Type {
        Type::of::<T>()
    }
}

/// An input, payload, result or context entry. A clone shares the value, so that work which
/// outlives a run can keep reading it.
#[derive(Clone)]
pub(crate) struct Value(Arc<dyn Erased>);

impl Value {
    #[inline]
    pub fn new<T: Any + Send + Sync>(value: T) -> Self {
        Self(Arc::new(value))
    }

    #[inline]
    pub fn as_any(&self) -> &(dyn Any + Send + Sync) {
        &*self.0
    }

    #[inline]
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.as_any().downcast_ref()
    }

    #[inline]
    pub fn type_id(&self) -> TypeId {
        Any::type_id(self.as_any())
    }

    pub fn ty(&self) -> Type {
        Erased::of(&*self.0)
    }

    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    pub fn into_inner<T: Any + Send + Sync>(self) -> Option<T> {
        let any: Arc<dyn Any + Send + Sync> = self.0;
        Arc::into_inner(any.downcast().ok()?)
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
