//! Reads that take no lease: of records, and of the parts of players who are not here.

use std::time::Duration;

use playkernel::prelude::*;

use super::schedule::RETRY;
use super::shared::Read;
use super::state::{self, DataDriver};
use crate::DataError;
use crate::pending::MAX_WAITING;
use crate::round::{Answers, RowQuery, Rows};

const PER_ROUND: usize = 256;

pub(super) fn add(
    cx: &mut Cx<DataDriver>,
    query: RowQuery,
    done: Signal<Result<Rows, DataError>>,
) -> Result<(), DataError> {
    if cx.is_closing() {
        state::tell_soon(cx, done, Err(DataError::ShuttingDown));
        return Ok(());
    }
    let waiting = cx.reads.waiting.len();
    if waiting >= MAX_WAITING {
        cx.pending.borrow().backlog_limit.hit();
        return Err(DataError::Backlog(waiting));
    }
    let since = state::now(cx);
    cx.reads.waiting.push_back(Read { query, since, done });
    Ok(())
}

impl DataDriver {
    pub(super) fn has_reads_due(&self, now: Duration) -> bool {
        !self.reads.waiting.is_empty() && self.reads.retry.has_come(now)
    }

    pub(super) fn plan_reads(&mut self, now: Duration) -> Vec<RowQuery> {
        if !self.has_reads_due(now) {
            return Vec::new();
        }
        let count = self.reads.waiting.len().min(PER_ROUND);
        self.reads.in_round = self.reads.waiting.drain(..count).map(Some).collect();
        self.reads.in_round.iter().flatten().map(|read| read.query.clone()).collect()
    }
}

/// Takes in a round's answers. The reads that it did not reach keep their places.
pub(super) fn receive(cx: &mut Cx<DataDriver>, answers: Answers, now: Duration) {
    if answers.is_empty() && !cx.reads.in_round.is_empty() {
        cx.reads.retry.wait(now, RETRY);
    }
    for answer in answers {
        if let Some(read) = cx.reads.in_round.pop_front().flatten() {
            state::tell_soon(cx, read.done, answer.map_err(DataError::Unread));
        }
    }
    for read in std::mem::take(&mut cx.reads.in_round).into_iter().flatten().rev() {
        cx.reads.waiting.push_front(read);
    }
}

/// Fails the reads that have waited too long, also those in a round, which may have stalled.
pub(super) fn fail_late(cx: &mut Cx<DataDriver>, now: Duration, patience: Duration) {
    let is_late = |read: &mut Read| now - read.since > patience;
    let mut late: Vec<_> = cx.reads.in_round.iter_mut().filter_map(|place| place.take_if(is_late)).collect();
    while let Some(read) = cx.reads.waiting.pop_front_if(is_late) {
        late.push(read);
    }
    for read in late {
        cx.metrics.load_time.hit();
        state::tell_soon(cx, read.done, Err(DataError::TimedOut));
    }
}

pub(super) fn fail_waiting(cx: &mut Cx<DataDriver>) {
    let reads = std::mem::take(&mut cx.reads);
    for read in reads.in_round.into_iter().flatten().chain(reads.waiting) {
        state::tell_soon(cx, read.done, Err(DataError::ShuttingDown));
    }
}
