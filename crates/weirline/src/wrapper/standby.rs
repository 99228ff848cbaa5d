//! Passing over wrappers that have nothing to do unless the call fails.
//!
//! Entering a wrapper costs more than an idle retry or breaker does. Such a wrapper stands by
//! instead: what it wraps is called directly, and it resumes from the reply only if that is an
//! error or its own state has changed meanwhile.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Set in a wrapper's word while it would let a call pass and ignore its success.
pub(super) const IDLE: u64 = 1;

/// A word that changes with a wrapper's state, and what it held when a call began.
#[derive(Clone, Copy)]
pub struct Standby<'a> {
    word: &'a AtomicU64,
    pub(super) seen: u64,
}

impl<'a> Standby<'a> {
    /// For a wrapper without state.
    pub(super) const ALWAYS: Standby<'static> = {
        static WORD: AtomicU64 = AtomicU64::new(IDLE);
        Standby { word: &WORD, seen: IDLE }
    };

    #[inline]
    pub(super) fn if_idle(word: &'a AtomicU64) -> Option<Self> {
        let seen = word.load(Relaxed);
        (seen & IDLE != 0).then_some(Self { word, seen })
    }

    #[inline]
    pub(super) fn holds(self) -> bool {
        self.word.load(Relaxed) == self.seen
    }
}
