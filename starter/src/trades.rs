//! One card for another. This service knows nothing of duels: it asks `MayTrade`, and they answer.

use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;

use crate::facts::{Accept, Cancel, Card, Deck, MayTrade, Offer, OfferChanged, OfferState, Propose, RANKS};

const MAX_OFFERS_EACH: usize = 3;

#[derive(Default)]
pub struct TradeService {
    offers: Vec<Offer>,
    last_id: u32,
}

/// This and `accept` take a `Cx`, since only that can ask a Hook.
fn propose(cx: &mut Cx<TradeService>, propose: &Intent<Propose>, ticket: Ticket<Propose>) -> ServiceResult {
    let terms = &propose.body;
    let from = cx.sessions().player(propose.session)?.clone();
    cx.ask(MayTrade(from.clone()))?;
    let (trades, mut io) = cx.split();
    let is_here = io.sessions.of_player(&terms.to).is_some_and(|session| io.sessions.is_ready(session));
    if !is_here || terms.to == from {
        return deny("choose another player who is here");
    }
    if !io.sessions.part::<Deck>(propose.session)?.cards.contains(&terms.give) {
        return deny("you lack that card");
    }
    // Whether the other player holds the card is not checked here, since a refusal would give their hand away.
    if !RANKS.contains(&terms.want) {
        return deny("there is no such card");
    }
    if trades.offers.iter().any(|offer| offer.from == from && offer.terms == *terms) {
        return deny("you have made that offer already");
    }
    if trades.offers.iter().filter(|offer| offer.from == from).count() >= MAX_OFFERS_EACH {
        return deny("withdraw one of your offers first");
    }
    trades.last_id += 1;
    let offer = Offer { id: trades.last_id, from, terms: terms.clone() };
    announce(&mut io, &offer, OfferState::Open);
    io.sessions.reply(ticket, &offer.id)?;
    trades.offers.push(offer);
    Ok(())
}

fn accept(cx: &mut Cx<TradeService>, accept: &Intent<Accept>) -> ServiceResult {
    let taker = accept.session;
    let player = cx.sessions().player(taker)?.clone();
    let found = cx.offers.iter().find(|offer| offer.id == accept.body.0 && offer.terms.to == player);
    let Some(Offer { id, from, terms }) = found.cloned() else { return deny("that offer is not open") };
    let Some(giver) = cx.sessions().of_player(&from) else { return deny("they have left") };
    cx.ask(MayTrade(from.clone()))?;
    cx.ask(MayTrade(player.clone()))?;
    let (trades, mut io) = cx.split();
    // Both decks are stored or neither is, so no crash can copy a card.
    io.sessions.transact(|trade| {
        swap(trade.part(giver)?, terms.give, terms.want)?;
        swap(trade.part(taker)?, terms.want, terms.give)
    })?;
    trades.close(&mut io, OfferState::Accepted, |offer| offer.id == id);
    for (session, trader) in [(giver, from), (taker, player)] {
        let cards = io.sessions.part::<Deck>(session)?.cards.clone();
        trades.close(&mut io, OfferState::Lapsed, |offer| offer.from == trader && !cards.contains(&offer.terms.give));
    }
    Ok(())
}

fn swap(deck: &mut Deck, old: Card, new: Card) -> ServiceResult {
    let Some(card) = deck.cards.iter_mut().find(|card| **card == old) else { return deny("you lack that card") };
    *card = new;
    Ok(())
}

fn announce(io: &mut Io, offer: &Offer, state: OfferState) {
    for recipient in [&offer.from, &offer.terms.to] {
        io.out.post_remote(OfferChanged { recipient: recipient.clone(), offer: offer.clone(), state });
    }
}

impl TradeService {
    fn cancel(&mut self, io: &mut Io, cancel: &Intent<Cancel>) -> ServiceResult {
        let id = cancel.body.0;
        let player = io.sessions.player(cancel.session)?.clone();
        self.close(io, OfferState::Withdrawn, |offer| offer.id == id && offer.from == player);
        self.close(io, OfferState::Declined, |offer| offer.id == id && offer.terms.to == player);
        Ok(())
    }

    fn drop_offers_of_leaver(&mut self, io: &mut Io, end: &SessionEnd) {
        self.close(io, OfferState::Lapsed, |offer| offer.from == end.player || offer.terms.to == end.player);
    }

    fn close(&mut self, io: &mut Io, state: OfferState, should_close: impl Fn(&Offer) -> bool) {
        for offer in self.offers.extract_if(.., |offer| should_close(offer)) {
            announce(io, &offer, state);
        }
    }
}

impl Service for TradeService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.subscribe_query(propose);
        cx.subscribe_intent(accept);
        cx.on_intent(Self::cancel);
        cx.on(Self::drop_offers_of_leaver);
        Ok(())
    }
}
