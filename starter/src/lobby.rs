//! Who is here, what they are called, and who waits for a duel.

use std::collections::HashSet;

use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;
use serde::{Deserialize, Serialize};

use crate::facts::{Deck, DeckChanged, DuelLeft, FindDuel, Listing, Paired, Rename, Row, StopWaiting};

#[derive(Clone, Default, Serialize, Deserialize, Part)]
#[part("name")]
struct Name(String);

#[derive(Default)]
pub struct LobbyService {
    /// Oldest first.
    waiting: Vec<SessionId>,
    /// These are players and not sessions, since a duel outlasts a reload.
    in_duel: HashSet<PlayerId>,
}

impl LobbyService {
    fn name_newcomer(&mut self, io: &mut Io, loaded: &ProfileLoaded) -> ServiceResult {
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
        self.list(io, rename.session)
    }

    fn find_duel(&mut self, io: &mut Io, find: &Intent<FindDuel>) -> ServiceResult {
        if self.in_duel.contains(io.sessions.player(find.session)?) {
            return deny("finish this duel first");
        }
        if !self.waiting.contains(&find.session) {
            self.waiting.push(find.session);
        }
        self.list(io, find.session)?;
        self.pair(io)
    }

    fn stop_waiting(&mut self, io: &mut Io, stop: &Intent<StopWaiting>) -> ServiceResult {
        self.waiting.retain(|&session| session != stop.session);
        self.list(io, stop.session)
    }

    /// Pairs the two who have waited longest. A player who is away is passed over, and keeps their place.
    fn pair(&mut self, io: &mut Io) -> ServiceResult {
        let mut present = self.waiting.iter().filter(|&&session| !io.sessions.is_away(session));
        let (Some(&first), Some(&second)) = (present.next(), present.next()) else { return Ok(()) };
        let sessions = [first, second];
        self.waiting.retain(|session| !sessions.contains(session));
        for session in sessions {
            self.in_duel.insert(io.sessions.player(session)?.clone());
            self.list(io, session)?;
        }
        let names = [io.sessions.part::<Name>(first)?.0.clone(), io.sessions.part::<Name>(second)?.0.clone()];
        io.out.post(Paired { sessions, names });
        Ok(())
    }

    fn return_from_duel(&mut self, io: &mut Io, DuelLeft(player): &DuelLeft) -> ServiceResult {
        self.in_duel.remove(player);
        let Some(session) = io.sessions.of_player(player) else { return Ok(()) };
        self.list(io, session)
    }

    /// Tells everyone how a player stands now.
    fn list(&self, io: &mut Io, session: SessionId) -> ServiceResult {
        if !io.sessions.is_ready(session) {
            return Ok(());
        }
        let player = io.sessions.player(session)?.clone();
        let listing = Listing {
            name: io.sessions.part::<Name>(session)?.0.clone(),
            wins: io.sessions.part::<Deck>(session)?.wins,
            is_waiting: self.waiting.contains(&session),
            is_in_duel: self.in_duel.contains(&player),
            is_away: io.sessions.is_away(session),
        };
        io.out.post_remote(Row { player, listing: Some(listing) });
        Ok(())
    }

    fn unlist(&mut self, io: &mut Io, end: &SessionEnd) {
        self.waiting.retain(|&session| session != end.session);
        io.out.post_remote(Row { player: end.player.clone(), listing: None });
    }
}

impl Service for LobbyService {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.declare::<Name>()?;
        cx.on_reached(Self::name_newcomer);
        cx.on_intent(Self::rename);
        cx.on_intent(Self::find_duel);
        cx.on_intent(Self::stop_waiting);
        cx.on(Self::return_from_duel);
        cx.on(Self::unlist);
        cx.on(|lobby, io, changed: &DeckChanged| lobby.list(io, changed.session));
        cx.on(|lobby, io, away: &SessionAway| lobby.list(io, away.session));
        cx.on(|lobby, io, back: &SessionBack| {
            lobby.list(io, back.session)?;
            lobby.pair(io)
        });
        Ok(())
    }
}
