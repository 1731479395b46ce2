//! How the kernel and other services reach the driver.

use std::collections::BTreeSet;

use playkernel::Closing;
use playkernel::ext::Infrastructure;
use playkernel::prelude::*;

use super::metrics::Metrics;
use super::schedule::RETRY;
use super::state::{self, Confirmation, DataDriver};
use super::{arrivals, boot, mail, outage, reply, rounds, saving, sessions, shutdown, staging};
use crate::settings::check_lease;
use crate::turns::TurnGroups;
use crate::{DataError, DataSettings, ProfileLoaded};

impl Service for DataDriver {
    fn needs(needs: &mut Needs) {
        needs.settings::<DataSettings>();
    }

    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        cx.settings = cx.settings::<DataSettings>()?;
        check_lease(cx.settings.lease)?;
        cx.metrics = Metrics::new(cx);
        let turns = TurnGroups::new(cx.turn_counter());
        cx.pending.borrow_mut().turns = turns;
        let backlog_limit = cx.limit("data_backlog", "send fewer letters and confirmations, or mend the database");
        cx.pending.borrow_mut().backlog_limit = backlog_limit;
        if !cx.is_in_memory {
            cx.inlet = Some(cx.inlet("database", reply::CAPACITY, rounds::receive));
        }
        boot::open(cx)
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.sessions().require::<ProfileLoaded>();
        cx.subscribe(|cx, start: &SessionStart| {
            rounds::begin_soon(cx);
            sessions::join(cx, start.session, &start.player)
        });
        cx.on(|data, _, _: &Closing| data.lost_while_closing = Some(BTreeSet::new()));
        cx.guard(outage::may_join);
        cx.on_input(|cx, _| mail::begin_tick(cx));
        cx.on_output(end_tick);
        Ok(())
    }

    fn release(cx: &mut Cx<Self>, session: SessionId) -> ServiceResult {
        // At the shutdown, everyone's last changes go together.
        if cx.lost_while_closing.is_none() {
            rounds::begin_soon(cx);
        }
        sessions::leave(cx, session)
    }

    fn stop(cx: &mut Cx<Self>) -> ServiceResult {
        shutdown::stop(cx)
    }
}

fn end_tick(cx: &mut Cx<DataDriver>, tick: &Tick) {
    staging::stage_due(cx, tick.delta);
    let now = state::now(cx);
    if cx.schedule.deadline_check.take(now, RETRY) {
        outage::watch(cx, now);
        arrivals::end_late_loads(cx, now);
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
