//! What the page asks of the kernel's thread. Each copies a bounded amount, and leaves the encoding to the caller.

use std::cmp::Reverse;
use std::time::Duration;

use playkernel::Config;
use playkernel::prelude::*;
use serde::Serialize;

use crate::Inspector;
use crate::watch::Filter;

const MAX_HANDLERS: usize = 6;
const MAX_SESSIONS: usize = 200;
/// A capture that is forgotten must not cost for ever.
const CAPTURE_TIME: Duration = Duration::from_secs(30 * 60);

pub(crate) fn overview(cx: &mut Cx<Inspector>) -> impl Serialize + Send + use<> {
    #[derive(Serialize)]
    struct Overview<S, H, T> {
        budget_nanos: u64,
        seconds: S,
        slowest: H,
        refusals: T,
        faults: T,
    }
    let (budget, watch) =
        (cx.settings::<Config>().map(|config| config.budget()).unwrap_or_default(), cx.watch().borrow());
    let tally = &watch.tally;
    let mut slowest: Vec<_> =
        tally.handlers.iter().filter(|it| it.calls > 0 && it.site.service != Inspector::name()).collect();
    slowest.sort_by_key(|handler| Reverse(handler.longest_nanos));
    let slowest: Vec<_> = slowest.into_iter().take(MAX_HANDLERS).cloned().collect();
    let mut troubles: [Vec<_>; 2] =
        [tally.refusals.values().cloned().collect(), tally.faults.values().cloned().collect()];
    troubles.iter_mut().for_each(|list| list.sort_by_key(|trouble| Reverse(trouble.millis)));
    let [refusals, faults] = troubles;
    Overview {
        budget_nanos: budget.as_nanos() as u64,
        seconds: watch.timeline.seconds.clone(),
        slowest,
        refusals,
        faults,
    }
}

/// Those whose player's id holds `part`.
pub(crate) fn sessions(cx: &mut Cx<Inspector>, part: &str) -> impl Serialize + Send + use<> {
    #[derive(Serialize)]
    struct Row {
        session: SessionId,
        player: PlayerId,
        is_ready: bool,
        milestones: Vec<&'static str>,
    }
    let sessions = &*cx.sessions();
    let row = |session| {
        let player = sessions.player(session).ok().filter(|player| player.as_str().contains(part))?.clone();
        Some(Row {
            session,
            player,
            is_ready: sessions.is_ready(session),
            milestones: sessions.milestone_names(session).collect(),
        })
    };
    (sessions.len(), sessions.ids().filter_map(row).take(MAX_SESSIONS).collect::<Vec<_>>())
}

/// Whether a capture is on, and its cascades.
pub(crate) fn cascades(cx: &mut Cx<Inspector>, after: u64) -> impl Serialize + Send + use<> {
    let capture = &cx.watch().borrow().capture;
    (capture.filter.is_some(), capture.after(after))
}

pub(crate) fn capture(cx: &mut Cx<Inspector>, filter: Option<Filter>) {
    let ending = filter.is_some().then(|| cx.after(CAPTURE_TIME, |cx| capture(cx, None)));
    std::mem::replace(&mut cx.capture_ending, ending).map(|timer| cx.cancel(timer));
    cx.watch().borrow_mut().capture.set(filter);
}
