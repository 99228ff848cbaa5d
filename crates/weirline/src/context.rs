//! What a caller hands to a run beside its input.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use smol_str::SmolStr;

use crate::Output;
use crate::results::ledger::Ledger;
use crate::value::Value;

/// Entries of any type by key, and results inherited from earlier runs.
///
/// ```
/// # use weirline::Context;
/// let context = Context::new().with("user", "ada").with("limit", 10_usize);
/// assert_eq!(context.text("user"), Some("ada"));
/// assert_eq!(context.get::<usize>("limit"), Some(&10));
/// ```
#[derive(Clone, Default)]
pub struct Context {
    entries: Vec<(SmolStr, Value)>,
    pub(crate) inherited: Option<Arc<Ledger>>,
    // Boxed, because most runs have none and every run moves its context.
    pub(crate) deadline: Option<Box<Limit>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Limit {
    Within(Duration),
    Until(Instant),
}

impl Context {
    /// An empty context.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an entry, in place of any with that key.
    #[must_use]
    pub fn with(mut self, key: impl AsRef<str>, value: impl Any + Send + Sync) -> Self {
        self.entries.retain(|(other, _)| other != key.as_ref());
        self.entries.push((key.as_ref().into(), Value::new(value)));
        self
    }

    /// Inherits the results of `output`, with those that it inherited itself, in place of any
    /// inherited so far. Steps read them as `#[latest]`. Pass a clone to keep the output.
    #[must_use]
    pub fn inherit(mut self, mut output: Output) -> Self {
        detach_nested(&mut output);
        self.inherited = Some(output.run.ledger().clone());
        self
    }

    /// Gives the run a deadline, `limit` after its start.
    ///
    /// The initializer or step that is under way at the deadline fails with a timeout, and no
    /// retry waits beyond it. After it, optional steps fail without being called, and other steps
    /// run if they need not wait, so that they can put together what has answered. Sinks run.
    #[must_use]
    pub fn within(self, limit: Duration) -> Self {
        Self { deadline: Some(Box::new(Limit::Within(limit))), ..self }
    }

    /// Like [`within`](Self::within), with the deadline itself.
    #[must_use]
    pub fn until(self, deadline: Instant) -> Self {
        Self { deadline: Some(Box::new(Limit::Until(deadline))), ..self }
    }

    /// The entry with this key, if it is a `T`.
    pub fn get<T: Any>(&self, key: &str) -> Option<&T> {
        self.entry(key)?.get()
    }

    /// The entry with this key, if it is a `String` or a `&'static str`.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get::<&str>(key).copied().or_else(|| self.get::<String>(key).map(String::as_str))
    }

    /// Whether there is an entry with this key.
    pub fn contains(&self, key: &str) -> bool {
        self.entry(key).is_some()
    }

    /// The keys, in the order in which they were set.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|(key, _)| key.as_str())
    }

    pub(crate) fn entry(&self, key: &str) -> Option<&Value> {
        self.entries.iter().find(|(other, _)| other == key).map(|(_, value)| value)
    }
}

/// Makes the outputs of nested pipelines forget what they inherited. Each would otherwise hold
/// the generation before it, a chain that overflows the stack when it is dropped.
fn detach_nested(output: &mut Output) {
    let plan = output.tag().plan();
    if output.context().inherited.is_none() || plan.steps().iter().all(|s| s.nested.is_none()) {
        return;
    }
    let store = &mut output.run_mut().store;
    for id in 1..=store.len() {
        let value = &mut store.entry_mut(id).value;
        if let Some(mut inner) = value.as_ref().and_then(Value::get::<Output>).cloned() {
            detach_nested(&mut inner);
            inner.run_mut().context.inherited = None;
            *value = Some(Value::new(inner));
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("keys", &Vec::from_iter(self.keys()))
            .finish_non_exhaustive()
    }
}
