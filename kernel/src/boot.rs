//! From a builder to a running kernel.

use playkernel_bus::{ServiceError, print_if_nothing_logs};
use qcell::QCellOwner;

use crate::builder::Registration;
use crate::host::{Bus, Host, Phase, Turn};
use crate::order::boot_order;
use crate::service::{Slot, Step, try_step};
use crate::shutdown::{retire, stop_services};
use crate::{Kernel, KernelBuilder, Scopes, ServiceRegistered, SessionStart, Sessions, ShutdownError, SpecFailure};

/// Why the kernel did not boot.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BootError {
    /// A service needs one that the kernel does not have.
    #[error("`{service}` needs `{needs}`, which is not registered; add it with `.service(…)`")]
    MissingNeed {
        /// The service with the need.
        service: &'static str,
        /// The one that is missing.
        needs: &'static str,
    },
    /// One type was registered twice.
    #[error("`{service}` is registered twice; remove one")]
    Duplicate {
        /// Its name.
        service: &'static str,
    },
    /// Services need each other.
    #[error("services need each other in a loop: {}; replace one of those needs with a fact", cycle.join(" → "))]
    Cycle {
        /// The whole loop, ending where it began.
        cycle: Vec<&'static str>,
    },
    /// A spec did not hold.
    #[error(transparent)]
    Spec(#[from] SpecFailure),
    /// A service's `init` or `start` returned an error or panicked.
    #[error("`{service}` failed in `{step}`: {cause}{}", cleanup.as_ref().map_or(String::new(), |it| format!("; then {it}")))]
    Failed {
        /// The culprit.
        service: &'static str,
        /// `"init"` or `"start"`.
        step: &'static str,
        /// Its error or panic.
        cause: Box<ServiceError>,
        /// What else failed while the boot was undone.
        cleanup: Option<ShutdownError>,
    },
}

impl KernelBuilder {
    /// Runs the specs, then every `init`, then every `start`. If one fails, what had begun is stopped again.
    pub fn boot(mut self) -> Result<Kernel, BootError> {
        let services = boot_order(std::mem::take(&mut self.services))?;
        if !self.scratch {
            warn_if_panics_abort();
            playkernel_specs::framework().iter().try_for_each(|(suite, specs)| playkernel_specs::run(suite, specs))?;
            services.iter().try_for_each(|service| playkernel_specs::run(service.identity.name, &(service.specs)()))?;
        }
        let mut bus = self.assemble(services);
        match bus.turn(start_services) {
            Ok(()) => Ok(Kernel { bus }),
            Err((index, step, cause)) => {
                let service = bus.host().services[index].identity.name;
                let cleanup = stop_services(&mut bus).err();
                bus.destroy();
                Err(BootError::Failed { service, step, cause, cleanup })
            }
        }
    }

    fn assemble(self, services: Vec<Registration>) -> Bus {
        let mut bus = Bus::new(Host {
            key: QCellOwner::new(),
            phase: Phase::Booting,
            services: Vec::new(),
            seats: anymap3::AnyMap::new(),
            sessions: Sessions::new(self.max_sessions),
            scopes: Scopes::default(),
        });
        bus.hub().set_limits(self.limits);
        if self.scratch {
            bus.hub().stop_logging_faults();
        }
        if let Some(observer) = self.observer {
            bus.hub().observe(observer);
        }
        for Registration { identity, needs, location, make_seat, .. } in services {
            let owner = bus.hub().new_owner(Some(identity.name));
            let seat = make_seat(bus.host_mut(), owner);
            bus.host_mut().services.push(Slot {
                identity,
                needs,
                owner,
                registered_at: location,
                seat,
                running: false,
            });
        }
        bus
    }
}

fn start_services(turn: &mut Turn<'_>) -> Result<(), (usize, &'static str, Box<ServiceError>)> {
    turn.reserve::<SessionStart>();
    let count = turn.host().services.len();
    for index in 0..count {
        if let Err(cause) = try_step(turn, index, Step::Init) {
            retire(turn, index);
            return Err((index, "init", cause.into()));
        }
        turn.host().services[index].running = true;
    }
    for index in 0..count {
        try_step(turn, index, Step::Start).map_err(|cause| (index, "start", cause.into()))?;
    }
    turn.host().phase = Phase::Running;
    for index in 0..count {
        let service = turn.host().services[index].identity.name;
        turn.publish(&ServiceRegistered { service });
    }
    Ok(())
}

fn warn_if_panics_abort() {
    if cfg!(panic = "abort") {
        let warning =
            "with `panic = \"abort\"`, one handler's panic ends the whole process; build with `panic = \"unwind\"`";
        tracing::warn!("{warning}");
        print_if_nothing_logs(format_args!("{warning}"));
    }
}
