//! What is saved: a player's five cards, and their wins.

use playkernel::prelude::*;
use playkernel_data::prelude::*;

use crate::facts::{Deck, DeckChanged, Table};

pub struct DeckService;

impl DeckService {
    fn deal(&mut self, io: &mut Io, loaded: &ProfileLoaded) -> ServiceResult {
        if io.sessions.part::<Deck>(loaded.session)?.cards.is_empty() {
            let deck = io.sessions.part_mut::<Deck>(loaded.session)?;
            for _ in 0..5 {
                deck.cards.push(fastrand::u8(1..=13));
            }
        }
        io.out.post(DeckChanged(loaded.session));
        Ok(())
    }

    fn count_win(&mut self, io: &mut Io, table: &Table) -> ServiceResult {
        if let Some(winner) = table.winner {
            io.sessions.part_mut::<Deck>(winner)?.wins += 1;
            io.out.post(DeckChanged(winner));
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
        cx.on(Self::count_win);
        Ok(())
    }
}
