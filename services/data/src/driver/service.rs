//! How the kernel and other services reach the driver.

use std::collections::BTreeSet;

use playkernel::ext::Infrastructure;
use playkernel::prelude::*;
use playkernel::{Closing, ServiceRegistered};

use super::metrics::Metrics;
use super::schedule::RETRY;
use super::shared::{Confirmation, Planned};
use super::state::{self, DataDriver};
use super::{
    accounts, arrivals, boot, mail, outage, reads, recording, reply, rounds, saving, sessions, shutdown, staging,
    transactions,
};
use crate::round::{RowQuery, Rows};
use crate::settings::check_lease;
use crate::turns::TurnGroups;
use crate::{DataError, DataSettings, Part, ProfileLoaded};

impl Service for DataDriver {
    fn needs(needs: &mut Needs) {
        needs.settings::<DataSettings>();
    }

    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        let mut settings = DataSettings::clone(&*cx.settings()?);
        settings.lease = cx.recorded("lease", || settings.lease)?;
        settings.outage_limit = cx.recorded("outage_limit", || settings.outage_limit)?;
        settings.key_lifetime = cx.recorded("key_lifetime", || settings.key_lifetime)?;
        cx.settings = settings.into();
        // What a store in memory holds is no input, and a replay has no other store to give.
        let is_in_memory = cx.is_in_memory;
        ensure!(cx.recorded("in memory", || is_in_memory)? == is_in_memory, "the recorded driver had another store");
        let server = cx.server;
        cx.server = cx.recorded("server", || server)?;
        check_lease(cx.settings.lease)?;
        cx.metrics = Metrics::new(cx);
        let turns = TurnGroups::new(cx.turn_counter());
        cx.pending.borrow_mut().turns = turns;
        let utc_now = Box::new(cx.date_reader());
        cx.pending.borrow_mut().utc_now = utc_now;
        let backlog_limit = cx.limit("data_backlog", "send fewer letters and confirmations, or mend the database");
        cx.pending.borrow_mut().backlog_limit = backlog_limit;
        if !cx.is_in_memory {
            cx.inlet = Some(cx.inlet("database", reply::CAPACITY, rounds::receive));
        }
        accounts::follow(cx);
        boot::open(cx)
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.sessions().require::<ProfileLoaded>();
        cx.subscribe(|cx, start: &SessionStart| {
            rounds::begin_soon(cx);
            sessions::join(cx, start.session, &start.player)
        });
        cx.subscribe(close);
        cx.once().subscribe(|cx, _: &ServiceRegistered| recording::declare(cx));
        // First, so that the game's own guards see the player and not the account.
        cx.at(i32::MAX).guard(accounts::admit);
        cx.guard(outage::may_join);
        cx.on_input(begin_tick);
        cx.on_output(end_tick);
        boot::read_lists(cx)
    }

    fn release(cx: &mut Cx<Self>, session: SessionId) -> ServiceResult {
        // At the shutdown, everyone's last changes go together.
        if !cx.is_closing() {
            rounds::begin_soon(cx);
        }
        sessions::leave(cx, session)
    }

    fn stop(cx: &mut Cx<Self>) -> ServiceResult {
        shutdown::stop(cx)
    }
}

fn close(cx: &mut Cx<DataDriver>, _: &Closing) {
    cx.lost_while_closing = Some(BTreeSet::new());
    transactions::fail_waiting(cx);
    reads::fail_waiting(cx);
    if cx.can_run_a_transaction() {
        rounds::begin_soon(cx);
    }
}

fn begin_tick(cx: &mut Cx<DataDriver>, tick: &Tick) {
    mail::begin_tick(cx);
    cx.records.tick_length = tick.delta.min(RETRY);
    cx.records.spent = 0;
    // It is still set only if the kernel refused the turn, at its limit.
    cx.schedule.is_turn_queued = false;
    if cx.can_run_a_transaction() {
        rounds::begin_soon(cx);
    }
}

fn end_tick(cx: &mut Cx<DataDriver>, tick: &Tick) {
    staging::stage_due(cx, tick.delta);
    let now = state::now(cx);
    if cx.schedule.deadline_check.take(now, RETRY) {
        outage::watch(cx, now);
        arrivals::end_late_loads(cx, now);
        let patience = cx.patience();
        transactions::fail_late(cx, now, patience);
        reads::fail_late(cx, now, patience);
        cx.settle_records(now);
        update_gauges(cx);
    }
    rounds::begin(cx);
}

fn update_gauges(data: &DataDriver) {
    let pending = data.pending.borrow();
    let sealed = data.sealed.as_ref().map_or(0, |sealed| sealed.batch.rows.len());
    data.metrics.unstored.set((pending.changed.len() + pending.batch.rows.len() + sealed) as f64);
    data.metrics.held_back.set(pending.held_back.len() as f64);
    data.metrics.loading.set(data.loads.len() as f64);
    data.metrics.transactions_waiting.set(data.records.queued.len() as f64);
}

/// Gives a signal that is emitted once a tick for each session whose `P` has been loaded or changed.
pub(crate) fn watch<P: Part>(cx: &mut Cx<DataDriver>) -> Result<Signal<SessionId>, DataError> {
    cx.refuse_once_players_are_in(P::NAME, "call `on_change` in `start`")?;
    if cx.pending.borrow().watches.is_empty() {
        // Last, so that the game's own tick handlers have made their changes.
        cx.at(i32::MIN).each_tick(|cx, _| tell_watchers(cx));
    }
    Ok(cx.pending.borrow_mut().watches.signal_of::<P>())
}

fn tell_watchers(cx: &mut Cx<DataDriver>) {
    let due = cx.pending.borrow_mut().watches.take();
    for (signal, sessions) in due {
        for session in sessions {
            cx.emit(&signal, &session);
        }
    }
}

pub(crate) fn confirm(
    cx: &mut Cx<DataDriver>,
    session: Option<SessionId>,
    done: Confirmation,
) -> Result<(), DataError> {
    saving::add_waiter(cx, session, done)?;
    rounds::begin_soon(cx);
    Ok(())
}

/// Queues a transaction, which runs once this server has its records.
pub(crate) fn transact(cx: &mut Cx<DataDriver>, planned: Planned) -> Result<(), DataError> {
    cx.check_transaction_backlog()?;
    transactions::add(cx, planned);
    rounds::begin_soon(cx);
    Ok(())
}

pub(crate) fn read(
    cx: &mut Cx<DataDriver>,
    query: RowQuery,
    done: Signal<Result<Rows, DataError>>,
) -> Result<(), DataError> {
    reads::add(cx, query, done)?;
    rounds::begin_soon(cx);
    Ok(())
}
