//! What the macros expand to. Not for use by hand: it changes with them.

use std::marker::PhantomData;

pub use super::arguments::*;
use super::body::{Async, Blocking};
pub use super::returns::*;
pub use super::signature::{Amount, Signature};
use crate::wrapper::BoxFuture;
use crate::{Batch, Call, Part, Result};

/// Stands for the type `T` while a method is chosen by it. An inherent method wins over a trait's,
/// which lets a few types be special although a result needs no trait.
pub struct Pick<T: ?Sized>(PhantomData<fn(&T)>);

impl<T: ?Sized> Pick<T> {
    /// The stand-in for `T`.
    pub const IT: Self = Self(PhantomData);
}

impl<T: ?Sized> Clone for Pick<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Pick<T> {}

/// A blocking component.
pub fn blocking<R, N, S, F>(signature: Signature, state: S, body: F) -> Part<R, N>
where
    S: Send + Sync + 'static,
    F: Fn(&S, &Call<'_>) -> Result<Batch> + Send + Sync + 'static,
{
    Part::new(signature, Blocking(state, body))
}

/// An async component.
pub fn asynchronous<R, N, S, F>(signature: Signature, state: S, body: F) -> Part<R, N>
where
    S: Send + Sync + 'static,
    F: for<'a> Fn(&'a S, Call<'a>) -> BoxFuture<'a, Result<Batch>> + Send + Sync + 'static,
{
    Part::new(Signature { is_async: true, ..signature }, Async(state, body))
}

/// Marks the modifiers so far as those of the attribute.
pub fn declared<R, N>(mut part: Part<R, N>) -> Part<R, N> {
    part.draft.declared = std::mem::take(&mut part.draft.modifiers);
    part
}
