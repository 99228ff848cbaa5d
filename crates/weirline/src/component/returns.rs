//! From what a component returns to a batch. The type decides, so that aliases work too.

use std::any::Any;

use super::expansion::Pick;
use super::signature::Signature;
use crate::error::BoxError;
use crate::value::Type;
use crate::{Batch, Error, Interruptible, Interruption, Many, Result};

/// The type that `call` returns. It is not called.
pub fn returned_by<R>(_call: impl FnOnce() -> R) -> Pick<R> {
    Pick::IT
}

/// An argument for a call that is never made.
pub fn never<T>() -> T {
    unreachable!("only the type of this call is used")
}

impl<F: Future> Pick<F> {
    /// The type that the future gives.
    pub fn awaited(self) -> Pick<F::Output> {
        Pick::IT
    }
}

/// The component returns a `Result`.
#[derive(Clone, Copy)]
pub struct Fallible;

/// Holds for the errors that a component can return.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an error type",
    label = "the error of this `Result`",
    note = "use a `String`, a `Box<dyn Error + Send + Sync>`, or any `Error` that is `Send + Sync`"
)]
pub trait ComponentError {
    /// The error, boxed.
    fn boxed(self) -> Box<dyn std::error::Error + Send + Sync>;
}

#[diagnostic::do_not_recommend]
impl<E: Into<BoxError>> ComponentError for E {
    fn boxed(self) -> BoxError {
        self.into()
    }
}

impl<T, E> Pick<Result<T, E>> {
    /// Chosen for a `Result`.
    pub fn fallibility(self) -> (Fallible, Pick<T>) {
        (Fallible, Pick::IT)
    }
}

impl Fallible {
    /// The value, or the component's error.
    #[inline]
    pub fn check<T, E: ComponentError>(self, returned: Result<T, E>) -> Result<T> {
        returned.map_err(|error| Error::new(error.boxed()))
    }
}

/// The component returns no `Result`.
#[derive(Clone, Copy)]
pub struct Infallible;

/// Chosen for any type but a `Result`.
pub trait OtherwiseInfallible: Sized {
    /// The type as it is.
    fn fallibility(self) -> (Infallible, Self) {
        (Infallible, self)
    }
}

impl<T> OtherwiseInfallible for Pick<T> {}

impl Infallible {
    /// The value.
    #[inline]
    pub fn check<T>(self, returned: T) -> Result<T> {
        Ok(returned)
    }
}

/// A type that stands for some number of results.
pub trait Several {
    /// Notes the types of those results.
    fn declare(signature: &mut Signature);

    /// Those results.
    fn into_batch(self) -> Batch;
}

impl Several for () {
    fn declare(_: &mut Signature) {}

    #[inline]
    fn into_batch(self) -> Batch {
        Batch::new()
    }
}

impl Several for Batch {
    fn declare(signature: &mut Signature) {
        signature.returns_batch = true;
    }

    #[inline]
    fn into_batch(self) -> Batch {
        self
    }
}

fn declare_one<T: Any>(signature: &mut Signature) {
    signature.make(Type::of::<T>());
}

impl<T: Any + Send + Sync> Several for Option<T> {
    fn declare(signature: &mut Signature) {
        declare_one::<T>(signature);
    }

    #[inline]
    fn into_batch(self) -> Batch {
        self.map_or_else(Batch::new, Batch::of)
    }
}

impl<T: Any + Send + Sync> Several for Many<T> {
    fn declare(signature: &mut Signature) {
        declare_one::<T>(signature);
    }

    fn into_batch(self) -> Batch {
        self.0.into_iter().fold(Batch::new(), Batch::with)
    }
}

impl<T: Any + Send + Sync> Several for Interruptible<T> {
    fn declare(signature: &mut Signature) {
        declare_one::<T>(signature);
        declare_one::<Interruption>(signature);
    }

    fn into_batch(self) -> Batch {
        match self {
            Self::Done(result) => Batch::of(result),
            Self::Interrupted(interruption) => Batch::of(interruption),
        }
    }
}

macro_rules! tuple {
    ($($result:ident: $ty:ident),*) => {
        impl<$($ty: Any + Send + Sync),*> Several for ($($ty,)*) {
            fn declare(signature: &mut Signature) {
                $(declare_one::<$ty>(signature);)*
            }

            fn into_batch(self) -> Batch {
                let ($($result,)*) = self;
                Batch::new()$(.with($result))*
            }
        }
    };
}

tuple!(a: A, b: B);
tuple!(a: A, b: B, c: C);
tuple!(a: A, b: B, c: C, d: D);
tuple!(a: A, b: B, c: C, d: D, e: E);
tuple!(a: A, b: B, c: C, d: D, e: E, f: F);

/// The returned value stands for some number of results.
#[derive(Clone, Copy)]
pub struct Spread;

impl<T: Several> Pick<T> {
    /// Chosen for a type that stands for some number of results.
    pub fn results(self, signature: &mut Signature) -> Spread {
        T::declare(signature);
        Spread
    }
}

impl Spread {
    /// The results.
    #[inline]
    pub fn batch(self, returned: impl Several) -> Batch {
        returned.into_batch()
    }
}

/// The returned value is one result, or the payload.
#[derive(Clone, Copy)]
pub struct One;

/// Chosen for a type that is one result.
pub trait OtherwiseOne<T>: Sized {
    /// Declares the type.
    fn results(self, signature: &mut Signature) -> One
    where
        T: Any,
    {
        one(Pick::<T>::IT, signature)
    }
}

impl<T> OtherwiseOne<T> for Pick<T> {}

/// Declares that the component returns one `T`, whatever `T` is.
pub fn one<T: Any>(_: Pick<T>, signature: &mut Signature) -> One {
    declare_one::<T>(signature);
    One
}

impl One {
    /// The result.
    #[inline]
    pub fn batch(self, returned: impl Any + Send + Sync) -> Batch {
        Batch::of(returned)
    }
}

/// Holds for what a sink may return.
#[diagnostic::on_unimplemented(
    message = "a sink returns `()` or `Result<(), E>`, not `{Self}`",
    label = "nothing would read this value",
    note = "to make a result, use a step"
)]
pub trait Nothing {}

impl Nothing for () {}

/// The returned value is `()`.
#[derive(Clone, Copy)]
pub struct NoResults;

/// Checks that a sink returns nothing.
pub fn nothing<T: Nothing>(_: Pick<T>, _: &mut Signature) -> NoResults {
    NoResults
}

impl NoResults {
    /// No results.
    #[inline]
    pub fn batch<T>(self, _: T) -> Batch {
        Batch::new()
    }
}
