//! A profile's stay on this server: asked for, held by a session, kept until it is stored, and released.

use std::collections::BTreeSet;
use std::time::Duration;

use playkernel::prelude::*;

use super::{DataDriver, Delivery, rounds};
use crate::ProfileLoaded;
use crate::format::Envelope;
use crate::profile::Profile;
use crate::round::Loaded;
use crate::store::Tenure;

/// How soon to ask again for a profile that another server has.
const RETRY: Duration = Duration::from_millis(100);

pub(super) struct Loading {
    /// A load whose player has left still goes on, since it may already have taken the profile.
    pub(super) session: Option<SessionId>,
    pub(super) since: Duration,
    pub(super) next_try: Duration,
}

pub(super) struct Held {
    token: i64,
    pub(super) session: Option<SessionId>,
    /// The profile between its session's end and its last commit.
    copy: Option<Profile>,
    /// Letters that were applied and are not deleted yet, or that failed.
    pub(super) seen: BTreeSet<i64>,
}

pub(super) fn join(cx: &mut Cx<DataDriver>, &SessionStart { session, ref player, .. }: &SessionStart) -> ServiceResult {
    cx.leaving.remove(player);
    if let Some(held) = cx.held.get_mut(player)
        && let Some(profile) = held.copy.take()
    {
        held.session = Some(session);
        return hand_over(cx, session, profile);
    }
    // If it is held with no copy, the lease is still ours, and the load will find that.
    cx.held.remove(player);
    let now = cx.clock(cx.now());
    cx.loading.insert(player.clone(), Loading { session: Some(session), since: now, next_try: now });
    cx.defer(rounds::begin);
    Ok(())
}

fn hand_over(cx: &mut Cx<DataDriver>, session: SessionId, mut profile: Profile) -> ServiceResult {
    let player = profile.player.clone();
    profile.queued = false;
    if profile.is_dirty() {
        profile.queue(session);
    }
    cx.sessions().data_mut(session)?.insert(profile);
    cx.io().reach(ProfileLoaded { session, player });
    Ok(())
}

pub(super) fn loaded(cx: &mut Cx<DataDriver>, player: PlayerId, outcome: Option<Loaded>) -> ServiceResult {
    let Some(loading) = cx.loading.remove(&player) else { return Ok(()) };
    match (loading.session, outcome) {
        (None, None) => {}
        (Some(_), None) => {
            let next_try = cx.clock(cx.now()) + RETRY;
            cx.loading.insert(player, Loading { next_try, ..loading });
        }
        (None, Some((token, _))) => cx.releases.push((player, token)),
        (Some(session), Some((token, Err(error)))) => {
            cx.releases.push((player.clone(), token));
            cx.end_session_with(session, EndReason::Kicked(format!("the profile could not be loaded: {error}")));
            return Err(format!("the profile of {player:?} could not be loaded: {error}").into());
        }
        (Some(session), Some((token, Ok(contents)))) => {
            cx.held.insert(player.clone(), Held { token, session: Some(session), copy: None, seen: BTreeSet::new() });
            let profile = Profile { player, token, contents, queued: false, pending: cx.pending.clone() };
            hand_over(cx, session, profile)?;
        }
    }
    Ok(())
}

/// Takes the last snapshot, and keeps the profile for a quick return until that is stored.
pub(super) fn leave(cx: &mut Cx<DataDriver>, session: SessionId) -> ServiceResult {
    let player = cx.sessions().player(session)?.clone();
    if let Some(loading) = cx.loading.get_mut(&player) {
        loading.session.take_if(|waiting| *waiting == session);
    }
    let mut profile = cx.sessions().data_mut(session)?.remove::<Profile>();
    let Some(held) = cx.held.get_mut(&player).filter(|held| held.session == Some(session)) else { return Ok(()) };
    let saved = profile.as_mut().filter(|profile| profile.is_dirty()).map_or(Ok(()), Profile::save);
    (held.session, held.copy) = (None, profile.filter(|_| saved.is_ok()));
    cx.leaving.insert(player.clone());
    cx.release_if_stored(&player);
    cx.pace.hurry = true;
    cx.defer(rounds::begin);
    if saved.is_err() {
        cx.lost_while_closing.iter_mut().for_each(|lost| lost.push(player.clone()));
    }
    saved.map_err(|error| format!("the last changes of {player:?} are lost: {error}").into())
}

/// Ends a session whose profile can never be stored as it is. Its last stored state stands.
pub(super) fn evict(cx: &mut Cx<DataDriver>, session: SessionId, reason: String) {
    cx.end_session_with(session, EndReason::Kicked(reason));
    drop(cx.sessions().data_mut(session).map(playkernel::Data::remove::<Profile>));
}

pub(super) fn lose(cx: &mut Cx<DataDriver>, player: &PlayerId) {
    cx.leaving.remove(player);
    let Some(held) = cx.held.remove(player) else { return };
    // Where only a trading partner was taken, this lease is still ours.
    cx.releases.push((player.clone(), held.token));
    if let Some(session) = held.session {
        evict(cx, session, "another server took over before the last changes were stored".into());
    }
}

/// Another server wants the profile, or has already taken it.
pub(super) fn give_up(cx: &mut Cx<DataDriver>, (player, token): Tenure) {
    match cx.held.get(&player) {
        // A load whose answer never arrived may have left it in our name.
        None if !cx.loading.contains_key(&player) => cx.releases.push((player, token)),
        Some(&Held { token: held, session: Some(session), .. }) if held == token => {
            _ = cx.end_session_with(session, EndReason::Replaced)
        }
        _ => {}
    }
}

/// Returns whether its handler was run.
pub(super) fn deliver(cx: &mut Cx<DataDriver>, id: i64, letter: Envelope) -> bool {
    let Some(mailbox) = cx.mailboxes.get(&*letter.kind).cloned() else { return false };
    let Some(session) = cx.held.get(&letter.to).and_then(|held| held.session) else { return false };
    let has_profile = Profile::of(cx.sessions(), session).is_ok();
    let is_new = has_profile && cx.held.get_mut(&letter.to).is_some_and(|held| held.seen.insert(id));
    is_new.then(|| cx.emit(&mailbox, &Delivery { session, id, body: letter.body })).is_some()
}

impl DataDriver {
    pub(super) fn release_if_stored(&mut self, player: &PlayerId) {
        let unstored =
            self.pending.borrow().batch.holds(player) || self.sealed.as_ref().is_some_and(|batch| batch.holds(player));
        if !unstored && self.leaving.remove(player) {
            self.releases.extend(self.held.remove(player).map(|held| (player.clone(), held.token)));
        }
    }
}
