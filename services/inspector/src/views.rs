//! What the page asks of the kernel's thread. Each copies a bounded amount, and leaves the encoding to the caller.

use std::cmp::Reverse;
use std::time::Duration;

use playkernel::Config;
use playkernel::prelude::*;
use serde::Serialize;

use crate::Inspector;
use crate::watch::{Filter, Handler, Incident, Second};

const MAX_HANDLERS: usize = 6;
const MAX_SESSIONS: usize = 200;
/// A capture that is forgotten must not cost for ever.
const CAPTURE_TIME: Duration = Duration::from_secs(30 * 60);

#[derive(Serialize)]
struct Overview {
    budget_nanos: u64,
    seconds: Vec<Second>,
    slowest: Vec<Handler>,
    refusals: Vec<Incident>,
    faults: Vec<Incident>,
}

#[derive(Serialize)]
struct SessionRow {
    session: SessionId,
    player: PlayerId,
    is_ready: bool,
    milestones: Vec<&'static str>,
}

pub(crate) fn overview(cx: &mut Cx<Inspector>) -> impl Serialize + Send + use<> {
    let budget = cx.settings::<Config>().map(|config| config.budget()).unwrap_or_default();
    let watch = cx.watch().borrow();
    Overview {
        budget_nanos: budget.as_nanos() as u64,
        seconds: watch.timeline.seconds.iter().cloned().collect(),
        slowest: slowest(&watch.stats.handlers),
        refusals: newest_first(watch.stats.refusals.values().chain(watch.stats.denials.values())),
        faults: newest_first(watch.stats.faults.values()),
    }
}

fn slowest(handlers: &[Handler]) -> Vec<Handler> {
    let is_shown = |handler: &&Handler| handler.calls > 0 && handler.site.service != Inspector::name();
    let mut shown: Vec<_> = handlers.iter().filter(is_shown).collect();
    shown.sort_by_key(|handler| Reverse(handler.longest_nanos));
    shown.into_iter().take(MAX_HANDLERS).cloned().collect()
}

fn newest_first<'a>(incidents: impl Iterator<Item = &'a Incident>) -> Vec<Incident> {
    let mut incidents: Vec<_> = incidents.cloned().collect();
    incidents.sort_by_key(|incident| Reverse(incident.millis));
    incidents
}

/// How many sessions there are, and those whose player's id holds `part`.
pub(crate) fn sessions(cx: &mut Cx<Inspector>, part: &str) -> impl Serialize + Send + use<> {
    let sessions = &*cx.sessions();
    let mut rows = Vec::new();
    for session in sessions.ids() {
        let Ok(player) = sessions.player(session) else { continue };
        if player.as_str().contains(part) {
            rows.push(SessionRow {
                session,
                player: player.clone(),
                is_ready: sessions.is_ready(session),
                milestones: sessions.milestone_names(session).collect(),
            });
        }
        if rows.len() == MAX_SESSIONS {
            break;
        }
    }
    (sessions.len(), rows)
}

/// Whether a capture is on, and its cascades.
pub(crate) fn cascades(cx: &mut Cx<Inspector>, after: u64) -> impl Serialize + Send + use<> {
    let capture = &cx.watch().borrow().capture;
    (capture.filter.is_some(), capture.after(after))
}

/// Starts a capture, or with no filter stops it.
pub(crate) fn capture(cx: &mut Cx<Inspector>, filter: Option<Filter>) {
    if let Some(timer) = cx.capture_ending.take() {
        cx.cancel(timer);
    }
    if filter.is_some() {
        cx.capture_ending = Some(cx.after(CAPTURE_TIME, |cx| capture(cx, None)));
    }
    cx.watch().borrow_mut().capture.set(filter);
}
