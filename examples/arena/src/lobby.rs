//! Parties, and the queue for ranked matches. Players go on playing while they wait.

use std::collections::BTreeMap;
use std::time::Duration;

use playkernel::prelude::*;
use playkernel::rooms::*;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;
use playkernel_matchmaking::prelude::*;

use crate::facts::{Career, Choice, LobbyNotice, PartyNames, Totals};
use crate::room::{Match, SEATS};

const RANKED: &str = "ranked";

pub fn matchmaking() -> Matchmaking {
    let ranked = Mode::new(RANKED, 2..=SEATS, |io, _| Match::new(io, true))
        .patience(Duration::from_secs(3))
        .rating_range(10..=Career::TOP_RATING, Duration::from_secs(30))
        .open_to_seated();
    Matchmaking::default().mode(ranked)
}

pub struct LobbyService;

impl LobbyService {
    fn choose(&mut self, io: &mut Io, choice: &Intent<Choice>) -> ServiceResult {
        let session = choice.session;
        let outcome = match &choice.body {
            Choice::CreateParty => io.create_party(session).map(|_| ()),
            Choice::JoinParty(code) => io.join_party(session, code),
            Choice::LeaveParty => io.leave_party(session),
            Choice::Queue => {
                let rating = rating_of(io, session)?;
                io.queue(session, RANKED, rating)
            }
            Choice::LeaveQueue => io.leave_queue(session),
        };
        outcome.or_else(MatchError::deny)
    }

    fn explain_end(&mut self, io: &mut Io, ended: &TicketEnded) {
        let text = match ended.reason {
            TicketEnd::PartyChanged => "the search stopped, since the party changed",
            TicketEnd::Closing | TicketEnd::Lost => "the search failed; try again",
            _ => return,
        };
        for session in ended.players.iter().filter_map(|player| io.sessions.of_player(player)) {
            io.out.post_remote(LobbyNotice { session, text: text.to_owned() });
        }
    }
}

/// A party plays at the level of its best member.
fn rating_of(io: &mut Io, session: SessionId) -> ServiceResult<i32> {
    let mut rating = io.sessions.part::<Career>(session)?.rating();
    if let Some(party) = io.scopes.room_of::<Party>(session) {
        for &member in io.scopes.members(party)? {
            rating = rating.max(io.sessions.part::<Career>(member)?.rating());
        }
    }
    Ok(rating)
}

/// Tells a player's party the names of all who are there.
fn introduce(io: &mut Io, session: SessionId) -> ServiceResult {
    let Some(party) = io.scopes.room_of::<Party>(session) else { return Ok(()) };
    let mut names = BTreeMap::new();
    for seat in io.scopes.seats(party)? {
        if let Some(member) = seat.session {
            names.insert(seat.number, io.sessions.part::<Career>(member)?.name_for(&seat.player));
        }
    }
    io.out.post_remote(PartyNames { party, names });
    Ok(())
}

impl Service for LobbyService {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>().service::<Matchmaking>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_query(Self::choose);
        cx.on(Self::explain_end);
        cx.on(|_, io, entered: &Entered<Party>| introduce(io, entered.session));
        cx.on(|_, io, totals: &Totals| introduce(io, totals.session));
        Ok(())
    }
}
