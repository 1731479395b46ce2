//! When to copy the unstored changes to disk, so that a kill loses no more while the database is behind.

use std::io;
use std::time::Duration;

use playkernel::prelude::*;

use super::schedule::RETRY;
use super::staging;
use super::state::DataDriver;
use crate::outage_file::OutageFile;

/// A database that hangs gives no error, so a round that has taken this long counts as trouble.
const SLOW_ROUND: Duration = Duration::from_millis(500);
/// A save waits no longer than this for the file, so that a stalled disk cannot stop the database's work too.
const SLOW_WRITE: Duration = Duration::from_secs(2);

/// Writes the file or deletes it, if that is due. `then` is called once the disk has done so.
///
/// Call it only between turns, so that the file holds all of a turn or none.
pub(super) fn keep_up(cx: &mut Cx<DataDriver>, now: Duration, then: fn(&mut Cx<DataDriver>)) {
    let is_in_trouble = cx.is_in_trouble(now);
    if cx.is_in_memory || cx.spill.busy_since.is_some() || !(is_in_trouble || cx.spill.written.is_some()) {
        return;
    }
    if !cx.spill.check.take(now, RETRY) && !cx.is_sealed_batch_unwritten() {
        return;
    }
    staging::complete_turns(cx);
    let sequence = cx.pending.borrow().sequence;
    if is_in_trouble {
        cx.spill.last_at_risk = sequence;
    }
    if cx.oldest_unstored().is_none_or(|oldest| oldest > cx.spill.last_at_risk) {
        if cx.spill.written.take().is_some() {
            run(cx, now, OutageFile::delete, then);
        }
        return;
    }
    let moment = Some((cx.last_batch, sequence));
    if cx.spill.written == moment {
        return;
    }
    cx.spill.written = moment;
    let sealed = cx.sealed.as_ref().map(|sealed| sealed.batch.clone());
    let mut unsent = cx.pending.borrow().batch.clone();
    unsent.number = cx.last_batch + 1;
    unsent.follows = sealed.as_ref().map_or(cx.last_stored_batch, |batch| batch.number);
    run(cx, now, move |file| file.replace(sealed, unsent), then);
}

fn run(
    cx: &mut Cx<DataDriver>,
    now: Duration,
    work: impl FnOnce(&OutageFile) -> io::Result<()> + Send + 'static,
    then: fn(&mut Cx<DataDriver>),
) {
    let Some(file) = cx.spill.file.clone() else { return };
    let last_batch = cx.last_batch;
    let work = move || ServiceResult::Ok(work(&file)?);
    let task = cx.spawn_blocking(work, move |cx, outcome| {
        cx.spill.busy_since = None;
        cx.spill.last_known_batch = last_batch;
        if let Err(error) = outcome {
            cx.spill.try_again();
            cx.report("save", format!("a kill would lose the changes that the database lacks: {error}"));
        }
        then(cx);
    });
    if task == Connection::default() {
        cx.spill.last_known_batch = last_batch;
        cx.spill.try_again();
    } else {
        cx.spill.busy_since = Some(now);
    }
}

impl DataDriver {
    /// Whether the sealed batch must wait for the file. Storing it first would put all the rest of the file out of date.
    pub(super) fn must_save_wait(&self, now: Duration) -> bool {
        self.is_sealed_batch_unwritten() && self.spill.busy_since.is_some_and(|since| now - since < SLOW_WRITE)
    }

    fn is_sealed_batch_unwritten(&self) -> bool {
        let is_unsent = self.schedule.running.is_none() && self.sealed.as_ref().is_some_and(|it| it.failure.is_none());
        is_unsent && self.spill.written.is_some() && self.spill.last_known_batch < self.last_batch
    }

    fn is_in_trouble(&self, now: Duration) -> bool {
        let is_slow = self.schedule.running.is_some() && now - self.schedule.began > SLOW_ROUND;
        is_slow || self.outage.is_some() || self.pending.borrow().has_held_back()
    }

    fn oldest_unstored(&self) -> Option<u64> {
        let sealed = self.sealed.as_ref().and_then(|sealed| sealed.batch.oldest_sequence());
        sealed.into_iter().chain(self.pending.borrow().batch.oldest_sequence()).min()
    }
}
