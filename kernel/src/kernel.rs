//! The kernel, as the program around it sees it. Each call here is one turn.

use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::rc::Rc;

use playkernel_bus::Label;
use playkernel_milestones::Audience;

use crate::host::Bus;
use crate::{
    Caller, Cx, Data, Denied, EndReason, Fault, FaultKind, Hook, Io, JoinError, KernelBuilder, Milestone, Payload,
    PlayerId, ScopeError, ScopeId, Scopes, Service, SessionId, Sessions, SigContext, Topic, Wire,
};

/// Running services, with their Bus, Hooks, Milestones, sessions and scopes.
///
/// It lives on one thread; for more cores, run more kernels. Dropping it shuts it down.
pub struct Kernel {
    pub(crate) bus: Bus,
}

impl Kernel {
    /// Begins a kernel: add services, then [`boot`](KernelBuilder::boot).
    pub fn builder() -> KernelBuilder {
        KernelBuilder::new()
    }

    /// Runs the listeners of `fact`, and all that follows from it.
    #[inline(always)]
    pub fn publish<T: Topic>(&mut self, fact: &T) {
        self.bus.publish(fact);
    }

    /// Publishes under a name made at run time. Typed listeners hear it if `payload` has their type.
    #[inline(always)]
    pub fn publish_named<P: Payload>(&mut self, name: &str, payload: &P) {
        self.bus.publish_named(name, payload);
    }

    /// Runs this server's listeners of `fact`, and then sends it to clients or other servers, if it is marked for them.
    pub fn publish_remote<T: Topic>(&mut self, fact: &T) {
        self.bus.turn(|turn| turn.publish_remote(fact));
    }

    /// Publishes here under a name made at run time, then hands the fact to each net bridge.
    pub fn publish_remote_named<P: Payload>(&mut self, name: &str, payload: &P) {
        self.bus.turn(|turn| turn.publish_remote_named(name, payload));
    }

    /// Runs the guards of `request`, and returns it, as they left it, only if all allowed it.
    ///
    /// # Errors
    ///
    /// A guard refused, or could not answer.
    #[inline(always)]
    pub fn ask<K: Hook>(&mut self, request: K) -> Result<K, Denied> {
        self.bus.turn(
            #[inline(always)]
            |turn| crate::host::ask(turn, request),
        )
    }

    /// Records a milestone and publishes it. Returns false for a repeat, or if its session is not live.
    pub fn reach<M: Milestone>(&mut self, milestone: M) -> bool {
        self.bus.turn(|turn| playkernel_milestones::reach(turn, milestone, Audience::Local))
    }

    /// Records a milestone, publishes it here, and then hands it to each net bridge.
    ///
    /// Returns false for a repeat, or if its session is not live.
    pub fn reach_remote<M: Milestone>(&mut self, milestone: M) -> bool {
        self.bus.turn(|turn| playkernel_milestones::reach(turn, milestone, Audience::Remote))
    }

    /// Fires a [`Sig`](crate::Sig) name.
    #[inline(always)]
    pub fn fire<'c>(&mut self, context: impl Into<SigContext<'c>>) {
        self.bus.turn(
            #[inline(always)]
            |turn| turn.sig().fire(context),
        );
    }

    /// Runs `work` as the service `S`. Gives `None`, with a fault, if there is no such service.
    ///
    /// This is the caller's own code, so a panic in it is not a fault: it goes on once the turn has settled.
    #[track_caller]
    #[inline]
    pub fn with<S: Service, R>(&mut self, work: impl FnOnce(&mut Cx<'_, S>) -> R) -> Option<R> {
        let location = Location::caller();
        let Some(instance) = self.bus.host().instance::<S>().cloned() else { return self.missing(S::name(), location) };
        let caller = Caller::new(Some(instance.name), location);
        let result = self.bus.turn(|turn| {
            turn.acting_as(&caller, &Label(""), |turn| {
                catch_unwind(AssertUnwindSafe(|| work(&mut Cx::new(turn, &instance))))
            })
        });
        Some(result.unwrap_or_else(|panic| resume_unwind(panic)))
    }

    #[cold]
    fn missing<R>(&mut self, service: &'static str, location: &'static Location<'static>) -> Option<R> {
        let message = "it is not registered, so `with` did nothing; add it with `.service(…)`";
        let fault = Fault::new(FaultKind::Misuse, Some(&Caller::new(Some(service), location)), "", message.to_owned());
        self.bus.turn(|turn| turn.hub().raise(fault));
        None
    }

    /// The state of a service.
    pub fn service<S: Service>(&self) -> Option<&S> {
        let host = self.bus.host();
        Some(host.key.ro(&host.instance()?.state))
    }

    /// Asks [`MayJoin`](crate::MayJoin), and starts a session. A second login ends the first.
    ///
    /// # Errors
    ///
    /// A guard refused, the id is not valid, or the server is full or not running.
    pub fn start_session(&mut self, player: impl Into<PlayerId>) -> Result<SessionId, JoinError> {
        self.bus.turn(|turn| crate::sessions::start(turn, player.into(), Data::default()))
    }

    /// Ends a session, as [`EndReason::Left`]. Returns false if it was already over.
    pub fn end_session(&mut self, session: SessionId) -> bool {
        self.end_session_with(session, EndReason::Left)
    }

    /// Ends a session for `reason`. Returns false if it was already over.
    pub fn end_session_with(&mut self, session: SessionId, reason: EndReason) -> bool {
        self.bus.turn(|turn| Io::new(turn).end_session_with(session, reason))
    }

    /// A live session's `T`, which starts as its default.
    ///
    /// This is [`Sessions::get`] as an `Option`.
    ///
    /// # Panics
    ///
    /// `T` is [reserved](Sessions::reserve), as a saved part is.
    pub fn session_data<T: Default + 'static>(&mut self, session: SessionId) -> Option<&mut T> {
        self.sessions().data_mut(session).ok().map(Data::get)
    }

    /// The live sessions.
    #[inline]
    pub fn sessions(&mut self) -> &mut Sessions {
        // What is changed through one borrow is one turn's work, and no part of the last borrow's.
        self.bus.turn(|_| {});
        &mut self.bus.host_mut().sessions
    }

    /// Makes a scope, which is a group of sessions with data and handlers of its own.
    pub fn create_scope(&mut self) -> Result<ScopeId, ScopeError> {
        self.bus.turn(|turn| Io::new(turn).create_scope())
    }

    /// Ends a scope. Returns false if it was already over.
    pub fn end_scope(&mut self, scope: ScopeId) -> bool {
        self.bus.turn(|turn| Io::new(turn).end_scope(scope))
    }

    /// The live scopes.
    pub fn scopes(&mut self) -> &mut Scopes {
        &mut self.bus.host_mut().scopes
    }

    /// Every listener and guard: by what it listens to, then in running order.
    pub fn wiring(&mut self) -> Vec<Rc<Wire>> {
        self.bus.turn(|turn| turn.hub().wiring())
    }

    pub(crate) fn is_running(&self) -> bool {
        self.bus.host().phase == crate::host::Phase::Running
    }

    /// How many faults there have been, repeats included.
    pub fn fault_count(&mut self) -> u64 {
        self.bus.hub().fault_count()
    }
}

impl std::fmt::Debug for Kernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let host = self.bus.host();
        let services: Vec<_> = host.services.iter().map(|slot| slot.identity.name).collect();
        f.debug_struct("Kernel").field("phase", &host.phase).field("services", &services).finish_non_exhaustive()
    }
}
