//! Inlets' items and handles' calls, on their way into a recording and out of it.

use std::any::{Any, TypeId};
use std::ops::Range;

use super::reading::Arrival;
use crate::host::{Bus, Host};

/// Whether a service only looks on, so that its inputs are live even in a replay.
pub(crate) fn is_onlooker(host: &Host, service: Option<u32>) -> bool {
    service.is_some_and(|service| host.services[service as usize].is_onlooker)
}

/// Records an item that is about to run.
pub(crate) fn record_item(host: &Host, inlet: &str, item: &dyn Any) {
    let Some(mut recorder) = host.tape.recorder() else { return };
    match host.tape.codecs.get(item.type_id()) {
        Some(codec) => recorder.item(inlet, &codec, item),
        None => recorder.gap(unrecordable_inlet(inlet)),
    }
}

fn unrecordable_inlet(inlet: &str) -> String {
    format!("the items of {inlet}; declare their type with `cx.recordable`")
}

/// What is wrong with each inlet whose items could not be recorded.
pub(super) fn unrecordable_inlets(host: &Host) -> Vec<String> {
    let taped = host.outside.receivers.iter().filter_map(|receiver| receiver.taped());
    let unknown = taped.filter(|&(_, item)| host.tape.codecs.get(item).is_none());
    unknown.map(|(inlet, _)| unrecordable_inlet(inlet)).collect()
}

/// Whether a call through a handle may run. A recording names it, and a replay, which could not time it, drops it.
#[inline(always)]
pub(crate) fn admit_call(host: &Host, what: std::fmt::Arguments<'_>) -> bool {
    if !host.tape.is_on() {
        return true;
    }
    std::hint::cold_path();
    if let Some(mut recorder) = host.tape.recorder() {
        recorder.gap(format!("{what} through a `Handle`; send it through an inlet"));
    }
    !host.tape.is_replaying()
}

/// Runs all that came from outside in the step that is being replayed.
pub(super) fn serve_recorded(bus: &mut Bus) {
    let next = |bus: &Bus| bus.host().tape.player()?.step.arrivals.pop_front();
    while let Some(arrival) = next(bus) {
        match arrival {
            Arrival::Item { inlet, bytes } => serve_item(bus, inlet, bytes),
            // It fails only if the server is stopping anyway.
            Arrival::Drain => _ = bus.turn(crate::drain::begin),
            #[cfg(feature = "runtime")]
            Arrival::Task(key, output) => super::outputs::serve(bus, &key, output),
            #[cfg(not(feature = "runtime"))]
            Arrival::Task(key, output) => {
                let what = if output.is_ok() { "output" } else { "panic" };
                bus.host().tape.gap(format!("the {what} of a task of {}, since there is no runtime", key.service));
            }
        }
    }
}

fn serve_item(bus: &mut Bus, inlet: u32, bytes: Range<usize>) {
    let host = bus.host();
    let Some(mut player) = host.tape.player() else { return };
    let name = player.source.name(inlet);
    let item_type = |receiver: &dyn crate::outside::receivers::Receiver| -> Option<TypeId> {
        receiver.taped().filter(|&(label, _)| label == name).map(|(_, item)| item)
    };
    let found = host.outside.receivers.iter().find_map(|receiver| Some((receiver.clone(), item_type(&**receiver)?)));
    let decoded = found.ok_or_else(|| "the game has no such inlet now".to_owned()).and_then(|(receiver, item)| {
        Ok((receiver, player.decode(host.tape.codecs.get(item).as_deref(), &player.step.items[bytes])?))
    });
    match decoded {
        Ok((receiver, item)) => {
            drop(player);
            receiver.serve_recorded(bus, item);
        }
        Err(cause) => {
            let what = format!("an item of {name}: {cause}");
            player.gap(what);
        }
    }
}
