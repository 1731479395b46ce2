//! Recording a milestone and publishing it.

use std::any::TypeId;
use std::rc::Rc;

use playkernel_bus::{Outbox, Turn};

use crate::{Milestone, Milestones};

/// Records `milestone` and publishes it. Returns false for a repeat, or if its session is not live.
pub fn reach<H: AsMut<Milestones> + 'static, M: Milestone>(turn: &mut Turn<'_, H>, milestone: M) -> bool {
    if turn.at_nesting_cap() {
        let (host, mut outbox) = turn.split();
        return post_reach(host.as_mut(), &mut outbox, milestone);
    }
    turn.host().as_mut().record(milestone).map(|fact| announce(turn, fact)).is_some()
}

/// Records `milestone` now, and publishes it among the posted facts.
pub fn post_reach<H: AsMut<Milestones> + 'static, M: Milestone>(
    milestones: &mut Milestones,
    outbox: &mut Outbox<'_, H>,
    milestone: M,
) -> bool {
    // Outside the turn's allowance: there is at most one for each session, and none may be lost.
    milestones.record(milestone).map(|fact| outbox.post_with(M::NAME, |turn| announce(turn, fact))).is_some()
}

/// Publishes a milestone from [`Milestones::record`].
pub fn announce<H: AsMut<Milestones> + 'static, M: Milestone>(turn: &mut Turn<'_, H>, fact: Rc<M>) {
    // Logged first: a listener added during the publish is not part of it, and must find it in the replay.
    turn.host().as_mut().start_replaying(TypeId::of::<M>(), fact.session());
    turn.publish_reserved(&*fact);
}
