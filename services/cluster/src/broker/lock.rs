//! Locks that ignore poison.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No user code runs under the broker's locks, so a poisoned one is still sound.
///
/// Each part calls only the parts that it is made from, so the locks are always taken in that order.
#[inline]
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
