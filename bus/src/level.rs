//! Calls listeners one by one. The cap, removal, `once`, muting and panics are handled here for every kind.

use crate::turn::{Depth, Frame};
use crate::wire::{GONE, MUTED, ONCE, RETIRED};
use crate::{Activity, Bus, Fault, FaultKind, Hub, Payload, Role, Sight, Turn, Wire, catch};

/// Why a listener gave no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skipped {
    /// It was disconnected after the dispatch began.
    Gone,
    /// It is muted as a runaway until the turn ends.
    Muted,
    /// Its service has stopped.
    Retired,
    /// It panicked, and that was raised as a fault.
    Panicked,
}

/// One level of dispatch, from [`Turn::enter`].
pub struct Level<'a, H> {
    bus: &'a mut Bus<H>,
    frame: Frame<'a>,
}

impl<H: 'static> Turn<'_, H> {
    /// Goes one level deeper, or raises a fault and gives `None` at the nesting cap.
    #[inline(always)]
    pub fn enter<'a>(
        &'a mut self,
        activity: Activity,
        topic: &'a str,
        payload: Option<&dyn Payload>,
    ) -> Option<Level<'a, H>> {
        let depth = self.frame.depth;
        if depth.bus >= self.bus.hub.careful_depth && !self.reborrow().may_enter(activity, topic, payload) {
            return None;
        }
        Some(self.level(Depth { bus: depth.bus + 1, ..depth }, topic))
    }

    #[inline(always)]
    pub(crate) fn level<'a>(&'a mut self, depth: Depth, topic: &'a str) -> Level<'a, H> {
        Level { bus: self.bus, frame: Frame { parent: Some(self.frame), depth, topic, caller: None } }
    }

    #[cold]
    fn may_enter(mut self, activity: Activity, topic: &str, payload: Option<&dyn Payload>) -> bool {
        if self.bus.hub.destroyed {
            let message = "the Bus is destroyed, so nobody can hear this; do it before the shutdown";
            self.outbox().fault(FaultKind::Misuse, topic, message.to_owned());
            return false;
        }
        if self.at_nesting_cap() {
            self.bus.hub.stop_runaway(self.frame, topic);
            return false;
        }
        self.bus.hub.show(|| Sight::Began { activity, topic, payload, by: self.frame.caller });
        true
    }
}

impl<'a, H: 'static> Level<'a, H> {
    /// Runs `body` as the listener `wire`, unless that is to be skipped.
    #[inline(always)]
    pub fn call<R>(&mut self, wire: &'a Wire, body: impl FnOnce(Turn<'_, H>) -> R) -> Result<R, Skipped> {
        self.frame.caller = Some(&wire.caller);
        let (bus, frame) = (&mut *self.bus, &self.frame);
        if wire.caller.flags.get() == 0 {
            return guarded(bus, frame, body);
        }
        std::hint::cold_path();
        bus.hub.admit(wire, frame.topic)?;
        let result = guarded(bus, frame, body);
        bus.hub.show(|| Sight::HandlerFinished(wire));
        result
    }
}

#[inline(always)]
fn guarded<H: 'static, R>(
    bus: &mut Bus<H>,
    frame: &Frame<'_>,
    body: impl FnOnce(Turn<'_, H>) -> R,
) -> Result<R, Skipped> {
    catch(|| body(Turn { bus, frame })).map_err(|panic| bus.hub.panicked(frame, panic))
}

impl<H: 'static> Hub<H> {
    #[cold]
    fn admit(&mut self, wire: &Wire, topic: &str) -> Result<(), Skipped> {
        let lasts = || matches!(wire.role, Role::Listener | Role::Family) && self.registry.lasting.contains(&topic);
        if wire.caller.has(GONE) {
            return Err(Skipped::Gone);
        } else if wire.caller.has(RETIRED) && !lasts() {
            return Err(Skipped::Retired);
        } else if wire.caller.has(MUTED) {
            return Err(Skipped::Muted);
        } else if wire.caller.has(ONCE) {
            self.disconnect(wire.connection);
        }
        self.show(|| Sight::HandlerStarted(wire));
        Ok(())
    }

    #[cold]
    fn panicked(&mut self, frame: &Frame<'_>, panic: String) -> Skipped {
        self.raise(Fault::new(FaultKind::Panic, frame.caller, frame.topic, panic));
        Skipped::Panicked
    }
}
