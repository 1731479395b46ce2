//! What a method handler is given beside its own state.

use qcell::QCellOwner;

use crate::host::{Host, Outbox, Phase, Turn};
use crate::time::Schedule;
use crate::{Connection, Milestone, Scopes, Sessions, Topic};

/// Everything that a handler may do without running another handler.
///
/// The fields are separate borrows, so a method can post a fact while it holds a session's data.
pub struct Io<'a> {
    /// The live sessions and their data.
    pub sessions: &'a mut Sessions,
    /// The live scopes and their data.
    pub scopes: &'a mut Scopes,
    /// Where to post facts.
    pub out: Out<'a>,
    pub(crate) phase: &'a Phase,
}

/// Queues facts for the end of the turn.
pub struct Out<'a> {
    pub(crate) outbox: Outbox<'a>,
    pub(crate) schedule: &'a mut Schedule,
    pub(crate) service: Option<u32>,
}

impl<'a> Io<'a> {
    #[inline(always)]
    pub(crate) fn new(turn: &'a mut Turn<'_>) -> Self {
        Self::with_key(turn, None).1
    }

    #[inline(always)]
    pub(crate) fn with_key(turn: &'a mut Turn<'_>, service: Option<u32>) -> (&'a mut QCellOwner, Self) {
        let (Host { key, phase, sessions, scopes, schedule, .. }, outbox) = turn.split();
        (key, Self { sessions, scopes, out: Out { outbox, schedule, service }, phase })
    }

    /// Records a milestone now, and posts it. Returns false for a repeat, or if its session is not live.
    pub fn reach<M: Milestone>(&mut self, milestone: M) -> bool {
        playkernel_milestones::post_reach(&mut self.sessions.milestones, &mut self.out.outbox, milestone)
    }

    /// Removes a listener or guard, from this moment. Returns false if it was already gone.
    pub fn disconnect(&mut self, connection: Connection) -> bool {
        self.out.outbox.hub().disconnect(connection)
    }

    /// Where the fact being heard came from, or `None` if it was published on this server.
    pub fn origin(&self) -> Option<&crate::Origin> {
        self.out.outbox.origin()
    }
}

impl Out<'_> {
    /// Queues a fact. Every listener hears the present fact before any hears this one.
    #[inline]
    pub fn post<T: Topic>(&mut self, fact: T) {
        self.outbox.post(fact);
    }

    /// Queues a fact for this server's listeners, and then for the net bridges.
    pub fn post_remote<T: Topic>(&mut self, fact: T) {
        self.outbox.post_remote(fact);
    }
}
