//! Taking a lock.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in the game's code is caught before it leaves one of these locks, so a poisoned one is still sound.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
