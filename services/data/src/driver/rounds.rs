//! When to go to the database, and what for.

use std::sync::Arc;
use std::time::Duration;

use playkernel::UtcTime;
use playkernel::ext::Infrastructure;
use playkernel::prelude::*;

use super::outage::{self, Vital};
use super::reply::Reply;
use super::schedule::RETRY;
use super::state::{self, DataDriver, at_once};
use super::{arrivals, lists, reads, saving, sessions, spill, transactions};
use crate::round::{self, Fetch, Fetched, Saved};
use crate::row_id::is_record;
use crate::store::{Asker, Expired, LONGEST_AGE, LoadQuery, Request};

const BETWEEN_MAIL_CHECKS: Duration = Duration::from_secs(1);
const BETWEEN_NEIGHBOUR_CHECKS: Duration = Duration::from_millis(400);
/// A key's row outlives the key by this much, since the database has a clock of its own.
const KEY_MARGIN: Duration = Duration::from_hours(24);

/// Begins a round once this turn is over, so that the batch holds all of the turn or none.
///
/// The transactions that have their records run first, so that they share the batch.
pub(super) fn begin_soon(cx: &mut Cx<DataDriver>) {
    let has_work = cx.schedule.running.is_none() || !cx.records.ready.is_empty();
    if !has_work || cx.schedule.is_turn_queued {
        return;
    }
    cx.schedule.is_turn_queued = true;
    cx.queue_turn(|cx| {
        cx.schedule.is_turn_queued = false;
        if transactions::run_next(cx) {
            begin_soon(cx);
        } else {
            begin(cx);
        }
    });
}

/// Begins a round, unless one is under way or there is nothing to do.
pub(super) fn begin(cx: &mut Cx<DataDriver>) {
    if cx.schedule.is_halted {
        return;
    }
    let now = state::now(cx);
    spill::keep_up(cx, now, begin_soon);
    if cx.schedule.running.is_some() {
        return;
    }
    let is_fetch_due = cx.is_fetch_due(now);
    let is_fetch_owed = is_fetch_due && cx.schedule.was_last_round_a_save;
    if !is_fetch_owed && cx.schedule.save.has_come(now) {
        if cx.sealed.is_none()
            && let Some(queue) = cx.queue_due(now)
        {
            saving::seal(cx, queue, now);
            spill::keep_up(cx, now, begin_soon);
        }
        if cx.sealed.is_some() && !cx.must_save_wait(now) {
            return begin_save(cx, now);
        }
    }
    if is_fetch_due {
        begin_fetch(cx, now);
    }
}

pub(super) fn halt(cx: &mut Cx<DataDriver>) {
    cx.schedule.is_halted = true;
    if let Some(round) = cx.schedule.running.take() {
        cx.disconnect(round);
        cx.store = cx.store.reconnected();
    }
}

fn begin_save(cx: &mut Cx<DataDriver>, now: Duration) {
    let Some(sealed) = &cx.sealed else { return };
    let batch = sealed.batch.clone();
    let is_in_doubt = sealed.failure.is_some();
    let store = cx.store.clone();
    let server = cx.server;
    let trip = async move {
        if is_in_doubt {
            Reply::Saved(round::resolve(&store, server, batch.number).await)
        } else {
            Reply::Saved(round::save(&store, server, batch).await)
        }
    };
    cx.schedule.was_last_round_a_save = true;
    run(cx, now, trip);
}

fn begin_fetch(cx: &mut Cx<DataDriver>, now: Duration) {
    let utc = cx.utc_now();
    let fetch = cx.plan_fetch(now, utc);
    let store = cx.store.clone();
    cx.schedule.was_last_round_a_save = false;
    run(cx, now, async move { Reply::Fetched(fetch.run(&store).await.into()) });
}

/// Each round ends in exactly one reply.
fn run(cx: &mut Cx<DataDriver>, now: Duration, trip: impl Future<Output = Reply> + Send + 'static) {
    cx.schedule.began = now;
    let Some(inlet) = cx.inlet.clone() else { return receive(cx, at_once(trip)) };
    let spent = cx.spent.take();
    let guarded = async move {
        // Its own task, so that even a panic comes back as a reply.
        let mut task = tokio::task::JoinSet::new();
        task.spawn(trip);
        drop(spent);
        let outcome = task.join_next().await.expect("the set holds one task");
        // The inlet closes only at the shutdown, which sends the batch again.
        _ = inlet.send(outcome.unwrap_or_else(|panic| Reply::Aborted(panic.to_string())));
    };
    let task = cx.spawn(guarded, |_, ()| {});
    if task == Connection::default() {
        receive(cx, Reply::Aborted("the kernel is at its limit on tasks; raise `max_tasks`".into()));
    } else {
        cx.schedule.running = Some(task);
    }
}

pub(super) fn receive(cx: &mut Cx<DataDriver>, reply: Reply) {
    let now = state::now(cx);
    match reply {
        Reply::Decoded(arrival) => return arrivals::admit(cx, arrival),
        Reply::DecoderDone => cx.loads.decoders -= 1,
        Reply::Resume => {
            cx.records.is_resuming = false;
            cx.records.spent = 0;
        }
        Reply::Saved(saved) => {
            cx.schedule.running = None;
            saving::finish(cx, saved, now);
        }
        Reply::Fetched(fetched) => {
            cx.schedule.running = None;
            finish_fetch(cx, *fetched, now);
        }
        Reply::Aborted(cause) => {
            cx.schedule.running = None;
            cx.store = cx.store.reconnected();
            if cx.schedule.was_last_round_a_save {
                saving::finish(cx, Saved::Failed { cause, is_unanswered: true }, now);
            } else {
                finish_fetch(cx, Fetched { outage: Some(cause), ..Fetched::default() }, now);
            }
        }
    }
    begin_soon(cx);
}

impl DataDriver {
    fn is_fetch_due(&self, now: Duration) -> bool {
        let schedule = &self.schedule;
        let has_work = schedule.renewal.has_come(now)
            || schedule.request_check.has_come(now)
            || (!self.mail.kinds.is_empty() && schedule.mail_check.has_come(now))
            || (!self.releases.is_empty() && !schedule.are_releases_failing)
            || self.has_loads_due(now)
            || self.has_reads_due(now)
            || self.has_lists_due(now);
        has_work && schedule.fetch.has_come(now)
    }

    fn plan_fetch(&mut self, now: Duration, utc: UtcTime) -> Fetch {
        let lease = self.settings.lease;
        let looks_for_the_dead = !self.is_in_memory
            && self.loads.has_waiting()
            && self.schedule.neighbour_check.take(now, BETWEEN_NEIGHBOUR_CHECKS);
        let loads = self.plan_loads(now);
        let mut audit = Vec::new();
        if self.schedule.needs_audit && self.outage.as_ref().is_none_or(|outage| !outage.is_lease_failing) {
            audit.extend(self.held.iter().map(|(player, held)| (player.clone(), held.token)));
            audit.extend(self.records.tenures());
            self.schedule.needs_audit = !audit.is_empty();
        }
        let mut sweep = None;
        if self.schedule.sweep.take(now, lease / 2) {
            let key_age = self.settings.key_lifetime.saturating_add(KEY_MARGIN).min(LONGEST_AGE);
            sweep = Some(Expired { key_age, lists: self.lists.retired.clone().into_iter().collect() });
        }
        let mut fetch = Fetch {
            renew: self.schedule.renewal.take(now, lease / 8).then_some(lease),
            sweep,
            neighbours: if looks_for_the_dead { self.neighbours.clone() } else { None },
            revoke: std::mem::take(&mut self.loads.stale_leases),
            releases: self.releases.iter().map(|(player, &token)| (player.clone(), token)).collect(),
            query: LoadQuery {
                server: self.server,
                asker: Asker::Server,
                trusts_expiry: self.outage.is_none() && self.schedule.trust_in_expiry.has_come(now),
                budget: self.schedule.reads.budget(),
            },
            loads,
            audit,
            take_requests: self.schedule.request_check.take(now, self.records.request_interval(now)),
            mail: None,
            mail_for: Vec::new(),
            has_links: self.accounts.has_links(),
            reads: self.plan_reads(now),
            lists: self.plan_lists(now, utc),
        };
        if !self.mail.kinds.is_empty() {
            let checks_everyone = self.schedule.mail_check.take(now, BETWEEN_MAIL_CHECKS);
            let (query, players) = self.plan_mail(checks_everyone);
            fetch.mail = Some(Arc::new(query));
            fetch.mail_for = players;
        }
        fetch
    }
}

fn finish_fetch(cx: &mut Cx<DataDriver>, mut fetched: Fetched, now: Duration) {
    let size = fetched.size();
    note_health(cx, &mut fetched, now);
    for (player, token) in std::mem::take(&mut fetched.released) {
        if cx.releases.get(&player) == Some(&token) {
            cx.releases.remove(&player);
        }
    }
    arrivals::receive(cx, &mut fetched, now);
    for tenure in fetched.lost.unwrap_or_default() {
        if is_record(&tenure.0) {
            cx.forget_record(&tenure.0, now);
        } else {
            sessions::give_up(cx, Request { tenure, asker: Asker::Server });
        }
    }
    for request in fetched.requests {
        if !cx.note_record_request(&request.tenure, now) && !cx.take_doubt(&request) {
            sessions::give_up(cx, request);
        }
    }
    reads::receive(cx, fetched.answers, now);
    if let Some(followed) = fetched.lists {
        lists::receive(cx, followed);
    }
    if fetched.outage.is_none() {
        let took = now - cx.schedule.began;
        cx.schedule.reads.record(size, took);
    }
}

fn note_health(cx: &mut Cx<DataDriver>, fetched: &mut Fetched, now: Duration) {
    if fetched.lost.is_some() {
        cx.schedule.needs_audit = false;
    }
    cx.schedule.are_releases_failing = !fetched.failures.is_empty();
    if fetched.outage.is_some() || !fetched.failures.is_empty() || !fetched.refused_loads.is_empty() {
        cx.metrics.database_errors.add(1);
    }
    if let Some(cause) = fetched.outage.clone() {
        cx.schedule.fetch.wait(now, RETRY);
        cx.schedule.renewal.hurry();
        cx.schedule.reads.start_small();
        cx.schedule.needs_audit = true;
        return outage::failed(cx, Vital::Lease, cause);
    }
    if let Some(was_live) = fetched.renewed {
        cx.schedule.needs_audit |= !was_live;
        outage::worked(cx, Vital::Lease, now);
    }
    for (step, cause) in &fetched.failures {
        cx.report("database", format!("{step} failed, and is retried: {cause}"));
    }
}
