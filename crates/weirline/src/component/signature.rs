//! What a component reads and makes.

use std::any::Any;

use crate::value::Type;

/// What a component reads and makes. The wiring is checked against it, and lineage follows it.
#[derive(Default)]
pub struct Signature {
    pub(crate) is_async: bool,
    pub(crate) whole_call: bool,
    pub(crate) input: bool,
    pub(crate) payloads: Vec<Type>,
    pub(crate) objects: Vec<Type>,
    /// Keys of the context's entries; `None` for the whole context.
    pub(crate) context: Vec<Option<&'static str>>,
    pub(crate) reads: Vec<Read>,
    pub(crate) view: View,
    pub(crate) makes: Vec<Type>,
    /// It returns a `Batch`, whose results may have any name.
    pub(crate) returns_batch: bool,
    /// A `fn(&dyn Any) -> Option<&T>` that borrows the `T` it asks for from the pipeline's input.
    pub(crate) borrow_input: Option<Box<dyn Any + Send + Sync>>,
}

impl Signature {
    pub(crate) fn make(&mut self, ty: Type) {
        if !self.makes.contains(&ty) {
            self.makes.push(ty);
        }
    }

    pub(crate) fn reads_payload(&self) -> bool {
        self.whole_call || !self.payloads.is_empty() || !self.objects.is_empty()
    }

    /// Marks a component that gets the whole call, and so may read anything.
    pub(crate) fn read_everything(&mut self) {
        self.whole_call = true;
        self.input = true;
        self.context.push(None);
        self.view = View::AllObjects;
    }
}

/// An argument that reads results of one type.
#[derive(Clone, Copy)]
pub(crate) struct Read {
    pub ty: Type,
    pub name: Option<&'static str>,
    pub latest: bool,
    pub amount: Amount,
    /// Where the store keeps this type, once the pipeline is built and if any step makes it.
    pub slot: Option<u32>,
}

impl Read {
    /// The result as messages name it.
    pub fn describe(&self) -> String {
        match self.name {
            Some(name) => format!("`{}` named \"{name}\"", self.ty),
            None => format!("`{}`", self.ty),
        }
    }
}

/// How many results an argument takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Amount {
    /// `&T`
    One,
    /// `Option<&T>`
    Optional,
    /// `Vec<&T>`
    All,
}

/// Which results a component can see beside those that it names.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum View {
    #[default]
    None,
    OwnObject,
    AllObjects,
}
