//! What the page asks of the kernel's thread. Each copies a bounded amount, and leaves the encoding to the caller.

use std::cmp::Reverse;
use std::time::Duration;

use playkernel::ext::{Infrastructure, Inspection};
use playkernel::prelude::*;
use playkernel::rooms::SeatState;
use playkernel::{Config, Sample, UtcTime};
use serde::Serialize;

use crate::Inspector;
use crate::watch::{Filter, Handler, Incident, Second};

const MAX_HANDLERS: usize = 6;
const MAX_SESSIONS: usize = 200;
const MAX_ROOMS: usize = 200;
/// How many scopes are looked through for those.
const MAX_SCOPES: usize = 20_000;
/// Of each room.
const MAX_SEATS: usize = 16;
/// A capture that is forgotten must not cost for ever.
const CAPTURE_TIME: Duration = Duration::from_secs(30 * 60);

#[derive(Serialize)]
struct Overview {
    budget_nanos: u64,
    watching_since: Option<UtcTime>,
    seconds: Vec<Second>,
    slowest: Vec<Handler>,
    refusals: Vec<Incident>,
    faults: Vec<Incident>,
}

#[derive(Serialize)]
struct SessionRow {
    session: SessionId,
    player: PlayerId,
    name: Option<String>,
    began: UtcTime,
    is_ready: bool,
    is_away: bool,
    milestones: Vec<&'static str>,
    /// The kind and the number of each.
    rooms: Vec<(&'static str, u64)>,
}

#[derive(Serialize)]
struct Server {
    millis: UtcTime,
    not_ready: Option<String>,
    samples: Vec<SampleRow>,
    rooms: Vec<RoomRow>,
    has_more_rooms: bool,
}

#[derive(Serialize)]
struct SampleRow {
    name: &'static str,
    help: &'static str,
    label: Option<&'static str>,
    value: f64,
}

#[derive(Serialize)]
struct RoomRow {
    kind: &'static str,
    number: u64,
    limit: usize,
    taken: usize,
    seats: Vec<SeatRow>,
}

#[derive(Serialize)]
struct SeatRow {
    player: PlayerId,
    name: Option<String>,
    state: SeatState,
}

pub(crate) fn overview(cx: &mut Cx<Inspector>) -> impl Serialize + Send + use<> {
    let budget = cx.settings::<Config>().map(|config| config.budget()).unwrap_or_default();
    let watch = cx.watch().borrow();
    Overview {
        budget_nanos: budget.as_nanos() as u64,
        watching_since: cx.watching_since,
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

/// How many sessions there are, and those whose player's id or name holds `part`.
pub(crate) fn sessions(cx: &mut Cx<Inspector>, part: &str) -> impl Serialize + Send + use<> {
    let sessions = &*cx.sessions();
    let count = sessions.len();
    let mut rows = Vec::new();
    for session in sessions.ids() {
        let (Ok(player), Ok(began)) = (sessions.player(session), sessions.began(session)) else { continue };
        let name = sessions.name(session);
        if player.as_str().contains(part) || name.is_some_and(|name| name.contains(part)) {
            rows.push(SessionRow {
                session,
                player: player.clone(),
                name: name.map(str::to_owned),
                began,
                is_ready: sessions.is_ready(session),
                is_away: sessions.is_away(session),
                milestones: sessions.milestone_names(session).collect(),
                rooms: Vec::new(),
            });
        }
        if rows.len() == MAX_SESSIONS {
            break;
        }
    }
    for row in &mut rows {
        for scope in cx.scopes().of_session(row.session).cloned().unwrap_or_default() {
            row.rooms.extend(cx.room_info(scope).map(|room| (room.kind, scope.owner().number())));
        }
    }
    (count, rows)
}

/// The rooms, and what the services say of themselves.
pub(crate) fn server(cx: &mut Cx<Inspector>) -> impl Serialize + Send + use<> {
    let mut server = Server {
        millis: cx.utc_now(),
        not_ready: cx.monitor().readiness().err().map(|reason| reason.to_string()),
        samples: Vec::new(),
        rooms: Vec::new(),
        has_more_rooms: false,
    };
    for Sample { name, help, label, value, .. } in cx.monitor().samples() {
        server.samples.push(SampleRow { name, help, label: label.map(|(_, label)| label), value });
    }
    let scopes: Vec<_> = cx.scopes().ids().take(MAX_SCOPES).collect();
    server.has_more_rooms = scopes.len() == MAX_SCOPES;
    for scope in scopes {
        let Some(room) = cx.room_info(scope) else { continue };
        if server.rooms.len() == MAX_ROOMS {
            server.has_more_rooms = true;
            break;
        }
        let seats: Vec<_> = room.seats.iter().take(MAX_SEATS).map(|&seat| seat.clone()).collect();
        let number = scope.owner().number();
        let mut row =
            RoomRow { kind: room.kind, number, limit: room.seat_limit, taken: room.seats.len(), seats: Vec::new() };
        for seat in seats {
            let name = seat.session.and_then(|session| cx.sessions().name(session)).map(str::to_owned);
            row.seats.push(SeatRow { player: seat.player, name, state: seat.state });
        }
        server.rooms.push(row);
    }
    server
}

/// Whether a capture is on, its cascades, and what it is.
pub(crate) fn cascades(cx: &mut Cx<Inspector>, after: u64) -> impl Serialize + Send + use<> {
    let capture = &cx.watch().borrow().capture;
    let cascades = capture.after(after);
    let about = capture.about(&cascades);
    (capture.filter.is_some(), cascades, about)
}

/// Starts a capture, or with no filter stops it.
pub(crate) fn capture(cx: &mut Cx<Inspector>, filter: Option<Filter>) {
    if let Some(timer) = cx.capture_ending.take() {
        cx.cancel(timer);
    }
    match filter {
        Some(filter) => {
            cx.capture_ending = Some(cx.after(CAPTURE_TIME, |cx| capture(cx, None)));
            Inspector::begin_capture(cx, filter);
        }
        None => cx.watch().borrow_mut().capture.filter = None,
    }
}
