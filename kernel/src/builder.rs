//! Collects services and settings before the boot.

use std::panic::Location;
use std::path::PathBuf;
use std::rc::Rc;

use playkernel_bus::Owner;

use crate::host::Host;
use crate::replay::Player;
use crate::service::{Identity, Instance, Lifecycle};
use crate::settings::Sources;
use crate::time::VirtualTime;
use crate::{Needs, Service, Sight, Spec};

type MakeInstance = Box<dyn FnOnce(&mut Host, Owner) -> Rc<dyn Lifecycle>>;
pub(crate) type Observer = Box<dyn FnMut(&Sight<'_>)>;

pub(crate) struct Registration {
    pub(crate) identity: Identity,
    /// The need that it meets: its own type, or the one that it stands in for.
    pub(crate) provides: Identity,
    pub(crate) needs: Needs,
    pub(crate) specs: fn() -> Vec<Spec>,
    pub(crate) location: &'static Location<'static>,
    pub(crate) make_instance: MakeInstance,
}

/// A kernel that has not booted, from [`Kernel::builder`](crate::Kernel::builder).
#[must_use = "nothing runs until `boot`"]
pub struct KernelBuilder {
    pub(crate) services: Vec<Registration>,
    pub(crate) sources: Sources,
    #[cfg(feature = "runtime")]
    pub(crate) runtime: Option<tokio::runtime::Handle>,
    #[cfg(feature = "runtime")]
    pub(crate) watches_signals: bool,
    /// Set for a test kernel.
    pub(crate) virtual_time: Option<VirtualTime>,
    pub(crate) observer: Option<Observer>,
    /// A scratch kernel runs no specs and logs no faults.
    pub(crate) scratch: bool,
    pub(crate) record: Option<PathBuf>,
    /// Set for a replay.
    pub(crate) player: Option<Player>,
}

impl KernelBuilder {
    pub(crate) fn new() -> Self {
        let scratch = playkernel_specs::is_running();
        Self {
            services: Vec::new(),
            sources: Sources::default(),
            #[cfg(feature = "runtime")]
            runtime: None,
            #[cfg(feature = "runtime")]
            watches_signals: true,
            virtual_time: None,
            observer: None,
            scratch,
            record: None,
            player: None,
        }
    }

    /// Adds a service.
    #[track_caller]
    pub fn service<S: Service>(self, service: S) -> Self {
        self.stand_in::<S>(service)
    }

    /// Adds a service that meets other services' need for `Real`, in a test.
    #[track_caller]
    pub fn stand_in<Real: Service>(mut self, service: impl Service) -> Self {
        self.services.push(Registration::new(service, Identity::of::<Real>()));
        self
    }

    /// Runs tasks on a tokio runtime that the host already has, and not on one of the kernel's own.
    #[cfg(feature = "runtime")]
    pub fn runtime(mut self, runtime: tokio::runtime::Handle) -> Self {
        self.runtime = Some(runtime);
        self
    }

    /// Sets the one observer, from the start of the boot.
    pub fn observer(mut self, observer: impl FnMut(&Sight<'_>) + 'static) -> Self {
        self.observer = Some(Box::new(observer));
        self
    }
}

impl Registration {
    #[track_caller]
    pub(crate) fn new<S: Service>(service: S, provides: Identity) -> Self {
        let mut needs = Needs::default();
        S::needs(&mut needs);
        Self {
            identity: Identity::of::<S>(),
            provides,
            needs,
            specs: S::specs,
            location: Location::caller(),
            make_instance: Box::new(|host, owner| {
                let instance = Rc::new(Instance {
                    state: host.key.cell(service),
                    owner,
                    index: host.services.len() as u32,
                    name: S::name(),
                });
                host.instances.insert(instance.clone());
                instance
            }),
        }
    }
}
