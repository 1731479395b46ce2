//! Who plays in which match. A visitor drops in on an open one at once. The room itself keeps a seat through a reload.

use playkernel::prelude::*;
use playkernel::rooms::*;
use playkernel_data::prelude::*;
use playkernel_state::prelude::*;

use crate::entities::{Fighter, Standing};
use crate::facts::{Career, Seated, Totals};
use crate::room::{Contender, Match, matches};

pub struct MatchService;

impl MatchService {
    fn seat(&mut self, io: &mut Io, start: &SessionStart) -> ServiceResult {
        if io.scopes.room_of::<Match>(&start.player).is_none() {
            let room = find_match(io)?;
            io.seat::<Match>(room, start.session)?;
        }
        Ok(())
    }

    /// This comes once the player's career has loaded.
    fn replace_bot(&mut self, io: &mut Io, joined: &Joined<Match>) -> ServiceResult {
        let name = io.sessions.part::<Career>(joined.session)?.name_for(&joined.player);
        hand_over(io, joined.room, joined.seat, Contender::player(joined.player.clone(), name))
    }

    fn greet(&mut self, io: &mut Io, entered: &Entered<Match>) -> ServiceResult {
        let is_ranked = io.scopes.room::<Match>(entered.room)?.is_ranked;
        io.out.post_remote(Seated { session: entered.session, is_ranked });
        Ok(())
    }

    fn replace_player(&mut self, io: &mut Io, left: &Left<Match>) -> ServiceResult {
        if !left.had_joined || left.reason == LeaveReason::RoomEnded {
            return Ok(());
        }
        hand_over(io, left.room, left.seat, Contender::bot(left.seat))
    }

    fn mark_away(&mut self, io: &mut Io, away: &Away<Match>) -> ServiceResult {
        io.scopes.room::<Match>(away.room)?.contenders[away.seat].standing.is_away = true;
        Ok(())
    }

    fn mark_back(&mut self, io: &mut Io, back: &Back<Match>) -> ServiceResult {
        io.scopes.room::<Match>(back.room)?.contenders[back.seat].standing.is_away = false;
        Ok(())
    }

    fn rename(&mut self, io: &mut Io, totals: &Totals) -> ServiceResult {
        let Some(seat) = io.scopes.seat_of::<Match>(totals.session) else { return Ok(()) };
        let name = totals.career.name_for(&seat.player);
        let number = seat.number;
        let room = seat.room;
        io.scopes.room::<Match>(room)?.contenders[number].standing.name = name;
        Ok(())
    }
}

/// The oldest open match that has a free seat, so that players meet each other, or else a new one.
fn find_match(io: &mut Io) -> ServiceResult<ScopeId> {
    for room in matches(io) {
        if io.scopes.free_seats(room)? > 0 && !io.scopes.room::<Match>(room)?.is_ranked {
            return Ok(room);
        }
    }
    let game = Match::new(io, false);
    Ok(io.create_room(game)?)
}

fn hand_over(io: &mut Io, room: ScopeId, seat: usize, contender: Contender) -> ServiceResult {
    let game = io.scopes.room::<Match>(room)?;
    game.contenders[seat] = contender;
    // The newcomer earns nothing from shots that were already in the air.
    game.shots.retain(|_, flight| flight.shooter() != seat);

    // Clients then see one go and another come.
    let state = io.state(room)?;
    state.remove::<Fighter>(seat);
    state.remove::<Standing>(seat);
    Ok(())
}

impl Service for MatchService {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_reached(Self::seat);
        cx.on(Self::replace_bot);
        cx.on(Self::greet);
        cx.on(Self::replace_player);
        cx.on(Self::mark_away);
        cx.on(Self::mark_back);
        cx.on(Self::rename);
        Ok(())
    }
}
