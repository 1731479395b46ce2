//! Transactions on records, from the queue to the batch. Each runs as a turn of its own.

use std::any::TypeId;
use std::cell::RefCell;
use std::time::Duration;

use playkernel::prelude::*;

use super::reply::Reply;
use super::shared::{Attempt, Planned};
use super::state::{self, DataDriver, Waiter};
use crate::DataError;
use crate::pending::MAX_WAITING;
use crate::row_id::Shown;

/// Transactions run until they have encoded this many bytes, and then let a tick in. Even a small one counts for some.
const BYTES_PER_RUN: usize = 256 << 10;
const BYTES_EACH: usize = 128;

impl DataDriver {
    /// Refuses a second type with a record's name, which would read the first one's rows.
    pub(crate) fn note_record_kind(&mut self, name: &'static str, type_id: TypeId) -> Result<(), DataError> {
        if *self.records.kinds.entry(name).or_insert(type_id) != type_id {
            return Err(DataError::name_taken(name));
        }
        Ok(())
    }

    pub(super) fn check_transaction_backlog(&self) -> Result<(), DataError> {
        let waiting = self.records.queued.len() + self.waiters.len();
        if waiting >= MAX_WAITING {
            self.pending.borrow().backlog_limit.hit();
            return Err(DataError::Backlog(waiting));
        }
        Ok(())
    }

    pub(super) fn can_run_a_transaction(&self) -> bool {
        // A test may run many without a tick, and the shutdown has no more ticks.
        let has_time = self.records.spent < BYTES_PER_RUN || self.is_in_memory || self.is_closing();
        has_time && !self.records.ready.is_empty()
    }
}

pub(super) fn add(cx: &mut Cx<DataDriver>, planned: Planned) {
    let now = state::now(cx);
    let number = cx.enqueue(planned, now);
    if cx.is_closing() && cx.records.ready.back() != Some(&number) {
        fail(cx, vec![number], DataError::ShuttingDown);
    }
}

/// Returns false if there was none to run.
pub(super) fn run_next(cx: &mut Cx<DataDriver>) -> bool {
    if !cx.can_run_a_transaction() {
        resume_later(cx);
        return false;
    }
    let now = state::now(cx);
    let Some(number) = cx.records.ready.pop_front() else { return false };
    let Some(records) = cx.records_of(number, now) else { return true };
    let Some(Planned { ids, run, done }) = cx.dequeue(number, now) else { return true };
    let key_lifetime = cx.settings.key_lifetime;
    let attempt = Attempt { records, pending: cx.pending.clone(), key_lifetime, committed: RefCell::new(None) };
    cx.emit(&run, &attempt);

    for id in &ids {
        cx.settle_record(id, now);
    }
    cx.records.spent += BYTES_EACH;
    match attempt.committed.take() {
        Some(committed) => {
            cx.records.spent += committed.bytes;
            cx.metrics.transactions.add(1);
            cx.schedule.needs_proof |= committed.row.is_none();
            let sequence = cx.pending.borrow().sequence;
            cx.waiters.push(Waiter { sequence, player: committed.row, done });
            cx.schedule.batch.hurry();
        }
        None => {
            // The next transaction has to decode them again.
            cx.records.spent += attempt.records.iter().map(|record| record.borrow().data.len()).sum::<usize>();
            cx.emit(&done, &Ok(()));
        }
    }
    true
}

/// A host that serves input between ticks goes on at once, and any other in its next tick.
fn resume_later(cx: &mut Cx<DataDriver>) {
    if cx.records.ready.is_empty() || cx.records.is_resuming {
        return;
    }
    cx.records.is_resuming = true;
    if let Some(inlet) = &cx.inlet {
        // The inlet closes only at the shutdown, which runs them all.
        _ = inlet.send(Reply::Resume);
    }
}

/// Fails the transactions that want a record which the database will not give.
pub(super) fn fail_for_record(cx: &mut Cx<DataDriver>, id: &PlayerId, cause: &str) {
    let wanting = cx.records.queued.iter().filter(|(_, queued)| queued.planned.ids.contains(id));
    let numbers = wanting.map(|(&number, _)| number).collect();
    cx.report("load", format!("{:?} could not be loaded: {cause}", Shown(id)));
    fail(cx, numbers, DataError::Unread(cause.to_owned()));
}

pub(super) fn fail_late(cx: &mut Cx<DataDriver>, now: Duration, patience: Duration) {
    let late = cx.records.queued.iter().take_while(|(_, queued)| now - queued.since > patience);
    let numbers: Vec<_> = late.map(|(&number, _)| number).collect();
    let Some(oldest) = numbers.first().and_then(|number| cx.records.queued.get(number)) else { return };
    let ids: Vec<_> = oldest.planned.ids.iter().map(Shown).collect();
    let complaint = format!("a transaction on {ids:?} could not run in {patience:?}");
    cx.metrics.load_time.hit();
    cx.report("load", complaint);
    fail(cx, numbers, DataError::TimedOut);
}

/// Fails the transactions that lack a record, since nothing more is fetched.
pub(super) fn fail_waiting(cx: &mut Cx<DataDriver>) {
    let waiting = cx.records.queued.iter().filter(|(_, queued)| queued.pinned < queued.planned.ids.len());
    let numbers = waiting.map(|(&number, _)| number).collect();
    fail(cx, numbers, DataError::ShuttingDown);
}

fn fail(cx: &mut Cx<DataDriver>, numbers: Vec<u64>, error: DataError) {
    let now = state::now(cx);
    let failed: Vec<_> = numbers.into_iter().filter_map(|number| cx.dequeue(number, now)).collect();
    for Planned { ids, done, .. } in failed {
        for id in &ids {
            cx.settle_record(id, now);
        }
        state::tell_soon(cx, done, Err(error.clone()));
    }
}
