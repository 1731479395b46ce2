//! Starting and ending sessions. The change counts at once; its facts wait for the end of the turn.

use playkernel_bus::{Denied, Label, Topic};
use playkernel_milestones::Audience;

use super::Session;
use crate::host::{self, Phase, Turn};
use crate::service::Step;
use crate::{Data, EndReason, Io, MayJoin, PlayerId, SessionEnd, SessionId, SessionStart};

/// Why a player got no session. Nothing was published, and any session that they had goes on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum JoinError {
    /// A guard of [`MayJoin`] refused.
    #[error(transparent)]
    Denied(#[from] Denied),
    /// The kernel is booting or shutting down.
    #[error("sessions can start only once every service has started, and before the shutdown")]
    NotRunning,
    /// There is no room.
    #[error("the server is full, with {limit} players; wait for one to leave, or raise `max_sessions`")]
    Full {
        /// How many may play at once.
        limit: usize,
    },
    /// The id is not one that a player may have.
    #[error("a player's id is 1 to {} bytes, with no control characters", PlayerId::MAX_BYTES)]
    BadPlayerId,
    /// The turn has used up its posts.
    #[error("this turn has posted all the facts that it may; start the session in another turn")]
    TurnOverflow,
}

pub(crate) fn start(turn: &mut Turn<'_>, player: PlayerId, data: Data) -> Result<SessionId, JoinError> {
    let replaces = room_for(turn, &player)?;
    let data = data.refusing(turn.host().sessions.reserved.clone());
    let MayJoin { player, data, .. } = host::ask(turn, MayJoin { player, replaces, data })?;
    // The guards may have changed the id, or let others in.
    let replaces = room_for(turn, &player)?;
    if !turn.outbox().spend(SessionStart::NAME) {
        return Err(JoinError::TurnOverflow);
    }
    let mut io = Io::new(turn);
    if let Some(old) = replaces {
        io.end_session_with(old, EndReason::Replaced);
    }
    let session = SessionId::new(io.out.outbox.hub().new_owner(None));
    let began = io.utc_now();
    let live =
        Session { player: player.clone(), data, began, name: None, was_ready: false, is_away: false, ending: false };
    io.out.outbox.hub().set_player(session.owner(), player.shared_text());
    io.sessions.live.insert(session.owner(), live);
    io.sessions.by_player.insert(player.clone(), session);
    io.sessions.milestones.open(session);
    io.scopes.admit(session);
    turn.host().tape.joined(session, &player);
    if let Some(start) = turn.host().sessions.milestones.record(SessionStart { session, player }) {
        turn.outbox().defer(|turn| playkernel_milestones::announce(turn, start, Audience::Local));
    }
    Ok(session)
}

/// Checks that `player` could join, and gives the session that this would replace.
fn room_for(turn: &mut Turn<'_>, player: &PlayerId) -> Result<Option<SessionId>, JoinError> {
    let host = turn.host();
    let present = host.sessions.of_player(player);
    let limit = host.sessions.limit;
    if host.phase != Phase::Running {
        Err(JoinError::NotRunning)
    } else if !player.is_valid() {
        Err(JoinError::BadPlayerId)
    } else if present.is_none() && host.sessions.by_player.len() >= limit {
        host.limits.sessions.hit();
        Err(JoinError::Full { limit })
    } else {
        Ok(present)
    }
}

impl Io<'_> {
    /// Ends a session at the end of the turn, as [`EndReason::Left`]. Returns false if it is over or ending.
    pub fn end_session(&mut self, session: SessionId) -> bool {
        self.end_session_with(session, EndReason::Left)
    }

    /// Ends a session for `reason`, at the end of the turn. Returns false if it is over or ending.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # let mut game = TestKernel::boot(Kernel::builder())?;
    /// let red = game.start_session("red")?;
    /// game.probe(|cx| cx.io().end_session_with(red, EndReason::Kicked("idle for too long".into())));
    /// assert!(!game.sessions().contains(red));
    /// # Ok::<(), ServiceError>(())
    /// ```
    pub fn end_session_with(&mut self, session: SessionId, reason: EndReason) -> bool {
        let Some(live) = self.sessions.live.get_mut(session.owner()).filter(|live| !live.ending) else { return false };
        live.ending = true;
        let end = SessionEnd { session, player: live.player.clone(), reason };
        self.sessions.by_player.remove(&end.player);
        let stamp = self.scopes.rooms.stamp();
        // Each step is deferred apart, so that the facts it posts still find the session.
        self.out.outbox.defer(move |turn| {
            turn.host().sessions.milestones.stop_replaying(session);
            turn.publish(&end);
            crate::rooms::flow::session_ended(&mut Io::new(turn), &end, stamp);
            let services = turn.host().services.len();
            release_next(turn, session, services);
        });
        true
    }
}

/// Releases in reverse boot order, so that infrastructure sees what the services above it did last.
fn release_next(turn: &mut Turn<'_>, session: SessionId, remaining: usize) {
    turn.outbox().defer_first(move |turn| {
        let Some(index) = remaining.checked_sub(1) else { return remove(turn, session) };
        let slot = &turn.host().services[index];
        let caller = slot.caller();
        let instance = slot.instance.clone();
        turn.isolate(&caller, &Label(SessionEnd::NAME), |turn| instance.run(turn.reborrow(), Step::Release(session)));
        release_next(turn, session, index);
    });
}

fn remove(turn: &mut Turn<'_>, session: SessionId) {
    crate::host::end_owner(turn, session.owner());
    turn.host().scopes.dismiss(session);
    for (name, milestone) in turn.host().sessions.milestones.close(session) {
        turn.hub().discard(milestone, None, name);
    }
    if let Some(ended) = turn.host().sessions.live.remove(session.owner()) {
        ended.data.discard(turn, SessionEnd::NAME);
    }
}
