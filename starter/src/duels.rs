//! The rules. Each duel is a scope: five tricks, and whoever takes one leads the next.

use std::time::Duration;

use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;

use crate::facts::{Card, Deck, Paired, Play, Table};

pub const TURN_TIME: Duration = Duration::from_secs(15);
const TRICKS_TO_WIN: u8 = 3;

pub struct DuelService;

fn table_of<'a>(io: &'a mut Io, session: SessionId) -> ServiceResult<&'a mut Table> {
    let Some(&duel) = io.scopes.of_session(session)?.first() else { return deny("you are not in a duel") };
    let table = io.scopes.data_mut(duel)?.find_mut::<Table>().ok_or("a duel has no table")?;
    Ok(table)
}

fn play(io: &mut Io, session: SessionId, card: Card) -> ServiceResult {
    let table = table_of(io, session)?;
    let seat = table.turn;
    let other_seat = 1 - seat;
    if table.seats[seat] != session || table.winner.is_some() {
        return deny("it is not your turn");
    }
    let Some(place) = table.hands[seat].iter().position(|&held| held == card) else {
        return deny("you lack that card");
    };
    table.hands[seat].remove(place);
    match table.led.take() {
        None => {
            table.led = Some(card);
            table.turn = other_seat;
        }
        Some(led) => {
            let taker = if card > led { seat } else { other_seat };
            table.turn = taker;
            table.tricks[taker] += 1;
            if table.tricks[taker] == TRICKS_TO_WIN {
                table.winner = Some(table.seats[taker]);
            }
        }
    }
    let table = table.clone();
    io.out.post_remote(table);
    Ok(())
}

impl DuelService {
    fn begin(&mut self, io: &mut Io, &Paired(seats): &Paired) -> ServiceResult {
        let first_hand = io.sessions.part::<Deck>(seats[0])?.cards.clone();
        let second_hand = io.sessions.part::<Deck>(seats[1])?.cards.clone();
        let hands = [first_hand, second_hand];
        let duel = io.create_scope()?;
        let table = Table { duel, seats, hands, tricks: [0; 2], led: None, turn: 0, winner: None };
        for session in seats {
            io.scopes.join(duel, session)?;
        }
        io.scopes.data_mut(duel)?.insert(table.clone());
        io.out.post_remote(table);
        Ok(())
    }

    fn forfeit(&mut self, io: &mut Io, end: &SessionEnd) -> ServiceResult {
        let table = table_of(io, end.session)?;
        if table.winner.is_none() && end.reason != EndReason::Shutdown {
            table.winner = table.seats.into_iter().find(|&seat| seat != end.session);
            let table = table.clone();
            io.out.post_remote(table);
        }
        Ok(())
    }
}

/// A player who takes too long plays their first card.
fn time_turn(cx: &mut Cx<DuelService>, table: &Table) -> ServiceResult {
    if let Some(last_timer) = cx.scopes().data_mut(table.duel)?.remove() {
        cx.cancel(last_timer);
    }
    if table.winner.is_some() {
        cx.end_scope(table.duel);
        return Ok(());
    }
    let session = table.seats[table.turn];
    let card = table.hands[table.turn][0];
    let timer = cx.during(table.duel).after(TURN_TIME, move |cx| play(&mut cx.io(), session, card));
    cx.scopes().data_mut(table.duel)?.insert(timer);
    Ok(())
}

impl Service for DuelService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(Self::begin);
        cx.on(Self::forfeit);
        cx.on_intent(|_, io, played: &Intent<Play>| play(io, played.session, played.body.0));
        cx.subscribe(time_turn);
        Ok(())
    }
}
