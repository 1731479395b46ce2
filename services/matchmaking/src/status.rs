//! Tells the game what each player's page should show.

use playkernel::rooms::SeatState;
use playkernel::{Io, PlayerId};

use crate::state::State;
use crate::{Member, Party, PartyStatus, Status, TicketStatus};

impl State {
    /// Posts one status for each player whose party or ticket has changed, if they have a session that is ready.
    pub(crate) fn post_statuses(&mut self, io: &mut Io<'_>) {
        self.changed.sort_unstable();
        self.changed.dedup();
        for player in &self.changed {
            let Some(session) = io.sessions.of_player(player).filter(|&session| io.sessions.is_ready(session)) else {
                continue;
            };
            let ticket = self.tickets.of(player).map(|ticket| TicketStatus {
                mode: self.queues[ticket.queue].mode.name.clone(),
                waited: io.now() - ticket.queued_at,
            });
            let party = party_status(io, player);
            io.out.post(Status { session, party, ticket });
        }
        self.changed.clear();
    }
}

fn party_status(io: &mut Io<'_>, player: &PlayerId) -> Option<PartyStatus> {
    let room = io.scopes.room_of::<Party>(player)?;
    let mut members = Vec::new();
    for seat in io.scopes.seats(room).ok()? {
        members.push(Member { player: seat.player.clone(), is_away: seat.state != SeatState::Present });
    }
    let party = io.scopes.room::<Party>(room).ok()?;
    Some(PartyStatus { code: party.code(), leader: party.leader().clone(), members })
}
