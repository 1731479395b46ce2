//! The queue behind every handle, and the place where the kernel's thread sleeps.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use playkernel_bus::catch;

use super::HandleError;
use crate::host::Bus;
use crate::{Fault, FaultKind, Limit};

type Values = anymap3::Map<dyn Any + Send>;

/// What another thread asks of the kernel.
pub(super) trait Call: Send + 'static {
    fn run(self, bus: &mut Bus);
}

/// Calls wait unboxed, in one queue for each type. `order` keeps the order across types.
#[derive(Default)]
pub(super) struct Calls {
    values: Values,
    order: Vec<fn(&mut Values, &mut Bus)>,
}

impl Calls {
    pub(super) fn run(&mut self, bus: &mut Bus) {
        for run in self.order.drain(..) {
            bus.host_mut().schedule.load.charge(None);
            if let Err(panic) = catch(|| run(&mut self.values, bus)) {
                bus.turn(|turn| turn.hub().raise(Fault::new(FaultKind::Panic, None, "handle", panic)));
            }
        }
    }
}

fn run_next<C: Call>(values: &mut Values, bus: &mut Bus) {
    if let Some(call) = values.get_mut::<VecDeque<C>>().and_then(VecDeque::pop_front) {
        call.run(bus);
    }
}

#[derive(Default)]
pub(super) struct State {
    calls: Calls,
    /// Bounded by the limit on tasks, and not by the capacity: a result is never refused.
    #[cfg(feature = "runtime")]
    pub(super) finished: Vec<super::tasks::Finished>,
    closed: bool,
    asleep: bool,
}

pub(crate) struct Inbox {
    state: Mutex<State>,
    woken: Condvar,
    /// Lets a tick with nothing to serve skip the lock.
    has_work: AtomicBool,
    shutdown: AtomicBool,
    drain: AtomicBool,
    /// Whether the program around the kernel has ever asked about the shutdown.
    is_polled: AtomicBool,
    /// Set when it has not, and a signal has waited long enough.
    #[cfg(feature = "runtime")]
    pub(crate) exit_status: std::sync::OnceLock<i32>,
    capacity: usize,
    refusals: Limit,
    pub(super) kernel_thread: ThreadId,
}

impl Inbox {
    pub(super) fn new(capacity: usize, refusals: Limit) -> Self {
        Self {
            state: Mutex::default(),
            woken: Condvar::new(),
            has_work: AtomicBool::new(false),
            shutdown: AtomicBool::new(false),
            drain: AtomicBool::new(false),
            is_polled: AtomicBool::new(false),
            #[cfg(feature = "runtime")]
            exit_status: std::sync::OnceLock::new(),
            capacity,
            refusals,
            kernel_thread: thread::current().id(),
        }
    }

    #[inline]
    pub(super) fn send<C: Call>(&self, call: C) -> Result<(), (C, HandleError)> {
        let mut state = self.lock();
        if state.closed {
            return Err((call, HandleError::Stopped));
        }
        if state.calls.order.len() >= self.capacity {
            drop(state);
            self.refusals.hit();
            return Err((call, HandleError::Full));
        }
        match state.calls.values.get_mut::<VecDeque<C>>() {
            Some(queue) => queue.push_back(call),
            None => {
                state.calls.values.insert(VecDeque::from([call]));
            }
        }
        state.calls.order.push(run_next::<C>);
        self.announce(state);
        Ok(())
    }

    /// Tells the kernel that an inlet has items.
    pub(super) fn wake(&self) {
        self.announce(self.lock());
    }

    pub(super) fn is_closed(&self) -> bool {
        self.lock().closed
    }

    pub(crate) fn request_shutdown(&self) {
        let state = self.lock();
        self.shutdown.store(true, Ordering::Relaxed);
        self.announce(state);
    }

    pub(crate) fn shutdown_requested(&self) -> bool {
        self.shutdown.load(Ordering::Relaxed)
    }

    #[cfg(feature = "runtime")]
    pub(crate) fn request_drain(&self) {
        let state = self.lock();
        self.drain.store(true, Ordering::Relaxed);
        self.announce(state);
    }

    #[inline]
    pub(super) fn drain_requested(&self) -> bool {
        self.drain.load(Ordering::Relaxed)
    }

    pub(super) fn note_polled(&self) {
        self.is_polled.store(true, Ordering::Relaxed);
    }

    #[cfg(feature = "runtime")]
    pub(crate) fn is_polled(&self) -> bool {
        self.is_polled.load(Ordering::Relaxed)
    }

    /// Refuses further calls. Those already taken are still served.
    pub(crate) fn close(&self) {
        let mut state = self.lock();
        state.closed = true;
        self.announce(state);
    }

    pub(crate) fn has_work(&self) -> bool {
        self.has_work.load(Ordering::Relaxed)
    }

    /// Whether anything may have come. The lock orders the contents, so this needs no ordering of its own.
    #[inline]
    pub(super) fn take_work_flag(&self) -> bool {
        self.has_work.load(Ordering::Relaxed) && self.has_work.swap(false, Ordering::Relaxed)
    }

    pub(super) fn swap_calls(&self, empty: &mut Calls) {
        std::mem::swap(&mut self.lock().calls, empty);
    }

    /// Drops the calls that will never run, so that nobody waits on them.
    pub(crate) fn abandon(&self) {
        self.close();
        let mut calls = Calls::default();
        self.swap_calls(&mut calls);
        _ = catch(|| drop(calls));
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        // No user code runs under this lock.
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub(super) fn announce(&self, mut state: MutexGuard<'_, State>) {
        if !self.has_work.load(Ordering::Relaxed) {
            self.has_work.store(true, Ordering::Relaxed);
        }
        if state.asleep {
            state.asleep = false;
            drop(state);
            self.woken.notify_one();
        }
    }

    /// Sleeps until `ready` holds, for `timeout` at most.
    pub(super) fn sleep(&self, timeout: std::time::Duration, ready: impl Fn(&State) -> bool) {
        let not_ready = |state: &mut State| {
            state.asleep = !ready(state);
            state.asleep
        };
        let woken = self.woken.wait_timeout_while(self.lock(), timeout, not_ready);
        let (mut state, _) = woken.unwrap_or_else(PoisonError::into_inner);
        state.asleep = false;
    }

    /// Sleeps until there is something to serve, for `timeout` at most.
    pub(crate) fn wait_for_work(&self, timeout: std::time::Duration) {
        self.sleep(timeout, |_| self.has_work.load(Ordering::Relaxed));
    }
}
