//! Recording a milestone and publishing it.

use std::any::TypeId;
use std::rc::Rc;

use playkernel_bus::{Outbox, Turn};

use crate::{Milestone, Milestones, SessionId};

/// Who is told of a milestone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// This server's listeners.
    Local,
    /// This server's listeners, and then each net bridge.
    Remote,
}

/// What a host does just before any milestone of a session is published. Keep it as an extension of the hub.
pub struct BeforeAnnouncing<H>(pub Option<fn(&mut Turn<'_, H>, SessionId)>);

impl<H> Default for BeforeAnnouncing<H> {
    fn default() -> Self {
        Self(None)
    }
}

/// Records `milestone` and publishes it. Returns false for a repeat, or if its session is not live.
pub fn reach<H: AsMut<Milestones> + 'static, M: Milestone>(
    turn: &mut Turn<'_, H>,
    milestone: M,
    audience: Audience,
) -> bool {
    if turn.at_nesting_cap() {
        let (host, mut outbox) = turn.split();
        return post_reach(host.as_mut(), &mut outbox, milestone, audience);
    }
    let Some(fact) = turn.host().as_mut().record(milestone) else { return false };
    announce(turn, fact, audience);
    true
}

/// Records `milestone` now, and publishes it among the posted facts.
pub fn post_reach<H: AsMut<Milestones> + 'static, M: Milestone>(
    milestones: &mut Milestones,
    outbox: &mut Outbox<'_, H>,
    milestone: M,
    audience: Audience,
) -> bool {
    let Some(fact) = milestones.record(milestone) else { return false };
    // Outside the turn's allowance: there is at most one for each session, and none may be lost.
    outbox.post_with::<M, _>(move |turn| announce(turn, fact, audience));
    true
}

/// Publishes a milestone from [`Milestones::record`].
pub fn announce<H: AsMut<Milestones> + 'static, M: Milestone>(turn: &mut Turn<'_, H>, fact: Rc<M>, audience: Audience) {
    // Logged first: a listener added during the publish is not part of it, and must find it in the replay.
    turn.host().as_mut().start_replaying(TypeId::of::<M>(), fact.session());
    if let Some(&mut BeforeAnnouncing(Some(prepare))) = turn.hub().extension::<BeforeAnnouncing<H>>() {
        prepare(turn, fact.session());
    }
    match audience {
        Audience::Local => {
            turn.publish_reserved(&*fact);
        }
        Audience::Remote => turn.publish_reserved_remote(&*fact),
    }
}
