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
                mode: self.queues[ticket.queue].mode.name.to_string(),
                seconds_waited: (io.now() - ticket.queued_at).as_secs_f64(),
            });
            let party = party_status(io, player);
            io.out.post(Status { session, party, ticket });
        }
        self.changed.clear();
    }
}

fn party_status(io: &mut Io<'_>, player: &PlayerId) -> Option<PartyStatus> {
    let room = io.scopes.room_of::<Party>(player)?;
    let party = io.scopes.room::<Party>(room).ok()?;
    let code = party.code();
    let leader = party.leader().clone();
    let mut members = Vec::new();
    for seat in io.scopes.seats(room).ok()? {
        members.push(Member {
            seat: seat.number,
            is_you: seat.player == *player,
            is_leader: seat.player == leader,
            is_away: seat.state != SeatState::Present,
        });
    }
    Some(PartyStatus { code, members })
}
