//! From a builder to a running kernel.

use std::rc::Rc;

use anymap3::AnyMap;
use playkernel_bus::{Limits, Owner, ServiceError, log};
use playkernel_milestones::BeforeAnnouncing;
use qcell::QCellOwner;
use web_time::Instant;

use crate::builder::Registration;
use crate::dice::random_seed;
use crate::drain::Drain;
use crate::host::{Bus, Host, KernelLimits, Phase, Turn};
use crate::order::boot_order;
use crate::outside::Outside;
use crate::replay::{Player, RecordError, StepKind, Tape, steps};
use crate::scopes::Departures;
use crate::service::{Deadline, Slot, Step, try_step};
use crate::settings::{Declared, Environment, SettingsError};
use crate::shutdown::{destroy, retire, stop_services};
use crate::time::Schedule;
use crate::{
    Config, Dice, Kernel, KernelBuilder, Monitor, Scopes, ServiceRegistered, SessionStart, Sessions, ShutdownError,
    SpecFailure,
};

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
    /// The settings are wrong.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// The run was to be recorded, and cannot be.
    #[error(transparent)]
    Record(#[from] RecordError),
    /// A spec did not hold.
    #[error(transparent)]
    Spec(#[from] SpecFailure),
    /// A service's `init` or `start` returned an error, panicked or missed the deadline.
    #[error("`{service}` failed in `{step}`: {cause}{}", and_then(cleanup.as_ref()))]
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

fn and_then(cleanup: Option<&ShutdownError>) -> String {
    cleanup.map_or(String::new(), |error| format!("; then {error}"))
}

impl KernelBuilder {
    /// Runs the specs, then every `init`, then every `start`. If one fails, what had begun is stopped again.
    ///
    /// # Errors
    ///
    /// The services or the settings are wrong, a spec does not hold, or an `init` or a `start` failed.
    pub fn boot(self) -> Result<Kernel, BootError> {
        let result = self.try_boot();
        if result.is_err() {
            log::flush();
        }
        result
    }

    fn try_boot(mut self) -> Result<Kernel, BootError> {
        let services = boot_order(std::mem::take(&mut self.services))?;
        let declared = services.iter().flat_map(|service| service.needs.sections.iter().copied());
        let declared: Vec<_> = [Declared::of::<Config>()].into_iter().chain(declared).collect();
        if !self.scratch {
            self.sources.environment.get_or_insert_with(Environment::of_process);
        }
        let settings = steps::digest_of(self.sources.file.as_ref());
        let mut sections = std::mem::take(&mut self.sources).read(&declared)?;
        let player = self.player.take();
        if let Some(player) = &player {
            sections.insert(Rc::new(player.config()));
        } else if !self.scratch {
            log::queue_panics();
            warn_if_panics_abort();
            run_specs(&services)?;
        }
        #[cfg(feature = "runtime")]
        let watches_signals = self.watches_signals && !self.scratch && self.virtual_time.is_none() && player.is_none();
        let record = self.record.take();
        let mut bus = self.assemble(services, sections, player.as_ref().map(Player::key));
        if let Some(player) = player {
            steps::start_replaying(&mut bus, player, settings);
        } else if let Some(path) = bus.host().config.record.clone().or(record) {
            steps::start_recording(&mut bus, &path, settings)?;
        }
        #[cfg(feature = "runtime")]
        if watches_signals {
            watch_signals(bus.host_mut());
        }
        steps::begin(&mut bus, StepKind::Boot);
        match bus.turn(start_services) {
            Ok(()) => {
                let mut kernel = Kernel { bus };
                if let Err(unfit) = steps::check_fitness(&kernel.bus) {
                    // With no whole boot in the file, no replay can start these services either.
                    steps::stop_recording(&mut kernel.bus);
                    return Err(unfit.into());
                }
                steps::end(&mut kernel.bus);
                Ok(kernel)
            }
            Err(FailedStep { index, step, cause }) => {
                let service = bus.host().services[index].identity.name;
                steps::stop_recording(&mut bus);
                bus.host().outside.close();
                bus.host().outside.inbox.abandon();
                let cleanup = stop_services(&mut bus, Instant::now()).err();
                destroy(&mut bus);
                Err(BootError::Failed { service, step, cause, cleanup })
            }
        }
    }

    /// `recorded_key` is one of the keys of the server that is being replayed.
    fn assemble(self, services: Vec<Registration>, sections: AnyMap, recorded_key: Option<Owner>) -> Bus {
        let config: Rc<Config> = sections.get().cloned().unwrap_or_default();
        let monitor = Monitor::new();
        let is_test = self.virtual_time.is_some();
        let seed = match config.seed {
            Some(seed) => seed,
            None if is_test => 0,
            None => random_seed(),
        };
        #[cfg_attr(not(feature = "runtime"), expect(unused_mut, reason = "only tasks are set up"))]
        let mut outside = Outside::new(&config, &monitor);
        #[cfg(feature = "runtime")]
        {
            outside.tasks.runtime = self.runtime;
            outside.tasks.held_back = is_test;
        }
        let mut bus = Bus::new(Host {
            key: QCellOwner::new(),
            phase: Phase::Booting,
            services: Vec::new(),
            instances: AnyMap::new(),
            sessions: Sessions::new(config.max_sessions),
            scopes: Scopes::default(),
            seed,
            dice: Dice::new(seed),
            schedule: Schedule::new(&config, services.len(), self.virtual_time),
            outside,
            sections,
            config: config.clone(),
            limits: KernelLimits::new(&monitor),
            drain: Drain::new(config.drain_limit, monitor.limit("draining", "send players to another server")),
            monitor,
            tape: Tape::default(),
        });
        if let Some(key) = recorded_key {
            bus.hub().give_keys_like(key);
        }
        bus.hub().set_limits(Limits { nesting: config.nesting_cap.get(), posts_per_turn: config.posts_per_turn.get() });
        bus.hub().extension_or_default::<BeforeAnnouncing<Host>>().0 = Some(crate::sessions::check_readiness);
        bus.host_mut().scopes.departures = bus.hub().extension_or_default::<Departures>().clone();
        if self.scratch {
            bus.hub().stop_logging_faults();
        }
        if let Some(observer) = self.observer {
            bus.hub().observe(observer);
        }
        for Registration { identity, needs, location, make_instance, .. } in services {
            let owner = bus.hub().new_owner(Some(identity.name));
            let instance = make_instance(bus.host_mut(), owner);
            bus.host_mut().services.push(Slot {
                identity,
                is_onlooker: needs.is_onlooker,
                needs: needs.services,
                owner,
                registered_at: location,
                instance,
                running: false,
            });
        }
        bus
    }
}

fn run_specs(services: &[Registration]) -> Result<(), SpecFailure> {
    for (suite, specs) in playkernel_specs::framework() {
        playkernel_specs::run(suite, &specs)?;
    }
    for service in services {
        playkernel_specs::run(service.identity.name, &(service.specs)())?;
    }
    Ok(())
}

struct FailedStep {
    /// The service's place in the boot order.
    index: usize,
    step: &'static str,
    cause: Box<ServiceError>,
}

fn start_services(turn: &mut Turn<'_>) -> Result<(), FailedStep> {
    turn.reserve::<SessionStart>();
    let deadline = Deadline { start: Instant::now(), limit: turn.host().config.boot_deadline };
    let count = turn.host().services.len();
    for index in 0..count {
        if let Err(cause) = try_step(turn, index, Step::Init, deadline) {
            if !turn.host().services[index].running {
                retire(turn, index);
            }
            return Err(FailedStep { index, step: "init", cause: cause.into() });
        }
    }
    for index in 0..count {
        try_step(turn, index, Step::Start, deadline).map_err(|cause| FailedStep {
            index,
            step: "start",
            cause: cause.into(),
        })?;
    }
    turn.host().enter_phase(Phase::Running);
    for index in 0..count {
        let service = turn.host().services[index].identity.name;
        turn.publish(&ServiceRegistered { service });
    }
    Ok(())
}

#[cfg(feature = "runtime")]
fn watch_signals(host: &mut Host) {
    match crate::signals::Watch::begin(host) {
        Ok(watch) => host.outside.signals = Some(watch),
        Err(error) => {
            log::warn(format_args!("signals cannot be watched, so one will end the process with no shutdown: {error}"));
        }
    }
}

fn warn_if_panics_abort() {
    if cfg!(panic = "abort") {
        let warning =
            "with `panic = \"abort\"`, one handler's panic ends the whole process; build with `panic = \"unwind\"`";
        log::warn(warning);
    }
}
