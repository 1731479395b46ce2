//! A session becomes ready, and its player goes away and comes back.

use crate::host::Turn;
use crate::rooms;
use crate::{Io, SessionAway, SessionBack, SessionId};

/// Runs just before each milestone is published, and acts on the one that makes its session ready.
pub(crate) fn check_readiness(turn: &mut Turn<'_>, session: SessionId) {
    let host = turn.host();
    let is_ready = host.sessions.is_ready(session);
    let Some(live) = host.sessions.live.get_mut(session.owner()) else { return };
    if live.was_ready || !is_ready {
        return;
    }
    live.was_ready = true;
    host.scopes.journals.record_ready(session);
    if !live.ending {
        let player = live.player.clone();
        rooms::flow::session_ready(&mut Io::new(turn), session, &player);
    }
}

/// Returns false if that is no change, or if the session is over or ending.
pub(crate) fn set_away(turn: &mut Turn<'_>, session: SessionId, is_away: bool) -> bool {
    let Some(live) = turn.host().sessions.live.get_mut(session.owner()) else { return false };
    if live.ending || live.is_away == is_away {
        return false;
    }
    live.is_away = is_away;
    let player = live.player.clone();
    if is_away {
        turn.outbox().post(SessionAway { session, player });
        rooms::flow::session_away(&mut Io::new(turn), session);
    } else {
        turn.outbox().post(SessionBack { session, player });
        rooms::flow::session_back(&mut Io::new(turn), session);
    }
    true
}
