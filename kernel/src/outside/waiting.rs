//! Waiting for tasks: at the boot, at the shutdown, and in tests.

use std::time::{Duration, Instant};

use super::tasks::{Task, Waited, collect, deliver, deliver_as_turn, under_way};
use crate::ServiceResult;
use crate::host::{Bus, Turn};

/// Waits until one task has its output, or is gone. Returns false at the deadline.
fn wait_for(turn: &mut Turn<'_>, id: u64, (since, limit): (Instant, Duration)) -> bool {
    loop {
        collect(turn);
        if under_way(turn.hub()).get(&id).is_none_or(|task| task.output.is_some()) {
            return true;
        }
        let Some(left) = limit.checked_sub(since.elapsed()) else { return false };
        turn.host().outside.inbox.sleep(left, |state| !state.finished.is_empty());
    }
}

/// Waits for a service's must-finish tasks, and those that they start, delivering them oldest first.
/// Those that miss the deadline are cancelled.
pub(crate) fn finish_held(turn: &mut Turn<'_>, service: usize, deadline: (Instant, Duration)) -> ServiceResult {
    let is_held = |task: &Task| task.waited.must_finish().is_some() && task.author.service == Some(service as u32);
    let (mut from, mut late, mut problems) = (0, Vec::new(), Vec::new());
    // Past the deadline, only tasks that already exist are looked at, so a chain of them cannot go on for ever.
    let mut last = u64::MAX;
    while let Some((&id, task)) = under_way(turn.hub()).range(from..).find(|(_, task)| is_held(task)) {
        let (what, connection) = (task.waited.must_finish().unwrap_or_default().to_owned(), task.connection);
        from = id + 1;
        if deadline.0.elapsed() > deadline.1 {
            last = last.min(turn.host().outside.tasks.last_id);
        }
        if id > last || !wait_for(turn, id, deadline) {
            turn.hub().disconnect(connection);
            late.push(what);
        } else {
            // A passed-on refusal fails the step too, as it would if `start` itself returned it.
            deliver(turn, id, |_, what, failure| {
                problems.push(format!("{what}: {}", failure.unwrap_or_else(Into::into)))
            });
        }
    }
    turn.host().schedule.load.pause();
    if !late.is_empty() {
        problems.push(format!("the deadline of {:?} passed with this unfinished: {}", deadline.1, late.join(", ")));
    }
    if problems.is_empty() { Ok(()) } else { Err(problems.join("; ").into()) }
}

/// Waits for every task, and those that they start, delivering them oldest first. Returns false at the deadline.
pub(crate) fn finish_all(bus: &mut Bus, limit: Duration) -> bool {
    let since = Instant::now();
    while let Some((&id, _)) =
        under_way(bus.hub()).iter().find(|(_, task)| task.waited != Waited::Never || task.output.is_some())
    {
        if since.elapsed() > limit || !bus.turn(|turn| wait_for(turn, id, (since, limit))) {
            return false;
        }
        deliver_as_turn(bus, id);
    }
    true
}
