//! The bound through which a builder takes components, for the sake of one compile error.

use super::{Component, Part};

/// Holds for every [`Component`]. The compiler infers `M`.
#[diagnostic::on_unimplemented(
    message = "this is not a component",
    label = "not an initializer, step or sink",
    note = "put `#[step]`, `#[sink]` or `#[initializer]` on the function or on the `impl` block",
    note = "put a closure in `step_fn!(...)`, `sink_fn!(...)` or `initializer_fn!(...)`"
)]
pub trait AsComponent<M>: Sized {
    /// The component's [`Role`](Component::Role).
    type Role;
    /// The component's [`Input`](Component::Input).
    type Input;

    #[doc(hidden)]
    fn part(self) -> Part<Self::Role, Self::Input>;
}

#[diagnostic::do_not_recommend]
impl<C: Component> AsComponent<()> for C {
    type Role = C::Role;
    type Input = C::Input;

    fn part(self) -> Part<C::Role, C::Input> {
        self.into_part()
    }
}

/// No type has this trait.
pub trait Unmet: Component {}

// With one candidate, the compiler follows it and tells a function that lacks its attribute to
// "take 0 arguments". With two that both fail, it gives the message above.
#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<C: Unmet> AsComponent<std::convert::Infallible> for C {
    type Role = C::Role;
    type Input = C::Input;

    fn part(self) -> Part<C::Role, C::Input> {
        self.into_part()
    }
}
