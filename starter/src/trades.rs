//! One card for another. A transaction stores both decks or neither, so no crash can copy a card.

use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;

use crate::facts::{Accept, Card, Deck, DeckChanged, Offer, Offered};

pub struct TradeService;

fn swap(deck: &mut Deck, old: Card, new: Card) -> ServiceResult {
    let Some(card) = deck.cards.iter_mut().find(|card| **card == old) else { return deny("that card has gone") };
    *card = new;
    Ok(())
}

impl TradeService {
    /// A player has one open offer, in their session's data.
    fn offer(&mut self, io: &mut Io, offer: &Intent<Offer>) -> ServiceResult {
        let taker = io.sessions.of_player(&offer.body.to);
        if taker.is_none() || taker == Some(offer.session) {
            return deny("choose another player who is here");
        }
        io.sessions.data_mut(offer.session)?.insert(offer.body.clone());
        let from = io.sessions.player(offer.session)?.clone();
        io.out.post_remote(Offered { from, offer: offer.body.clone() });
        Ok(())
    }

    fn accept(&mut self, io: &mut Io, accept: &Intent<Accept>) -> ServiceResult<Vec<Card>> {
        let Accept { from, give, want } = &accept.body;
        let taker = accept.session;
        let Some(giver) = io.sessions.of_player(from) else { return deny("they have left") };
        let to = io.sessions.player(taker)?;
        let offer = io.sessions.data(giver)?.find::<Offer>();
        let is_open = offer.is_some_and(|offer| offer.to == *to && offer.give == *give && offer.want == *want);
        if !is_open {
            return deny("that offer is not open");
        }
        io.sessions.transact(|trade| {
            swap(trade.part(giver)?, *give, *want)?;
            swap(trade.part(taker)?, *want, *give)
        })?;
        io.sessions.data_mut(giver)?.remove::<Offer>();
        io.out.post(DeckChanged(giver));
        io.out.post(DeckChanged(taker));
        Ok(io.sessions.part::<Deck>(taker)?.cards.clone())
    }
}

impl Service for TradeService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_intent(Self::offer);
        cx.on_query(Self::accept);
        Ok(())
    }
}
