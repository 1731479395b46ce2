//! The kernel's end of each inlet.

use std::cell::Cell;
use std::rc::Rc;

use playkernel_bus::InletItem;
use serde::Serialize;

use super::Inlet;
use crate::host::{Bus, Turn};
use crate::service::{Author, Instance};
use crate::{Cx, Outcome, Sight};

const MEND: &str = "this inlet was full; shorten the ticks, or raise its capacity";

/// When an inlet's items run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delivery {
    AtOnce,
    NextTick,
}

/// An inlet with its handler, and with their types erased.
pub(super) trait Receiver {
    fn delivery(&self) -> Delivery;
    fn has_items(&self) -> bool;
    fn serve(&self, bus: &mut Bus);
    fn close(&self);
}

struct TypedReceiver<S, T, F> {
    inlet: Inlet<T>,
    /// Swapped with the inlet's queue, so that neither side allocates once both are warm.
    spare: Cell<Vec<T>>,
    delivery: Delivery,
    handler: F,
    instance: Rc<Instance<S>>,
    author: Author,
}

impl<T: Serialize + Send + 'static> Inlet<T> {
    #[track_caller]
    pub(crate) fn open<S: 'static, R: Outcome>(
        cx: &mut Cx<'_, S>,
        name: &'static str,
        capacity: usize,
        delivery: Delivery,
        handler: impl Fn(&mut Cx<'_, S>, T) -> R + 'static,
    ) -> Self {
        cx.refuse_modifiers("an inlet");
        let host = cx.turn.host();
        let inlet = Self::new(name, capacity, host.monitor.limit(name, MEND), host.outside.inbox.clone());
        let receiver = TypedReceiver {
            inlet: inlet.clone(),
            spare: Cell::default(),
            delivery,
            handler,
            instance: cx.instance.clone(),
            author: cx.author(),
        };
        cx.turn.host().outside.receivers.push(Rc::new(receiver));
        inlet
    }
}

impl<S: 'static, T: Serialize, R: Outcome, F: Fn(&mut Cx<'_, S>, T) -> R> Receiver for TypedReceiver<S, T, F> {
    fn delivery(&self) -> Delivery {
        self.delivery
    }

    fn has_items(&self) -> bool {
        self.inlet.has_items()
    }

    fn serve(&self, bus: &mut Bus) {
        let mut items = self.spare.take();
        self.inlet.swap(&mut items);
        if !items.is_empty() {
            let name = self.inlet.name();
            let caller = self.author.caller(bus.host());
            bus.host_mut().schedule.load.begin_inlet(self.author.service);
            for item in items.drain(..) {
                bus.hub().show(|| Sight::Arrived { inlet: name, item: InletItem::new(&item) });
                bus.turn(|turn| {
                    turn.isolate(&caller, name, |turn| {
                        (self.handler)(&mut Cx::new(turn.reborrow(), &self.instance), item)
                    });
                });
            }
            bus.host_mut().schedule.load.end_inlet();
        }
        self.spare.set(items);
    }

    fn close(&self) {
        self.inlet.close();
    }
}

/// Runs the items of every inlet, in the order that the inlets were made.
pub(super) fn serve_all(bus: &mut Bus) {
    bus.host_mut().outside.wants_tick = false;
    for index in 0..bus.host().outside.receivers.len() {
        let receiver = bus.host().outside.receivers[index].clone();
        receiver.serve(bus);
    }
}

/// Runs the items that do not wait for a tick, and asks for a tick if any others wait.
pub(super) fn serve_between_ticks(bus: &mut Bus) {
    for index in 0..bus.host().outside.receivers.len() {
        let receiver = bus.host().outside.receivers[index].clone();
        match receiver.delivery() {
            Delivery::AtOnce => receiver.serve(bus),
            Delivery::NextTick => bus.host_mut().outside.wants_tick |= receiver.has_items(),
        }
    }
}

/// Drops the handlers. Items are left only if the boot failed.
pub(crate) fn discard_all(turn: &mut Turn<'_>) {
    for receiver in std::mem::take(&mut turn.host().outside.receivers) {
        turn.hub().discard(receiver, None, "inlet");
    }
}
