//! Each kind of argument: how it is declared, and how a call supplies it.

use std::any::Any;
use std::ops::Deref;

use super::expansion::Pick;
use super::input::BorrowInput;
use super::role;
use super::signature::{Amount, Read, Signature, View};
use crate::value::Type;
use crate::{
    Call, ComponentTag, Context, Deadline, Error, ErrorKind, Output, PipelineTag, Result, Results,
    Tags, Uids,
};

/// Declares `#[input] x: &T`.
pub fn declare_input(signature: &mut Signature) {
    signature.input = true;
}

/// Supplies `#[input] x: &T`.
#[inline]
pub fn input<'a, T: ?Sized + 'static>(call: &Call<'a>) -> Result<&'a T> {
    let borrow = call.node.signature.borrow_input.as_deref();
    borrow
        .and_then(|borrow| borrow.downcast_ref::<BorrowInput<T>>())
        .and_then(|borrow| borrow(call.output.run.input.as_any()))
        .ok_or_else(|| absent::<T>("input"))
}

/// Declares `#[payload] x: &T`.
pub fn declare_payload<T: Any>(signature: &mut Signature) {
    signature.payloads.push(Type::of::<T>());
}

/// Supplies `#[payload] x: &T`.
#[inline]
pub fn payload<'a, T: Any>(call: &Call<'a>) -> Result<&'a T> {
    call.payload().ok_or_else(|| absent::<T>("payload"))
}

/// Declares `#[object] x: &T`.
pub fn declare_object<T: Any>(signature: &mut Signature) {
    signature.objects.push(Type::of::<T>());
}

/// Supplies `#[object] x: &T`.
#[inline]
pub fn object<'a, T: Any>(call: &Call<'a>) -> Result<&'a T> {
    call.object().ok_or_else(|| absent::<T>("object"))
}

#[cold]
fn absent<T: ?Sized + 'static>(what: &str) -> Error {
    Error::wiring(format!("the {what} is not a `{}`", Type::of::<T>()))
}

/// Declares `#[context("key")] x: &T`.
pub fn declare_entry(signature: &mut Signature, key: &'static str) {
    signature.context.push(Some(key));
}

/// A type that a context entry can be read as.
pub trait Entry: 'static {
    /// The entry, if it is of this type.
    fn get<'a>(context: &'a Context, key: &str) -> Option<&'a Self>;
}

impl<T: Any> Entry for T {
    fn get<'a>(context: &'a Context, key: &str) -> Option<&'a T> {
        context.get(key)
    }
}

impl Entry for str {
    fn get<'a>(context: &'a Context, key: &str) -> Option<&'a str> {
        context.text(key)
    }
}

/// Supplies `#[context("key")] x: Option<&T>`. An entry of another type is an error, not `None`.
pub fn optional_entry<'a, T: Entry + ?Sized>(call: &Call<'a>, key: &str) -> Result<Option<&'a T>> {
    match (T::get(call.context(), key), call.context().entry(key)) {
        (None, Some(other)) => Err(Error::wiring(format!(
            "the context's entry `{key}` is a `{}`, not a `{}`; set and read it as one type",
            other.ty(),
            Type::of::<T>()
        ))),
        (entry, _) => Ok(entry),
    }
}

/// Supplies `#[context("key")] x: &T`.
pub fn entry<'a, T: Entry + ?Sized>(call: &Call<'a>, key: &str) -> Result<&'a T> {
    optional_entry(call, key)?.ok_or_else(|| {
        let fix = format!("set it with `Context::with`, or ask for `Option<&{}>`", Type::of::<T>());
        Error::of_kind(ErrorKind::Missing, format!("the context has no entry `{key}`; {fix}"))
    })
}

/// Holds for the roles that run when there are results.
#[diagnostic::on_unimplemented(
    message = "an initializer cannot read a result, because no step has run yet",
    label = "without an attribute, this argument is a result",
    note = "mark it `#[input]` or `#[context(\"key\")]`"
)]
pub trait ReadsResults {}

impl ReadsResults for role::Step {}
impl ReadsResults for role::Sink {}

/// An argument that reads results of type `T`: the one at this index of the signature.
pub struct Reader<T>(usize, Pick<T>);

impl<T> Clone for Reader<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Reader<T> {}

/// Holds for the types that a result can have.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a result",
    label = "without an attribute, this argument is a result",
    note = "a result is `Sized + Send + Sync + 'static`; to read the input, add `#[input]`"
)]
pub trait Readable {
    /// The type itself.
    type It: Any + Send + Sync;
}

#[diagnostic::do_not_recommend]
impl<T: Any + Send + Sync> Readable for T {
    type It = T;
}

/// Declares an argument that reads results.
pub fn declare_read<R: ReadsResults, T: Readable + ?Sized>(
    signature: &mut Signature,
    name: Option<&'static str>,
    latest: bool,
    amount: Amount,
) -> Reader<T::It> {
    signature.reads.push(Read { ty: Type::of::<T::It>(), name, latest, amount, slot: None });
    Reader(signature.reads.len() - 1, Pick::IT)
}

impl<T: Any> Reader<T> {
    #[inline(always)]
    fn view<'a>(self, call: &Call<'a>) -> (Results<'a>, &'a Read) {
        let read = &call.node.signature.reads[self.0];
        (Results::new(&call.output.run, call.object).narrowed(read.name, read.latest), read)
    }

    /// Supplies `x: &T`.
    #[inline(always)]
    pub fn one<'a>(self, call: &Call<'a>) -> Result<&'a T> {
        self.optional(call).ok_or_else(|| missing(call, self.0))
    }

    /// Supplies `x: Option<&T>`.
    #[inline(always)]
    pub fn optional<'a>(self, call: &Call<'a>) -> Option<&'a T> {
        let (view, read) = self.view(call);
        view.last_in(read.slot)
    }

    /// Supplies `x: Vec<&T>`.
    pub fn all<'a>(self, call: &Call<'a>) -> Vec<&'a T> {
        let (view, read) = self.view(call);
        view.all_in(read.slot).collect()
    }
}

#[cold]
fn missing(call: &Call<'_>, read: usize) -> Error {
    let read = &call.node.signature.reads[read];
    let makers = call.pipeline_tag().plan().makers(read, call.node);
    let makers = Vec::from_iter(makers.map(|maker| format!("`{}`", maker.id))).join(", ");
    let why = match (makers.is_empty(), read.latest) {
        (true, _) => "none was inherited".to_owned(),
        (false, true) => format!("none was inherited, and none came from {makers}"),
        (false, false) => format!("none came from {makers}"),
    };
    let fix = format!("if that can happen, ask for `Option<&{}>`", read.ty);
    Error::of_kind(ErrorKind::Missing, format!("it needs {}, but {why}; {fix}", read.describe()))
}

/// A type that the engine supplies to a bare `&T` argument. Any other type there is a result.
pub trait Supplied {
    /// What holds the value during the call.
    type Held<'a>: Deref;

    /// Notes what the argument lets a component read.
    fn declare(_: &mut Signature) {}

    /// The value for one call.
    fn get<'a>(call: &Call<'a>) -> Self::Held<'a>;
}

/// Holds for the roles that may ask for `T`.
#[diagnostic::on_unimplemented(
    message = "only a sink can ask for the output",
    label = "the output is not complete yet",
    note = "a step can ask for `Results<'_>`"
)]
pub trait MayAskFor<T: ?Sized> {}

/// Holds a value that is made for one call.
pub struct Made<T>(T);

impl<T> Deref for Made<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

macro_rules! supplied {
    ($ty:ty, $held:ty, $get:expr $(, $declare:expr)?) => {
        impl Supplied for $ty {
            type Held<'a> = $held;

            $(fn declare(signature: &mut Signature) {
                let declare: fn(&mut Signature) = $declare;
                declare(signature);
            })?

            #[inline]
            fn get<'a>(call: &Call<'a>) -> Self::Held<'a> {
                let get: fn(&Call<'a>) -> Self::Held<'a> = $get;
                get(call)
            }
        }
    };
}

supplied!(Context, &'a Context, Call::context, |signature| signature.context.push(None));
supplied!(PipelineTag, &'a PipelineTag, Call::pipeline_tag);
supplied!(ComponentTag, Made<ComponentTag>, |call| Made(call.component_tag()));
supplied!(Tags, &'a Tags, Call::tags);
supplied!(Uids, &'a Uids, Call::uids);
supplied!(Deadline, Made<Deadline>, |call| Made(call.deadline()));
supplied!(Call<'_>, Made<Call<'a>>, |call| Made(*call), Signature::read_everything);
supplied!(Output, &'a Output, |call| call.output, Signature::read_everything);

impl<R> MayAskFor<Context> for R {}
impl<R> MayAskFor<PipelineTag> for R {}
impl<R> MayAskFor<ComponentTag> for R {}
impl<R> MayAskFor<Tags> for R {}
impl<R> MayAskFor<Uids> for R {}
impl<R> MayAskFor<Deadline> for R {}
impl<R> MayAskFor<Call<'_>> for R {}
impl MayAskFor<Output> for role::Sink {}

impl<T: Supplied + ?Sized> Pick<T> {
    /// Chosen for a bare `&T` that the engine supplies.
    pub fn bare(self) -> Self {
        self
    }

    /// Declares the argument.
    pub fn declare<R: MayAskFor<T>>(self, signature: &mut Signature) -> Self {
        T::declare(signature);
        self
    }

    /// Supplies the argument.
    #[inline]
    pub fn one<'a>(self, call: &Call<'a>) -> Result<T::Held<'a>> {
        Ok(T::get(call))
    }
}

/// A bare `&T` that is a result.
pub struct BareResult<T: ?Sized>(Pick<T>);

/// Chosen for a bare `&T` that the engine does not supply.
pub trait OtherwiseResult<T: ?Sized>: Sized {
    /// The argument as a result.
    fn bare(self) -> BareResult<T> {
        BareResult(Pick::IT)
    }
}

impl<T: ?Sized> OtherwiseResult<T> for Pick<T> {}

impl<T: ?Sized> BareResult<T> {
    /// Declares the argument.
    pub fn declare<R: ReadsResults>(self, signature: &mut Signature) -> Reader<T::It>
    where
        T: Readable,
    {
        declare_read::<R, T>(signature, None, false, Amount::One)
    }
}

/// Declares `x: Results`, or with `own` `#[object] x: Results`.
pub fn declare_view<R: ReadsResults>(signature: &mut Signature, own: bool) {
    signature.view = signature.view.max(if own { View::OwnObject } else { View::AllObjects });
}

/// Supplies a view of the results.
pub fn view<'a>(call: &Call<'a>, own: bool) -> Results<'a> {
    Results::new(&call.output.run, call.object.filter(|_| own))
}
