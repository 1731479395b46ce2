//! The kernel's end of each inlet.

use std::any::{Any, TypeId};
use std::cell::Cell;
use std::rc::Rc;

use playkernel_bus::{InletItem, Label};
use serde::Serialize;

use super::Inlet;
use crate::host::{Bus, Turn};
use crate::replay::inputs::{is_onlooker, record_item};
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
pub(crate) trait Receiver {
    fn delivery(&self) -> Delivery;
    fn has_items(&self) -> bool;
    fn serve(&self, bus: &mut Bus);
    fn close(&self);
    /// What a recording calls the inlet, and the type of its items. It is `None` if they are not to be recorded.
    fn taped(&self) -> Option<(&str, TypeId)>;
    /// Runs an item that has been read from a recording.
    fn serve_recorded(&self, bus: &mut Bus, item: Box<dyn Any + Send>);
}

struct TypedReceiver<S, T, F> {
    inlet: Inlet<T>,
    /// Swapped with the inlet's queue, so that neither side allocates once both are warm.
    spare: Cell<Vec<T>>,
    delivery: Delivery,
    handler: F,
    instance: Rc<Instance<S>>,
    author: Author,
    /// What a recording calls it.
    label: Option<String>,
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
            label: label_on_tape(cx, name),
        };
        cx.turn.host().outside.receivers.push(Rc::new(receiver));
        inlet
    }
}

fn label_on_tape<S: 'static>(cx: &Cx<'_, S>, name: &str) -> Option<String> {
    let host = cx.turn.host_ref();
    if !host.tape.is_on() || is_onlooker(host, Some(cx.instance.index)) {
        return None;
    }
    let label = format!("the inlet `{name}` of {}", cx.instance.name);
    let labels = host.outside.receivers.iter().filter_map(|receiver| receiver.taped());
    match labels.filter(|(other, _)| other.starts_with(&label)).count() {
        0 => Some(label),
        earlier => Some(format!("{label} (number {})", earlier + 1)),
    }
}

impl<S: 'static, T: Serialize + 'static, R: Outcome, F: Fn(&mut Cx<'_, S>, T) -> R> TypedReceiver<S, T, F> {
    #[inline]
    fn run(&self, bus: &mut Bus, items: impl Iterator<Item = T>) {
        let name = self.inlet.name();
        let label = Label(name);
        let caller = self.author.caller(bus.host());
        bus.host_mut().schedule.load.begin_inlet(self.author.service);
        for item in items {
            if let Some(label) = &self.label {
                record_item(bus.host(), label, &item);
            }
            bus.hub().show(|| Sight::Arrived { inlet: name, item: InletItem::new(&item) });
            bus.isolate(&caller, &label, |turn| (self.handler)(&mut Cx::new(turn.reborrow(), &self.instance), item));
        }
        bus.host_mut().schedule.load.end_inlet();
    }
}

impl<S: 'static, T: Serialize + 'static, R: Outcome, F: Fn(&mut Cx<'_, S>, T) -> R> Receiver
    for TypedReceiver<S, T, F>
{
    fn delivery(&self) -> Delivery {
        self.delivery
    }

    fn has_items(&self) -> bool {
        self.inlet.has_items()
    }

    fn serve(&self, bus: &mut Bus) {
        let mut items = self.spare.take();
        self.inlet.swap(&mut items);
        if self.label.is_some() && bus.host().tape.is_replaying() {
            // The recording has whatever the live server's copy of this inlet took.
            items.clear();
        }
        if !items.is_empty() {
            self.run(bus, items.drain(..));
        }
        self.spare.set(items);
    }

    fn taped(&self) -> Option<(&str, TypeId)> {
        Some((self.label.as_ref()?, TypeId::of::<T>()))
    }

    fn serve_recorded(&self, bus: &mut Bus, item: Box<dyn Any + Send>) {
        let item = item.downcast().expect("an item is read as its inlet's type");
        self.run(bus, std::iter::once(*item));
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
