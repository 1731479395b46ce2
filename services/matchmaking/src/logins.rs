//! Keeps each player on the server that has their ticket, their party and their match.
//!
//! Every login is announced. If its server *expected* the player, by having one of those for them, the others let go of
//! theirs. If not, a server that has one *recalls* the player.

use std::time::Duration;

use playkernel::rooms::LeaveReason;
use playkernel::{EndReason, Io, PlayerId, SessionEnd, SessionId};

use crate::message::{Message, ServerId};
use crate::state::State;
use crate::{Party, TicketEnd};

/// In a cluster, an unexpected player is not matched for this long, which gives another server time to recall them.
const SETTLING_TIME: Duration = Duration::from_millis(500);

/// Kept in the data of a session that was not expected.
struct Unexpected {
    number: u64,
    since: Duration,
}

impl State {
    pub(crate) fn session_started(&mut self, io: &mut Io<'_>, session: SessionId, player: &PlayerId) {
        // The host of a match that is being decided must not take this for a change of mind.
        if !self.is_linked || self.tickets.is_granted(player) {
            return;
        }
        self.logins += 1;
        let number = self.logins;
        let is_expected = self.expects(io, player);
        let since = io.now();
        if !is_expected && let Ok(data) = io.sessions.data_mut(session) {
            data.insert(Unexpected { number, since });
        }
        if let Some(party) = party_of(io, player) {
            party.sent_away.remove(player);
        }
        self.broadcast(Message::Login { player: player.clone(), number, is_expected });
    }

    pub(crate) fn session_ready(&mut self, io: &mut Io<'_>, session: SessionId) {
        let Ok(player) = io.sessions.player(session).cloned() else { return };
        if self.tickets.of(&player).is_some() {
            self.review_ticket_of(io, &player);
            self.changed.push(player);
        }
    }

    pub(crate) fn session_ended(&mut self, io: &mut Io<'_>, end: &SessionEnd) {
        if matches!(end.reason, EndReason::Replaced | EndReason::Lost(_)) {
            self.review_ticket_of(io, &end.player);
        } else if io.sessions.of_player(&end.player).is_none() {
            // A right code is answered at once, so a guesser need not wait to be told of a wrong one.
            if self.knocking.remove(&end.player).is_some() {
                self.guesses.count_wrong(&end.player, io.now());
            }
            self.end_ticket_of(io, &end.player, TicketEnd::Gone);
        }
    }

    /// Whether the player could begin a match now.
    pub(crate) fn is_at_hand(&self, io: &Io<'_>, player: &PlayerId) -> bool {
        let Some(session) = io.sessions.of_player(player) else { return false };
        let is_settling = self.servers.has_peers()
            && unexpected(io, session).is_some_and(|login| io.now() < login.since + SETTLING_TIME);
        io.sessions.is_ready(session) && !io.sessions.is_away(session) && !is_settling
    }

    fn expects(&self, io: &mut Io<'_>, player: &PlayerId) -> bool {
        let is_in_party = party_of(io, player).is_some_and(|party| !party.sent_away.contains(player));
        is_in_party || self.tickets.of(player).is_some() || !self.matches_of(io, player).is_empty()
    }

    /// Frees all that waits here for a player who has arrived where they were expected.
    pub(crate) fn let_go(&mut self, io: &mut Io<'_>, player: &PlayerId) {
        self.end_ticket_of(io, player, TicketEnd::Gone);
        // The news may be old, and a player who is here keeps their seats.
        if io.sessions.of_player(player).is_some() {
            return;
        }
        self.drop_from_party(io, player);
        for room in self.matches_of(io, player) {
            // Two modes of one kind both find the same room.
            _ = io.unseat(room, player, LeaveReason::Moved);
        }
    }

    pub(crate) fn recall(&mut self, io: &mut Io<'_>, from: ServerId, player: PlayerId, number: u64) {
        if !self.expects(io, &player) {
            return;
        }
        let has_seat = party_of(io, &player).is_some() || !self.matches_of(io, &player).is_empty();
        if self.servers.own.is_draining && !has_seat {
            // The drain would not let them in.
            self.end_ticket_of(io, &player, TicketEnd::Gone);
        } else {
            self.send(from, Message::Recall { player, number });
        }
    }

    pub(crate) fn obey_recall(&mut self, io: &mut Io<'_>, from: ServerId, player: &PlayerId, number: u64) {
        let Some(session) = io.sessions.of_player(player) else { return };
        if unexpected(io, session).is_none_or(|login| login.number != number) {
            return;
        }
        if self.tickets.is_granted(player) || !self.matches_of(io, player).is_empty() {
            // It comes too late, so it is the other server that must let go.
            self.send(from, Message::Login { player: player.clone(), number, is_expected: true });
        } else {
            self.end_ticket_of(io, player, TicketEnd::Gone);
            self.send_player(io, player, from);
        }
    }

    /// Sends a player to the server that has a seat for them. One with no session is recalled when they log in.
    pub(crate) fn send_player(&mut self, io: &mut Io<'_>, player: &PlayerId, to: ServerId) {
        let Some(server) = self.servers.get(to).filter(|server| server.id != self.id()) else { return };
        if let Some(session) = io.sessions.of_player(player) {
            io.end_session_with(session, EndReason::Moved(server.address.to_string()));
        }
        let Some(room) = io.scopes.room_of::<Party>(player) else { return };
        // Claiming the seat again keeps the end of the session from freeing it.
        if io.reserve::<Party>(room, [player], self.settings.arrival_time).is_ok()
            && let Some(party) = party_of(io, player)
        {
            party.sent_away.insert(player.clone());
        }
    }
}

fn party_of<'a>(io: &'a mut Io<'_>, player: &PlayerId) -> Option<&'a mut Party> {
    let room = io.scopes.room_of::<Party>(player)?;
    io.scopes.room(room).ok()
}

fn unexpected<'a>(io: &'a Io<'_>, session: SessionId) -> Option<&'a Unexpected> {
    io.sessions.data(session).ok()?.find()
}
