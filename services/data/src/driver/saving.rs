//! Sealing a batch, and all that follows from its outcome.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use playkernel::prelude::*;

use super::outage::{self, Vital};
use super::schedule::RETRY;
use super::shared::Confirmation;
use super::state::{DataDriver, Failure, Sealed, Waiter};
use super::{lists, recording, sessions, staging};
use crate::batch::{Links, Piece};
use crate::error::{Players, taken_over};
use crate::pending::{MAX_WAITING, Queue};
use crate::profile::{Check, Profile};
use crate::round::Saved;
use crate::row_id::is_record;
use crate::store::Fenced;
use crate::{DataError, StoreError};

const BETWEEN_BATCHES: Duration = Duration::from_millis(100);
/// What is held back is tried again after this, or after so many times as long as the last try took.
const BETWEEN_HELD_BACK: Duration = Duration::from_secs(1);
const HELD_BACK_PAUSE_FACTOR: u32 = 4;
/// A failure that took this long was a timeout.
const SLOW_FAILURE: Duration = Duration::from_secs(1);
const WENT_BACK: &str = "the profile has been restored to an earlier state";
const TAKEN_OVER: &str = "another server took over before the last changes were stored";

pub(super) fn add_waiter(
    cx: &mut Cx<DataDriver>,
    session: Option<SessionId>,
    done: Confirmation,
) -> Result<(), DataError> {
    if cx.waiters.len() >= MAX_WAITING {
        cx.pending.borrow().backlog_limit.hit();
        return Err(DataError::Backlog(cx.waiters.len()));
    }
    let mut player = None;
    match session {
        Some(session) => {
            // Even an unchanged profile is written, since that proves that it is still ours.
            let profile = Profile::of_mut(cx.sessions(), session)?;
            profile.save(Check::Now)?;
            player = Some(profile.player.clone());
        }
        None => {
            staging::stage_all(cx)?;
            cx.schedule.needs_proof = true;
        }
    }
    let sequence = cx.pending.borrow().sequence;
    cx.waiters.push(Waiter { sequence, player, done });
    cx.schedule.batch.hurry();
    Ok(())
}

impl DataDriver {
    /// Which queue has a batch to send now.
    pub(super) fn queue_due(&self, now: Duration) -> Option<Queue> {
        let pending = self.pending.borrow();
        if pending.has_held_back() && self.schedule.held_back_batch.has_come(now) {
            return Some(Queue::HeldBack);
        }
        let has_work = !pending.batch.is_empty() || self.schedule.needs_proof;
        (has_work && self.schedule.batch.has_come(now)).then_some(Queue::Ordinary)
    }
}

/// Takes the next batch, unless there is nothing in that queue.
pub(super) fn seal(cx: &mut Cx<DataDriver>, queue: Queue, now: Duration) {
    staging::complete_turns(cx);
    let budget = cx.schedule.writes.budget();
    let mut batch = cx.pending.borrow_mut().take_batch(queue, budget);
    let has_left_some = !cx.pending.borrow().batch.is_empty();
    match queue {
        Queue::HeldBack => cx.schedule.held_back_batch.wait(now, BETWEEN_HELD_BACK),
        Queue::Ordinary if has_left_some && !batch.is_empty() => {}
        Queue::Ordinary => cx.schedule.batch.wait(now, BETWEEN_BATCHES),
    }
    let is_proof = queue == Queue::Ordinary && std::mem::take(&mut cx.schedule.needs_proof);
    if batch.is_empty() && !is_proof {
        return;
    }
    cx.last_batch += 1;
    batch.number = cx.last_batch;
    batch.follows = cx.last_stored_batch;
    recording::check_saves(cx, &batch);
    let sequence = cx.pending.borrow().sequence;
    cx.sealed = Some(Sealed { batch: Arc::new(batch), queue, sequence, failure: None });
}

pub(super) fn finish(cx: &mut Cx<DataDriver>, saved: Saved, now: Duration) {
    let Some(mut sealed) = cx.sealed.take() else { return };
    let took = now - cx.schedule.began;
    match saved {
        Saved::Stored => {
            if sealed.failure.is_none() {
                cx.schedule.writes.record(sealed.batch.size(), took);
            }
            outage::worked(cx, Vital::Saves, now);
            stored(cx, sealed, now);
        }
        Saved::Irreversible(players) => {
            cx.put_back(sealed);
            check_again(cx, players);
        }
        Saved::Fenced(lost) => {
            cx.put_back(sealed);
            fenced(cx, lost);
        }
        Saved::WentBack => {
            cx.put_back(sealed);
            went_back(cx);
        }
        Saved::Refused { culprits, cause } => {
            cx.metrics.database_errors.add(1);
            hold_back(cx, &sealed, &culprits, &cause);
            cx.schedule.held_back_batch.wait(now, BETWEEN_HELD_BACK.max(took * HELD_BACK_PAUSE_FACTOR));
            cx.put_back(sealed);
        }
        Saved::Failed { cause, is_unanswered } => {
            cx.metrics.database_errors.add(1);
            if is_unanswered {
                cx.schedule.writes.start_small();
            }
            let was_too_slow = is_unanswered && took > SLOW_FAILURE && cx.pending.borrow().sent_oversized;
            sealed.failure.get_or_insert(Failure { cause: cause.clone(), was_too_slow });
            cx.sealed = Some(sealed);
            cx.schedule.save.wait(now, RETRY);
            cx.schedule.renewal.hurry();
            outage::failed(cx, Vital::Saves, cause);
        }
        Saved::NotStored => {
            if let Some(Failure { cause, was_too_slow: true }) = &sealed.failure {
                hold_back(cx, &sealed, &sealed.batch.pieces(), cause);
                let lease = cx.settings.lease;
                cx.schedule.held_back_batch.wait(now, lease);
            }
            cx.put_back(sealed);
        }
    }
}

impl DataDriver {
    /// Returns a batch that is known not to be stored to the open one.
    pub(super) fn put_back(&mut self, sealed: Sealed) {
        self.pending.borrow_mut().put_back(Arc::unwrap_or_clone(sealed.batch));
        if sealed.queue == Queue::Ordinary || self.outage.is_some() {
            // Even if all of it is now held back or discarded, an outage or a confirmation may wait for a save.
            self.schedule.needs_proof = true;
            self.schedule.batch.hurry();
        }
    }
}

fn stored(cx: &mut Cx<DataDriver>, sealed: Sealed, now: Duration) {
    let batch = &sealed.batch;
    cx.spent = Some(batch.clone());
    cx.last_stored_batch = batch.number;
    cx.pending.borrow_mut().note_stored(batch);
    cx.metrics.saved.add(batch.rows.len() as u64);
    if batch.entries().next().is_some() {
        cx.lists.check.hurry();
    }
    // After a failure, this server may since have read something newer.
    if sealed.failure.is_none() {
        lists::apply_bans_and_links(cx, batch);
    }
    for row in &batch.rows {
        if is_record(&row.player) {
            cx.settle_record(&row.player, now);
        }
        let Some(held) = cx.held.get_mut(&row.player) else { continue };
        for id in &row.applied {
            held.seen.remove(id);
        }
        if held.session.is_none() {
            cx.release_if_stored(&row.player);
        }
    }
    if cx.waiters.is_empty() {
        return;
    }
    let oldest_unstored = cx.pending.borrow().batch.oldest_sequence().unwrap_or(u64::MAX);
    let is_stored = |waiter: &Waiter| match &waiter.player {
        _ if waiter.sequence > sealed.sequence => false,
        Some(player) => batch.holds(player),
        None => waiter.sequence < oldest_unstored,
    };
    answer(cx, is_stored, &Ok(()));
}

fn hold_back(cx: &mut Cx<DataDriver>, sealed: &Sealed, culprits: &[Piece], cause: &str) {
    let players = cx.pending.borrow_mut().hold_back(&sealed.batch, culprits);
    if !players.is_empty() {
        let players = Players(&players);
        cx.report("save", format!("what is saved for {players} cannot be stored, and is kept and retried: {cause}"));
    }
}

/// Encodes some profiles again, here, where the value is at hand. It may have been mended; if not, this names the cause.
pub(super) fn check_again(cx: &mut Cx<DataDriver>, players: BTreeSet<PlayerId>) {
    for player in players {
        let error = match sessions::profile_of(cx, &player).map(|profile| profile.save(Check::Now)) {
            Some(Ok(())) => continue,
            Some(Err(error)) => error,
            None if !cx.pending.borrow().batch.holds(&player) => continue,
            None => DataError::Irreversible { name: "profile", cause: "an earlier snapshot of it would change".into() },
        };
        let mut lost = BTreeSet::from([player.clone()]);
        discard(cx, &mut lost, Links::Trades, sessions::NOT_SAVED, &error);
        for lost in &lost {
            sessions::report_unsaved(cx, lost, &error);
        }
    }
}

/// Another server has some profiles. All that rests on them is undone, and the rest is sent again.
fn fenced(cx: &mut Cx<DataDriver>, mut lost: Fenced) {
    staging::complete_turns(cx);
    discard(cx, &mut lost, Links::TradesAndTurns, TAKEN_OVER, &DataError::LeaseLost);
    cx.metrics.save_failures.add(lost.len() as u64);
    cx.report("save", taken_over(&lost));
}

/// Every profile here may rest on a trade that the database no longer has, so all go back to what it does have.
fn went_back(cx: &mut Cx<DataDriver>) {
    cx.last_stored_batch = 0;
    let mut lost: BTreeSet<_> = cx.held.keys().cloned().collect();
    lost.extend(cx.records.tenures().map(|(id, _)| id));
    cx.lists.start_over();
    lost.extend(cx.pending.borrow().batch.rows.iter().map(|row| row.player.clone()));
    discard(cx, &mut lost, Links::Trades, WENT_BACK, &DataError::LeaseLost);
    cx.metrics.save_failures.add(lost.len() as u64);
    cx.report("save", format!("{}, so {} go back with it", StoreError::WentBack, Players(&lost)));
}

fn discard(cx: &mut Cx<DataDriver>, lost: &mut BTreeSet<PlayerId>, links: Links, reason: &str, error: &DataError) {
    cx.pending.borrow_mut().discard(lost, links);
    for player in lost.iter() {
        sessions::lose(cx, player, reason);
    }
    answer(cx, |waiter| waiter.player.as_ref().is_none_or(|player| lost.contains(player)), &Err(error.clone()));
}

fn answer(cx: &mut Cx<DataDriver>, is_answered: impl Fn(&Waiter) -> bool, result: &Result<(), DataError>) {
    let answered: Vec<_> = cx.waiters.extract_if(.., |waiter| is_answered(waiter)).collect();
    for waiter in answered {
        cx.emit(&waiter.done, result);
    }
}
