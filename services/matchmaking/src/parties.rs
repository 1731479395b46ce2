//! Parties. Each is a room on one server, which has all its members, and it moves with them to their match.

use std::collections::{BTreeMap, BTreeSet};

use playkernel::rooms::{LeaveReason, Room, SeatState};
use playkernel::{Io, PlayerId, ScopeId, SessionId};

use crate::code::Codes;
use crate::message::Grant;
use crate::state::State;
use crate::{InviteCode, MatchError, TicketEnd};

/// Players who queue together. It is a kind of room, so `scopes.room_of::<Party>` finds a player's, `scopes.seats`
/// lists its members, and a fact with its id as the `#[scope]` reaches only them.
#[derive(Debug, Room)]
#[room("Matchmaking.Party", seats = 64)]
pub struct Party {
    code: InviteCode,
    leader: PlayerId,
    /// Members who have been sent to another server. Their seats wait here in case they cannot reach it.
    pub(crate) sent_away: BTreeSet<PlayerId>,
}

impl Party {
    /// What a friend types to join this party.
    pub fn code(&self) -> InviteCode {
        self.code
    }

    /// The member who may queue the party, and remove others.
    pub fn leader(&self) -> &PlayerId {
        &self.leader
    }
}

pub(crate) struct Parties {
    pub(crate) by_code: BTreeMap<InviteCode, ScopeId>,
    codes: Codes,
}

impl Parties {
    pub(crate) fn new(key: &[u8; 16]) -> Self {
        Self { by_code: BTreeMap::new(), codes: Codes::new(key) }
    }

    fn unused_code(&mut self) -> InviteCode {
        loop {
            let code = self.codes.next();
            if !self.by_code.contains_key(&code) {
                return code;
            }
        }
    }

    /// A party that has gone and come back has a new room, so the code may no longer be this one's.
    fn forget_code(&mut self, code: InviteCode, room: ScopeId) {
        if self.by_code.get(&code) == Some(&room) {
            self.by_code.remove(&code);
        }
    }
}

impl State {
    pub(crate) fn create_party(
        &mut self,
        io: &mut Io<'_>,
        session: SessionId,
        player: &PlayerId,
    ) -> Result<InviteCode, MatchError> {
        self.check_may_enter_party(io, player)?;
        if self.parties.by_code.len() >= self.settings.max_parties {
            self.meters.max_parties.hit();
            return Err(MatchError::Full);
        }
        let code = self.parties.unused_code();
        let room = self.open_party(io, code, player.clone(), 1)?;
        io.seat::<Party>(room, session)?;
        self.end_ticket_of(io, player, TicketEnd::PartyChanged);
        Ok(code)
    }

    pub(crate) fn check_may_enter_party(&self, io: &Io<'_>, player: &PlayerId) -> Result<(), MatchError> {
        if io.scopes.room_of::<Party>(player).is_some() {
            return Err(MatchError::InParty);
        }
        if self.tickets.is_granted(player) || self.knocking.contains_key(player) {
            return Err(MatchError::Busy);
        }
        Ok(())
    }

    /// Takes `member` out of the party of `asker`, who is either that member or the leader.
    pub(crate) fn remove_member(
        &mut self,
        io: &mut Io<'_>,
        asker: &PlayerId,
        member: &PlayerId,
    ) -> Result<(), MatchError> {
        let room = io.scopes.room_of::<Party>(asker).ok_or(MatchError::NotInParty)?;
        if io.scopes.room_of::<Party>(member) != Some(room) {
            return Err(MatchError::NotInParty);
        }
        let party = io.scopes.room::<Party>(room)?;
        if asker != member && party.leader != *asker {
            return Err(MatchError::NotLeader);
        }
        if self.tickets.is_granted(member) {
            return Err(MatchError::Busy);
        }
        let mut reason = LeaveReason::Quit;
        if asker != member {
            reason = LeaveReason::Removed;
            // They know the old code.
            self.parties.forget_code(party.code, room);
            party.code = self.parties.unused_code();
            self.parties.by_code.insert(party.code, room);
        }
        io.unseat(room, member, reason)?;
        self.member_left(io, room, member);
        Ok(())
    }

    /// Makes ready for the players of a ticket who are coming from another server, as a party if they were one.
    pub(crate) fn expect_party(&mut self, io: &mut Io<'_>, grant: &Grant) -> Result<(), MatchError> {
        let players = &grant.group.players;
        for player in players {
            self.drop_from_party(io, player);
        }
        let Some((code, leader)) = &grant.party else { return Ok(()) };
        let leader = if players.contains(leader) { Some(leader) } else { players.first() };
        let Some(leader) = leader else { return Ok(()) };
        let room = self.open_party(io, *code, leader.clone(), players.len())?;
        Ok(io.reserve::<Party>(room, players, self.settings.arrival_time)?)
    }

    /// Frees the seat of a player whose place is now somewhere else.
    pub(crate) fn drop_from_party(&mut self, io: &mut Io<'_>, player: &PlayerId) {
        if let Some(room) = io.scopes.room_of::<Party>(player) {
            io.unseat(room, player, LeaveReason::Moved).expect("the seat was just found");
            self.member_left(io, room, player);
        }
    }

    fn open_party(
        &mut self,
        io: &mut Io<'_>,
        code: InviteCode,
        leader: PlayerId,
        size: usize,
    ) -> Result<ScopeId, MatchError> {
        let room = io.create_room(Party { code, leader, sent_away: BTreeSet::new() })?;
        io.scopes.set_seat_limit(room, self.settings.party_size.max(size))?;
        self.parties.by_code.insert(code, room);
        Ok(room)
    }

    /// Follows up a seat that has been freed. A second call does no harm.
    pub(crate) fn member_left(&mut self, io: &mut Io<'_>, room: ScopeId, player: &PlayerId) {
        self.changed.push(player.clone());
        self.review_ticket_of(io, player);
        self.party_changed(io, room);

        let Ok(seats) = io.scopes.seats(room) else { return };
        let seats: Vec<_> = seats.map(|seat| (seat.player.clone(), seat.state)).collect();
        let Ok(party) = io.scopes.room::<Party>(room) else { return };
        party.sent_away.remove(player);
        if seats.iter().all(|(member, _)| *member != party.leader)
            && let Some((heir, _)) = seats.into_iter().min_by_key(|(_, state)| *state != SeatState::Present)
        {
            party.leader = heir;
        }
    }

    /// Tells each member how things stand, and checks that their ticket is still for this very party.
    pub(crate) fn party_changed(&mut self, io: &mut Io<'_>, room: ScopeId) {
        let Ok(seats) = io.scopes.seats(room) else { return };
        let members: Vec<_> = seats.map(|seat| seat.player.clone()).collect();
        for member in members {
            self.review_ticket_of(io, &member);
            self.changed.push(member);
        }
    }

    pub(crate) fn party_closed(&mut self, io: &mut Io<'_>, room: ScopeId) {
        if let Ok(party) = io.scopes.room::<Party>(room) {
            self.parties.forget_code(party.code, room);
        }
    }
}
