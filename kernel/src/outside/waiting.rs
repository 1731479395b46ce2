//! Waiting for tasks: at the boot, at the shutdown, and in tests.

use std::time::Duration;

use web_time::Instant;

use super::tasks::{Failure, Task, Waited, collect, deliver, deliver_as_turn, under_way};
use crate::ServiceResult;
use crate::host::{Bus, Turn};
use crate::replay::outputs;
use crate::service::Deadline;

/// Waits until one task has its output, or is gone. Returns false at the deadline.
fn wait_for(turn: &mut Turn<'_>, id: u64, deadline: Deadline) -> bool {
    if turn.host().tape.is_replaying()
        && let Some(key) = under_way(turn.hub()).get(&id).and_then(|task| task.key.clone())
    {
        return outputs::fill_awaited(turn, id, &key);
    }
    loop {
        collect(turn);
        if under_way(turn.hub()).get(&id).is_none_or(|task| task.output.is_some()) {
            return true;
        }
        let Some(left) = deadline.remaining() else { return false };
        turn.host().outside.inbox.sleep(left, |state| !state.finished.is_empty());
    }
}

/// Waits for a service's must-finish tasks, and those that they start, delivering them oldest first.
/// Those that miss the deadline are cancelled.
pub(crate) fn finish_held(turn: &mut Turn<'_>, service: usize, deadline: Deadline) -> ServiceResult {
    let is_held = |task: &Task| task.waited.must_finish().is_some() && task.author.service == Some(service as u32);
    let mut late = Vec::new();
    let mut problems = Vec::new();
    let mut next_id = 0;
    // Past the deadline, only tasks that already exist are looked at, so a chain of them cannot go on for ever.
    let mut last_id = u64::MAX;
    while let Some((&id, task)) = under_way(turn.hub()).range(next_id..).find(|(_, task)| is_held(task)) {
        let what = task.waited.must_finish().unwrap_or_default().to_owned();
        let connection = task.connection;
        next_id = id + 1;
        if deadline.remaining().is_none() {
            last_id = last_id.min(turn.host().outside.tasks.last_id);
        }
        if id > last_id || !wait_for(turn, id, deadline) {
            turn.hub().disconnect(connection);
            late.push(what);
            continue;
        }
        // A passed-on refusal fails the step too, as it would if `start` itself returned it.
        deliver(turn, id, true, |_, what, failure| match failure {
            Failure::Error(error) => problems.push(format!("{what}: {error}")),
            Failure::Panic(panic) => problems.push(format!("{what}: {panic}")),
        });
    }
    turn.host().schedule.load.pause();
    if !late.is_empty() && turn.host().tape.is_replaying() {
        problems.push(format!("the recording has no outcome here for this: {}", late.join(", ")));
    } else if !late.is_empty() {
        problems.push(format!("the deadline of {:?} passed with this unfinished: {}", deadline.limit, late.join(", ")));
    }
    if problems.is_empty() { Ok(()) } else { Err(problems.join("; ").into()) }
}

/// Waits for every task, and those that they start, delivering them oldest first. Returns false at the deadline.
pub(crate) fn finish_all(bus: &mut Bus, limit: Duration) -> bool {
    let deadline = Deadline { start: Instant::now(), limit };
    let will_end = |task: &Task| task.waited != Waited::Never || task.output.is_some();
    while let Some((&id, _)) = under_way(bus.hub()).iter().find(|(_, task)| will_end(task)) {
        if deadline.remaining().is_none() || !bus.turn(|turn| wait_for(turn, id, deadline)) {
            return false;
        }
        deliver_as_turn(bus, id);
    }
    true
}
