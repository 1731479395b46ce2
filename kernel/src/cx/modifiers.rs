//! `at`, `once` and `during`. Whatever adds a handler or waiting work either honours each one or raises a fault.

use playkernel_bus::{Hub, Owner, Terms};

use crate::host::Host;
use crate::{Cx, FaultKind, Priority, ScopeId, SessionId};

/// What a listener can be bound to, with [`Cx::during`].
#[derive(Clone, Copy, Debug)]
pub enum Binding {
    /// The handler ends with this session.
    Session(SessionId),
    /// It ends with this scope, and hears no fact that names another.
    Scope(ScopeId),
}

impl From<SessionId> for Binding {
    fn from(session: SessionId) -> Self {
        Self::Session(session)
    }
}

impl From<ScopeId> for Binding {
    fn from(scope: ScopeId) -> Self {
        Self::Scope(scope)
    }
}

/// The session and the scope that something ends with.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bindings {
    session: Option<Owner>,
    pub(crate) scope: Option<ScopeId>,
}

impl Bindings {
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.session.is_none() && self.scope.is_none()
    }

    #[inline(always)]
    pub(crate) fn owners(&self) -> impl Iterator<Item = Owner> + use<> {
        [self.session, self.scope.map(ScopeId::owner)].into_iter().flatten()
    }

    #[inline(always)]
    pub(crate) fn are_live(&self, hub: &Hub<Host>) -> bool {
        self.is_empty() || self.owners().all(|owner| hub.is_live(owner))
    }
}

impl<S: 'static> Cx<'_, S> {
    /// Gives a priority to the listeners, guards and tick handlers added through it: `cx.at(Priority::CORE).on(…)`.
    ///
    /// Timers, jobs and tasks have no priority, so adding one through it is a fault.
    #[must_use = "this only changes what is added through its result"]
    pub fn at(&mut self, priority: impl Into<Priority>) -> Cx<'_, S> {
        Cx { priority: priority.into(), ..self.reborrow() }
    }

    /// Makes each handler or timer that is added through it end with its first call: `cx.once().on(…)`.
    #[must_use = "this only changes what is added through its result"]
    pub fn once(&mut self) -> Cx<'_, S> {
        Cx { once: true, ..self.reborrow() }
    }

    /// Makes each handler, timer, job or task that is added through it end with a session or a scope.
    ///
    /// Write `cx.during(session).on(…)`. If that has already ended, nothing is added. One session and one scope may be
    /// combined; a second of either is a fault.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # #[derive(Debug, serde::Serialize, Topic)]
    /// # #[topic("Combat.Hit")]
    /// # struct Hit(u32);
    /// # struct Shield(u32);
    /// # impl Service for Shield {
    /// #     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    /// #         let _ = cx;
    /// #         Ok(())
    /// #     }
    /// # }
    /// let mut game = TestKernel::of(Shield(0))?;
    /// let red = game.start_session("red")?;
    /// game.with(|cx: &mut Cx<Shield>| cx.during(red).on(|shield, _, hit: &Hit| shield.0 += hit.0));
    /// game.publish(&Hit(7));
    /// game.end_session(red);
    /// game.publish(&Hit(100));
    /// assert_eq!(game.service::<Shield>().unwrap().0, 7, "the listener ended with the session");
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[must_use = "this only changes what is added through its result"]
    #[inline]
    pub fn during(&mut self, binding: impl Into<Binding>) -> Cx<'_, S> {
        let mut bindings = self.bindings;
        let replaces_another = match binding.into() {
            Binding::Session(session) => {
                bindings.session = Some(session.owner());
                self.bindings.session.is_some_and(|earlier| earlier != session.owner())
            }
            Binding::Scope(scope) => {
                bindings.scope = Some(scope);
                self.bindings.scope.is_some_and(|earlier| earlier != scope)
            }
        };
        if replaces_another {
            self.misuse(
                "`during` takes one session and one scope, so only the last counts; bind to a scope that holds both",
            );
        }
        Cx { bindings, ..self.reborrow() }
    }

    #[inline]
    pub(crate) fn terms(&self) -> Terms {
        let Bindings { session, scope } = self.bindings;
        Terms { priority: self.priority, once: self.once, service: Some(self.instance.owner), session, scope }
    }

    pub(crate) fn is_once(&self) -> bool {
        self.once
    }

    /// For a verb that takes a priority as an argument.
    pub(super) fn at_argument(&mut self, priority: Priority) -> Cx<'_, S> {
        if self.priority != priority {
            self.refuse_priority("a verb that takes a priority itself");
        }
        self.at(priority)
    }

    #[inline(always)]
    pub(crate) fn refuse_priority(&mut self, target: &str) {
        if self.priority != Priority::default() {
            self.refuse_modifier("at", target);
        }
    }

    #[inline(always)]
    pub(crate) fn refuse_once(&mut self, target: &str) {
        if self.once {
            self.refuse_modifier("once", target);
        }
    }

    /// `cx.during(room).post_remote(…)` reads as if only the room got the fact, so it is sent only where that is true.
    #[inline(always)]
    pub(super) fn may_send(&mut self, topic: &str, scope: Option<ScopeId>) -> bool {
        let Bindings { session, scope: bound } = self.bindings;
        if session.is_none() && (bound.is_none() || bound == scope) {
            return true;
        }
        let message = "`during` does not choose who gets a fact, so this one was not sent; remove it, and give the fact \
                       a `#[scope]` field or mark it with `forward_to`";
        self.turn.outbox().fault(FaultKind::Misuse, topic, message.to_owned());
        false
    }

    /// Every room's handler would run for each such fact, so a kill in one match would pay out in all of them.
    pub(super) fn refuse_room(&mut self, topic: &str) {
        if self.bindings.scope.is_some_and(|scope| self.turn.host().scopes.rooms.contains(scope)) {
            let message = "it has no `#[scope]`, so this room's handler also runs for every other room's; give it a \
                           `#[scope] room: ScopeId` field, or add one handler for all rooms, without `during`";
            self.turn.outbox().fault(FaultKind::Misuse, topic, message.to_owned());
        }
    }

    pub(crate) fn refuse_modifiers(&mut self, target: &str) {
        self.refuse_priority(target);
        self.refuse_once(target);
        if !self.bindings.is_empty() {
            self.refuse_modifier("during", target);
        }
    }

    #[inline(always)]
    fn refuse_modifier(&mut self, modifier: &str, target: &str) {
        refuse_modifier(self.turn.outbox(), modifier, target);
    }

    #[inline(always)]
    fn misuse(&mut self, message: &str) {
        self.turn.outbox().fault(FaultKind::Misuse, "modifier", message.to_owned());
    }
}

#[cold]
fn refuse_modifier(mut outbox: crate::host::Outbox<'_>, modifier: &str, target: &str) {
    let message = format!("`{modifier}` has no meaning for {target}, and was ignored; remove it");
    outbox.fault(FaultKind::Misuse, "modifier", message);
}
