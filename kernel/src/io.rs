//! What a method handler is given beside its own state.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use playkernel_milestones::Audience;
use qcell::QCellOwner;

use crate::cx::Bindings;
use crate::host::{Host, Outbox, Turn};
use crate::time::Schedule;
use crate::{Connection, Dice, Milestone, Scopes, Sessions, Timer, Topic};

/// What a method handler is given beside its service: sessions, scopes and rooms, dice, the time, and `out` for
/// posting. Nothing that it does runs another handler.
///
/// The fields are separate borrows, so a method can post a fact while it holds a session's data.
pub struct Io<'a> {
    /// The live sessions and their data.
    pub sessions: &'a mut Sessions,
    /// The live scopes and their data.
    pub scopes: &'a mut Scopes,
    /// Where to post facts.
    pub out: Out<'a>,
    /// The kernel's dice.
    pub dice: &'a mut Dice,
}

/// Queues facts for the end of the turn.
pub struct Out<'a> {
    pub(crate) outbox: Outbox<'a>,
    pub(crate) schedule: &'a mut Schedule,
    pub(crate) service: Option<u32>,
    /// What `cx.during` bound the timers that are set here to.
    pub(crate) bindings: Option<&'a Bindings>,
    /// Set inside [`all_or_nothing`](Self::all_or_nothing).
    pub(crate) tentative: Option<&'a mut Tentative>,
}

type HeldPost = Box<dyn FnOnce(&mut Out<'_>)>;

/// What has been sent by work that may still fail.
#[derive(Default)]
pub(crate) struct Tentative {
    posts: Vec<HeldPost>,
    pub(crate) timers: Vec<Timer>,
}

impl<'a> Io<'a> {
    #[inline(always)]
    pub(crate) fn new(turn: &'a mut Turn<'_>) -> Self {
        Self::with_key(turn, None, None).1
    }

    #[inline(always)]
    pub(crate) fn with_key(
        turn: &'a mut Turn<'_>,
        service: Option<u32>,
        bindings: Option<&'a Bindings>,
    ) -> (&'a mut QCellOwner, Self) {
        let (Host { key, dice, sessions, scopes, schedule, .. }, outbox) = turn.split();
        let out = Out { outbox, schedule, service, bindings, tentative: None };
        (key, Self { sessions, scopes, out, dice })
    }

    /// Records a milestone now, and posts it. Returns false for a repeat, or if its session is not live.
    pub fn reach<M: Milestone>(&mut self, milestone: M) -> bool {
        playkernel_milestones::post_reach(
            &mut self.sessions.milestones,
            &mut self.out.outbox,
            milestone,
            Audience::Local,
        )
    }

    /// Records a milestone, posts it here, and then hands it to each net bridge.
    ///
    /// Returns false for a repeat, or if its session is not live.
    pub fn reach_remote<M: Milestone>(&mut self, milestone: M) -> bool {
        playkernel_milestones::post_reach(
            &mut self.sessions.milestones,
            &mut self.out.outbox,
            milestone,
            Audience::Remote,
        )
    }

    /// Removes a listener or guard, from this moment. Returns false if it was already gone.
    pub fn disconnect(&mut self, connection: Connection) -> bool {
        self.out.outbox.hub().disconnect(connection)
    }

    /// The session that a fact heard by name is about: its `#[session]` field, if its type has one.
    pub fn session_of(&mut self, event: &crate::Event<'_>) -> Option<crate::SessionId> {
        self.out.outbox.hub().session_of(event).map(crate::SessionId::new)
    }

    /// Where the fact being heard came from, or `None` if it was published on this server.
    pub fn origin(&self) -> Option<&crate::Origin> {
        self.out.outbox.origin()
    }
}

impl Out<'_> {
    /// Queues a fact. Every listener hears the present fact before any hears this one.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # #[derive(Debug, serde::Serialize, Topic)]
    /// # #[topic("Combat.Hit")]
    /// # struct Hit(u32);
    /// # #[derive(Debug, serde::Serialize, Topic)]
    /// # #[topic("Combat.Kill")]
    /// # struct Kill;
    /// struct Combat;
    /// impl Service for Combat {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.on(|_, io, hit: &Hit| {
    ///             if hit.0 >= 100 {
    ///                 io.out.post(Kill);
    ///             }
    ///         });
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut game = TestKernel::of(Combat)?;
    /// game.publish(&Hit(100));
    /// game.expect(&Kill)?;
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[inline]
    pub fn post<T: Topic>(&mut self, fact: T) {
        match &mut self.tentative {
            None => self.outbox.post(fact),
            Some(tentative) => tentative.hold(|out| out.post(fact)),
        }
    }

    /// Queues a fact for the end of the turn. This server's listeners hear it, and it is then sent to clients or other
    /// servers, if it is marked for them.
    pub fn post_remote<T: Topic>(&mut self, fact: T) {
        match &mut self.tentative {
            None if fact.scope().is_some() => crate::scopes::post_remote(&mut self.outbox, fact),
            None => self.outbox.post_remote(fact),
            Some(tentative) => tentative.hold(|out| out.post_remote(fact)),
        }
    }

    /// Runs `work`, and lets the facts that it posts be heard only if it succeeds.
    pub fn all_or_nothing<T, E>(&mut self, work: impl FnOnce(&mut Out<'_>) -> Result<T, E>) -> Result<T, E> {
        let mut tentative = Tentative::default();
        let mut inner = Out {
            outbox: self.outbox.reborrow(),
            schedule: self.schedule,
            service: self.service,
            bindings: self.bindings,
            tentative: Some(&mut tentative),
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut inner)));
        if let Ok(Ok(_)) = outcome {
            for post in tentative.posts {
                post(self);
            }
            if let Some(outer) = &mut self.tentative {
                outer.timers.extend(tentative.timers);
            }
        } else {
            for timer in tentative.timers {
                self.cancel(timer);
            }
        }
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl Tentative {
    #[cold]
    fn hold(&mut self, post: impl FnOnce(&mut Out<'_>) + 'static) {
        self.posts.push(Box::new(post));
    }
}
