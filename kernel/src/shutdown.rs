//! From a running kernel to a stopped one.

use std::fmt;

use playkernel_bus::{Fault, FaultKind, ServiceError, Topic, log};
use web_time::Instant;

use crate::host::{Bus, Phase, Turn};
use crate::replay::{StepKind, steps};
use crate::service::{Deadline, Step, try_step};
use crate::time::{discard_waiting, run_critical_jobs};
use crate::{Closing, EndReason, Io, Kernel, Stopped};

/// The services whose `stop` failed, or whose must-finish work did. Every other step of the shutdown still ran.
#[derive(Debug)]
#[non_exhaustive]
pub struct ShutdownError {
    /// Each service with its error or panic, in the order stopped.
    pub failures: Vec<(&'static str, ServiceError)>,
}

impl fmt::Display for ShutdownError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let failures = self.failures.iter().map(|(service, cause)| format!("`{service}` failed to stop: {cause}"));
        f.write_str(&failures.collect::<Vec<_>>().join("; "))
    }
}

impl std::error::Error for ShutdownError {}

impl Kernel {
    /// Ends every session and scope, stops the services in reverse, and destroys the Bus.
    ///
    /// Services can still be read afterwards. A second call does nothing.
    pub fn shutdown(&mut self) -> Result<(), ShutdownError> {
        let bus = &mut self.bus;
        if bus.host().phase != Phase::Running {
            return Ok(());
        }
        let began = Instant::now();
        // Other threads learn of it now, since the work that is still owed may be slow.
        bus.host().monitor.show_phase(Phase::Closing);
        // What a handle or an inlet has taken is owed its turn.
        bus.host().outside.close();
        bus.host_mut().schedule.read_real_time();
        steps::begin(bus, StepKind::Shutdown);
        crate::outside::serve_all(bus);
        run_critical_jobs(bus);
        bus.host_mut().enter_phase(Phase::Closing);
        bus.publish(&Closing {});
        // A turn each, so that a full server does not spend one turn's allowance of posts.
        for session in bus.host().sessions.ids().collect::<Vec<_>>() {
            bus.turn(|turn| Io::new(turn).end_session_with(session, EndReason::Shutdown));
        }
        for scope in bus.host().scopes.ids().collect::<Vec<_>>() {
            bus.turn(|turn| Io::new(turn).end_scope(scope));
        }
        run_critical_jobs(bus);
        let result = stop_services(bus, began);
        bus.host_mut().enter_phase(Phase::Stopped);
        bus.publish(&Stopped {});
        steps::end(bus);
        steps::stop_recording(bus);
        destroy(bus);
        result
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // Nobody is there to take the result, and each failure in it was also raised as a fault.
        _ = self.shutdown();
    }
}

pub(crate) fn stop_services(bus: &mut Bus, began: Instant) -> Result<(), ShutdownError> {
    let deadline = Deadline { start: began, limit: bus.host().config.shutdown_deadline };
    let mut failures = Vec::new();
    for index in (0..bus.host().services.len()).rev() {
        if bus.host().services[index].running
            && let Err(cause) = bus.turn(|turn| try_step(turn, index, Step::Stop, deadline))
        {
            let slot = &bus.host().services[index];
            let fault = Fault::new(FaultKind::Error, Some(&slot.caller()), "", format!("`stop` failed: {cause}"));
            failures.push((slot.identity.name, cause));
            bus.hub().raise(fault);
        }
        bus.turn(|turn| retire(turn, index));
    }
    if failures.is_empty() { Ok(()) } else { Err(ShutdownError { failures }) }
}

pub(crate) fn retire(turn: &mut Turn<'_>, index: usize) {
    let slot = &mut turn.host().services[index];
    slot.running = false;
    let owner = slot.owner;
    turn.hub().retire_owner(owner, &[Stopped::NAME, Fault::NAME]);
    #[cfg(feature = "runtime")]
    crate::outside::tasks::cancel_service(turn, index);
}

pub(crate) fn destroy(bus: &mut Bus) {
    bus.turn(discard_waiting);
    bus.turn(crate::outside::receivers::discard_all);
    bus.destroy();
    log::flush();
    #[cfg(feature = "runtime")]
    drop(bus.host_mut().outside.signals.take());
}
