//! Collects services and limits before the boot.

use std::panic::Location;
use std::rc::Rc;

use playkernel_bus::{Limits, Owner};

use crate::host::Host;
use crate::service::{Identity, Lifecycle, Seat};
use crate::{Needs, Service, Sight, Spec};

type MakeSeat = Box<dyn FnOnce(&mut Host, Owner) -> Rc<dyn Lifecycle>>;
pub(crate) type Observer = Box<dyn FnMut(&Sight<'_>)>;

pub(crate) struct Registration {
    pub(crate) identity: Identity,
    /// The need that it meets: its own type, or the one that it stands in for.
    pub(crate) provides: Identity,
    pub(crate) needs: Vec<Identity>,
    pub(crate) specs: fn() -> Vec<Spec>,
    pub(crate) location: &'static Location<'static>,
    pub(crate) make_seat: MakeSeat,
}

/// A kernel that has not booted, from [`Kernel::builder`](crate::Kernel::builder).
#[must_use = "nothing runs until `boot`"]
pub struct KernelBuilder {
    pub(crate) services: Vec<Registration>,
    pub(crate) limits: Limits,
    pub(crate) max_sessions: usize,
    pub(crate) observer: Option<Observer>,
    /// A scratch kernel runs no specs and logs no faults.
    pub(crate) scratch: bool,
}

impl KernelBuilder {
    pub(crate) fn new() -> Self {
        let scratch = playkernel_specs::is_running();
        Self { services: Vec::new(), limits: Limits::default(), max_sessions: 1_000_000, observer: None, scratch }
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

    /// How deep publishes, asks, Signals and replays may nest. The default is 64.
    pub fn nesting_cap(mut self, depth: u8) -> Self {
        self.limits.nesting = depth.max(1);
        self
    }

    /// How many facts one turn may post. The default is a million.
    pub fn posts_per_turn(mut self, posts: usize) -> Self {
        self.limits.posts_per_turn = posts;
        self
    }

    /// How many players may have a session at once. The default is a million.
    pub fn max_sessions(mut self, sessions: usize) -> Self {
        self.max_sessions = sessions;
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
            needs: needs.0,
            specs: S::specs,
            location: Location::caller(),
            make_seat: Box::new(|host, owner| {
                let seat =
                    Rc::new(Seat { state: host.key.cell(service), owner, index: host.services.len(), name: S::name() });
                host.seats.insert(seat.clone());
                seat
            }),
        }
    }
}
