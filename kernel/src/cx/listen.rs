//! Adding listeners and guards, in either handler shape.

use crate::{Connection, Cx, Event, Hook, Io, Milestone, NameError, Outcome, Priority, ServiceResult, Signal, Topic};

/// Turns a closure handler into a listener of the bus. A function could not, since the argument's type differs in
/// kind from one verb to the next.
macro_rules! listener_of {
    ($cx:ident, $handler:ident) => {{
        let instance = $cx.instance.clone();
        move |turn, argument| $handler(&mut Cx::new(turn.reborrow(), &instance), argument)
    }};
}
pub(super) use listener_of;

/// Turns a method handler into a closure handler.
macro_rules! split {
    ($method:ident) => {
        move |cx, argument| {
            let (state, mut io) = cx.split_for_handler();
            $method(state, &mut io, argument)
        }
    };
}
pub(crate) use split;

impl<S: 'static> Cx<'_, S> {
    /// Listens to `T` with a method. Every verb whose name begins with `on` takes a handler of this shape.
    ///
    /// ```
    /// use playkernel::prelude::*;
    ///
    /// struct Doorman {
    ///     departures: u32,
    /// }
    /// impl Doorman {
    ///     fn count(&mut self, _: &mut Io, _: &SessionEnd) {
    ///         self.departures += 1;
    ///     }
    /// }
    /// impl Service for Doorman {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.on(Self::count);
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut game = TestKernel::of(Doorman { departures: 0 })?;
    /// let session = game.start_session("red")?;
    /// game.end_session(session);
    /// assert_eq!(game.service::<Doorman>().unwrap().departures, 1);
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    pub fn on<T: Topic, R: Outcome>(&mut self, method: impl Fn(&mut S, &mut Io<'_>, &T) -> R + 'static) -> Connection {
        self.subscribe(split!(method))
    }

    /// Listens to `T` with a closure, which may `ask` and `publish` at once.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # #[derive(Debug, serde::Serialize, Topic)]
    /// # #[topic("Combat.Hit")]
    /// # struct Hit(u32);
    /// struct Armor {
    ///     wear: u32,
    /// }
    /// impl Service for Armor {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.subscribe(|cx, hit: &Hit| cx.wear += hit.0);
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut game = TestKernel::of(Armor { wear: 0 })?;
    /// game.publish(&Hit(7));
    /// assert_eq!(game.service::<Armor>().unwrap().wear, 7);
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    pub fn subscribe<T: Topic, R: Outcome>(
        &mut self,
        listener: impl Fn(&mut Cx<'_, S>, &T) -> R + 'static,
    ) -> Connection {
        if T::LACKS_SCOPE {
            self.refuse_room(T::NAME);
        }
        let terms = self.terms();
        self.turn.hub().subscribe(terms, listener_of!(self, listener))
    }

    /// Short for `cx.at(priority).subscribe(listener)`.
    #[doc(hidden)]
    #[track_caller]
    pub fn subscribe_at<T: Topic, R: Outcome>(
        &mut self,
        priority: impl Into<Priority>,
        listener: impl Fn(&mut Cx<'_, S>, &T) -> R + 'static,
    ) -> Connection {
        self.at_argument(priority.into()).subscribe(listener)
    }

    /// Listens to a name, a family such as `Combat.*`, or `*`, with a method.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # #[derive(Debug, serde::Serialize, Topic)]
    /// # #[topic("Combat.Hit")]
    /// # struct Hit(u32);
    /// struct Audit(Vec<String>);
    /// impl Service for Audit {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.on_named("Combat.*", |audit, _, event| audit.0.push(event.topic().to_owned()))?;
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut game = TestKernel::of(Audit(Vec::new()))?;
    /// game.publish(&Hit(7));
    /// assert_eq!(game.service::<Audit>().unwrap().0, ["Combat.Hit"]);
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `pattern` is none of those.
    #[track_caller]
    pub fn on_named<R: Outcome>(
        &mut self,
        pattern: &str,
        method: impl Fn(&mut S, &mut Io<'_>, &Event<'_>) -> R + 'static,
    ) -> Result<Connection, NameError> {
        self.subscribe_named(pattern, split!(method))
    }

    /// Listens to a name, a family such as `Combat.*`, or `*`, with a closure.
    ///
    /// # Errors
    ///
    /// `pattern` is none of those.
    #[track_caller]
    pub fn subscribe_named<R: Outcome>(
        &mut self,
        pattern: &str,
        listener: impl Fn(&mut Cx<'_, S>, &Event<'_>) -> R + 'static,
    ) -> Result<Connection, NameError> {
        let terms = self.terms();
        self.turn.hub().subscribe_named(terms, pattern, listener_of!(self, listener))
    }

    /// Hears each `M` exactly once, with a method: first those of the live sessions, then each new one.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// struct Visits(u32);
    /// impl Service for Visits {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.on_reached(|visits, _, _: &SessionStart| visits.0 += 1);
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut game = TestKernel::of(Visits(0))?;
    /// game.start_session("red")?;
    /// assert_eq!(game.service::<Visits>().unwrap().0, 1);
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    pub fn on_reached<M: Milestone, R: Outcome>(
        &mut self,
        method: impl Fn(&mut S, &mut Io<'_>, &M) -> R + 'static,
    ) -> Connection {
        self.subscribe_reached(split!(method))
    }

    /// Another name for [`subscribe_reached`](Self::subscribe_reached).
    #[doc(hidden)]
    #[track_caller]
    pub fn on_milestone<M: Milestone, R: Outcome>(
        &mut self,
        listener: impl Fn(&mut Cx<'_, S>, &M) -> R + 'static,
    ) -> Connection {
        self.subscribe_reached(listener)
    }

    /// Hears each `M` exactly once, with a closure: first those of the live sessions, then each new one.
    #[track_caller]
    pub fn subscribe_reached<M: Milestone, R: Outcome>(
        &mut self,
        listener: impl Fn(&mut Cx<'_, S>, &M) -> R + 'static,
    ) -> Connection {
        if M::LACKS_SCOPE {
            self.refuse_room(M::NAME);
        }
        let terms = self.terms();
        playkernel_milestones::on_milestone(&mut self.turn, terms, listener_of!(self, listener))
    }

    /// Guards `K` with a method. A guard only checks and edits the request, or refuses with [`deny`](crate::deny).
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// struct Gate {
    ///     is_open: bool,
    /// }
    /// impl Service for Gate {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.on_ask(|gate, _, _: &mut MayJoin| if gate.is_open { Ok(()) } else { deny("come back later") });
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut game = TestKernel::of(Gate { is_open: false })?;
    /// assert!(game.start_session("red").is_err());
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    pub fn on_ask<K: Hook>(
        &mut self,
        method: impl Fn(&mut S, &mut Io<'_>, &mut K) -> ServiceResult + 'static,
    ) -> Connection {
        self.guard(split!(method))
    }

    /// Guards `K` with a closure. A guard only checks and edits the request, or refuses with [`deny`](crate::deny).
    #[track_caller]
    pub fn guard<K: Hook>(&mut self, guard: impl Fn(&mut Cx<'_, S>, &mut K) -> ServiceResult + 'static) -> Connection {
        if K::LACKS_SCOPE {
            self.refuse_room(K::NAME);
        }
        let terms = self.terms();
        let guard = move |cx: &mut Cx<'_, S>, request: &mut K| {
            // An earlier guard may have changed the player's id.
            if let Some(join) = (request as &mut dyn std::any::Any).downcast_mut::<crate::MayJoin>() {
                join.replaces = cx.sessions().of_player(&join.player);
            }
            guard(cx, request)
        };
        playkernel_hooks::guard(self.turn.hub(), terms, listener_of!(self, guard))
    }

    /// Short for `cx.at(priority).guard(guard)`.
    #[doc(hidden)]
    #[track_caller]
    pub fn guard_at<K: Hook>(
        &mut self,
        priority: impl Into<Priority>,
        guard: impl Fn(&mut Cx<'_, S>, &mut K) -> ServiceResult + 'static,
    ) -> Connection {
        self.at_argument(priority.into()).guard(guard)
    }

    /// Listens to a Signal with a method.
    #[track_caller]
    pub fn on_signal<T: 'static, R: Outcome>(
        &mut self,
        signal: &Signal<T>,
        method: impl Fn(&mut S, &mut Io<'_>, &T) -> R + 'static,
    ) -> Connection {
        self.connect(signal, split!(method))
    }

    /// Listens to a Signal with a closure.
    #[track_caller]
    pub fn connect<T: 'static, R: Outcome>(
        &mut self,
        signal: &Signal<T>,
        listener: impl Fn(&mut Cx<'_, S>, &T) -> R + 'static,
    ) -> Connection {
        let terms = self.terms();
        self.turn.hub().connect(terms, signal, listener_of!(self, listener))
    }

    /// Attaches a net bridge: it is handed each fact that is published remotely. Disconnect it to detach it.
    #[track_caller]
    pub fn attach_bridge<R: Outcome>(
        &mut self,
        bridge: impl Fn(&mut Cx<'_, S>, &Event<'_>) -> R + 'static,
    ) -> Connection {
        let terms = self.terms();
        self.turn.hub().attach_bridge(terms, listener_of!(self, bridge))
    }

    /// Removes a listener or guard, from this moment. Returns false if it was already gone.
    pub fn disconnect(&mut self, connection: Connection) -> bool {
        self.io().disconnect(connection)
    }
}
