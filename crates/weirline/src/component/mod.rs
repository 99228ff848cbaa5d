//! Initializers, steps and sinks, and the modifiers that can be set on them.

mod arguments;
pub(crate) mod as_component;
pub(crate) mod batch;
pub(crate) mod body;
pub(crate) mod call;
pub mod expansion;
pub mod input;
pub(crate) mod modifiers;
mod nested;
mod returns;
pub mod role;
pub(crate) mod signature;
pub(crate) mod strategy;

use std::any::Any;
use std::marker::PhantomData;
use std::pin::Pin;

use self::arguments::optional_entry;
use self::body::Body;
use self::input::AnyInput;
use self::modifiers::{Condition, Handler, Modifiers};
use self::role::{IsSink, IsStep};
use self::signature::Signature;
use crate::value::Type;
use crate::wrapper::Wrapper;
use crate::{AnyPipeline, Batch, Call, Error, Result, Strategy};

/// A component with its modifiers. `R` is its [`role`], and `N` what it needs of the [`input`].
#[must_use = "a component does nothing until it is added to a pipeline"]
pub struct Part<R, N = AnyInput> {
    pub(crate) draft: Draft,
    types: PhantomData<fn() -> (R, N)>,
}

/// An initializer with its modifiers.
pub type Initializer<N = AnyInput> = Part<role::Initializer, N>;

/// A step with its modifiers.
pub type Step<N = AnyInput> = Part<role::Step, N>;

/// A sink with its modifiers.
pub type Sink<N = AnyInput> = Part<role::Sink, N>;

/// A component before the pipeline is built.
pub(crate) struct Draft {
    pub body: Box<dyn Body>,
    pub signature: Signature,
    /// Set by the methods of [`Component`].
    pub modifiers: Modifiers,
    /// Set in the attribute.
    pub declared: Modifiers,
    pub nested: Option<AnyPipeline>,
}

impl<R, N> Part<R, N> {
    pub(crate) fn new(signature: Signature, body: impl Body + 'static) -> Self {
        let (modifiers, declared) = Default::default();
        let draft = Draft { body: Box::new(body), signature, modifiers, declared, nested: None };
        Self { draft, types: PhantomData }
    }

    fn set(mut self, set: impl FnOnce(&mut Modifiers)) -> Self {
        set(&mut self.draft.modifiers);
        self
    }

    fn with_condition(
        self,
        description: String,
        object: Option<Type>,
        holds: impl Fn(&Call<'_>) -> Result<bool> + Send + Sync + 'static,
    ) -> Self {
        self.set(|m| m.conditions.push(Condition { description, object, holds: Box::new(holds) }))
    }
}

impl<R> Part<R> {
    /// A component whose arguments are known only at run time. It may read anything, and lists
    /// what it returns with [`makes`](Component::makes).
    pub fn from_fn(body: impl Fn(&Call<'_>) -> Result<Batch> + Send + Sync + 'static) -> Self {
        let mut signature = Signature { returns_batch: true, ..Signature::default() };
        signature.read_everything();
        expansion::blocking(signature, body, |body, call| body(call))
    }

    /// Like [`from_fn`](Self::from_fn), with a future that may borrow `state` and the call.
    pub fn from_async_fn<S, F>(state: S, body: F) -> Self
    where
        S: Send + Sync + 'static,
        F: for<'a> Fn(&'a S, Call<'a>) -> Pin<Box<dyn Future<Output = Result<Batch>> + Send + 'a>>
            + Send
            + Sync
            + 'static,
    {
        let mut signature = Signature { returns_batch: true, ..Signature::default() };
        signature.read_everything();
        expansion::asynchronous(signature, state, body)
    }
}

/// An initializer, step or sink. The provided methods set its modifiers.
///
/// A modifier set here replaces the same one in the component's attribute, which replaces the
/// pipeline's default. Conditions, error handlers and wrappers chain within one of these places.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a component",
    label = "not an initializer, step or sink",
    note = "put `#[step]`, `#[sink]` or `#[initializer]` on the function or on the `impl` block",
    note = "put a closure in `step_fn!(...)`, `sink_fn!(...)` or `initializer_fn!(...)`"
)]
pub trait Component: Sized {
    /// One of the types in [`role`].
    type Role;
    /// One of the types in [`input`].
    type Input;

    /// The component as a value of a type that can be named.
    fn into_part(self) -> Part<Self::Role, Self::Input>;

    /// Names the component in tags, metrics, logs and errors.
    fn with_id(self, id: impl AsRef<str>) -> Part<Self::Role, Self::Input> {
        self.into_part().set(|m| m.id = Some(id.as_ref().into()))
    }

    /// Adds a wrapper around the component and its wrappers so far.
    fn wrap(self, wrapper: impl Wrapper) -> Part<Self::Role, Self::Input> {
        self.into_part().set(|m| m.wrappers.push(Box::new(wrapper)))
    }

    /// Adds an error handler. It recovers with a batch (the payload, results, or nothing), or
    /// passes an error on to the next handler.
    fn on_error<F>(self, handler: F) -> Part<Self::Role, Self::Input>
    where
        F: Fn(Error, &Call<'_>) -> Result<Batch> + Send + Sync + 'static,
    {
        self.into_part()
            .set(|m| m.handlers.push(Handler { gives: None, handle: Box::new(handler) }))
    }

    /// Adds an error handler that always recovers with one value, whose type `build` checks.
    fn fallback<T, F>(self, fallback: F) -> Part<Self::Role, Self::Input>
    where
        T: Any + Send + Sync,
        F: Fn(&Error, &Call<'_>) -> T + Send + Sync + 'static,
    {
        let handle = Box::new(move |error, call: &Call<'_>| Ok(Batch::of(fallback(&error, call))));
        self.into_part().set(|m| m.handlers.push(Handler { gives: Some(Type::of::<T>()), handle }))
    }

    /// Under `run_async`, calls this slow blocking component off the async threads.
    fn offload(self) -> Part<Self::Role, Self::Input> {
        self.into_part().set(|m| m.offloaded = true)
    }

    /// Lists a type that the component's [`Batch`], or a batch from its handlers or wrappers, can
    /// hold. A result of any other type is an error.
    fn makes<T: Any + Send + Sync>(self) -> Part<Self::Role, Self::Input> {
        let mut part = self.into_part();
        part.draft.signature.make(Type::of::<T>());
        part
    }

    /// Stores the step's results under this name, for `#[named("...")]` arguments.
    fn named(self, name: impl AsRef<str>) -> Part<Self::Role, Self::Input>
    where
        Self::Role: IsStep,
    {
        self.into_part().set(|m| m.name = Some(name.as_ref().into()))
    }

    /// Runs the step only for calls of which `condition` holds.
    fn when<F>(self, condition: F) -> Part<Self::Role, Self::Input>
    where
        Self::Role: IsStep,
        F: Fn(&Call<'_>) -> bool + Send + Sync + 'static,
    {
        self.into_part()
            .with_condition("a condition holds".into(), None, move |call| Ok(condition(call)))
    }

    /// Runs the step only if the context has an entry with this key.
    fn when_present(self, key: &'static str) -> Part<Self::Role, Self::Input>
    where
        Self::Role: IsStep,
    {
        let holds = move |call: &Call<'_>| Ok(call.context().contains(key));
        self.into_part().with_condition(format!("the context has `{key}`"), None, holds)
    }

    /// Runs the step only if the context's entry with this key equals `value`. A `String` equals
    /// a `&str` of the same text. An entry of another type is an error.
    fn when_equals<T>(self, key: &'static str, value: T) -> Part<Self::Role, Self::Input>
    where
        Self::Role: IsStep,
        T: Any + PartialEq + Send + Sync,
    {
        let wanted = crate::Context::new().with(key, value);
        let holds = move |call: &Call<'_>| match wanted.text(key) {
            Some(text) => Ok(optional_entry::<str>(call, key)? == Some(text)),
            None => Ok(optional_entry::<T>(call, key)? == wanted.get(key)),
        };
        self.into_part().with_condition(format!("`{key}` has a given value"), None, holds)
    }

    /// Runs the step only for objects of type `T`, as an `#[object]` argument does.
    fn only<T: Any>(self) -> Part<Self::Role, Self::Input>
    where
        Self::Role: IsStep,
    {
        let ty = Type::of::<T>();
        let holds = |call: &Call<'_>| Ok(call.object::<T>().is_some());
        self.into_part().with_condition(format!("the object is a `{ty}`"), Some(ty), holds)
    }

    /// Sets what maps the results of each call to a [`Strategy`].
    fn evaluator<F>(self, evaluator: F) -> Part<Self::Role, Self::Input>
    where
        Self::Role: IsStep,
        F: Fn(&Batch, &Call<'_>) -> Strategy + Send + Sync + 'static,
    {
        self.into_part().set(|m| m.evaluator = Some(Box::new(evaluator)))
    }

    /// Runs the step also after `Stop`, and on discarded objects.
    fn pinned(self) -> Part<Self::Role, Self::Input>
    where
        Self::Role: IsStep,
    {
        self.into_part().set(|m| m.pinned = Some(true))
    }

    /// Undoes a `pinned` in the attribute or the defaults.
    fn unpinned(self) -> Part<Self::Role, Self::Input>
    where
        Self::Role: IsStep,
    {
        self.into_part().set(|m| m.pinned = Some(false))
    }

    /// Lets the run go on if the step fails and no handler recovers. The call leaves no result,
    /// and its error is listed in [`Output::failures`](crate::Output::failures).
    fn optional(self) -> Part<Self::Role, Self::Input>
    where
        Self::Role: IsStep,
    {
        self.into_part().set(|m| m.optional = Some(true))
    }

    /// Undoes an `optional` in the attribute or the defaults.
    fn required(self) -> Part<Self::Role, Self::Input>
    where
        Self::Role: IsStep,
    {
        self.into_part().set(|m| m.optional = Some(false))
    }

    /// Where steps [overlap](crate::Builder::overlap), starts this one only when the earlier step
    /// with this id has ended on all objects.
    fn after(self, id: impl AsRef<str>) -> Part<Self::Role, Self::Input>
    where
        Self::Role: IsStep,
    {
        self.into_part().set(|m| m.after.get_or_insert_default().push(id.as_ref().into()))
    }

    /// Runs the sink beside the caller, who waits only while the queue is full.
    fn background(self) -> Part<Self::Role, Self::Input>
    where
        Self::Role: IsSink,
    {
        self.into_part().set(|m| m.background = true)
    }
}

impl<R, N> Component for Part<R, N> {
    type Role = R;
    type Input = N;

    fn into_part(self) -> Self {
        self
    }
}

/// `#[step]` leaves a function that returns the component. A constant or unit struct of that name
/// would turn every variable of the same name into a pattern.
#[diagnostic::do_not_recommend]
impl<F: FnOnce() -> Part<R, N>, R, N> Component for F {
    type Role = R;
    type Input = N;

    fn into_part(self) -> Part<R, N> {
        self()
    }
}
