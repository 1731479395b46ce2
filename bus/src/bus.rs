//! The bus itself: where a turn begins, settles and ends.

use crate::about::{About, Work};
use crate::outbox::Post;
use crate::turn::Frame;
use crate::{Caller, Fault, FaultKind, Hub, Label, Outcome, Payload, Sight, Topic, Turn, catch};

/// A space of named topics, and the host `H` that its listeners borrow.
pub struct Bus<H> {
    pub(crate) host: H,
    pub(crate) hub: Hub<H>,
}

impl<H: 'static> Bus<H> {
    /// A bus with no listeners.
    pub fn new(host: H) -> Self {
        Self { host, hub: Hub::new() }
    }

    /// The state that listeners share.
    #[inline]
    pub fn host(&self) -> &H {
        &self.host
    }

    /// The state that listeners share, to change.
    #[inline]
    pub fn host_mut(&mut self) -> &mut H {
        &mut self.host
    }

    /// The wiring. What a change here leaves to do, such as dropping a closure, is done by the next turn.
    #[inline]
    pub fn hub(&mut self) -> &mut Hub<H> {
        &mut self.hub
    }

    /// Runs `work`, then settles: posted facts, then deferred work, then faults, until none is left.
    #[inline(always)]
    pub fn turn<R>(&mut self, work: impl FnOnce(&mut Turn<'_, H>) -> R) -> R {
        let result = work(&mut self.root());
        self.end_turn(Self::settle_unnamed);
        result
    }

    /// Runs `work` as a whole turn, in the name of `caller`. Its error or panic is a fault.
    #[inline(always)]
    pub fn isolate<R: Outcome>(
        &mut self,
        caller: &Caller,
        label: &Label<'_>,
        work: impl FnOnce(&mut Turn<'_, H>) -> R,
    ) {
        self.turn_of(caller, label, |turn| turn.isolate(caller, label, work));
    }

    /// Runs a turn whose later faults are traced back to `caller`.
    #[inline(always)]
    pub fn turn_of(&mut self, caller: &Caller, label: &Label<'_>, work: impl FnOnce(&mut Turn<'_, H>)) {
        work(&mut self.root());
        self.end_turn(|bus| bus.settle(&Work { label, caller }));
    }

    /// Publishes one fact as a whole turn.
    #[inline(always)]
    pub fn publish<T: Topic>(&mut self, fact: &T) {
        self.root().publish(fact);
        self.end_turn(|bus| bus.settle(fact));
    }

    /// Publishes one payload by name as a whole turn.
    #[inline(always)]
    pub fn publish_named<P: Payload>(&mut self, name: &str, payload: &P) {
        self.root().publish_named(name, payload);
        self.end_turn(Self::settle_unnamed);
    }

    /// Drops every listener, guard and net bridge. Nothing can be heard afterwards.
    pub fn destroy(&mut self) {
        self.hub.summarise_faults();
        self.settle_unnamed();
        self.hub.destroyed = true;
        self.hub.set_limits(self.hub.limits);
        let connections: Vec<_> = self.hub.registry.wires().map(|wire| wire.connection).collect();
        for connection in connections {
            self.hub.disconnect(connection);
        }
        self.settle_unnamed();
    }

    #[inline(always)]
    fn root(&mut self) -> Turn<'_, H> {
        Turn { bus: self, frame: Frame::ROOT }
    }

    #[inline(always)]
    fn end_turn(&mut self, settle: impl FnOnce(&mut Self)) {
        if self.hub.unsettled {
            settle(self);
        } else {
            self.hub.turns.update(|turns| turns + 1);
        }
    }

    #[inline(always)]
    fn settle_unnamed(&mut self) {
        self.settle(&Label(""));
    }

    /// `cause` is what began the turn.
    #[inline(never)]
    fn settle(&mut self, cause: &dyn About) {
        self.settle_turn(&Frame::root(cause));
        if !self.hub.backlog.turns.is_empty() {
            self.run_queued_turns();
        }
    }

    #[inline(always)]
    fn settle_turn(&mut self, frame: &Frame<'_>) {
        // Listeners' panics stop earlier. This catches the rest, such as one in `Topic::scope`.
        while let Err(panic) = catch(|| while self.settle_one(frame) {}) {
            self.hub.raise(Fault::new(FaultKind::Panic, None, "", panic));
        }
        self.hub.unmute();
        self.hub.backlog.posts.clear();
        self.hub.backlog.delivered = 0;
        self.hub.backlog.spent = 0;
        self.hub.unsettled = false;
        self.hub.turns.update(|turns| turns + 1);
        self.hub.show(|| Sight::Settled);
    }

    #[inline(never)]
    fn run_queued_turns(&mut self) {
        while let Some(run) = self.hub.backlog.turns.pop_front() {
            if let Err(panic) = catch(|| run(self.root())) {
                self.hub.raise(Fault::new(FaultKind::Panic, None, "", panic));
            }
            self.settle_turn(Frame::ROOT);
        }
        self.hub.backlog.turns_queued = 0;
    }

    /// Does one piece of waiting work. Returns false if there was none.
    #[inline(always)]
    fn settle_one(&mut self, frame: &Frame<'_>) -> bool {
        let hub = &mut self.hub;
        if let Some(&Post { run, .. }) = hub.backlog.posts.get(hub.backlog.delivered) {
            hub.backlog.delivered += 1;
            run(Turn { bus: self, frame });
            return true;
        }
        // One test for three queues, since this ends every turn that posted.
        let rest = hub.backlog.deferred.len() | hub.registry.removed.len() | hub.faults.unpublished.len();
        if rest == 0 {
            return false;
        }
        self.settle_rest(frame);
        true
    }

    #[cold]
    fn settle_rest(&mut self, frame: &Frame<'_>) {
        // What comes next does not follow from the last post.
        self.hub.backlog.posts.clear();
        self.hub.backlog.delivered = 0;
        self.hub.show(|| Sight::Settled);
        if let Some(run) = self.hub.backlog.deferred.pop_front() {
            run(Turn { bus: self, frame });
        } else if let Some((wire, closure)) = self.hub.registry.removed.pop_front() {
            self.hub.discard(closure, Some(&wire.caller), &wire.pattern);
            self.hub.sweep_orphans();
        } else if let Some(fault) = self.hub.faults.unpublished.pop_front() {
            self.hub.faults.publishing = true;
            self.root().publish(&fault);
            self.hub.faults.publishing = false;
        }
    }
}
