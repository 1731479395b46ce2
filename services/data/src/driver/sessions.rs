//! A profile's stay on this server: asked for, held by a session, kept until it is stored, and released.

use playkernel::prelude::*;

use super::state::{self, DataDriver};
use crate::profile::{Check, Profile};
use crate::row_id::Shown;
use crate::store::{Asker, Request};
use crate::{DataError, ProfileLoaded};

/// What players are told. The causes go to the log, since they may quote the server's insides.
pub(super) const NOT_LOADED: &str = "the profile could not be loaded";
pub(super) const NOT_SAVED: &str = "the profile could not be saved";
const TAKEN_BY_OPERATOR: &str = "an operator is erasing or replacing this profile";

pub(super) fn join(cx: &mut Cx<DataDriver>, session: SessionId, player: &PlayerId) -> ServiceResult {
    if let Some(held) = cx.held.get_mut(player)
        && let Some(profile) = held.copy.take()
    {
        held.session = Some(session);
        held.doubts_next_request = true;
        return hand_over(cx, session, profile);
    }
    // A profile that is still ours is loaded under the same token, so a later release would take it from this session.
    let held_token = cx.held.remove(player).map(|held| held.token);
    let token = cx.releases.remove(player).or(held_token);
    let now = state::now(cx);
    cx.loads.begin(player, Some(session), token, now);
    Ok(())
}

pub(super) fn hand_over(cx: &mut Cx<DataDriver>, session: SessionId, mut profile: Profile) -> ServiceResult {
    let player = profile.player.clone();
    profile.is_queued = false;
    if profile.has_changed() {
        profile.queue(session);
    }
    cx.sessions().data_mut(session)?.insert(profile);
    cx.pending.borrow_mut().watches.note_load(session);
    cx.io().reach(ProfileLoaded { session, player });
    Ok(())
}

/// Takes the last snapshot, and keeps the profile for a quick return until that is stored.
pub(super) fn leave(cx: &mut Cx<DataDriver>, session: SessionId) -> ServiceResult {
    let player = cx.sessions().player(session)?.clone();
    if let Some(load) = cx.loads.by_player.get_mut(&player)
        && load.session == Some(session)
    {
        load.session = None;
    }
    let mut profile = cx.sessions().data_mut(session)?.remove::<Profile>();
    if let Some(leaving) = &mut profile
        && leaving.has_changed()
        && let Err(error) = leaving.save(Check::Later)
    {
        report_unsaved(cx, &player, &error);
        profile = None;
    }
    if let Some(held) = cx.held.get_mut(&player)
        && held.session == Some(session)
    {
        held.session = None;
        held.copy = profile;
        held.inbox.clear();
        cx.release_if_stored(&player);
        cx.schedule.batch.hurry();
    }
    Ok(())
}

/// The profile that this server has for a player, in their session or kept after it.
pub(super) fn profile_of<'a>(cx: &'a mut Cx<DataDriver>, player: &PlayerId) -> Option<&'a mut Profile> {
    match cx.held.get(player)?.session {
        Some(session) => Profile::of_mut(cx.sessions(), session).ok(),
        None => cx.held.get_mut(player)?.copy.as_mut(),
    }
}

pub(super) fn report_unsaved(cx: &mut Cx<DataDriver>, player: &PlayerId, error: &DataError) {
    cx.metrics.save_failures.add(1);
    if let DataError::TooLarge { .. } = error {
        cx.metrics.profile_size.hit();
    }
    if let Some(lost) = &mut cx.lost_while_closing {
        lost.insert(player.clone());
    }
    cx.report("save", format!("the last changes of {:?} are lost: {error}", Shown(player)));
}

/// Drops a profile that can never be stored as it is, and ends its session. What is already in a batch stays.
pub(super) fn evict(cx: &mut Cx<DataDriver>, player: &PlayerId, reason: &str) {
    let Some(held) = cx.held.get_mut(player) else { return };
    held.copy = None;
    let Some(session) = held.session else { return };
    cx.end_session_with(session, EndReason::Kicked(reason.to_owned()));
    if let Ok(data) = cx.sessions().data_mut(session) {
        data.remove::<Profile>();
    }
}

/// Drops a profile or a record whose unstored changes have been discarded.
pub(super) fn lose(cx: &mut Cx<DataDriver>, player: &PlayerId, reason: &str) {
    let now = state::now(cx);
    cx.forget_record(player, now);
    evict(cx, player, reason);
    // Unless this is the very profile that was taken, it is still ours.
    if let Some(held) = cx.held.remove(player) {
        cx.releases.insert(player.clone(), held.token);
    }
}

/// Somebody else wants the profile, or has already taken it.
pub(super) fn give_up(cx: &mut Cx<DataDriver>, request: Request) {
    let (player, token) = request.tenure;
    match cx.held.get(&player) {
        // A load whose answer never arrived may have left it in our name.
        None if !cx.loads.by_player.contains_key(&player) => {
            let newest = cx.releases.entry(player).or_insert(token);
            *newest = token.max(*newest);
        }
        Some(held) if held.token == token => {
            let reason = match request.asker {
                Asker::Server => EndReason::Replaced,
                Asker::Operator => EndReason::Kicked(TAKEN_BY_OPERATOR.into()),
            };
            if let Some(session) = held.session {
                cx.end_session_with(session, reason);
            }
        }
        _ => {}
    }
}

impl DataDriver {
    /// Whether to pass over a request, since its player may have come back here after it was made.
    pub(super) fn take_doubt(&mut self, request: &Request) -> bool {
        let (player, token) = &request.tenure;
        let Some(held) = self.held.get_mut(player) else { return false };
        held.token == *token && matches!(request.asker, Asker::Server) && std::mem::take(&mut held.doubts_next_request)
    }

    pub(super) fn release_if_stored(&mut self, player: &PlayerId) {
        if self.held.get(player).is_some_and(|held| held.session.is_none())
            && !self.has_unstored_row(player)
            && let Some(held) = self.held.remove(player)
        {
            self.releases.insert(player.clone(), held.token);
        }
    }
}
