//! The service: how a game sets it up, and what it listens to.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use playkernel::ext::{Infrastructure, Journal};
use playkernel::prelude::*;
use playkernel::rooms::{Away, Back, Closed, Joined, Left, Room};
use playkernel::{Config, Draining};

use crate::guesses::Guesses;
use crate::hosting::Hosting;
use crate::message::{Server, ServerId};
use crate::parties::Parties;
use crate::pool::Pool;
use crate::servers::Servers;
use crate::state::{Mail, Meters, Queue, Shared, State, with_state};
use crate::tickets::Tickets;
use crate::{MatchmakingSettings, Mode, Party};

/// How much of a tick's budget buys one unit of effort. Work is counted and not timed, so a test plays as a server does.
const BUDGET_PER_EFFORT: Duration = Duration::from_micros(2);
const LEAST_EFFORT: usize = 64;

/// Keeps this server's parties and queues. The `matchmaking` section of the settings has its limits.
///
/// Its verbs are those of [`Matchmake`](crate::Matchmake). With no mode, it has only parties.
#[derive(Default)]
pub struct Matchmaking {
    modes: Vec<Mode>,
}

impl Matchmaking {
    /// Adds a queue.
    #[must_use]
    pub fn mode(mut self, mode: Mode) -> Self {
        self.modes.push(mode);
        self
    }
}

impl Service for Matchmaking {
    fn needs(needs: &mut Needs) {
        needs.settings::<MatchmakingSettings>();
    }

    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        let mut state = new_state(cx)?;
        state.elect();
        cx.scopes().server_data().insert(Shared(Rc::new(RefCell::new(state))));
        Ok(())
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        // Before the game's listeners, which may queue the player or seat them.
        cx.at(i32::MAX).on_reached(|_, io, start: &SessionStart| {
            Ok(with_state(io, |state, io| state.session_started(io, start.session, &start.player))?)
        });
        listen(cx, State::session_ended);
        listen(cx, |state, io, away: &SessionAway| state.review_ticket_of(io, &away.player));
        listen(cx, |state, io, back: &SessionBack| state.review_ticket_of(io, &back.player));
        listen(cx, |state, _, _: &Draining| state.begin_draining());
        listen(cx, |state, io, joined: &Joined<Party>| state.party_changed(io, joined.room));
        listen(cx, |state, io, away: &Away<Party>| state.party_changed(io, away.room));
        listen(cx, |state, io, back: &Back<Party>| state.party_changed(io, back.room));
        listen(cx, |state, io, left: &Left<Party>| state.member_left(io, left.room, &left.player));
        listen(cx, |state, io, closed: &Closed<Party>| state.party_closed(io, closed.room));

        let journal = cx.journal();
        cx.each_tick(move |cx, _| tick(cx, &journal));
        Ok(())
    }
}

#[track_caller]
fn listen<T: Topic>(cx: &mut Cx<Matchmaking>, listener: fn(&mut State, &mut Io<'_>, &T)) {
    cx.at(Priority::CORE).on(move |_, io, fact: &T| Ok(with_state(io, |state, io| listener(state, io, fact))?));
}

fn tick(cx: &mut Cx<Matchmaking>, journal: &Journal) -> ServiceResult {
    let ready = journal.take().map(|moves| moves.ready).unwrap_or_default();
    let faults = with_state(&mut cx.io(), |state, io| {
        state.servers.own.free_sessions = state.max_sessions.saturating_sub(io.sessions.len());
        for session in ready {
            state.session_ready(io, session);
        }
        state.tick(io);
        std::mem::take(&mut state.faults)
    })?;
    for fault in faults {
        cx.report("Matchmaking", fault);
    }
    Ok(())
}

fn new_state(cx: &mut Cx<Matchmaking>) -> ServiceResult<State> {
    let settings = Rc::new(recorded_settings(cx)?);
    let config = cx.settings::<Config>()?;
    ensure!(
        (1..=Party::SEATS).contains(&settings.party_size),
        "`party_size` in the `matchmaking` section must be from 1 to {}",
        Party::SEATS
    );
    ensure!(!settings.arrival_time.is_zero(), "`arrival_time` in the `matchmaking` section must be more than 0");

    let mut names = Vec::new();
    let mut queues = Vec::new();
    for mode in std::mem::take(&mut cx.modes) {
        mode.check()?;
        ensure!(!names.contains(&mode.name), "two modes are called {:?}; rename one", mode.name);
        names.push(mode.name.clone());
        queues.push(Queue { mode, matchmaker: None, pool: Pool::default() });
    }
    let own = Server {
        id: ServerId(0),
        name: "".into(),
        address: settings.address.as_str().into(),
        database: None,
        started_at: 0,
        modes: names,
        is_draining: false,
        free_sessions: config.max_sessions,
    };
    let key = cx.recorded("invite key", random_key)??;
    let effort = config.budget().as_nanos() / BUDGET_PER_EFFORT.as_nanos();
    Ok(State {
        settings,
        queues,
        servers: Servers::new(own),
        tickets: Tickets::default(),
        parties: Parties::new(&key),
        hosting: Hosting::default(),
        knocking: BTreeMap::new(),
        guesses: Guesses::default(),
        logins: 0,
        mail: Mail::default(),
        meters: meters(cx),
        changed: Vec::new(),
        faults: Vec::new(),
        is_linked: false,
        max_sessions: config.max_sessions,
        effort: (effort as usize).max(LEAST_EFFORT),
        beat: 0,
        next_beat_at: Duration::ZERO,
    })
}

/// A replay has the live server's settings, with no file.
fn recorded_settings(cx: &mut Cx<Matchmaking>) -> ServiceResult<MatchmakingSettings> {
    let own = cx.settings::<MatchmakingSettings>()?;
    Ok(MatchmakingSettings {
        address: cx.recorded("address", || own.address.clone())?,
        arrival_time: cx.recorded("arrival_time", || own.arrival_time)?,
        party_size: cx.recorded("party_size", || own.party_size)?,
        max_parties: cx.recorded("max_parties", || own.max_parties)?,
        max_tickets: cx.recorded("max_tickets", || own.max_tickets)?,
    })
}

fn random_key() -> Result<[u8; 16], String> {
    let mut key = [0; 16];
    getrandom::fill(&mut key).map_err(|error| format!("the system gave no random bytes for invite codes: {error}"))?;
    Ok(key)
}

fn meters(cx: &mut Cx<Matchmaking>) -> Meters {
    Meters {
        tickets: cx.gauge("matchmaking_tickets", "Tickets of this server's players"),
        offers: cx.gauge("matchmaking_offers", "Tickets from any server that this one is finding matches for"),
        searches: cx.counter("matchmaking_searches_total", "Times that a match was looked for around one ticket"),
        matches: cx.counter("matchmaking_matches_total", "Matches whose room was made on this server"),
        max_tickets: cx.limit("max_tickets", "raise `max_tickets` in the `matchmaking` section"),
        max_parties: cx.limit("max_parties", "raise `max_parties` in the `matchmaking` section"),
        guesses: cx.limit("invite_guesses", "if this goes on, someone may be guessing invite codes"),
    }
}
