//! When to go to the database and what for, and what to do while it does not answer.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use playkernel::prelude::*;

use super::{DataDriver, at_once, saving, tenure};
use crate::batch::Batch;
use crate::round::{LETTERS_PER_ROUND, Report, Round};
use crate::{Restored, Unavailable};

pub(super) const OUTAGE: &str = "the profile database is unavailable";

const BETWEEN_BATCHES: Duration = Duration::from_millis(100);
const BETWEEN_REQUEST_CHECKS: Duration = Duration::from_millis(200);
const BETWEEN_MAIL_CHECKS: Duration = Duration::from_secs(1);
const BETWEEN_RETRIES: Duration = Duration::from_millis(250);
/// How long past a dead server's lease a load keeps trying.
const LOAD_PATIENCE: Duration = Duration::from_secs(15);
const LOADS_PER_ROUND: usize = 1000;
/// A player with this many failed letters gets no more until a later load.
const MAX_SEEN_LETTERS: usize = 10_000;

/// Each `next_` is the driver's time from which that thing is due.
#[derive(Default)]
pub(super) struct Pace {
    /// The round under way.
    running: Option<Connection>,
    began: Duration,
    halted: bool,
    /// Somebody waits for the open batch.
    pub(super) hurry: bool,
    next_round: Duration,
    next_renewal: Duration,
    next_batch: Duration,
    next_request_check: Duration,
    next_mail_check: Duration,
    next_deadline_check: Duration,
    down_since: Option<Duration>,
    up_since: Duration,
    pub(super) has_given_up: bool,
}

fn is_due(next: &mut Duration, now: Duration, interval: Duration) -> bool {
    (now >= *next).then(|| *next = now.saturating_add(interval)).is_some()
}

/// Begins a round, unless one is under way or there is nothing to do.
pub(super) fn begin(cx: &mut Cx<DataDriver>) {
    let now = cx.clock(cx.now());
    let Some(round) = cx.plan(now) else { return };
    cx.pace.began = now;
    let trip = round.run(cx.store.clone());
    if cx.real_start.is_none() {
        return finish(cx, at_once(trip).map_err(|error| error.to_string()));
    }
    // Its own task, so that even a panic comes back as a failed round.
    let guarded = async move {
        let mut task = tokio::task::JoinSet::new();
        task.spawn(trip);
        task.join_next().await.expect("the set holds one task")
    };
    cx.pace.running = Some(cx.spawn(guarded, move |cx, outcome| {
        finish(cx, outcome.map_err(|panic| panic.to_string()).and_then(|it| it.map_err(|error| error.to_string())));
    }))
    // At the limit on tasks it was refused, and the next tick tries again.
    .filter(|&task| task != Connection::default());
}

pub(super) fn halt(cx: &mut Cx<DataDriver>) {
    cx.pace.halted = true;
    cx.pace.running.take().into_iter().for_each(|round| _ = cx.disconnect(round));
}

impl DataDriver {
    fn plan(&mut self, now: Duration) -> Option<Round> {
        let (pace, pending, lease) = (&mut self.pace, &mut *self.pending.borrow_mut(), self.settings.lease);
        if pace.running.is_some() || pace.halted || now < pace.next_round {
            return None;
        }
        let has_work = !pending.batch.is_empty() || !self.waiters.is_empty();
        if self.sealed.is_none() && has_work && (std::mem::take(&mut pace.hurry) || now >= pace.next_batch) {
            let next = Batch::numbered(pending.batch.number + 1);
            self.sealed = Some(Arc::new(std::mem::replace(&mut pending.batch, next)));
            (pending.letters, pace.next_batch) = (0, now + BETWEEN_BATCHES);
        }
        // A player with a row in the open batch must not be read until that is stored.
        let ready = self.loading.iter().filter(|(player, it)| it.next_try <= now && !pending.batch.holds(player));
        let loads: Vec<_> = ready.map(|(player, _)| player.clone()).take(LOADS_PER_ROUND).collect();
        let (mut mail_for, mut seen_letters) = (Vec::new(), HashSet::new());
        if !self.mailboxes.is_empty() {
            mail_for.extend(loads.iter().cloned());
            if is_due(&mut pace.next_mail_check, now, BETWEEN_MAIL_CHECKS) {
                for (player, held) in self.held.iter().filter(|(_, held)| held.seen.len() < MAX_SEEN_LETTERS) {
                    mail_for.push(player.clone());
                    seen_letters.extend(&held.seen);
                }
            }
        }
        let renew = is_due(&mut pace.next_renewal, now, lease / 8).then_some(lease);
        let take_requests = is_due(&mut pace.next_request_check, now, BETWEEN_REQUEST_CHECKS);
        let is_idle = self.sealed.is_none() && self.releases.is_empty() && loads.is_empty() && mail_for.is_empty();
        if is_idle && renew.is_none() && !take_requests {
            return None;
        }
        Some(Round {
            server: self.server,
            renew,
            batch: self.sealed.clone(),
            releases: self.releases.clone(),
            loads,
            // After the database has been away every lease looks expired, so live servers get time to renew theirs.
            from_expired: pace.down_since.is_none() && now >= pace.up_since.saturating_add(lease / 8),
            parts: self.parts.clone(),
            take_requests,
            mail_for,
            seen_letters,
            letter_kinds: self.mailboxes.keys().map(|&kind| kind.to_owned()).collect(),
        })
    }
}

fn finish(cx: &mut Cx<DataDriver>, result: Result<Report, String>) {
    cx.pace.running = None;
    let now = cx.clock(cx.now());
    let report = match result {
        Ok(report) => report,
        Err(cause) => {
            (cx.pace.next_round, cx.pace.next_renewal) = (now + BETWEEN_RETRIES, now);
            return note_outage(cx, cause);
        }
    };
    if let Some(since) = cx.pace.down_since.take() {
        (cx.pace.up_since, cx.pace.has_given_up) = (now, false);
        cx.post(Restored { after: now - since });
    }
    cx.releases.drain(..report.released);
    if report.fenced.is_empty() {
        saving::stored(cx);
    } else {
        saving::fenced(cx, report.fenced);
    }
    for (player, outcome) in report.loads {
        tenure::loaded(cx, player, outcome).unwrap_or_else(|error| cx.report("load", error));
    }
    report.requests.into_iter().for_each(|request| tenure::give_up(cx, request));
    // After the posted `ProfileLoaded`s, so that services have set a player up before any letter comes.
    cx.defer(|cx| {
        let is_full = report.letters.len() as i64 == LETTERS_PER_ROUND;
        let delivered =
            report.letters.into_iter().map(|(id, letter)| tenure::deliver(cx, id, letter)).filter(|&it| it).count();
        // More are likely to be waiting. Those that were not delivered would only come again.
        if is_full && delivered > 0 {
            (cx.pace.next_mail_check, cx.pace.hurry) = (Duration::ZERO, true);
        }
        begin(cx);
    });
}

fn note_outage(cx: &mut Cx<DataDriver>, cause: String) {
    if cx.pace.down_since.is_none() {
        cx.pace.down_since = Some(cx.pace.began);
        tracing::warn!(cause, "{OUTAGE}");
        playkernel::bus::print_if_nothing_logs(format_args!("{OUTAGE}: {cause}"));
        cx.post(Unavailable { cause });
    }
}

/// Ends the sessions whose profiles take too long to come, and all of them once an outage passes its limit.
pub(super) fn watch_deadlines(cx: &mut Cx<DataDriver>) {
    let now = cx.clock(cx.now());
    if !is_due(&mut cx.pace.next_deadline_check, now, BETWEEN_RETRIES) {
        return;
    }
    // A stalled disk gives no error, so silence counts too.
    if cx.pace.running.is_some() && now - cx.pace.began > cx.settings.lease {
        note_outage(cx, "it has not answered for as long as the lease".into());
    }
    if !cx.pace.has_given_up && cx.pace.down_since.is_some_and(|since| now - since > cx.settings.outage_limit) {
        cx.pace.has_given_up = true;
        let everyone: Vec<_> = cx.sessions().ids().collect();
        everyone.into_iter().for_each(|session| _ = cx.end_session_with(session, EndReason::Kicked(OUTAGE.into())));
    }
    let patience = cx.settings.lease.saturating_add(LOAD_PATIENCE);
    let late: Vec<_> = cx.loading.values().filter(|it| now - it.since > patience).filter_map(|it| it.session).collect();
    for session in late {
        cx.end_session_with(session, EndReason::Kicked(format!("the profile did not load in {patience:?}")));
    }
}
