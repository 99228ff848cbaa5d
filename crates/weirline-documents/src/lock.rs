//! Locking that outlasts another thread's panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic fails its document or its run, so what a poisoned lock guards is never taken for a result.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
