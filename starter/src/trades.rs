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
        if io.sessions.of_player(&offer.body.to).is_none_or(|to| to == offer.session) {
            return deny("choose another player who is here");
        }
        io.sessions.data_mut(offer.session)?.insert(offer.body.clone());
        io.out.post_remote(Offered { from: io.sessions.player(offer.session)?.clone(), offer: offer.body.clone() });
        Ok(())
    }

    fn accept(&mut self, io: &mut Io, accept: &Intent<Accept>) -> ServiceResult<Vec<Card>> {
        let (taker, Accept { from, give, want }) = (accept.session, &accept.body);
        let Some(giver) = io.sessions.of_player(from) else { return deny("they have left") };
        let terms = (io.sessions.player(taker)?, give, want);
        if io.sessions.data(giver)?.find::<Offer>().is_none_or(|open| (&open.to, &open.give, &open.want) != terms) {
            return deny("that offer is not open");
        }
        io.sessions.transact(|trade| {
            swap(trade.part(giver)?, *give, *want)?;
            swap(trade.part(taker)?, *want, *give)
        })?;
        io.sessions.data_mut(giver)?.remove::<Offer>();
        [giver, taker].into_iter().for_each(|session| io.out.post(DeckChanged(session)));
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
