//! The check of outputs that leave through code with no `Cx`, such as a query's answer.

use std::fmt::{self, Debug, Display};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, ThreadId};

use playkernel_bus::Payload;
use serde::Serialize;

use super::digest;

/// Has a replay check an output as [`check_in_replays`](crate::ext::Infrastructure::check_in_replays) does, from code that has
/// no `Cx`. Get it from [`Sessions::witness`](crate::Sessions::witness).
#[derive(Clone, Default)]
pub struct Witness(Option<Arc<Seen>>);

struct Seen {
    kernel_thread: ThreadId,
    /// Spares each fact a lock.
    has_outputs: AtomicBool,
    outputs: Mutex<Vec<(&'static str, Output)>>,
}

#[derive(Debug, Serialize)]
struct Output {
    of: String,
    digest: u64,
}

impl Witness {
    pub(super) fn on_this_thread() -> Self {
        let kernel_thread = thread::current().id();
        Self(Some(Arc::new(Seen { kernel_thread, has_outputs: AtomicBool::new(false), outputs: Mutex::default() })))
    }

    /// Checks what `output` gives, under `name`. `of` tells the reader of a difference which output it was.
    ///
    /// It does nothing unless a run is being recorded or replayed. It does nothing on another thread either, since a
    /// replay runs no task.
    pub fn see<T: Serialize>(&self, name: &'static str, of: impl Display, output: impl FnOnce() -> T) {
        let Some(seen) = self.0.as_ref().filter(|seen| seen.kernel_thread == thread::current().id()) else { return };
        let output = Output { of: of.to_string(), digest: digest::of_value(&output()) };
        seen.outputs.lock().unwrap_or_else(PoisonError::into_inner).push((name, output));
        seen.has_outputs.store(true, Ordering::Relaxed);
    }

    /// Hands over what it has seen. Call it before each fact and at the end of each step, so that the order is kept.
    #[inline]
    pub(super) fn tell(&self, mut take: impl FnMut(&str, &dyn Payload)) {
        let Some(seen) = self.0.as_ref().filter(|seen| seen.has_outputs.load(Ordering::Relaxed)) else { return };
        seen.has_outputs.store(false, Ordering::Relaxed);
        let outputs = std::mem::take(&mut *seen.outputs.lock().unwrap_or_else(PoisonError::into_inner));
        for (name, output) in outputs {
            take(name, &output);
        }
    }
}

impl Debug for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Witness").finish_non_exhaustive()
    }
}
