//! Calls listeners one by one. The cap, removal, `once`, muting and panics are handled here for every kind.

use std::rc::Rc;

use crate::about::About;
use crate::turn::{Depth, Frame};
use crate::wire::{GONE, MUTED, ONCE, RETIRED};
use crate::{Activity, Bus, Event, Fault, FaultKind, Hub, Label, Listener, Payload, Role, Sight, Turn, Wire, catch};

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
pub struct Level<'a>(Frame<'a>);

impl<'a, H: 'static> Turn<'a, H> {
    /// Goes one level deeper, or raises a fault and gives `None` at the nesting cap.
    #[inline(always)]
    pub fn enter<'l>(&mut self, activity: Activity, label: &'l Label<'l>) -> Option<Level<'l>>
    where
        'a: 'l,
    {
        let depth = self.frame.depth;
        if depth.bus() >= self.bus.hub.slow_path_depth && !self.reborrow().may_enter(activity, label.0, None) {
            return None;
        }
        Some(Level::above(self.frame, depth.deeper(), label))
    }

    /// Goes one level deeper for a fact whose type has the name `topic`, or gives `None` at the nesting cap.
    #[inline(always)]
    pub fn enter_fact<'l>(&mut self, activity: Activity, topic: &str, fact: &'l impl Payload) -> Option<Level<'l>>
    where
        'a: 'l,
    {
        let depth = self.frame.depth;
        if depth.bus() >= self.bus.hub.slow_path_depth && !self.reborrow().may_enter(activity, topic, Some(fact)) {
            return None;
        }
        Some(Level::above(self.frame, depth.deeper(), fact))
    }

    #[inline(always)]
    pub(crate) fn enter_named<'l>(&mut self, activity: Activity, event: &'l Event<'l>) -> Option<Level<'l>>
    where
        'a: 'l,
    {
        let depth = self.frame.depth;
        let hub = &self.bus.hub;
        let slow_depth = if activity == Activity::Publish { hub.slow_named_depth } else { hub.slow_path_depth };
        if depth.bus() >= slow_depth && !self.reborrow().may_enter_named(activity, event) {
            return None;
        }
        Some(Level::above(self.frame, depth.deeper(), event))
    }

    #[cold]
    fn may_enter_named(self, activity: Activity, event: &Event<'_>) -> bool {
        self.bus.hub.named_uses += u64::from(activity == Activity::Publish);
        self.frame.depth.bus() < self.bus.hub.slow_path_depth
            || self.may_enter(activity, event.topic, Some(event.payload))
    }

    /// Runs `body` as the listener `wire`, unless that is to be skipped.
    #[inline(always)]
    pub fn call<'l, R>(
        &mut self,
        Level(frame): &mut Level<'l>,
        wire: &'l Wire,
        body: impl FnOnce(Turn<'_, H>) -> R,
    ) -> Result<R, Skipped> {
        frame.caller = Some(&wire.caller);
        if wire.caller.flags.get() == 0 {
            return guarded(self.bus, frame, body);
        }
        std::hint::cold_path();
        self.bus.admit(wire, frame)?;
        let result = guarded(self.bus, frame, body);
        self.bus.finished(wire);
        result
    }

    /// Calls each of `listeners` with `value`.
    #[inline(always)]
    pub(crate) fn call_each<'l, 'p: 'l, V: ?Sized>(
        &mut self,
        mut level: Level<'l>,
        listeners: impl Iterator<Item = &'p Listener<Rc<impl Fn(Turn<'_, H>, &V) + ?Sized + 'p>>>,
        value: &V,
    ) {
        for listener in listeners {
            _ = self.call(&mut level, &listener.wire, |turn| (listener.call)(turn, value));
        }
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
        if let (Activity::Publish, Some(payload), Some(tap)) = (activity, payload, &mut self.bus.hub.tap) {
            tap(topic, payload);
        }
        if !self.bus.hub.is_watched {
            return true;
        }
        let typed = payload.and_then(|payload| self.bus.hub.routes.session_of(topic, payload));
        let by = self.frame.caller;
        let is_named = payload.is_some() && typed.is_none();
        let session = typed.flatten();
        self.bus.hub.show(|| Sight::Began { activity, topic, payload, by, is_named, session });
        true
    }
}

impl<'a> Level<'a> {
    #[inline(always)]
    pub(crate) fn above(parent: &'a Frame<'a>, depth: Depth, about: &'a dyn About) -> Self {
        Self(Frame { parent: Some(parent), depth, about, caller: None })
    }
}

#[inline(always)]
fn guarded<H: 'static, R>(
    bus: &mut Bus<H>,
    frame: &Frame<'_>,
    body: impl FnOnce(Turn<'_, H>) -> R,
) -> Result<R, Skipped> {
    match catch(|| body(Turn { bus, frame })) {
        Ok(result) => Ok(result),
        Err(panic) => Err(bus.hub.panicked(frame, panic)),
    }
}

impl<H: 'static> Bus<H> {
    #[cold]
    fn admit(&mut self, wire: &Wire, frame: &Frame<'_>) -> Result<(), Skipped> {
        self.hub.admit(wire, frame)?;
        if let Some(meter) = &self.hub.meter {
            (meter.started)(&mut self.host, wire);
        }
        Ok(())
    }

    #[cold]
    fn finished(&mut self, wire: &Wire) {
        if let Some(meter) = &self.hub.meter {
            (meter.finished)(&mut self.host);
        }
        self.hub.show(|| Sight::HandlerFinished(wire));
    }
}

impl<H: 'static> Hub<H> {
    #[cold]
    fn admit(&mut self, wire: &Wire, frame: &Frame<'_>) -> Result<(), Skipped> {
        if wire.caller.has(GONE) {
            return Err(Skipped::Gone);
        }
        if wire.caller.has(RETIRED) {
            let is_listener = matches!(wire.role, Role::Listener | Role::Family);
            if !is_listener || !self.registry.lasting.contains(&self.name_of(frame.about)) {
                return Err(Skipped::Retired);
            }
        }
        if wire.caller.has(MUTED) {
            return Err(Skipped::Muted);
        }
        if wire.caller.has(ONCE) {
            self.disconnect(wire.connection);
        }
        self.show(|| Sight::HandlerStarted(wire));
        Ok(())
    }

    #[cold]
    fn panicked(&mut self, frame: &Frame<'_>, panic: String) -> Skipped {
        self.raise_in(frame, Fault::new(FaultKind::Panic, frame.caller, self.name_of(frame.about), panic));
        Skipped::Panicked
    }
}
