use playkernel_bus::{Bus, ServiceResult, Terms, Topic};
use playkernel_milestones::{Audience, Milestone, SessionId, on_milestone, reach};
use serde::Serialize;

use super::{Scratch, note, scratch};
use crate::{Spec, ensure, ensure_eq, specs};

#[derive(Debug, Serialize)]
struct Ready(SessionId, &'static str);
impl Topic for Ready {
    const NAME: &'static str = "Player.Ready";
}
impl Milestone for Ready {
    fn session(&self) -> SessionId {
        self.0
    }
}

pub(super) fn suite() -> Vec<Spec> {
    specs![a_milestone_is_published_once, a_late_listener_hears_live_sessions_in_order]
}

fn join(bus: &mut Bus<Scratch>, player: &'static str) -> SessionId {
    let session = SessionId::new(bus.hub().new_owner(None));
    bus.host_mut().milestones.open(session);
    bus.turn(|turn| reach(turn, Ready(session, player), Audience::Local));
    session
}

fn listen(bus: &mut Bus<Scratch>) {
    bus.turn(|turn| on_milestone(turn, Terms::default(), |turn, ready: &Ready| note(turn, ready.1)));
}

fn a_milestone_is_published_once() -> ServiceResult {
    let mut bus = scratch();
    listen(&mut bus);
    let session = join(&mut bus, "first");
    ensure!(!bus.turn(|turn| reach(turn, Ready(session, "again"), Audience::Local)));
    bus.publish(&Ready(session, "forged"));
    ensure_eq!(bus.host().heard, ["first"]);
    Ok(())
}

fn a_late_listener_hears_live_sessions_in_order() -> ServiceResult {
    let mut bus = scratch();
    join(&mut bus, "one");
    let gone = join(&mut bus, "two");
    join(&mut bus, "three");
    drop(bus.host_mut().milestones.close(gone));
    listen(&mut bus);
    join(&mut bus, "four");
    ensure_eq!(bus.host().heard, ["one", "three", "four"]);
    Ok(())
}
