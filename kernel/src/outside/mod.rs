//! Work that comes from other threads: items in an [`Inlet`], calls through a [`Handle`], and the results of tasks.

mod handle;
pub(crate) mod inbox;
mod inlet;
pub(crate) mod receivers;
#[cfg(feature = "runtime")]
pub(crate) mod tasks;
#[cfg(feature = "runtime")]
pub(crate) mod waiting;

use std::rc::Rc;
use std::sync::Arc;

pub use handle::{Handle, HandleAskError, HandleError, Unsent};
pub use inlet::{Inlet, InletError};
pub(crate) use receivers::Delivery;

use crate::Monitor;
use crate::config::Config;
use crate::host::Bus;

pub(crate) struct Outside {
    pub(crate) inbox: Arc<inbox::Inbox>,
    /// Swapped with the inbox's, so that neither side allocates once both are warm.
    spare: Option<Box<inbox::Calls>>,
    pub(crate) receivers: Vec<Rc<dyn receivers::Receiver>>,
    /// Whether an inlet has items that wait for a tick.
    pub(crate) wants_tick: bool,
    #[cfg(feature = "runtime")]
    pub(crate) tasks: tasks::Tasks,
    #[cfg(feature = "runtime")]
    pub(crate) signals: Option<crate::signals::Watch>,
}

impl Outside {
    pub(crate) fn new(config: &Config, monitor: &Monitor) -> Self {
        let mend = "send fewer calls in a tick, or raise `handle_capacity` in the `kernel` section";
        let refusals = monitor.limit("handle_capacity", mend);
        Self {
            inbox: Arc::new(inbox::Inbox::new(config.handle_capacity, refusals)),
            spare: None,
            receivers: Vec::new(),
            wants_tick: false,
            #[cfg(feature = "runtime")]
            tasks: tasks::Tasks::new(config.max_tasks),
            #[cfg(feature = "runtime")]
            signals: None,
        }
    }

    /// Refuses further calls and items. Those already taken are still served.
    pub(crate) fn close(&self) {
        self.inbox.close();
        for receiver in &self.receivers {
            receiver.close();
        }
    }
}

/// Runs all that has come so far. What comes meanwhile waits, so a flood cannot keep a tick from ending.
#[inline]
pub(crate) fn serve_all(bus: &mut Bus) {
    if bus.host().outside.inbox.take_work_flag() {
        serve_inbox(bus);
    }
    if !bus.host().outside.receivers.is_empty() {
        receivers::serve_all(bus);
    }
}

/// Runs what has come so far, except for the items that wait for a tick.
pub(crate) fn serve_between_ticks(bus: &mut Bus) {
    if bus.host().outside.inbox.take_work_flag() {
        serve_inbox(bus);
        receivers::serve_between_ticks(bus);
    }
}

fn serve_inbox(bus: &mut Bus) {
    let outside = &mut bus.host_mut().outside;
    let mut calls = outside.spare.take().unwrap_or_default();
    outside.inbox.swap_calls(&mut calls);
    if outside.inbox.drain_requested() && !bus.host().drain.has_begun() {
        bus.host().tape.drain_began();
        // It fails only if the server is stopping anyway.
        _ = bus.turn(crate::drain::begin);
    }
    calls.run(bus);
    bus.host_mut().outside.spare = Some(calls);
    #[cfg(feature = "runtime")]
    tasks::deliver_finished(bus);
}
