//! Types that say at compile time what a component needs of the pipeline's input.

use std::any::Any;
use std::borrow::Borrow;
use std::marker::PhantomData;

/// The component fits a pipeline of any input.
pub enum AnyInput {}

/// The component has an argument `#[input] x: &T`.
pub struct Input<T: ?Sized>(PhantomData<fn(&T)>);

/// The component is a pipeline whose input is an `I`.
pub struct SameInput<I>(PhantomData<fn(&I)>);

pub(crate) type BorrowInput<T> = fn(&dyn Any) -> Option<&T>;

/// Holds if a pipeline whose input is an `I` can serve the component.
#[diagnostic::on_unimplemented(
    message = "this component cannot read the pipeline's input, which is `{I}`",
    label = "asks for `{Self}`",
    note = "an `#[input]` argument is `&{I}`, or a type that `{I}` borrows as (`&str` for `String`)"
)]
pub trait Accepts<I> {
    #[doc(hidden)]
    fn borrower() -> Option<Box<dyn Any + Send + Sync>> {
        None
    }
}

impl<I> Accepts<I> for AnyInput {}

#[diagnostic::do_not_recommend]
impl<I> Accepts<I> for SameInput<I> {}

#[diagnostic::do_not_recommend]
impl<I: Borrow<T> + 'static, T: ?Sized + 'static> Accepts<I> for Input<T> {
    fn borrower() -> Option<Box<dyn Any + Send + Sync>> {
        let borrow: BorrowInput<T> = |input| input.downcast_ref::<I>().map(I::borrow);
        Some(Box::new(borrow))
    }
}
