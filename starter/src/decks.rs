//! Deals each new player five cards, and counts their wins.

use playkernel::prelude::*;
use playkernel_data::prelude::*;
use serde::{Deserialize, Serialize};

use crate::facts::{Deck, DuelWon, RANKS};

const DECK_SIZE: usize = 5;

/// A win goes by letter, since the winner may be offline when the duel is decided.
#[derive(Serialize, Deserialize, Letter)]
#[letter("win")]
struct Win;

pub struct DeckService;

impl DeckService {
    fn deal(&mut self, io: &mut Io, &ProfileLoaded { session, .. }: &ProfileLoaded) -> ServiceResult {
        while io.sessions.part::<Deck>(session)?.cards.len() < DECK_SIZE {
            let card = io.dice.range(RANKS);
            io.sessions.part_mut::<Deck>(session)?.cards.push(card);
        }
        Ok(())
    }
}

impl Service for DeckService {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.declare::<Deck>()?;
        cx.on_reached(Self::deal);
        cx.subscribe(|cx, won: &DuelWon| -> ServiceResult { Ok(cx.send_letter(&won.0, &Win)?) });
        cx.on_letter(|_, transaction, _, mail: Mail<Win>| {
            transaction.part::<Deck>(mail.session)?.wins += 1;
            Ok(())
        })?;
        Ok(())
    }
}
