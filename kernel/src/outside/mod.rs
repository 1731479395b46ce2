//! Work that comes from other threads: calls through a [`Handle`], and the results of async tasks.

mod handle;
pub(crate) mod inbox;
#[cfg(feature = "runtime")]
pub(crate) mod tasks;
#[cfg(feature = "runtime")]
pub(crate) mod waiting;

use std::sync::Arc;

pub use handle::{AskError, Handle, HandleError, Unsent};

use crate::Monitor;
use crate::config::Config;
use crate::host::Bus;

pub(crate) struct Outside {
    pub(crate) inbox: Arc<inbox::Inbox>,
    /// Swapped with the inbox's, so that neither side allocates once both are warm.
    spare: Option<Box<inbox::Calls>>,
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
            #[cfg(feature = "runtime")]
            tasks: tasks::Tasks::new(config.max_tasks),
            #[cfg(feature = "runtime")]
            signals: None,
        }
    }
}

/// Runs what has come so far. What comes meanwhile waits, so a flood cannot keep a tick from ending.
#[inline]
pub(crate) fn serve(bus: &mut Bus) {
    if !bus.host().outside.inbox.take_news() {
        return;
    }
    let outside = &mut bus.host_mut().outside;
    let mut calls = outside.spare.take().unwrap_or_default();
    outside.inbox.swap_calls(&mut calls);
    if outside.inbox.drain_requested() {
        // It fails only if the server is stopping anyway.
        _ = bus.turn(crate::drain::begin);
    }
    calls.run(bus);
    bus.host_mut().outside.spare = Some(calls);
    #[cfg(feature = "runtime")]
    tasks::deliver_finished(bus);
}
