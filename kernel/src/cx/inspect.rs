//! Looking at the kernel itself: its services, its wiring, and what happens.

use std::panic::Location;
use std::rc::Rc;

use crate::service::Slot;
use crate::{Cx, Sight, Wire};

/// A registered service.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServiceInfo {
    /// The service's name.
    pub name: &'static str,
    /// The names of the services that it needs.
    pub needs: Vec<&'static str>,
    /// The line that added the service to the builder.
    pub location: &'static Location<'static>,
}

impl ServiceInfo {
    pub(crate) fn of(slot: &Slot) -> Self {
        let needs = slot.needs.iter().map(|need| need.name).collect();
        Self { name: slot.identity.name, needs, location: slot.registered_at }
    }
}

impl<S: 'static> Cx<'_, S> {
    /// Every listener and guard: by what it listens to, then in running order.
    pub fn wiring(&mut self) -> Vec<Rc<Wire>> {
        self.turn.hub().wiring()
    }

    /// Sets the kernel's one observer, in place of any other.
    pub fn observe(&mut self, observer: impl FnMut(&Sight<'_>) + 'static) {
        self.refuse_modifiers("the observer");
        self.turn.hub().observe(observer);
    }

    /// Adds to the observer that is there, such as a test kernel's.
    pub fn also_observe(&mut self, observer: impl FnMut(&Sight<'_>) + 'static) {
        self.refuse_modifiers("the observer");
        self.turn.hub().also_observe(observer);
    }
}
