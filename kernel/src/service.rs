//! What a service is, and how the kernel holds one.

use std::any::{TypeId, type_name};
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

use playkernel_bus::{Caller, Label, Owner, ServiceResult, catch};
use qcell::QCell;
use web_time::Instant;

use crate::host::{Bus, Host, Turn};
use crate::settings::Declared;
use crate::{Cx, SessionId, Spec};

/// One part of a game. Services share only fact types, and meet on the Bus.
///
/// The order is: every [`specs`](Self::specs), every [`init`](Self::init), every [`start`](Self::start), play, then
/// every [`stop`](Self::stop) in reverse. A service comes after those it [`needs`](Self::needs).
#[allow(unused_variables, reason = "the names document the defaults")]
pub trait Service: Sized + 'static {
    /// What faults, refusals and `wiring()` call it. The default is the name of the type.
    fn name() -> &'static str {
        let full = type_name::<Self>();
        let path = full.split('<').next().unwrap_or(full);
        &full[path.rfind("::").map_or(0, |at| at + 2)..]
    }

    /// Names the infrastructure that it uses. Those services start before it and stop after it.
    fn needs(needs: &mut Needs) {}

    /// Checks that must hold for the game to boot. Make them with [`specs!`](crate::specs!).
    fn specs() -> Vec<Spec> {
        Vec::new()
    }

    /// Prepares the service's own state. No service has started yet.
    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }

    /// Adds the service's listeners, guards and timers.
    fn start(cx: &mut Cx<Self>) -> ServiceResult;

    /// Lets go of a session, after every `SessionEnd` listener and before its data is dropped.
    fn release(cx: &mut Cx<Self>, session: SessionId) -> ServiceResult {
        Ok(())
    }

    /// Runs once if `init` succeeded. Every session has ended, and the services that it needs still run.
    fn stop(cx: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

/// The services and settings that one service needs.
#[derive(Default)]
pub struct Needs {
    pub(crate) services: Vec<Identity>,
    pub(crate) sections: Vec<Declared>,
    pub(crate) boots_first: bool,
    pub(crate) is_onlooker: bool,
}

impl Needs {
    /// Declares that this service needs `S`, which then boots before it and stops after it.
    pub fn service<S: Service>(&mut self) -> &mut Self {
        self.services.push(Identity::of::<S>());
        self
    }

    /// Boots ahead of the other services, and so stops after them, as one that reports on them must.
    ///
    /// It still comes after the services that it needs.
    pub fn boot_first(&mut self) -> &mut Self {
        self.boots_first = true;
        self
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Identity {
    pub(crate) type_id: TypeId,
    pub(crate) name: &'static str,
}

impl Identity {
    pub(crate) fn of<S: Service>() -> Self {
        Self { type_id: TypeId::of::<S>(), name: S::name() }
    }
}

/// A service's state, shared by its handlers.
pub(crate) struct Instance<S> {
    pub(crate) state: QCell<S>,
    pub(crate) owner: Owner,
    /// Its place in [`Host::services`].
    pub(crate) index: u32,
    pub(crate) name: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) enum Step {
    Init,
    Start,
    Release(SessionId),
    Stop,
}

pub(crate) trait Lifecycle {
    fn run(self: Rc<Self>, turn: Turn<'_>, step: Step) -> ServiceResult;
}

impl<S: Service> Lifecycle for Instance<S> {
    fn run(self: Rc<Self>, turn: Turn<'_>, step: Step) -> ServiceResult {
        let cx = &mut Cx::new(turn, &self);
        match step {
            Step::Init => S::init(cx),
            Step::Start => S::start(cx),
            Step::Release(session) => S::release(cx, session),
            Step::Stop => S::stop(cx),
        }
    }
}

/// A service, with its type erased.
pub(crate) struct Slot {
    pub(crate) identity: Identity,
    pub(crate) needs: Vec<Identity>,
    pub(crate) owner: Owner,
    pub(crate) registered_at: &'static Location<'static>,
    pub(crate) instance: Rc<dyn Lifecycle>,
    /// From a successful `init` to the end of `stop`.
    pub(crate) running: bool,
    pub(crate) is_onlooker: bool,
}

impl Slot {
    pub(crate) fn caller(&self) -> Caller {
        Caller::new(Some(self.identity.name), self.registered_at)
    }
}

impl Host {
    #[inline]
    pub(crate) fn instance<S: 'static>(&self) -> Option<&Rc<Instance<S>>> {
        self.instances.get()
    }
}

/// Who set a timer, or queued a job or task, and where.
#[derive(Clone, Copy)]
pub(crate) struct Author {
    pub(crate) service: Option<u32>,
    pub(crate) location: &'static Location<'static>,
}

impl Author {
    #[inline]
    pub(crate) fn caller(self, host: &Host) -> Caller {
        Caller::new(self.service.map(|service| host.services[service as usize].identity.name), self.location)
    }

    /// Runs `work` as one turn, on this author's time and at its fault.
    #[inline(always)]
    pub(crate) fn run(self, bus: &mut Bus, label: &Label<'_>, work: impl FnOnce(&mut Turn<'_>)) {
        bus.host_mut().schedule.load.charge(self.service);
        let caller = self.caller(bus.host());
        bus.isolate(&caller, label, work);
    }
}

/// Runs `work` with the `Cx` of `S`. Finding that here keeps it out of each waiting closure.
#[inline(always)]
pub(crate) fn as_service<S: 'static>(turn: &mut Turn<'_>, work: impl FnOnce(&mut Cx<'_, S>) -> ServiceResult) {
    turn.reborrow().handle(|turn| {
        let instance =
            turn.host().instance::<S>().cloned().ok_or_else(|| format!("`{}` is not registered", type_name::<S>()))?;
        work(&mut Cx::new(turn.reborrow(), &instance))
    });
}

/// How long the kernel waits for tasks, in real time.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "runtime"), expect(dead_code, reason = "there are no tasks to wait for"))]
pub(crate) struct Deadline {
    pub(crate) start: Instant,
    pub(crate) limit: Duration,
}

#[cfg(feature = "runtime")]
impl Deadline {
    /// The time that is left, or `None` once it has passed.
    pub(crate) fn remaining(self) -> Option<Duration> {
        self.limit.checked_sub(self.start.elapsed())
    }
}

/// Runs one step of one service, waits for its must-finish tasks, and gives its error or panic.
#[cfg_attr(not(feature = "runtime"), expect(unused_variables, reason = "there are no tasks to wait for"))]
pub(crate) fn try_step(turn: &mut Turn<'_>, index: usize, step: Step, deadline: Deadline) -> ServiceResult {
    let slot = &turn.host().services[index];
    let caller = slot.caller();
    let instance = slot.instance.clone();
    let result = catch(|| turn.acting_as(&caller, &Label(""), |turn| instance.run(turn, step)))
        .unwrap_or_else(|panic| Err(panic.into()));
    // From here on it is owed a `stop`, even if what it waits for fails.
    turn.host().services[index].running |= result.is_ok();
    // A failed `stop` must not cost the saves that are under way.
    #[cfg(feature = "runtime")]
    if result.is_ok() || matches!(step, Step::Stop) {
        return match (result, crate::outside::waiting::finish_held(turn, index, deadline)) {
            (Err(first), Err(second)) => Err(format!("{first}; {second}").into()),
            (first, second) => first.and(second),
        };
    }
    result
}
