//! From a change to a batch. Profiles are encoded here, on the kernel's thread, a few in each tick.

use std::time::Duration;

use playkernel::ext::Infrastructure;
use playkernel::prelude::*;

use super::sessions;
use super::state::{self, DataDriver};
use crate::DataError;
use crate::profile::{Check, Profile};

/// A change waits this long for more, so that a busy profile is not encoded on every tick.
const GATHER: Duration = Duration::from_millis(600);
/// A crowd starts sooner, by this much for each, since encoding it takes several ticks.
const HEAD_START: Duration = Duration::from_micros(40);
const SHORTEST_GATHER: Duration = Duration::from_millis(100);
/// Past this, being stored in time matters more than a short tick.
const OVERDUE: Duration = Duration::from_millis(800);
/// The share of a step that encoding may use: at first, and for changes that are overdue.
const SHARE_OF_STEP: f64 = 0.06;
const SHARE_WHEN_OVERDUE: f64 = 0.5;
const SHORTEST_STEP: Duration = Duration::from_millis(4);
const LARGE_CROWD: usize = 1000;
const CHECKS_PER_TASK: usize = 256;
/// At worst a change waits for one save and one fetch, and then for its own save.
const TRIPS: u32 = 3;

/// Encodes the profiles that have waited long enough, for a bounded time.
pub(super) fn stage_due(cx: &mut Cx<DataDriver>, step: Duration) {
    let now = state::now(cx);
    cx.pending.borrow_mut().now = now;
    let overgrown = std::mem::take(&mut cx.pending.borrow_mut().turns.overgrown);
    for player in overgrown {
        _ = stage_group(cx, &player);
    }
    let crowd = cx.pending.borrow().changed.len();
    if crowd == 0 {
        return;
    }
    let overdue = OVERDUE.saturating_sub(cx.schedule.writes.latency().max(cx.schedule.reads.latency()) * TRIPS);
    let gather = GATHER.min(overdue).saturating_sub(HEAD_START * crowd as u32).max(SHORTEST_GATHER);
    let began = cx.stopwatch();
    let step = step.max(SHORTEST_STEP);
    _ = stage_while(cx, |cx, since| {
        let waited = now.saturating_sub(since);
        let share = share_of_step(waited.saturating_sub(gather), overdue.saturating_sub(gather));
        waited >= gather && (cx.is_in_memory || (cx.stopwatch() - began).div_duration_f64(step) < share)
    });
}

/// The share grows as changes fall behind, so that a steady load is carried evenly, and not in bursts.
fn share_of_step(late: Duration, overdue_at: Duration) -> f64 {
    if late >= overdue_at {
        return SHARE_WHEN_OVERDUE;
    }
    SHARE_OF_STEP * (1.0 + late.div_duration_f64(overdue_at))
}

/// Encodes every changed profile. Each failure ends its session and is reported, and the first is returned.
pub(super) fn stage_all(cx: &mut Cx<DataDriver>) -> Result<(), DataError> {
    stage_while(cx, |_, _| true)
}

fn stage_while(cx: &mut Cx<DataDriver>, is_due: impl Fn(&Cx<DataDriver>, Duration) -> bool) -> Result<(), DataError> {
    let pending = cx.pending.clone();
    let next = |cx: &Cx<DataDriver>| pending.borrow_mut().changed.pop_front_if(|&mut (_, since)| is_due(cx, since));
    let mut outcome = Ok(());
    let mut staged_count = 0;
    while let Some((session, _)) = next(cx) {
        let Ok(profile) = Profile::of_mut(cx.sessions(), session) else { continue };
        profile.is_queued = false;
        let staged = if pending.borrow().turns.contains(&profile.player) {
            let player = profile.player.clone();
            stage_group(cx, &player)
        } else {
            let saved = save_if_changed(profile);
            evict_on_error(cx, saved)
        };
        outcome = outcome.and(staged);
        staged_count += 1;
        // In an ordinary tick the checks wait for the save, since a thread woken now could take the tick's core.
        if staged_count >= LARGE_CROWD && pending.borrow().unstarted_checks.len() >= CHECKS_PER_TASK {
            start_checks(cx);
        }
    }
    outcome
}

/// Reads a crowd's parts back on one other thread while the rest are encoded, so that the save finds most done.
fn start_checks(cx: &mut Cx<DataDriver>) {
    let checks = std::mem::take(&mut cx.pending.borrow_mut().unstarted_checks);
    if cx.is_in_memory {
        return;
    }
    let checker = cx.checker.clone();
    let work = async move {
        let _turn = checker.lock().await;
        playkernel::blocking(move || {
            for check in checks {
                check.passes();
            }
        })
        .await;
    };
    cx.spawn(work, |_, ()| {});
}

/// Stages whoever shared a turn with a player in the open batch, so that no batch holds half of a turn.
pub(super) fn complete_turns(cx: &mut Cx<DataDriver>) {
    let pending = cx.pending.borrow();
    if pending.turns.is_empty() {
        return;
    }
    let players = pending.batch.rows.iter().map(|row| &row.player);
    let grouped: Vec<_> = players.filter(|player| pending.turns.contains(player)).cloned().collect();
    drop(pending);
    for player in grouped {
        _ = stage_group(cx, &player);
    }
}

fn stage_group(cx: &mut Cx<DataDriver>, player: &PlayerId) -> Result<(), DataError> {
    let mut members = cx.pending.borrow_mut().turns.take_group(player);
    let mut outcome = Ok(());
    for member in &members {
        if let Some(profile) = sessions::profile_of(cx, member) {
            let saved = save_if_changed(profile);
            outcome = outcome.and(evict_on_error(cx, saved));
        }
    }
    let batch = &mut cx.pending.borrow_mut().batch;
    members.retain(|member| batch.holds(member));
    for pair in members.windows(2) {
        batch.link_turn(&pair[0], &pair[1]);
    }
    outcome
}

fn save_if_changed(profile: &mut Profile) -> Result<(), (PlayerId, DataError)> {
    if !profile.has_changed() {
        return Ok(());
    }
    profile.save(Check::Later).map_err(|error| (profile.player.clone(), error))
}

fn evict_on_error(cx: &mut Cx<DataDriver>, saved: Result<(), (PlayerId, DataError)>) -> Result<(), DataError> {
    let Err((player, error)) = saved else { return Ok(()) };
    sessions::report_unsaved(cx, &player, &error);
    sessions::evict(cx, &player, sessions::NOT_SAVED);
    Err(error)
}
