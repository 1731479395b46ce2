//! Catching a late listener up.

use std::cell::Cell;
use std::rc::Rc;

use playkernel_bus::{Activity, Connection, Outcome, Terms, Turn};

use crate::{Milestone, Milestones};

/// Calls `listener` for each `M` of the live sessions, in the order reached, and then for each new one.
#[track_caller]
pub fn on_milestone<H: AsMut<Milestones> + 'static, M: Milestone, R: Outcome>(
    turn: &mut Turn<'_, H>,
    terms: Terms,
    listener: impl Fn(&mut Turn<'_, H>, &M) -> R + 'static,
) -> Connection {
    turn.reserve::<M>();
    let shared = Rc::new((Cell::new(false), listener));
    let replay = Rc::downgrade(&shared);
    let connection = turn.hub().subscribe(terms, move |turn, milestone: &M| {
        // What the replay itself reaches joins the end of the log, and is heard from there, in order.
        let (caught_up, listener) = &*shared;
        if caught_up.get() { listener(turn, milestone).into_result() } else { Ok(()) }
    });
    let Some(wire) = turn.hub().wire(connection) else { return connection };
    let Some(shared) = replay.upgrade() else { return connection };
    let (caught_up, listener) = &*shared;

    let mut from = 0;
    while let Some((place, fact)) = turn.host().as_mut().next::<M>(from) {
        from = place + 1;
        if !terms.hears(fact.scope()) {
            continue;
        }
        let Some(mut level) = turn.enter_fact(Activity::Replay, M::NAME, &*fact) else { break };
        _ = turn.call(&mut level, &wire, |turn| turn.handle(|turn| listener(turn, &fact)));
    }
    caught_up.set(true);
    connection
}
