//! Typed queues from other threads: the producer's end. `receivers` is the kernel's.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::inbox::Inbox;
use crate::Limit;

/// Why an [`Inlet`] did not take an item, with the item.
#[derive(Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum InletError<T> {
    /// As many items wait as its capacity allows.
    #[error("the inlet is full; send again once it has room, or raise its capacity")]
    Full(T),
    /// The shutdown has begun, or the boot failed.
    #[error("the kernel has stopped, and takes no more items")]
    Closed(T),
}

// By hand, so that an item need not be `Debug`.
impl<T> fmt::Debug for InletError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full(_) => f.write_str("Full(..)"),
            Self::Closed(_) => f.write_str("Closed(..)"),
        }
    }
}

/// Brings items from any thread to one handler on the kernel's. Clones share one queue, and sending never blocks.
///
/// Make one with [`inlet`](crate::ext::Infrastructure::inlet) or
/// [`tick_inlet`](crate::ext::Infrastructure::tick_inlet).
pub struct Inlet<T>(Arc<Shared<T>>);

struct Shared<T> {
    name: &'static str,
    capacity: usize,
    queue: Mutex<Queue<T>>,
    refusals: Limit,
    /// Wakes the kernel.
    inbox: Arc<Inbox>,
    /// Wakes the producers that wait for room.
    #[cfg(feature = "runtime")]
    emptied: tokio::sync::Notify,
}

struct Queue<T> {
    items: Vec<T>,
    is_closed: bool,
}

impl<T> Inlet<T> {
    /// Queues one item. An item that is taken always runs.
    ///
    /// # Errors
    ///
    /// The inlet is full or closed. The error holds the item.
    #[inline]
    pub fn send(&self, item: T) -> Result<(), InletError<T>> {
        let mut queue = self.lock();
        if queue.is_closed {
            return Err(InletError::Closed(item));
        }
        if queue.items.len() >= self.0.capacity {
            drop(queue);
            self.0.refusals.hit();
            return Err(InletError::Full(item));
        }
        let was_empty = queue.items.is_empty();
        queue.items.push(item);
        drop(queue);
        if was_empty {
            self.0.inbox.wake();
        }
        Ok(())
    }

    /// Moves as many of `items` into the queue as fit, from the front, and takes the lock only once.
    ///
    /// # Errors
    ///
    /// The inlet filled up, or is closed. The items that were not taken are still in `items`.
    pub fn send_all(&self, items: &mut Vec<T>) -> Result<(), InletError<()>> {
        let mut queue = self.lock();
        if queue.is_closed {
            return Err(InletError::Closed(()));
        }
        let was_empty = queue.items.is_empty();
        let taken = items.len().min(self.0.capacity - queue.items.len());
        queue.items.extend(items.drain(..taken));
        drop(queue);
        if was_empty && taken > 0 {
            self.0.inbox.wake();
        }
        if !items.is_empty() {
            self.0.refusals.hit();
            return Err(InletError::Full(()));
        }
        Ok(())
    }

    /// How many more items fit at this moment. Another producer may take that room first. A closed inlet has none.
    pub fn room(&self) -> usize {
        let queue = self.lock();
        if queue.is_closed { 0 } else { self.0.capacity - queue.items.len() }
    }

    /// Waits until there is room, or the inlet is closed. It is cancel-safe, and works on any async runtime.
    #[cfg(feature = "runtime")]
    pub async fn wait_for_room(&self) {
        loop {
            // Made before the check, so that it hears of any room that is made after it.
            let emptied = self.0.emptied.notified();
            if self.room() > 0 || self.is_closed() {
                return;
            }
            emptied.await;
        }
    }

    /// Whether the inlet will never take an item again.
    pub fn is_closed(&self) -> bool {
        self.lock().is_closed
    }

    pub(super) fn new(name: &'static str, capacity: usize, refusals: Limit, inbox: Arc<Inbox>) -> Self {
        let queue = Queue { items: Vec::new(), is_closed: inbox.is_closed() };
        Self(Arc::new(Shared {
            name,
            capacity,
            queue: Mutex::new(queue),
            refusals,
            inbox,
            #[cfg(feature = "runtime")]
            emptied: tokio::sync::Notify::new(),
        }))
    }

    pub(super) fn name(&self) -> &'static str {
        self.0.name
    }

    pub(super) fn has_items(&self) -> bool {
        !self.lock().items.is_empty()
    }

    /// Takes every waiting item, and leaves `empty` in their place.
    pub(super) fn swap(&self, empty: &mut Vec<T>) {
        std::mem::swap(&mut self.lock().items, empty);
        #[cfg(feature = "runtime")]
        if empty.len() >= self.0.capacity {
            self.0.emptied.notify_waiters();
        }
    }

    pub(super) fn close(&self) {
        self.lock().is_closed = true;
        #[cfg(feature = "runtime")]
        self.0.emptied.notify_waiters();
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, Queue<T>> {
        // No user code runs under this lock.
        self.0.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Clone for Inlet<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Inlet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inlet").field("name", &self.0.name).field("capacity", &self.0.capacity).finish_non_exhaustive()
    }
}
