//! The rules. Each duel is a room: whoever takes a trick leads the next, and three tricks win.
//!
//! The room holds a seat through a reload or a lost connection, so nothing here keeps a session.

use std::time::Duration;

use playkernel::prelude::*;
use playkernel::rooms::{LeaveReason, Left, SeatState, Seated};
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;
use playkernel_state::prelude::*;

use crate::facts::{Card, Deck, Duel, DuelWon, Hand, LeaveDuel, MayTrade, Outcome, Paired, Play, WinReason};

const TRICKS_TO_WIN: u8 = 3;

#[derive(serde::Deserialize, Section)]
#[section("duel")]
#[serde(default)]
struct DuelSettings {
    #[env] // PLAYKERNEL_DUEL_TURN_SECONDS
    turn_seconds: u16,
}

impl Default for DuelSettings {
    fn default() -> Self {
        Self { turn_seconds: 20 }
    }
}

#[derive(Debug, serde::Serialize, Topic)]
#[topic("Duel.TimeUp")]
struct TimeUp(#[scope] ScopeId);

#[derive(Default)]
pub struct DuelService {
    turn_time: Duration,
}

impl DuelService {
    fn begin(&mut self, io: &mut Io, paired: &Paired) -> ServiceResult {
        let room = io.create_room(Duel::default())?;
        for (session, name) in paired.sessions.into_iter().zip(paired.names.clone()) {
            let player = io.sessions.player(session)?.clone();
            let mut cards = io.sessions.part::<Deck>(session)?.cards.clone();
            cards.sort();
            io.scopes.room::<Duel>(room)?.hands.push(Hand { player, name, size: cards.len(), cards, is_away: false });
            io.seat::<Duel>(room, session)?;
        }
        self.start_turn(io, room)
    }

    fn play(&mut self, io: &mut Io, play: &Intent<Play>) -> ServiceResult {
        let Seated { room, seat, state: Duel { board, .. } } = io.scopes.seated(play.session)?;
        if board.turn != play.body.turn || board.outcome.is_some() {
            return deny("that turn is over");
        }
        if board.seat_to_play != seat {
            return deny("it is not your turn");
        }
        self.play_card(io, room, play.body.card)
    }

    fn play_lowest_card(&mut self, io: &mut Io, &TimeUp(room): &TimeUp) -> ServiceResult {
        let duel = io.scopes.room::<Duel>(room)?;
        let lowest = duel.hands[duel.board.seat_to_play].cards[0];
        self.play_card(io, room, lowest)
    }

    fn leave(&mut self, io: &mut Io, leave: &Intent<LeaveDuel>) -> ServiceResult {
        let room = io.scopes.seated::<Duel>(leave.session)?.room;
        io.unseat(room, leave.session, LeaveReason::Quit)?;
        Ok(())
    }

    fn forfeit(&mut self, io: &mut Io, left: &Left<Duel>) -> ServiceResult {
        let reason = match left.reason {
            LeaveReason::Shutdown => return Ok(()),
            LeaveReason::HoldExpired => WinReason::OpponentStayedAway,
            _ => WinReason::OpponentQuit,
        };
        finish(io, left.room, Outcome { winner: 1 - left.seat, reason })
    }

    /// Without this guard, a player could trade a card away and still play it.
    fn hold_cards(&mut self, io: &mut Io, MayTrade(player): &mut MayTrade) -> ServiceResult {
        let Some(room) = io.scopes.room_of::<Duel>(&*player) else { return Ok(()) };
        if io.scopes.room::<Duel>(room)?.board.outcome.is_none() {
            return deny("a card that is in a duel can't be traded");
        }
        Ok(())
    }

    /// Plays a card for the player whose turn it is.
    fn play_card(&self, io: &mut Io, room: ScopeId, card: Card) -> ServiceResult {
        let Duel { board, hands, .. } = io.scopes.room::<Duel>(room)?;
        let seat = board.seat_to_play;
        let hand = &mut hands[seat];
        let Some(place) = hand.cards.iter().position(|&held| held == card) else { return deny("you lack that card") };
        hand.cards.remove(place);
        hand.size -= 1;
        board.turn += 1;
        if let Some(led) = board.led.take() {
            let taker = if card > led { seat } else { 1 - seat };
            board.last_trick = Some(if seat == 0 { [card, led] } else { [led, card] });
            board.tricks[taker] += 1;
            board.seat_to_play = taker;
            if board.tricks[taker] == TRICKS_TO_WIN {
                return finish(io, room, Outcome { winner: taker, reason: WinReason::Tricks });
            }
        } else {
            board.led = Some(card);
            board.seat_to_play = 1 - seat;
        }
        self.start_turn(io, room)
    }

    fn start_turn(&self, io: &mut Io, room: ScopeId) -> ServiceResult {
        let ends_at = io.now() + self.turn_time;
        let duel = io.scopes.room::<Duel>(room)?;
        duel.board.turn_ends_at = ends_at.as_millis().try_into()?;
        let last_timer = std::mem::replace(&mut duel.turn_timer, io.out.post_after(self.turn_time, TimeUp(room)));
        io.cancel(last_timer);
        Ok(())
    }

    /// Sets each duel's state in each tick. A room's players are sent what has changed, and a reloaded page all of it.
    fn show(&mut self, io: &mut Io, _: &Tick) -> ServiceResult {
        for room in Vec::from_iter(io.scopes.rooms::<Duel>()) {
            let mut is_away = [false; 2];
            for seat in io.scopes.seats(room)? {
                is_away[seat.number] = seat.state == SeatState::Away;
            }
            let state = io.state(room)?;
            let duel = io.scopes.room::<Duel>(room)?;
            state.set(0, &duel.board);
            for (seat, hand) in duel.hands.iter_mut().enumerate() {
                hand.is_away = is_away[seat];
                state.set(seat, &*hand);
            }
        }
        Ok(())
    }
}

/// Decides a duel, unless it is decided already.
fn finish(io: &mut Io, room: ScopeId, outcome: Outcome) -> ServiceResult {
    let duel = io.scopes.room::<Duel>(room)?;
    if duel.board.outcome.is_some() {
        return Ok(());
    }
    duel.board.outcome = Some(outcome);
    let timer = duel.turn_timer;
    io.cancel(timer);
    if let Some(winner) = io.scopes.seats(room)?.find(|seat| seat.number == outcome.winner) {
        io.out.post(DuelWon(winner.player.clone()));
    }
    Ok(())
}

impl Service for DuelService {
    fn needs(needs: &mut Needs) {
        needs.settings::<DuelSettings>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.turn_time = Duration::from_secs(cx.settings::<DuelSettings>()?.turn_seconds.into());
        cx.on(Self::begin);
        cx.on_intent(Self::play);
        cx.on(Self::play_lowest_card);
        cx.on_intent(Self::leave);
        cx.on(Self::forfeit);
        cx.on_ask(Self::hold_cards);
        cx.on_tick(Self::show);
        Ok(())
    }
}
