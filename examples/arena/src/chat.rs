//! What players say, and what the server announces. It does not know whether there are other servers.

use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;

use crate::facts::{Career, Deed, Feat, Line, Say};

pub struct ChatService;

fn name_of(io: &mut Io, session: SessionId) -> ServiceResult<String> {
    let player = io.sessions.player(session)?.clone();
    Ok(io.sessions.part::<Career>(session)?.name_for(&player))
}

impl ChatService {
    fn say(&mut self, io: &mut Io, say: &Intent<Say>) -> ServiceResult {
        let speaker = name_of(io, say.session)?;
        io.out.post_remote(Line { speaker: Some(speaker), text: say.body.0.trim().to_owned() });
        Ok(())
    }

    fn announce_win(&mut self, io: &mut Io, feat: &Feat) -> ServiceResult {
        if feat.deed == Deed::Win {
            let name = name_of(io, feat.session)?;
            io.out.post_remote(Line { speaker: None, text: format!("{name} won a round") });
        }
        Ok(())
    }
}

impl Service for ChatService {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_query(Self::say);
        cx.on(Self::announce_win);
        Ok(())
    }
}
