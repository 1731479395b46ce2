//! Tasks' outputs, on their way into a recording and out of it.

use std::any::{TypeId, type_name};

use playkernel_bus::secrets::masked;

use super::format::{Note, TaskKey};
use super::reading::TaskOutput;
use crate::host::{Bus, Host, Turn};
use crate::outside::tasks::{Output, deliver_as_turn, under_way};

/// Records the output of a task that is about to be delivered.
pub(crate) fn record(host: &Host, key: &TaskKey, is_awaited: bool, output: &Output) {
    let Some(mut recorder) = host.tape.recorder() else { return };
    let what = format_args!("the `{}` that a task of {} gave", key.output, key.service);
    let output = match output {
        Err(panic) => Err(masked(panic).into_owned()),
        Ok(value) => {
            let Some(codec) = host.tape.codecs.get((**value).type_id()) else {
                return recorder.gap(format!("{what}; declare that type with `cx.recordable`"));
            };
            let mut bytes = Vec::new();
            if !recorder.encode(what, &codec, &**value, &mut bytes) {
                return;
            }
            Ok(bytes.into())
        }
    };
    recorder.note(&Note::Task { key: key.clone(), is_awaited, output });
}

pub(super) fn serve(bus: &mut Bus, key: &TaskKey, output: TaskOutput) {
    match bus.host_mut().tape.task_ids.remove(key) {
        Some(id) if bus.turn(|turn| fill(turn, id, key, output)) => deliver_as_turn(bus, id),
        // With no value and nothing that waits for it, nothing is lost.
        None if key.output != type_name::<()>() => {
            bus.host().tape.gap(format!("the `{}` of a task that {} did not start", key.output, key.service));
        }
        _ => {}
    }
}

/// Gives a task the output that the recorded boot or shutdown waited for. Returns false if none came in time.
pub(crate) fn fill_awaited(turn: &mut Turn<'_>, id: u64, key: &TaskKey) -> bool {
    let Some(mut player) = turn.host().tape.player() else { return false };
    let Some(index) = player.step.awaited.iter().position(|(recorded, _)| recorded == key) else { return false };
    let (_, output) = player.step.awaited.remove(index);
    drop(player);
    fill(turn, id, key, output)
}

/// Returns false if the task is gone, or its output cannot be read.
fn fill(turn: &mut Turn<'_>, id: u64, key: &TaskKey, output: TaskOutput) -> bool {
    let (host, mut outbox) = turn.split();
    let Some(task) = under_way(outbox.hub()).get_mut(&id) else { return false };
    task.output = decode(host, task.output_type, key, output);
    task.output.is_some()
}

fn decode(host: &Host, output_type: TypeId, key: &TaskKey, output: TaskOutput) -> Option<Output> {
    let bytes = match output {
        Ok(bytes) => bytes,
        Err(panic) => return Some(Err(panic)),
    };
    let mut player = host.tape.player()?;
    match player.decode(host.tape.codecs.get(output_type).as_deref(), &bytes) {
        Ok(value) => Some(Ok(value)),
        Err(cause) => {
            player.gap(format!("the `{}` that a task of {} gave: {cause}", key.output, key.service));
            None
        }
    }
}
