//! What the tests share.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use weirline::Builder;
use weirline::prelude::*;

pub type Outcome = weirline::Result<()>;

/// A time limit that only a hung test reaches.
pub const LONG: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq)]
pub struct A(pub u32);

#[derive(Clone, Debug, PartialEq)]
pub struct B(pub u32);

pub struct Item(pub u32);

impl Indexable for Item {
    fn uid(&self) -> Uid {
        self.0.into()
    }
}

pub struct Label(pub &'static str);

impl Indexable for Label {
    fn uid(&self) -> Uid {
        self.0.into()
    }
}

pub fn plain() -> Builder<()> {
    Pipeline::builder("p")
}

/// A pipeline whose objects are the items 1 to 3.
pub fn three_items() -> Builder<()> {
    plain().index_owned(|(): &()| vec![Item(1), Item(2), Item(3)])
}

#[step]
pub fn one() -> A {
    A(1)
}

#[step]
pub fn number(#[object] item: &Item) -> A {
    A(item.0)
}

#[step]
pub fn tenfold(a: &A) -> B {
    B(a.0 * 10)
}

#[step]
pub fn broken() -> io::Result<B> {
    Err(io::Error::other("no disk"))
}

pub fn all<T: Clone + 'static>(output: &Output) -> Vec<T> {
    output.results().all().cloned().collect()
}

/// What components did, in order.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn push(&self, line: impl ToString) {
        self.0.lock().unwrap().push(line.to_string());
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub fn sink(&self, line: &'static str) -> Sink {
        let log = self.clone();
        sink_fn!(move || log.push(line))
    }

    pub fn closer<E>(&self, line: &'static str) -> impl FnOnce() -> Result<(), E> + use<E> {
        let log = self.clone();
        move || {
            log.push(line);
            Ok(())
        }
    }
}
