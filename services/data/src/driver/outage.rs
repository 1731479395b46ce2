//! What happens while the database does not answer, or goes on refusing one player's saves.

use std::time::Duration;

use playkernel::ext::Infrastructure;
use playkernel::log;
use playkernel::prelude::*;

use super::sessions;
use super::state::{DataDriver, Outage};
use crate::{Restored, Unavailable};

const UNAVAILABLE: &str = "the profile database is unavailable";
/// How many different causes one outage logs.
const MAX_CAUSES: usize = 8;

/// An outage lasts while either of these fails. Other steps fail by themselves.
#[derive(Clone, Copy)]
pub(super) enum Vital {
    Lease,
    Saves,
}

impl Outage {
    fn is_failing(&mut self, vital: Vital) -> &mut bool {
        match vital {
            Vital::Lease => &mut self.is_lease_failing,
            Vital::Saves => &mut self.are_saves_failing,
        }
    }
}

pub(super) fn failed(cx: &mut Cx<DataDriver>, vital: Vital, cause: String) {
    if cx.outage.is_none() {
        cx.metrics.database_up.set(0.0);
        cx.post(Unavailable { cause: cause.clone() });
    }
    let since = cx.schedule.began;
    let outage = cx.outage.get_or_insert(Outage {
        since,
        is_lease_failing: false,
        are_saves_failing: false,
        causes: Vec::new(),
        has_given_up: false,
    });
    *outage.is_failing(vital) = true;
    if outage.causes.len() < MAX_CAUSES && !outage.causes.contains(&cause) {
        log::warn(format_args!("{UNAVAILABLE}: {cause}"));
        outage.causes.push(cause);
    }
}

pub(super) fn worked(cx: &mut Cx<DataDriver>, vital: Vital, now: Duration) {
    let Some(outage) = &mut cx.outage else { return };
    *outage.is_failing(vital) = false;
    if outage.is_lease_failing || outage.are_saves_failing {
        return;
    }
    let after = now - outage.since;
    let renewal_interval = cx.settings.lease / 8;
    cx.outage = None;
    cx.schedule.up_since = now;
    cx.schedule.trust_in_expiry.wait(now, renewal_interval);
    cx.metrics.database_up.set(1.0);
    cx.ready();
    log::info(format_args!("the profile database is back, after {after:.1?}"));
    cx.post(Restored { after });
}

pub(super) fn may_join(cx: &mut Cx<DataDriver>, join: &mut MayJoin) -> ServiceResult {
    let limit = cx.settings.outage_limit;
    let pending = cx.pending.borrow();
    let reason = if cx.outage.as_ref().is_some_and(|outage| outage.has_given_up) {
        UNAVAILABLE
    } else if pending.held_back.get(&join.player).is_some_and(|&since| pending.now - since > limit) {
        sessions::NOT_SAVED
    } else {
        return Ok(());
    };
    cx.metrics.outage_limit.hit();
    deny(reason)
}

/// Ends the sessions that have gone unsaved for longer than the limit. Their changes are kept, and still retried.
pub(super) fn watch(cx: &mut Cx<DataDriver>, now: Duration) {
    let lease = cx.settings.lease;
    let limit = cx.settings.outage_limit;
    // A stalled disk gives no error, so silence counts too.
    if cx.schedule.running.is_some() && now - cx.schedule.began > lease {
        failed(cx, Vital::Lease, "it has not answered for as long as the lease".into());
        cx.schedule.renewal.hurry();
    }
    if let Some(outage) = &mut cx.outage {
        let lasted = now - outage.since;
        let gives_up = lasted > limit && !outage.has_given_up;
        outage.has_given_up |= gives_up;
        if lasted > limit.min(lease) {
            cx.not_ready(UNAVAILABLE);
        }
        if gives_up {
            let everyone = cx.sessions().ids().collect();
            end_all(cx, everyone, &EndReason::Lost(UNAVAILABLE.into()));
        }
    }
    let pending = cx.pending.borrow();
    let overdue = pending.held_back.iter().filter(|&(_, &since)| now - since > limit);
    let overdue = overdue.filter_map(|(player, _)| cx.held.get(player)?.session).collect();
    drop(pending);
    end_all(cx, overdue, &EndReason::Kicked(sessions::NOT_SAVED.into()));
}

fn end_all(cx: &mut Cx<DataDriver>, sessions: Vec<SessionId>, reason: &EndReason) {
    for session in sessions {
        if cx.end_session_with(session, reason.clone()) {
            cx.metrics.outage_limit.hit();
        }
    }
}
