//! How a run goes on after a call.

use crate::{Batch, Call, Interruption};

/// An evaluator's answer. All but `Skip` keep the call's results, and none is an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// Goes on.
    #[default]
    Continue,
    /// Drops the call's results, and goes on.
    Skip,
    /// Goes on, and from now on only pinned steps see this object.
    DiscardAndContinue,
    /// Ends this step. Only pinned steps and the sinks follow.
    Stop,
    /// Ends this step. Only the sinks follow.
    Abort,
    /// Ends the run. Not even sinks follow.
    Exit,
}

impl Strategy {
    /// An evaluator that answers this strategy when an [`Interruption`] is among the results, and
    /// `Continue` otherwise.
    pub fn on_interruption(self) -> impl Fn(&Batch, &Call<'_>) -> Self + Send + Sync + 'static {
        move |batch, _| if batch.has::<Interruption>() { self } else { Self::Continue }
    }
}
