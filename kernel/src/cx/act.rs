//! Publishing and asking, and a service's reach into sessions and scopes.

use playkernel_bus::Label;
use playkernel_milestones::Audience;
use serde::Deserializer;
use serde::de::DeserializeOwned;

use crate::host::Turn;
use crate::service::as_service;
use crate::{
    Cx, Data, Denied, EndReason, FaultKind, Hook, JoinError, Milestone, Origin, Outcome, Payload, PlayerId,
    ReceiveError, ScopeError, ScopeId, Scopes, ServiceError, ServiceResult, SessionId, Sessions, Signal, Topic,
};

impl<S: 'static> Cx<'_, S> {
    /// Runs the listeners of `fact` now, depth first. Their faults never reach the publisher.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # #[derive(Debug, serde::Serialize, Topic)]
    /// # #[topic("Combat.Hit")]
    /// # struct Hit(u32);
    /// # let mut game = TestKernel::boot(Kernel::builder())?;
    /// game.probe(|cx| {
    ///     cx.publish(&Hit(7));
    ///     // Every listener has heard it by now.
    /// });
    /// game.expect(&Hit(7))?;
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[inline(always)]
    pub fn publish<T: Topic>(&mut self, fact: &T) {
        self.turn.publish(fact);
    }

    /// Publishes under a name made at run time. Typed listeners hear it if `payload` has their type.
    #[inline(always)]
    pub fn publish_named<P: Payload>(&mut self, name: &str, payload: &P) {
        self.turn.publish_named(name, payload);
    }

    /// Runs this server's listeners of `fact` now, and then sends it to clients or other servers, if it is marked for
    /// them.
    pub fn publish_remote<T: Topic>(&mut self, fact: &T) {
        if self.may_send(T::NAME, fact.scope()) {
            self.turn.publish_remote(fact);
        }
    }

    /// Publishes here under a name made at run time, then hands the fact to each net bridge.
    pub fn publish_remote_named<P: Payload>(&mut self, name: &str, payload: &P) {
        if self.may_send(name, None) {
            self.turn.publish_remote_named(name, payload);
        }
    }

    /// Queues a fact for the end of the turn. Every listener hears the present fact before any hears this one.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # #[derive(Debug, serde::Serialize, Topic)]
    /// # #[topic("Combat.Hit")]
    /// # struct Hit(u32);
    /// # #[derive(Debug, serde::Serialize, Topic)]
    /// # #[topic("Combat.Kill")]
    /// # struct Kill;
    /// # let mut game = TestKernel::boot(Kernel::builder())?;
    /// game.probe(|cx| {
    ///     cx.subscribe(|cx, hit: &Hit| {
    ///         if hit.0 >= 100 {
    ///             cx.post(Kill);
    ///         }
    ///     })
    /// });
    /// game.publish(&Hit(100));
    /// game.expect(&Kill)?;
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[inline]
    pub fn post<T: Topic>(&mut self, fact: T) {
        self.io().out.post(fact);
    }

    /// Queues a fact for the end of the turn. This server's listeners hear it, and it is then sent to clients or other
    /// servers, if it is marked for them.
    pub fn post_remote<T: Topic>(&mut self, fact: T) {
        if self.may_send(T::NAME, fact.scope()) {
            self.io().out.post_remote(fact);
        }
    }

    /// Runs `work` later in this turn, once the facts and session changes now waiting have been heard.
    ///
    /// It counts as a post.
    #[track_caller]
    pub fn defer<R: Outcome>(&mut self, work: impl FnOnce(&mut Cx<'_, S>) -> R + 'static) {
        let work = self.isolated("defer", |cx| work(cx).into_result());
        let mut outbox = self.turn.outbox();
        if outbox.spend("defer") {
            outbox.defer(work);
        }
    }

    /// Wraps `work` for later: it runs as this service, at its own fault, and only while its bindings last.
    #[track_caller]
    pub(crate) fn isolated<F: FnOnce(&mut Cx<'_, S>) -> ServiceResult>(
        &mut self,
        label: &'static str,
        work: F,
    ) -> impl FnOnce(&mut Turn<'_>) + use<S, F> {
        self.refuse_priority("deferred work");
        let author = self.author();
        let bindings = self.bindings;
        move |turn| {
            let caller = author.caller(turn.host());
            if bindings.are_live(turn.hub()) {
                turn.isolate(&caller, &Label(label), |turn| as_service(turn, work));
            } else {
                turn.hub().discard(work, Some(&caller), label);
            }
        }
    }

    /// Raises a fault and carries on, for a failure that should not end the handler. `topic` says what it was doing.
    pub fn report(&mut self, topic: &str, error: impl Into<ServiceError>) {
        self.turn.outbox().fault(FaultKind::Error, topic, error.into().to_string());
    }

    /// Runs the guards of `request`, and returns it, as they left it, only if all allowed it.
    ///
    /// ```
    /// use playkernel::prelude::*;
    ///
    /// #[derive(Hook)]
    /// #[hook("Shop.MayBuy")]
    /// struct MayBuy {
    ///     price: u32,
    /// }
    ///
    /// let mut game = TestKernel::boot(Kernel::builder())?;
    /// game.probe(|cx| {
    ///     cx.on_ask(|_, _, buy: &mut MayBuy| if buy.price > 100 { deny("too dear") } else { Ok(()) });
    ///     assert!(cx.ask(MayBuy { price: 100 }).is_ok());
    ///     assert!(cx.ask(MayBuy { price: 101 }).is_err());
    /// });
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// A guard refused, or could not answer. Passing that on from a handler with `?` is no fault.
    #[inline(always)]
    pub fn ask<K: Hook>(&mut self, request: K) -> Result<K, Denied> {
        crate::host::ask(&mut self.turn, request)
    }

    /// Records a milestone and publishes it. Returns false for a repeat, or if its session is not live.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # let mut game = TestKernel::boot(Kernel::builder())?;
    /// #[derive(Debug, serde::Serialize, Milestone)]
    /// #[milestone("Tutorial.Done")]
    /// struct TutorialDone(SessionId);
    ///
    /// let red = game.start_session("red")?;
    /// assert!(game.probe(|cx| cx.reach(TutorialDone(red))));
    /// assert!(!game.probe(|cx| cx.reach(TutorialDone(red))), "once in a session");
    /// # Ok::<(), ServiceError>(())
    /// ```
    pub fn reach<M: Milestone>(&mut self, milestone: M) -> bool {
        playkernel_milestones::reach(&mut self.turn, milestone, Audience::Local)
    }

    /// Records a milestone, publishes it here, and then hands it to each net bridge.
    ///
    /// Returns false for a repeat, or if its session is not live.
    pub fn reach_remote<M: Milestone>(&mut self, milestone: M) -> bool {
        playkernel_milestones::reach(&mut self.turn, milestone, Audience::Remote)
    }

    /// Runs the listeners of a Signal now. To emit one of your own, clone it first: clones are the same Signal.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// struct Door {
    ///     opened: Signal<u32>,
    ///     visitors: u32,
    /// }
    /// impl Service for Door {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         let opened = cx.opened.clone();
    ///         cx.on_signal(&opened, |door, _, people| door.visitors += people);
    ///         cx.emit(&opened, &3);
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let game = TestKernel::of(Door { opened: Signal::new("opened"), visitors: 0 })?;
    /// assert_eq!(game.service::<Door>().unwrap().visitors, 3);
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[inline]
    pub fn emit<T>(&mut self, signal: &Signal<T>, value: &T) {
        self.turn.emit(signal, value);
    }

    /// Asks [`MayJoin`](crate::MayJoin) and starts a session. `SessionStart` comes at the end of the turn.
    ///
    /// # Errors
    ///
    /// A guard refused, the id is not valid, or the server is full or not running.
    pub fn start_session(&mut self, player: impl Into<PlayerId>) -> Result<SessionId, JoinError> {
        crate::sessions::start(&mut self.turn, player.into(), Data::default())
    }

    /// Ends a session at the end of the turn. Returns false if it is over or ending.
    pub fn end_session(&mut self, session: SessionId) -> bool {
        self.io().end_session(session)
    }

    /// Ends a session for `reason`, at the end of the turn. Returns false if it is over or ending.
    pub fn end_session_with(&mut self, session: SessionId, reason: EndReason) -> bool {
        self.io().end_session_with(session, reason)
    }

    /// A live session's `T`, which starts as its default.
    ///
    /// This is [`Sessions::get`] as an `Option`.
    ///
    /// # Panics
    ///
    /// `T` is [reserved](Sessions::reserve), as a saved part is.
    #[inline]
    pub fn session_data<T: Default + 'static>(&mut self, session: SessionId) -> Option<&mut T> {
        self.sessions().data_mut(session).ok().map(Data::get)
    }

    /// The live sessions.
    #[inline]
    pub fn sessions(&mut self) -> &mut Sessions {
        &mut self.turn.host().sessions
    }

    /// Makes a scope, which is a group of sessions with data and handlers of its own.
    pub fn create_scope(&mut self) -> Result<ScopeId, ScopeError> {
        self.io().create_scope()
    }

    /// Ends a scope at the end of the turn. Returns false if it is over or ending.
    pub fn end_scope(&mut self, scope: ScopeId) -> bool {
        self.io().end_scope(scope)
    }

    /// The live scopes.
    #[inline]
    pub fn scopes(&mut self) -> &mut Scopes {
        &mut self.turn.host().scopes
    }

    /// Lets `T` come in from outside, through [`receive`](Self::receive).
    pub fn accept<T: Topic + DeserializeOwned>(&mut self) {
        self.turn.hub().accept::<T>();
    }

    /// Decodes a fact that a net bridge received, publishes it, and hands it to the bridges of other services.
    pub fn receive<'de>(
        &mut self,
        topic: &str,
        origin: Origin,
        encoded: impl Deserializer<'de>,
    ) -> Result<(), ReceiveError> {
        self.turn.receive(topic, origin, encoded)
    }

    /// Where the fact being heard came from, or `None` if it was published on this server.
    pub fn origin(&mut self) -> Option<Origin> {
        self.io().origin().cloned()
    }
}
