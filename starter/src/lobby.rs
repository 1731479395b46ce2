//! Who is here, and who waits for a duel.

use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;

use crate::facts::{Deck, DeckChanged, FindDuel, Paired, Row};

#[derive(Default)]
pub struct LobbyService {
    waiting: Option<SessionId>,
}

impl LobbyService {
    fn list(&mut self, io: &mut Io, &DeckChanged(session): &DeckChanged) -> ServiceResult {
        let player = io.sessions.player(session)?.clone();
        let deck = io.sessions.part::<Deck>(session)?.clone();
        io.out.post_remote(Row { player, deck: Some(deck) });
        Ok(())
    }

    fn unlist(&mut self, io: &mut Io, end: &SessionEnd) {
        if self.waiting == Some(end.session) {
            self.waiting = None;
        }
        io.out.post_remote(Row { player: end.player.clone(), deck: None });
    }

    fn find_duel(&mut self, io: &mut Io, find: &Intent<FindDuel>) -> ServiceResult {
        if !io.scopes.of_session(find.session)?.is_empty() {
            return deny("finish this duel first");
        }
        match self.waiting {
            Some(first) if first != find.session => {
                self.waiting = None;
                io.out.post(Paired([first, find.session]));
            }
            _ => self.waiting = Some(find.session),
        }
        Ok(())
    }
}

impl Service for LobbyService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(Self::list);
        cx.on(Self::unlist);
        cx.on_intent(Self::find_duel);
        Ok(())
    }
}
