//! A list that usually has one item.

use std::ops::Deref;

use serde::{Serialize, Serializer};

/// Each stage fills and drops two, for which a `SmallVec` takes twice the instructions.
#[derive(Debug, Clone, Default)]
#[repr(usize)]
pub(super) enum Few<T> {
    #[default]
    None,
    One(T),
    Many(Vec<T>),
}

impl<T> Few<T> {
    /// The item is made only once it has a place, and so is written there at once.
    #[inline(always)]
    pub fn push(&mut self, item: impl FnOnce() -> T) {
        match self {
            // Assigning would call the code that drops the old value.
            Self::None => std::mem::forget(std::mem::replace(self, Self::One(item()))),
            _ => self.push_another(item()),
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::None)
    }

    #[inline(never)]
    fn push_another(&mut self, item: T) {
        let mut items = match std::mem::take(self) {
            Self::None => Vec::new(),
            Self::One(first) => {
                let mut items = Vec::with_capacity(4);
                items.push(first);
                items
            }
            Self::Many(items) => items,
        };
        items.push(item);
        *self = Self::Many(items);
    }
}

impl<T> Deref for Few<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        match self {
            Self::None => &[],
            Self::One(item) => std::slice::from_ref(item),
            Self::Many(items) => items,
        }
    }
}

impl<T: Serialize> Serialize for Few<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}
