//! Joining a party by its code. The player's server knocks at every server, and the one with the party keeps a seat.

use std::collections::BTreeMap;

use playkernel::rooms::SeatState;
use playkernel::{Io, PlayerId, ScopeId};

use crate::message::{Message, ServerId};
use crate::state::State;
use crate::{InviteCode, JoinFailed, JoinFailure, MatchError, Party, TicketEnd};

/// How often each server of a cluster must deny a code. A party that is on its way to a match is nowhere for a moment.
const DENIALS: u8 = 3;
/// How many beats a knock waits for its answers.
const KNOCK_BEATS: u64 = 20;

pub(crate) struct Knocking {
    code: InviteCode,
    beat: u64,
    denials: BTreeMap<ServerId, u8>,
}

impl State {
    pub(crate) fn join_party(&mut self, io: &mut Io<'_>, player: &PlayerId, text: &str) -> Result<(), MatchError> {
        let code = InviteCode::parse(text).ok_or(MatchError::MalformedCode)?;
        self.check_may_enter_party(io, player)?;
        if !self.guesses.allows(player) {
            self.meters.guesses.hit();
            return Err(MatchError::TooManyGuesses);
        }
        self.end_ticket_of(io, player, TicketEnd::PartyChanged);
        self.knocking.insert(player.clone(), Knocking { code, beat: self.beat, denials: BTreeMap::new() });
        if self.party_with(io, code).is_some() {
            self.send(self.id(), Message::Knock { player: player.clone(), code });
        } else {
            self.knock(player, code);
        }
        Ok(())
    }

    pub(crate) fn knock_again(&mut self, io: &mut Io<'_>) {
        let waiting: Vec<_> =
            self.knocking.iter().map(|(player, knock)| (player.clone(), knock.code, knock.beat)).collect();
        for (player, code, beat) in waiting {
            if self.beat - beat > KNOCK_BEATS {
                self.fail_to_join(io, &player, JoinFailure::Unavailable);
            } else {
                self.knock(&player, code);
            }
        }
    }

    fn knock(&mut self, player: &PlayerId, code: InviteCode) {
        let knock = Message::Knock { player: player.clone(), code };
        self.send(self.id(), knock.clone());
        self.broadcast(knock);
    }

    pub(crate) fn answer_knock(&mut self, io: &mut Io<'_>, from: ServerId, player: PlayerId, code: InviteCode) {
        let failure = match self.party_with(io, code) {
            None => Some(JoinFailure::NoSuchParty),
            // Its match is being decided. The next knock finds it here, or on the host.
            Some(room) if self.is_party_granted(io, room) => return,
            Some(room) => self.admit(io, room, &player).err(),
        };
        self.send(from, Message::Answer { player, code, failure });
    }

    /// The party that has this code, unless it has left this server or has yet to reach it.
    fn party_with(&self, io: &mut Io<'_>, code: InviteCode) -> Option<ScopeId> {
        let room = *self.parties.by_code.get(&code)?;
        let sent_away = io.scopes.room::<Party>(room).ok()?.sent_away.clone();
        let mut seats = io.scopes.seats(room).ok()?;
        seats.any(|seat| seat.state != SeatState::Reserved && !sent_away.contains(&seat.player)).then_some(room)
    }

    fn is_party_granted(&self, io: &Io<'_>, room: ScopeId) -> bool {
        io.scopes.seats(room).is_ok_and(|mut seats| seats.any(|seat| self.tickets.is_granted(&seat.player)))
    }

    fn admit(&mut self, io: &mut Io<'_>, room: ScopeId, player: &PlayerId) -> Result<(), JoinFailure> {
        if io.scopes.room_of::<Party>(player) == Some(room) {
            return Ok(());
        }
        if self.servers.own.is_draining && io.sessions.of_player(player).is_none() {
            return Err(JoinFailure::Unavailable);
        }
        if io.scopes.free_seats(room) == Ok(0) {
            return Err(JoinFailure::PartyFull);
        }
        self.drop_from_party(io, player);
        io.reserve::<Party>(room, [player], self.settings.arrival_time).map_err(|_| JoinFailure::NoSuchParty)?;
        self.party_changed(io, room);
        Ok(())
    }

    pub(crate) fn take_answer(
        &mut self,
        io: &mut Io<'_>,
        from: ServerId,
        player: &PlayerId,
        code: InviteCode,
        failure: Option<JoinFailure>,
    ) {
        let Some(knocking) = self.knocking.get_mut(player).filter(|knocking| knocking.code == code) else { return };
        match failure {
            None => {
                self.knocking.remove(player);
                self.send_player(io, player, from);
            }
            Some(JoinFailure::NoSuchParty) => {
                *knocking.denials.entry(from).or_default() += 1;
                let needed = if self.is_linked { DENIALS } else { 1 };
                if self.servers.all().all(|server| knocking.denials.get(&server.id) >= Some(&needed)) {
                    self.guesses.count_wrong(player, io.now());
                    self.fail_to_join(io, player, JoinFailure::NoSuchParty);
                }
            }
            Some(failure) => self.fail_to_join(io, player, failure),
        }
    }

    fn fail_to_join(&mut self, io: &mut Io<'_>, player: &PlayerId, reason: JoinFailure) {
        self.knocking.remove(player);
        if let Some(session) = io.sessions.of_player(player) {
            io.out.post(JoinFailed { session, reason, text: reason.to_string() });
        }
    }
}
