//! From a change to a batch, and from a stored batch to those who wait for it.

use std::time::{Duration, Instant};

use playkernel::prelude::*;

use super::{DataDriver, rounds, tenure};
use crate::DataError;
use crate::format::Envelope;
use crate::profile::{MAX_WAITING, Profile};
use crate::store::Fenced;

/// A change waits this long for more, so that a busy profile is not encoded on every tick.
const GATHER: Duration = Duration::from_millis(600);
/// A crowd starts sooner, by this much for each, since encoding it takes several ticks.
const HEAD_START: Duration = Duration::from_micros(40);
const SHORTEST_GATHER: Duration = Duration::from_millis(200);
/// Past this, being stored in time matters more than a short tick.
const OVERDUE: Duration = Duration::from_millis(850);
/// Encoding may use this share of a step.
const SHARE_OF_STEP: f64 = 0.06;

pub(crate) type Confirmation = Signal<Result<(), DataError>>;

pub(super) struct Waiter {
    batch: i64,
    /// With none, it waits for everyone.
    player: Option<PlayerId>,
    done: Confirmation,
}

/// Encodes the profiles that have waited long enough, for a bounded time.
pub(super) fn stage_changes(cx: &mut Cx<DataDriver>, step: Duration) {
    let now = cx.clock(cx.now());
    cx.pending.borrow_mut().now = now;
    let crowd = cx.pending.borrow().changed.len();
    let gather = GATHER.saturating_sub(HEAD_START * crowd as u32).max(SHORTEST_GATHER);
    let allowance = step.mul_f64(SHARE_OF_STEP).max(Duration::from_micros(250));
    let began = cx.real_start.filter(|_| crowd > 0).map(|_| Instant::now());
    stage_while(cx, |since| {
        let waited = now.saturating_sub(since);
        waited >= OVERDUE || waited >= gather && began.is_none_or(|began| began.elapsed() < allowance)
    });
}

/// Returns the first failure. Each ends its session, and is reported.
fn stage_while(cx: &mut Cx<DataDriver>, is_due: impl Fn(Duration) -> bool) -> Option<DataError> {
    let (pending, mut first_error) = (cx.pending.clone(), None);
    let next = || pending.borrow_mut().changed.pop_front_if(|&mut (_, since)| is_due(since));
    while let Some((session, _)) = next() {
        let Ok(profile) = Profile::of_mut(cx.sessions(), session) else { continue };
        profile.queued = false;
        if profile.is_dirty()
            && let Err(error) = profile.save()
        {
            let message = format!("the last changes of {:?} are lost: {error}", profile.player);
            cx.report("save", message);
            tenure::evict(cx, session, format!("the profile could not be saved: {error}"));
            first_error.get_or_insert(error);
        }
    }
    first_error
}

pub(crate) fn confirm(
    cx: &mut Cx<DataDriver>,
    session: Option<SessionId>,
    done: Confirmation,
) -> Result<(), DataError> {
    if cx.waiters.len() >= MAX_WAITING {
        return Err(DataError::Backlog(cx.waiters.len()));
    }
    let player = match session {
        // Even a clean profile is written, since that proves that the lease is still ours.
        Some(session) => Some(
            Profile::of_mut(cx.sessions(), session)
                .and_then(|profile| profile.save().map(|()| profile.player.clone()))?,
        ),
        None => stage_while(cx, |_| true).map_or(Ok(None), Err)?,
    };
    let batch = cx.pending.borrow().batch.number;
    cx.waiters.push(Waiter { batch, player, done });
    cx.pace.hurry = true;
    cx.defer(rounds::begin);
    Ok(())
}

/// The sealed batch is durable.
pub(super) fn stored(cx: &mut Cx<DataDriver>) {
    let Some(batch) = cx.sealed.take() else { return };
    for row in &batch.rows {
        if !row.applied.is_empty()
            && let Some(held) = cx.held.get_mut(&row.player)
        {
            row.applied.iter().for_each(|id| _ = held.seen.remove(id));
        }
        if cx.leaving.contains(&row.player) {
            cx.release_if_stored(&row.player);
        }
    }
    answer(cx, |waiter| waiter.batch <= batch.number, &Ok(()));
}

/// Another server has some profiles of the sealed batch. All that rests on them is undone; the rest is sent again.
pub(super) fn fenced(cx: &mut Cx<DataDriver>, mut lost: Fenced) {
    cx.sealed.iter_mut().for_each(|batch| std::sync::Arc::make_mut(batch).forsake(&mut lost));
    // A player who is only caught up in the open batch keeps what the sealed one holds.
    let (lost_from_sealed, open) = (lost.clone(), cx.pending.borrow().batch.number);
    cx.pending.borrow_mut().batch.forsake(&mut lost);
    lost.iter().for_each(|player| tenure::lose(cx, player));
    cx.report("save", format!("another server took over before the last changes of {lost:?} were stored"));
    let is_undone = |waiter: &Waiter| {
        let lost = if waiter.batch < open { &lost_from_sealed } else { &lost };
        waiter.player.as_ref().is_none_or(|player| lost.contains(player))
    };
    answer(cx, is_undone, &Err(DataError::LeaseLost));
}

fn answer(cx: &mut Cx<DataDriver>, is_answered: impl Fn(&Waiter) -> bool, result: &Result<(), DataError>) {
    let answered: Vec<_> = cx.waiters.extract_if(.., |waiter| is_answered(waiter)).collect();
    answered.iter().for_each(|waiter| cx.emit(&waiter.done, result));
}

impl DataDriver {
    pub(crate) fn add_letter(&mut self, envelope: Envelope) -> Result<(), DataError> {
        let pending = &mut *self.pending.borrow_mut();
        pending.room_for_letters(1).map(|()| pending.batch.letters.push(envelope))
    }
}
