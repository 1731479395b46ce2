//! Who is here, what they are called, and who waits for a duel.

use std::collections::BTreeSet;

use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;
use playkernel_state::prelude::*;
use serde::{Deserialize, Serialize};

use crate::facts::{Deck, Duel, FindDuel, Listing, Paired, Rename, StopWaiting};

#[derive(Clone, Default, Serialize, Deserialize, Part)]
#[part("name")]
struct Name(String);

#[derive(Default)]
pub struct LobbyService {
    listed: BTreeSet<SessionId>,
    /// Oldest first.
    waiting: Vec<SessionId>,
}

impl LobbyService {
    fn list(&mut self, io: &mut Io, loaded: &ProfileLoaded) -> ServiceResult {
        self.listed.insert(loaded.session);
        if io.sessions.part::<Name>(loaded.session)?.0.is_empty() {
            io.sessions.part_mut::<Name>(loaded.session)?.0 = format!("Guest {}", io.dice.range(1000..=9999));
        }
        Ok(())
    }

    fn rename(&mut self, io: &mut Io, rename: &Intent<Rename>) -> ServiceResult {
        let name = rename.body.0.trim();
        if name.is_empty() || name.chars().count() > 20 || name.contains(char::is_control) {
            return deny("a name is 1 to 20 characters, on one line");
        }
        io.sessions.part_mut::<Name>(rename.session)?.0 = name.to_owned();
        Ok(())
    }

    fn find_duel(&mut self, io: &mut Io, find: &Intent<FindDuel>) -> ServiceResult {
        if io.scopes.room_of::<Duel>(find.session).is_some() {
            return deny("finish this duel first");
        }
        if !self.waiting.contains(&find.session) {
            self.waiting.push(find.session);
        }
        self.pair(io)
    }

    fn stop_waiting(&mut self, _: &mut Io, stop: &Intent<StopWaiting>) {
        self.waiting.retain(|&session| session != stop.session);
    }

    /// Pairs the two who have waited longest. A player who is away is passed over, and keeps their place.
    fn pair(&mut self, io: &mut Io) -> ServiceResult {
        let mut present = self.waiting.iter().filter(|&&session| !io.sessions.is_away(session));
        let (Some(&first), Some(&second)) = (present.next(), present.next()) else { return Ok(()) };
        let sessions = [first, second];
        self.waiting.retain(|session| !sessions.contains(session));
        let names = [io.sessions.part::<Name>(first)?.0.clone(), io.sessions.part::<Name>(second)?.0.clone()];
        io.out.post(Paired { sessions, names });
        Ok(())
    }

    fn unlist(&mut self, _: &mut Io, end: &SessionEnd) {
        self.listed.remove(&end.session);
        self.waiting.retain(|&session| session != end.session);
    }

    /// Sets every listing in each tick. Only what has changed is sent.
    fn show(&mut self, io: &mut Io, _: &Tick) -> ServiceResult {
        let mut listings = Vec::new();
        for &session in &self.listed {
            let deck = io.sessions.part::<Deck>(session)?;
            let listing = Listing {
                player: io.sessions.player(session)?.clone(),
                session,
                name: io.sessions.part::<Name>(session)?.0.clone(),
                wins: deck.wins,
                cards: deck.cards.clone(),
                is_waiting: self.waiting.contains(&session),
                is_in_duel: io.scopes.room_of::<Duel>(session).is_some(),
                is_away: io.sessions.is_away(session),
            };
            listings.push((session, listing));
        }
        io.server_state()?.sync(listings);
        Ok(())
    }
}

impl Service for LobbyService {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.declare::<Name>()?;
        cx.on_reached(Self::list);
        cx.on_intent(Self::rename);
        cx.on_intent(Self::find_duel);
        cx.on_intent(Self::stop_waiting);
        cx.on(|lobby, io, _: &SessionBack| lobby.pair(io));
        cx.on(Self::unlist);
        cx.on_tick(Self::show);
        Ok(())
    }
}
