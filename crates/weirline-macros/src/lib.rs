//! The attributes that turn functions into Weirline components. Use them through `weirline`.

mod argument;
mod component;
mod forms;
mod modifiers;

use proc_macro::TokenStream;

/// The part that a component plays.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Initializer,
    Step,
    Sink,
}

/// Makes a step of a function, or of the method `run` in an `impl` block. Either may be `async`.
///
/// | argument | gets |
/// |---|---|
/// | `&T`, `Option<&T>`, `Vec<&T>` | this object's most recent current `T`, the same if any, or all of them |
/// | `#[latest] ...` | the same, counting inherited results too |
/// | `#[named("x")] ...` | the same, among the results of that name |
/// | `Results<'_>`, `#[object] Results<'_>` | a view of the results of all objects, or of this one |
/// | `#[input] &T`, `#[payload] &T` | the input, the payload |
/// | `#[object] &T` | the object; the step runs only on objects of that type |
/// | `#[context("key")] &T` or `Option<&T>` | an entry of the context |
/// | `&Context`, `&PipelineTag`, `&ComponentTag`, `&Tags`, `&Uids`, `&Deadline`, `&Call` | that |
///
/// | it returns | which is |
/// |---|---|
/// | `T` | one result, of any `Send + Sync + 'static` type |
/// | `()`, `Option<T>`, `Many<T>` | none, at most one, or any number |
/// | `(A, B, ...)` | one of each type, up to six |
/// | `Interruptible<T>` | a `T` or an `Interruption` |
/// | `Batch` | any results, of the types that `makes(A, B)` lists |
/// | `Result<any of these, E>` | the same, or an error |
///
/// The attribute takes modifiers: `id = "x"`, `named = "x"`, `pinned`, `unpinned`, `optional`,
/// `required`, `offload`, `after = "id"`, `only(T)`, `makes(A, B)`, `when = f`,
/// `when_present = "key"`, `when_equals("key", value)`, `evaluator = f`, `on_error = f`,
/// `fallback = f` and `wrap = wrapper`. The default id is the function's name, or the type's in
/// snake case.
#[proc_macro_attribute]
pub fn step(modifiers: TokenStream, item: TokenStream) -> TokenStream {
    forms::item(Role::Step, modifiers.into(), item.into()).into()
}

/// Makes a sink of a function, or of the method `run` in an `impl` block.
///
/// It takes what a [`step`](macro@step) takes but the object, and may ask for `&Output`. A result
/// that it reads is the most recent of any object. It returns `()` or `Result<(), E>`. Its
/// modifiers are `id`, `background`, `offload`, `on_error`, `fallback` and `wrap`.
#[proc_macro_attribute]
pub fn sink(modifiers: TokenStream, item: TokenStream) -> TokenStream {
    forms::item(Role::Sink, modifiers.into(), item.into()).into()
}

/// Makes an initializer of a function, or of the method `run` in an `impl` block.
///
/// It takes what a [`step`](macro@step) takes but the payload, the object and results. It returns
/// the payload, or a `Result` of it. Its modifiers are `id`, `offload`, `on_error`, `fallback` and
/// `wrap`.
#[proc_macro_attribute]
pub fn initializer(modifiers: TokenStream, item: TokenStream) -> TokenStream {
    forms::item(Role::Initializer, modifiers.into(), item.into()).into()
}

/// Makes a step of a closure, whose arguments are those of a [`step`](macro@step). Its default id
/// is `step_N`, by its place in the pipeline.
#[proc_macro]
pub fn step_fn(closure: TokenStream) -> TokenStream {
    forms::closure(Role::Step, closure.into()).into()
}

/// Makes a sink of a closure, whose arguments are those of a [`sink`](macro@sink).
#[proc_macro]
pub fn sink_fn(closure: TokenStream) -> TokenStream {
    forms::closure(Role::Sink, closure.into()).into()
}

/// Makes an initializer of a closure, whose arguments are those of an
/// [`initializer`](macro@initializer).
#[proc_macro]
pub fn initializer_fn(closure: TokenStream) -> TokenStream {
    forms::closure(Role::Initializer, closure.into()).into()
}

/// An identifier that the user's code can neither see nor shadow.
fn local(name: &str) -> syn::Ident {
    syn::Ident::new(&format!("__{name}"), proc_macro2::Span::mixed_site())
}

impl Role {
    fn name(self) -> &'static str {
        match self {
            Self::Initializer => "initializer",
            Self::Step => "step",
            Self::Sink => "sink",
        }
    }

    fn marker(self) -> proc_macro2::TokenStream {
        match self {
            Self::Initializer => quote::quote!(::weirline::role::Initializer),
            Self::Step => quote::quote!(::weirline::role::Step),
            Self::Sink => quote::quote!(::weirline::role::Sink),
        }
    }
}
