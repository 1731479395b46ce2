//! The verbs of [`Cx`] that only infrastructure uses.

use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;

use super::{Inlet, Journal};
use crate::host::Phase;
use crate::outside::Delivery;
use crate::replay::inputs::is_onlooker;
use crate::time::Edge;
use crate::{
    Caller, Connection, Counter, Cx, Data, Denied, Fault, FaultKind, Gauge, Hook, JoinError, Limit, Monitor, NameError,
    Origin, Outcome, Payload, PlayerId, ReceiveError, Role, ServiceError, ServiceInfo, SessionId, Tick, Topic, UtcTime,
    Wire,
};

/// Infrastructure's verbs on [`Cx`]. They are a trait, so that they hide none of a game service's own methods.
pub trait Infrastructure<S> {
    /// Makes a queue that other threads fill, and whose items wake [`run`](crate::Kernel::run) at once.
    ///
    /// Items run in the order sent, each as a turn of its own: in the Input phase, or between ticks. Those that were
    /// taken are still served at the shutdown, before any session ends. Up to `capacity` may wait, and each refusal
    /// counts against a [limit](Self::limit) called `name`. The inlet lasts until the shutdown begins.
    ///
    /// ```
    /// use playkernel::ext::{Infrastructure, Inlet};
    /// use playkernel::prelude::*;
    ///
    /// struct Scores(Vec<u32>);
    /// impl Service for Scores {
    ///     fn start(_: &mut Cx<Self>) -> ServiceResult {
    ///         Ok(())
    ///     }
    /// }
    ///
    /// fn open(cx: &mut Cx<Scores>) -> Inlet<u32> {
    ///     cx.inlet("scores", 1024, |cx, score| cx.0.push(score))
    /// }
    ///
    /// let mut game = TestKernel::of(Scores(Vec::new()))?;
    /// let inlet = game.with(open).unwrap();
    /// std::thread::spawn(move || inlet.send(7)).join().unwrap()?;
    /// game.advance(std::time::Duration::ZERO);
    /// assert_eq!(game.service::<Scores>().unwrap().0, [7]);
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    fn inlet<T: Serialize + Send + 'static, R: Outcome>(
        &mut self,
        name: &'static str,
        capacity: usize,
        handler: impl Fn(&mut Cx<'_, S>, T) -> R + 'static,
    ) -> Inlet<T>;

    /// Makes an [`inlet`](Self::inlet) whose items wait for the Input phase of the next tick, as players' intents do.
    ///
    /// A kernel that sleeps runs that tick for them.
    #[track_caller]
    fn tick_inlet<T: Serialize + Send + 'static, R: Outcome>(
        &mut self,
        name: &'static str,
        capacity: usize,
        handler: impl Fn(&mut Cx<'_, S>, T) -> R + 'static,
    ) -> Inlet<T>;

    /// Calls `handler` in the Input phase of each tick, after the inlets' items and before the timers.
    ///
    /// Services run in boot order, so one runs before those that need it. Priorities order one service's handlers.
    #[track_caller]
    fn on_input<R: Outcome>(&mut self, handler: impl Fn(&mut Cx<'_, S>, &Tick) -> R + 'static) -> Connection;

    /// Calls `handler` in the Output phase of each tick, after the jobs.
    ///
    /// Services run in reverse boot order, so one runs after those that need it. Priorities order one service's
    /// handlers.
    #[track_caller]
    fn on_output<R: Outcome>(&mut self, handler: impl Fn(&mut Cx<'_, S>, &Tick) -> R + 'static) -> Connection;

    /// Real time since the boot, as read at the start of this tick or batch of input.
    ///
    /// In a test kernel it follows the virtual clock.
    fn real_time(&self) -> Duration;

    /// A fresh reading of the clock behind [`real_time`](Self::real_time), to budget work within a tick.
    fn stopwatch(&self) -> Duration;

    /// Runs `work` as a turn of its own, once this turn has settled. Use it to keep players apart.
    #[track_caller]
    fn queue_turn<R: Outcome>(&mut self, work: impl FnOnce(&mut Cx<'_, S>) -> R + 'static);

    /// Gives a function that tells the number of the running turn, to group changes by turn.
    fn turn_counter(&mut self) -> impl Fn() -> u64 + 'static + use<Self, S>;

    /// Gives a function that tells what `utc_now` would, for a verb that has only the sessions.
    fn date_reader(&mut self) -> impl Fn() -> UtcTime + 'static + use<Self, S>;

    /// Declares that this service's net bridge sends only marked facts, and marks these names and families.
    ///
    /// Call it in `start`, even with no patterns; a later call adds to the marks. From then on, the first time that a
    /// marked fact is sent locally, or that one which no bridge has marked is sent remotely, is logged with the mend
    /// and shown as [`Sight::Mismatch`](crate::Sight::Mismatch). Facts are delivered just as before.
    ///
    /// # Errors
    ///
    /// A pattern is not a name, a family such as `Combat.*`, or `*`. Nothing is marked then.
    fn mark_remote(&mut self, patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(), NameError>;

    /// Publishes a fact that a net bridge has received and decoded, and hands it to the bridges of other services.
    ///
    /// Its type need not be [accepted](Cx::accept).
    fn receive_decoded<T: Topic>(&mut self, origin: Origin, fact: T);

    /// Publishes a payload that a net bridge has received, and hands it to the bridges of other services.
    ///
    /// # Errors
    ///
    /// A type has this name, so the payload must come through [`Cx::receive`].
    fn receive_named<P: Payload>(&mut self, name: &str, origin: Origin, payload: &P) -> Result<(), ReceiveError>;

    /// Asks [`MayJoin`](crate::MayJoin), whose guards can read `data`, and starts a session that has that data.
    ///
    /// # Errors
    ///
    /// A guard refused, the id is not valid, or the server is full or not running.
    fn start_session_with(&mut self, player: impl Into<PlayerId>, data: Data) -> Result<SessionId, JoinError>;

    /// Says that a session's player cannot be reached, or can again, and posts `Kernel.SessionAway` or `SessionBack`.
    ///
    /// Returns false if that is no change, or if the session is over or ending.
    fn set_away(&mut self, session: SessionId, is_away: bool) -> bool;

    /// Opens a record of who joins or leaves a scope, or becomes ready, so that they can be sent the present state.
    fn journal(&mut self) -> Journal;

    /// Asks about something that `sender` sent. The guards of all its scopes run in one order, with the unbound ones.
    ///
    /// A guard that is bound to another session, or to a scope that `sender` is not in, is not asked.
    ///
    /// # Errors
    ///
    /// A guard refused, or could not answer.
    fn ask_from<K: Hook>(&mut self, sender: SessionId, request: K) -> Result<K, Denied>;

    /// Publishes something that `sender` sent. The listeners of all its scopes run in one order, with the unbound ones.
    ///
    /// A listener that is bound to another session, or to a scope that `sender` is not in, does not hear it. This
    /// gives the first listener. If there is none, or only a family's, it publishes nothing and gives `None`.
    fn publish_from<T: Topic>(&mut self, sender: SessionId, fact: &T) -> Option<Caller>;

    /// Whether anything listens to exactly this name, in any scope. A family's listeners do not count.
    fn has_listeners(&mut self, name: &str) -> bool;

    /// Raises a fault in the name of another handler, such as one that has left its work undone.
    fn report_as(&mut self, culprit: &Caller, topic: &str, error: impl Into<ServiceError>);

    /// The name of this service, for a verb that any service may call.
    fn service_name(&self) -> &'static str;

    /// Whether some service has yet to finish its `start`.
    fn is_booting(&self) -> bool;

    /// The kernel's one `X`, which starts as its default. A crate's verbs keep their state in a private type here.
    fn extension<X: Default + 'static>(&mut self) -> &mut X;

    /// Has a replay check something that leaves the server and is no fact, such as a save, as it checks a fact.
    ///
    /// Nobody hears it. `outputs` is called only while recording or replaying.
    fn check_in_replays<I: IntoIterator<Item: Payload>>(&self, name: &str, outputs: impl FnOnce() -> I);

    /// Replaces the `drain_limit` of the kernel's settings, for a drain that has not begun.
    fn set_drain_limit(&mut self, limit: Duration);

    /// A view of the kernel's readiness and metrics, for any thread.
    fn monitor(&self) -> Monitor;

    /// Says that the server should not be sent players, until this service calls [`ready`](Self::ready).
    ///
    /// It refuses nobody by itself. A later reason replaces the earlier one. The inspector's `/readyz` shows the reason
    /// without asking for a token, so keep secrets out of it.
    fn not_ready(&self, reason: impl Into<String>);

    /// Takes back this service's [`not_ready`](Self::not_ready). Other services' reasons stay.
    fn ready(&self);

    /// Makes a counter, which the inspector exports as `playkernel_<name>` from now on. End its name with `_total`.
    ///
    /// The same name gives the same counter. A name that Prometheus would refuse is a fault.
    fn counter(&mut self, name: &'static str, help: &'static str) -> Counter;

    /// Makes a gauge, which the inspector exports as `playkernel_<name>` from now on.
    ///
    /// The same name gives the same gauge. A name that Prometheus would refuse is a fault.
    fn gauge(&mut self, name: &'static str, help: &'static str) -> Gauge;

    /// Makes one of several counters that share a name, and differ in a label such as `("type", "Fighter")`.
    fn labelled_counter(
        &mut self,
        name: &'static str,
        help: &'static str,
        label: (&'static str, &'static str),
    ) -> Counter;

    /// Declares a limit, which the inspector exports as `playkernel_turned_away_total{limit="<name>"}` from now on.
    ///
    /// `mend` tells an operator what to do, as in ``"raise `max_parties`"``. The same name gives the same limit.
    fn limit(&self, name: &'static str, mend: &'static str) -> Limit;

    /// Every service, in boot order.
    fn services(&self) -> Vec<ServiceInfo>;

    /// Every listener and guard, in no order. This is quicker than [`Cx::wiring`].
    fn wires(&mut self) -> impl Iterator<Item = &Rc<Wire>>;

    /// The listener or guard behind `connection`, if it is still connected.
    fn wire(&mut self, connection: Connection) -> Option<Rc<Wire>>;

    /// Removes the kernel's observer.
    fn stop_observing(&mut self);
}

impl<'a, S: 'static> Infrastructure<S> for Cx<'a, S> {
    fn inlet<T: Serialize + Send + 'static, R: Outcome>(
        &mut self,
        name: &'static str,
        capacity: usize,
        handler: impl Fn(&mut Cx<'_, S>, T) -> R + 'static,
    ) -> Inlet<T> {
        Inlet::open(self, name, capacity, Delivery::AtOnce, handler)
    }

    fn tick_inlet<T: Serialize + Send + 'static, R: Outcome>(
        &mut self,
        name: &'static str,
        capacity: usize,
        handler: impl Fn(&mut Cx<'_, S>, T) -> R + 'static,
    ) -> Inlet<T> {
        Inlet::open(self, name, capacity, Delivery::NextTick, handler)
    }

    fn on_input<R: Outcome>(&mut self, handler: impl Fn(&mut Cx<'_, S>, &Tick) -> R + 'static) -> Connection {
        Edge::Input.add_handler(self, handler)
    }

    fn on_output<R: Outcome>(&mut self, handler: impl Fn(&mut Cx<'_, S>, &Tick) -> R + 'static) -> Connection {
        Edge::Output.add_handler(self, handler)
    }

    fn real_time(&self) -> Duration {
        self.turn.host_ref().schedule.real_time()
    }

    fn stopwatch(&self) -> Duration {
        let host = self.turn.host_ref();
        let reading = host.schedule.stopwatch();
        if is_onlooker(host, Some(self.instance.index)) {
            return Duration::from_nanos(reading);
        }
        Duration::from_nanos(host.tape.read(reading))
    }

    fn queue_turn<R: Outcome>(&mut self, work: impl FnOnce(&mut Cx<'_, S>) -> R + 'static) {
        let work = self.isolated("turn", |cx| work(cx).into_result());
        self.turn.outbox().queue_turn(work);
    }

    fn turn_counter(&mut self) -> impl Fn() -> u64 + 'static + use<'a, S> {
        self.turn.hub().turn_counter()
    }

    fn date_reader(&mut self) -> impl Fn() -> UtcTime + 'static + use<'a, S> {
        let date = self.turn.host().schedule.shared_date();
        move || date.get()
    }

    fn mark_remote(&mut self, patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(), NameError> {
        let service = self.instance.owner;
        self.turn.hub().mark_remote(Some(service), patterns)
    }

    #[inline]
    fn receive_decoded<T: Topic>(&mut self, origin: Origin, fact: T) {
        self.turn.receive_decoded(origin, fact);
    }

    fn receive_named<P: Payload>(&mut self, name: &str, origin: Origin, payload: &P) -> Result<(), ReceiveError> {
        self.turn.receive_named(name, origin, payload)
    }

    fn start_session_with(&mut self, player: impl Into<PlayerId>, data: Data) -> Result<SessionId, JoinError> {
        crate::sessions::start(&mut self.turn, player.into(), data)
    }

    fn set_away(&mut self, session: SessionId, is_away: bool) -> bool {
        crate::sessions::set_away(&mut self.turn, session, is_away)
    }

    fn journal(&mut self) -> Journal {
        self.scopes().journals.open()
    }

    #[inline]
    fn ask_from<K: Hook>(&mut self, sender: SessionId, request: K) -> Result<K, Denied> {
        crate::host::ask_from(&mut self.turn, sender, request)
    }

    #[inline]
    fn publish_from<T: Topic>(&mut self, sender: SessionId, fact: &T) -> Option<Caller> {
        let (host, mut outbox) = self.turn.split();
        let listeners = outbox.hub().select::<T>(sender.owner(), host.scopes.memberships(sender));
        let first = listeners.iter().find(|listener| listener.wire.role() == Role::Listener)?;
        self.turn.publish_to(&listeners, fact);
        Some(first.wire.caller().clone())
    }

    fn has_listeners(&mut self, name: &str) -> bool {
        self.turn.hub().has_listeners(name)
    }

    fn report_as(&mut self, culprit: &Caller, topic: &str, error: impl Into<ServiceError>) {
        self.turn.hub().raise(Fault::new(FaultKind::Error, Some(culprit), topic, error.into().to_string()));
    }

    fn service_name(&self) -> &'static str {
        self.instance.name
    }

    fn is_booting(&self) -> bool {
        self.turn.host_ref().phase == Phase::Booting
    }

    fn extension<X: Default + 'static>(&mut self) -> &mut X {
        self.turn.hub().extension_or_default()
    }

    fn check_in_replays<I: IntoIterator<Item: Payload>>(&self, name: &str, outputs: impl FnOnce() -> I) {
        let tape = &self.turn.host_ref().tape;
        if !tape.is_on() {
            return;
        }
        for output in outputs() {
            tape.output(name, &output);
        }
    }

    fn set_drain_limit(&mut self, limit: Duration) {
        self.turn.host().drain.limit = limit;
    }

    fn monitor(&self) -> Monitor {
        self.turn.host_ref().monitor.clone()
    }

    fn not_ready(&self, reason: impl Into<String>) {
        self.monitor().set_not_ready(self.instance.index, self.instance.name, reason.into());
    }

    fn ready(&self) {
        self.monitor().set_ready(self.instance.index);
    }

    fn counter(&mut self, name: &'static str, help: &'static str) -> Counter {
        Counter::register(&mut self.turn, name, help, None)
    }

    fn labelled_counter(
        &mut self,
        name: &'static str,
        help: &'static str,
        label: (&'static str, &'static str),
    ) -> Counter {
        Counter::register(&mut self.turn, name, help, Some(label))
    }

    fn gauge(&mut self, name: &'static str, help: &'static str) -> Gauge {
        Gauge::register(&mut self.turn, name, help)
    }

    fn limit(&self, name: &'static str, mend: &'static str) -> Limit {
        self.turn.host_ref().monitor.limit(name, mend)
    }

    fn services(&self) -> Vec<ServiceInfo> {
        self.turn.host_ref().services.iter().map(ServiceInfo::of).collect()
    }

    fn wires(&mut self) -> impl Iterator<Item = &Rc<Wire>> {
        self.turn.hub().wires()
    }

    fn wire(&mut self, connection: Connection) -> Option<Rc<Wire>> {
        self.turn.hub().wire(connection)
    }

    fn stop_observing(&mut self) {
        self.turn.hub().stop_observing();
    }
}
