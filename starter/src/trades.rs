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
    let from = propose.session;
    check_may_trade(cx, from)?;
    let (trades, mut io) = cx.split();
    if !io.sessions.is_ready(terms.to) || terms.to == from {
        return deny("choose another player who is here");
    }
    if !io.sessions.part::<Deck>(from)?.cards.contains(&terms.give) {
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
    let found = cx.offers.iter().find(|offer| offer.id == accept.body.0 && offer.terms.to == taker);
    let Some(Offer { id, from: giver, terms }) = found.cloned() else { return deny("that offer is not open") };
    check_may_trade(cx, giver)?;
    check_may_trade(cx, taker)?;
    let (trades, mut io) = cx.split();
    // Both decks are stored or neither is, so no crash can copy a card.
    io.sessions.transact(|trade| {
        swap(trade.part(giver)?, terms.give, terms.want)?;
        swap(trade.part(taker)?, terms.want, terms.give)
    })?;
    trades.close(&mut io, OfferState::Accepted, |offer| offer.id == id);
    for trader in [giver, taker] {
        let cards = io.sessions.part::<Deck>(trader)?.cards.clone();
        trades.close(&mut io, OfferState::Lapsed, |offer| offer.from == trader && !cards.contains(&offer.terms.give));
    }
    Ok(())
}

fn check_may_trade(cx: &mut Cx<TradeService>, session: SessionId) -> ServiceResult {
    let player = cx.sessions().player(session)?.clone();
    cx.ask(MayTrade(player))?;
    Ok(())
}

fn swap(deck: &mut Deck, old: Card, new: Card) -> ServiceResult {
    let Some(card) = deck.cards.iter_mut().find(|card| **card == old) else { return deny("you lack that card") };
    *card = new;
    Ok(())
}

fn announce(io: &mut Io, offer: &Offer, state: OfferState) {
    for recipient in [offer.from, offer.terms.to] {
        io.out.post_remote(OfferChanged { recipient, offer: offer.clone(), state });
    }
}

impl TradeService {
    fn cancel(&mut self, io: &mut Io, cancel: &Intent<Cancel>) {
        let id = cancel.body.0;
        self.close(io, OfferState::Withdrawn, |offer| offer.id == id && offer.from == cancel.session);
        self.close(io, OfferState::Declined, |offer| offer.id == id && offer.terms.to == cancel.session);
    }

    fn drop_offers_of_leaver(&mut self, io: &mut Io, end: &SessionEnd) {
        self.close(io, OfferState::Lapsed, |offer| offer.from == end.session || offer.terms.to == end.session);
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
