//! Which players' parts have changed, for the handlers of [`on_change`](crate::Saves::on_change).

use std::any::TypeId;
use std::collections::BTreeSet;

use playkernel::{SessionId, Signal};

use crate::Part;

/// A part that has been loaded, or may have changed.
#[derive(Debug)]
#[non_exhaustive]
pub struct Changed<P> {
    /// The player's session.
    pub session: SessionId,
    /// A copy of the part as it is now.
    pub part: P,
}

/// Only a kind of part that has a handler is followed.
#[derive(Default)]
pub(crate) struct Watches(Vec<Watch>);

struct Watch {
    part: TypeId,
    signal: Signal<SessionId>,
    sessions: BTreeSet<SessionId>,
}

impl Watches {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Follows `P` from now on.
    pub(crate) fn signal_of<P: Part>(&mut self) -> Signal<SessionId> {
        let part = TypeId::of::<P>();
        if let Some(watch) = self.0.iter().find(|watch| watch.part == part) {
            return watch.signal.clone();
        }
        let signal = Signal::new(P::NAME);
        self.0.push(Watch { part, signal: signal.clone(), sessions: BTreeSet::new() });
        signal
    }

    pub(crate) fn note_load(&mut self, session: SessionId) {
        for watch in &mut self.0 {
            watch.sessions.insert(session);
        }
    }

    #[inline]
    pub(crate) fn note_change(&mut self, session: SessionId, part: TypeId) {
        if let Some(watch) = self.0.iter_mut().find(|watch| watch.part == part) {
            watch.sessions.insert(session);
        }
    }

    /// Each part's signal, with the sessions that have been noted since the last call.
    pub(crate) fn take(&mut self) -> Vec<(Signal<SessionId>, BTreeSet<SessionId>)> {
        let mut due = Vec::new();
        for watch in &mut self.0 {
            if !watch.sessions.is_empty() {
                due.push((watch.signal.clone(), std::mem::take(&mut watch.sessions)));
            }
        }
        due
    }
}
