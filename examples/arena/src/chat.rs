//! What players say, and what the server announces. It does not know whether there are other servers.

use std::collections::BTreeMap;

use playkernel::prelude::*;
use playkernel_bridge::prelude::*;

use crate::facts::{Deed, Feat, FighterId, Line, Named, Say};

#[derive(Default)]
pub struct ChatService {
    names: BTreeMap<FighterId, String>,
}

impl ChatService {
    fn note_name(&mut self, _: &mut Io, named: &Named) {
        if let Some(name) = &named.name {
            self.names.insert(named.fighter, name.clone());
        } else {
            self.names.remove(&named.fighter);
        }
    }

    fn say(&mut self, io: &mut Io, say: &Intent<Say>) -> ServiceResult {
        let fighter = io.sessions.data(say.session)?.find::<FighterId>();
        let name = fighter.and_then(|fighter| self.names.get(fighter));
        let speaker = name.ok_or("a player with no fighter spoke")?.clone();
        io.out.post_remote(Line { speaker: Some(speaker), text: say.body.0.trim().to_owned() });
        Ok(())
    }

    fn announce_win(&mut self, io: &mut Io, feat: &Feat) {
        if feat.deed != Deed::Win {
            return;
        }
        if let Some(name) = self.names.get(&feat.fighter) {
            io.out.post_remote(Line { speaker: None, text: format!("{name} won a round") });
        }
    }
}

impl Service for ChatService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(Self::note_name);
        cx.on_intent(Self::say);
        cx.on(Self::announce_win);
        Ok(())
    }
}
