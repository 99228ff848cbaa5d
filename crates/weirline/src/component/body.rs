//! A component's own code, behind one interface.

use crate::wrapper::{BoxFuture, Reply};
use crate::{Batch, Call, Result};

pub(crate) trait Body: Send + Sync {
    /// Calls the component once. A panic becomes its error.
    fn call<'a>(&'a self, call: &Call<'a>) -> Reply<'a>;
}

/// The state is apart from the code so that a future can borrow it, which a closure cannot lend.
pub(crate) struct Blocking<S, F>(pub S, pub F);

impl<S, F> Body for Blocking<S, F>
where
    S: Send + Sync,
    F: Fn(&S, &Call<'_>) -> Result<Batch> + Send + Sync,
{
    fn call<'a>(&'a self, call: &Call<'a>) -> Reply<'a> {
        Reply::guarded(|| Reply::Ready((self.1)(&self.0, call)))
    }
}

pub(crate) struct Async<S, F>(pub S, pub F);

impl<S, F> Body for Async<S, F>
where
    S: Send + Sync,
    F: for<'a> Fn(&'a S, Call<'a>) -> BoxFuture<'a, Result<Batch>> + Send + Sync,
{
    fn call<'a>(&'a self, call: &Call<'a>) -> Reply<'a> {
        Reply::guarded(|| Reply::Later((self.1)(&self.0, *call)))
    }
}
