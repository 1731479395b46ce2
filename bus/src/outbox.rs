//! Work that waits for the end of the turn.

use std::collections::VecDeque;
use std::fmt::Debug;

use anymap3::AnyMap;

use crate::runaway::Runaway;
use crate::turn::Frame;
use crate::{Fault, FaultKind, Hub, Owner, Sight, Topic, Turn};

pub(crate) type Runner<H> = fn(Turn<'_, H>);

pub(crate) struct Post<H> {
    pub(crate) run: Runner<H>,
    /// One word to store, where the name itself would be two.
    pub(crate) topic: &'static &'static str,
    /// The number of the post that was being delivered, counted from 1, or 0 if none was.
    pub(crate) cause: usize,
}

/// Closures wait unboxed, in one queue for each closure type. `posts` and `deferred` keep the order across types.
pub(crate) struct Backlog<H> {
    closures: AnyMap,
    /// Read from `delivered` on, and cleared when the turn ends: cheaper than a ring, and the allowance bounds it.
    pub(crate) posts: Vec<Post<H>>,
    pub(crate) delivered: usize,
    pub(crate) deferred: VecDeque<Runner<H>>,
    /// Work that waits for a turn of its own.
    pub(crate) turns: VecDeque<Runner<H>>,
    /// How many of those there have been since the outermost call began.
    pub(crate) turns_queued: usize,
    /// How much of this turn's allowance is used.
    pub(crate) spent: usize,
    pub(crate) runaway: Runaway,
}

impl<H> Default for Backlog<H> {
    fn default() -> Self {
        Self {
            closures: AnyMap::new(),
            posts: Vec::new(),
            delivered: 0,
            deferred: VecDeque::new(),
            turns: VecDeque::new(),
            turns_queued: 0,
            spent: 0,
            runaway: Runaway::default(),
        }
    }
}

impl<H: 'static> Backlog<H> {
    #[inline(always)]
    fn queue<F: 'static>(&mut self) -> &mut VecDeque<F> {
        self.closures.entry().or_default()
    }

    #[inline(always)]
    fn push<F: 'static>(&mut self, work: F) {
        match self.closures.get_mut::<VecDeque<F>>() {
            Some(queue) => queue.push_back(work),
            None => {
                std::hint::cold_path();
                self.queue().push_back(work);
            }
        }
    }
}

fn run_next<H: 'static, F: FnOnce(&mut Turn<'_, H>) + 'static>(mut turn: Turn<'_, H>) {
    if let Some(work) = turn.bus.hub.backlog.closures.get_mut::<VecDeque<F>>().and_then(VecDeque::pop_front) {
        work(&mut turn);
    }
}

/// What a handler may do without running another handler.
pub struct Outbox<'a, H> {
    pub(crate) hub: &'a mut Hub<H>,
    pub(crate) frame: &'a Frame<'a>,
}

impl<H: 'static> Outbox<'_, H> {
    /// Queues a fact for the end of the turn.
    #[inline]
    pub fn post<T: Topic>(&mut self, fact: T) {
        if self.may_post(T::NAME) {
            self.push_post::<T, _>(move |turn| {
                turn.publish(&fact);
                turn.hub().discard(fact, None, T::NAME);
            });
        }
    }

    /// Queues a fact for the end of the turn, and for the net bridges.
    pub fn post_remote<T: Topic>(&mut self, fact: T) {
        if self.may_post(T::NAME) {
            self.push_post::<T, _>(move |turn| {
                turn.publish_remote(&fact);
                turn.hub().discard(fact, None, T::NAME);
            });
        }
    }

    /// Queues `deliver`, which publishes a `T`, among the posted facts. It is never refused, so the caller must bound it.
    #[inline(always)]
    pub fn post_with<T: Topic, F: FnOnce(&mut Turn<'_, H>) + 'static>(&mut self, deliver: F) {
        self.hub.show(|| Sight::Posted { topic: T::NAME, by: self.frame.caller });
        self.push_post::<T, F>(deliver);
    }

    /// Uses one of the turn's posts, and shows it to the observer. One comparison covers both.
    #[inline(always)]
    fn may_post(&mut self, topic: &'static str) -> bool {
        self.hub.backlog.spent += 1;
        self.hub.backlog.spent <= self.hub.fast_posts || self.reborrow().may_post_slowly(topic)
    }

    #[cold]
    fn may_post_slowly(mut self, topic: &'static str) -> bool {
        self.hub.backlog.spent -= 1;
        let is_allowed = self.spend(topic);
        if is_allowed {
            self.hub.show(|| Sight::Posted { topic, by: self.frame.caller });
        }
        is_allowed
    }

    #[inline(always)]
    fn push_post<T: Topic, F: FnOnce(&mut Turn<'_, H>) + 'static>(&mut self, deliver: F) {
        let backlog = &mut self.hub.backlog;
        backlog.push(deliver);
        backlog.posts.push(Post { run: run_next::<H, F>, topic: const { &T::NAME }, cause: backlog.delivered });
        self.hub.unsettled = true;
    }

    /// Queues `work` for when no posted fact is waiting.
    pub fn defer<F: FnOnce(&mut Turn<'_, H>) + 'static>(&mut self, work: F) {
        self.hub.backlog.push(work);
        self.hub.backlog.deferred.push_back(run_next::<H, F>);
        self.hub.unsettled = true;
    }

    /// Queues `work` ahead of other deferred work: for the next step of something already begun.
    pub fn defer_first<F: FnOnce(&mut Turn<'_, H>) + 'static>(&mut self, work: F) {
        self.hub.backlog.queue().push_front(work);
        self.hub.backlog.deferred.push_front(run_next::<H, F>);
        self.hub.unsettled = true;
    }

    /// Queues `work` as a turn of its own, to run once this turn has settled and before the outermost call returns.
    ///
    /// One outermost call may queue as many turns as a turn may post facts. Past that, it is a fault.
    pub fn queue_turn<F: FnOnce(&mut Turn<'_, H>) + 'static>(&mut self, work: F) {
        let limit = self.hub.limits.posts_per_turn;
        if self.hub.backlog.turns_queued >= limit {
            let mend = "look for turns that queue each other without end, or raise `posts_per_turn`";
            self.fault(
                FaultKind::Overflow,
                "turn",
                format!("one call queued {limit} turns, so more are refused; {mend}"),
            );
            return;
        }
        self.hub.backlog.turns_queued += 1;
        self.hub.backlog.push(work);
        self.hub.backlog.turns.push_back(run_next::<H, F>);
        self.hub.unsettled = true;
    }

    /// Uses one of the turn's posts. The first refusal in a turn is a fault.
    #[inline(always)]
    pub fn spend(&mut self, topic: &str) -> bool {
        self.hub.unsettled = true;
        self.hub.backlog.spent += 1;
        if self.hub.backlog.spent > self.hub.limits.posts_per_turn {
            self.reborrow().refuse(topic);
            return false;
        }
        true
    }

    /// Raises a fault in the name of the running handler.
    #[cold]
    pub fn fault(&mut self, kind: FaultKind, topic: &str, message: String) {
        self.hub.raise_in(self.frame, Fault::new(kind, self.frame.caller, topic, message));
    }

    /// Raises the error of the running guard as a fault, with what its request shows of itself.
    #[cold]
    pub fn guard_fault(&mut self, hook: &str, message: String, request: Option<&dyn Debug>, session: Option<Owner>) {
        let mut fault = Fault::new(FaultKind::Error, self.frame.caller, hook, message);
        self.hub.add_request(&mut fault, request, session);
        self.hub.raise_in(self.frame, fault);
    }

    /// The wiring.
    #[inline(always)]
    pub fn hub(&mut self) -> &mut Hub<H> {
        self.hub
    }

    /// Lends this outbox for a shorter time.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Outbox<'_, H> {
        Outbox { hub: self.hub, frame: self.frame }
    }

    #[cold]
    fn refuse(mut self, topic: &str) {
        let limit = self.hub.limits.posts_per_turn;
        if self.hub.backlog.spent == limit + 1 {
            let mend = "look for facts that post each other without end, or raise `posts_per_turn`";
            self.fault(
                FaultKind::Overflow,
                topic,
                format!("one turn posted {limit} facts, so more are refused; {mend}"),
            );
        }
    }
}
