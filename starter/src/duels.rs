//! The rules. Each duel is a room: whoever takes a trick leads the next, and three tricks win.
//!
//! The room holds a seat through a reload or a lost connection, so nothing here keeps a session.

use std::time::Duration;

use playkernel::prelude::*;
use playkernel::rooms::{Away, Back, Entered, LeaveReason, Left, Room, Seat, SeatState};
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;

use crate::facts::{
    Board, Card, Deck, DuelLeft, DuelWon, LeaveDuel, MayTrade, Outcome, Paired, Play, Table, WinReason,
};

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

/// It lasts until both players have left, so one who reloads at the end still sees the outcome.
#[derive(Default, Room)]
#[room("Duel", seats = 2, hold = 45)]
struct Duel {
    board: Board,
    /// Each is sorted, lowest first.
    hands: [Vec<Card>; 2],
    turn_time: Duration,
    turn_timer: Timer,
    turn_deadline: Duration,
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
        let mut duel = Duel { turn_time: self.turn_time, ..Duel::default() };
        duel.board.names = paired.names.clone();
        for (hand, session) in duel.hands.iter_mut().zip(paired.sessions) {
            hand.extend(&io.sessions.part::<Deck>(session)?.cards);
            hand.sort();
        }
        let room = io.create_room(duel)?;
        for session in paired.sessions {
            io.seat(room, session)?;
        }
        start_turn(io, room)
    }

    fn play(&mut self, io: &mut Io, play: &Intent<Play>) -> ServiceResult {
        let Some(&Seat { room, number, .. }) = io.scopes.seat_of::<Duel>(play.session) else {
            return deny("you are not in a duel");
        };
        let board = &io.scopes.room::<Duel>(room)?.board;
        if board.turn != play.body.turn || board.outcome.is_some() {
            return deny("that turn is over");
        }
        if board.seat_to_play != number {
            return deny("it is not your turn");
        }
        play_card(io, room, play.body.card)
    }

    fn play_lowest_card(&mut self, io: &mut Io, &TimeUp(room): &TimeUp) -> ServiceResult {
        let duel = io.scopes.room::<Duel>(room)?;
        let lowest = duel.hands[duel.board.seat_to_play][0];
        play_card(io, room, lowest)
    }

    fn leave(&mut self, io: &mut Io, leave: &Intent<LeaveDuel>) -> ServiceResult {
        let Some(room) = io.scopes.room_of::<Duel>(leave.session) else { return deny("you are not in a duel") };
        io.unseat(room, leave.session, LeaveReason::Quit);
        Ok(())
    }

    fn forfeit(&mut self, io: &mut Io, left: &Left<Duel>) -> ServiceResult {
        let reason = match left.reason {
            LeaveReason::Shutdown => return Ok(()),
            LeaveReason::HoldExpired => WinReason::OpponentStayedAway,
            _ => WinReason::OpponentQuit,
        };
        io.out.post_remote(DuelLeft(left.player.clone()));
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
}

fn start_turn(io: &mut Io, room: ScopeId) -> ServiceResult {
    let now = io.now();
    let duel = io.scopes.room::<Duel>(room)?;
    duel.turn_deadline = now + duel.turn_time;
    let timer = io.out.post_after(duel.turn_time, TimeUp(room));
    let last_timer = std::mem::replace(&mut duel.turn_timer, timer);
    io.cancel(last_timer);
    Ok(())
}

/// Plays a card for the player whose turn it is.
fn play_card(io: &mut Io, room: ScopeId, card: Card) -> ServiceResult {
    let Duel { board, hands, .. } = io.scopes.room::<Duel>(room)?;
    let seat = board.seat_to_play;
    let Some(place) = hands[seat].iter().position(|&held| held == card) else { return deny("you lack that card") };
    hands[seat].remove(place);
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
    start_turn(io, room)?;
    show_table(io, room)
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
    show_table(io, room)
}

/// Sends each player what they may see. Nothing else of a duel's state leaves the server.
fn show_table(io: &mut Io, room: ScopeId) -> ServiceResult {
    let now = io.now();
    let seats: Vec<Seat> = io.scopes.seats(room)?.cloned().collect();
    let duel = io.scopes.room::<Duel>(room)?;
    for seat in &seats {
        let Some(session) = seat.session else { continue };
        let opponent = 1 - seat.number;
        io.out.post_remote(Table {
            session,
            seat: seat.number,
            hand: duel.hands[seat.number].clone(),
            opponent_hand_size: duel.hands[opponent].len(),
            is_opponent_away: seats.iter().any(|other| other.number == opponent && other.state == SeatState::Away),
            seconds_left: duel.turn_deadline.saturating_sub(now).as_secs_f32(),
            board: duel.board.clone(),
        });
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
        cx.on(|_, io, entered: &Entered<Duel>| show_table(io, entered.room));
        cx.on(|_, io, away: &Away<Duel>| show_table(io, away.room));
        cx.on(|_, io, back: &Back<Duel>| show_table(io, back.room));
        Ok(())
    }
}
