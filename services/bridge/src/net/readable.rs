//! Tells a wake-up for reading from one for writing, since even an empty read clears the socket's whole buffer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};

use futures_util::task::AtomicWaker;

pub(super) struct Readable {
    woken: AtomicBool,
    task: AtomicWaker,
}

impl Readable {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self { woken: AtomicBool::new(true), task: AtomicWaker::new() })
    }

    /// Whether it was woken since the last call. If it is woken later, so is `task`.
    pub(super) fn take(&self, task: &Waker) -> bool {
        self.task.register(task);
        self.woken.swap(false, Ordering::AcqRel)
    }
}

impl Wake for Readable {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Ordering::Release);
        self.task.wake();
    }
}
