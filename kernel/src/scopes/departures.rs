//! Members who leave while a fact for their scope is still waiting to be sent. They get that fact, and no later one.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::host::Outbox;
use crate::{ScopeId, SessionId, Topic};

/// The scopes and the hub share this, since a handler borrows those apart.
#[derive(Clone, Default)]
pub(crate) struct Departures(Rc<State>);

#[derive(Default)]
struct State {
    /// Scoped facts are numbered as they are posted, and are sent in that order.
    last_posted: Cell<u64>,
    last_sent: Cell<u64>,
    /// The fact that the bridges are being handed.
    sending: Cell<Option<u64>>,
    /// The last fact that had been posted when each member left.
    leavers: RefCell<BTreeMap<ScopeId, BTreeMap<SessionId, u64>>>,
}

impl Departures {
    pub(super) fn record(&self, scope: ScopeId, session: SessionId) {
        let last_posted = self.0.last_posted.get();
        if last_posted > self.0.last_sent.get() {
            self.0.leavers.borrow_mut().entry(scope).or_default().insert(session, last_posted);
        }
    }

    /// Those who have left `scope` since the fact that is being sent was posted.
    pub(super) fn since_post(&self, scope: ScopeId) -> Vec<SessionId> {
        let leavers = self.0.leavers.borrow();
        let (Some(sending), Some(leavers)) = (self.0.sending.get(), leavers.get(&scope)) else { return Vec::new() };
        leavers.iter().filter(|&(_, &last_posted)| last_posted >= sending).map(|(&session, _)| session).collect()
    }

    fn finish(&self, number: u64) {
        self.0.sending.set(None);
        self.0.last_sent.set(number);
        if number == self.0.last_posted.get() {
            self.0.leavers.borrow_mut().clear();
        }
    }
}

/// Queues a fact that names a scope, for this server's listeners and then for the net bridges.
pub(crate) fn post_remote<T: Topic>(outbox: &mut Outbox<'_>, fact: T) {
    if !outbox.spend(T::NAME) {
        return;
    }
    let departures = outbox.hub().extension_or_default::<Departures>().clone();
    let number = departures.0.last_posted.get() + 1;
    departures.0.last_posted.set(number);
    outbox.post_with::<T, _>(move |turn| {
        // Only once the listeners have run, so that what they publish does not reach a leaver.
        turn.publish_remote_with(&fact, || departures.0.sending.set(Some(number)));
        departures.finish(number);
        turn.hub().discard(fact, None, T::NAME);
    });
}
