//! Whether the server should be sent players, and if not, why.

use std::collections::BTreeMap;

use super::{Monitor, lock};
use crate::Cx;
use crate::host::Phase;

/// Why a server should not be sent players.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NotReady {
    /// Not every service has started.
    #[error("booting")]
    Booting,
    /// It admits nobody new, and stops once it is empty.
    #[error("draining")]
    Draining,
    /// The shutdown has begun, or is over.
    #[error("closing")]
    Closing,
    /// These services have called [`Cx::not_ready`]. Each name comes with its reason.
    #[error("{}", list(.0))]
    Services(Vec<(&'static str, String)>),
}

fn list(reasons: &[(&'static str, String)]) -> String {
    let reasons: Vec<_> = reasons.iter().map(|(service, reason)| format!("{service}: {reason}")).collect();
    reasons.join("; ")
}

#[derive(Default)]
pub(super) struct Readiness {
    phase: Phase,
    is_draining: bool,
    /// By the service's place in the boot order, since two may share a name.
    reasons: BTreeMap<u32, (&'static str, String)>,
}

impl Monitor {
    /// Whether the server should be sent players.
    ///
    /// # Errors
    ///
    /// It is booting, draining or closing, or a service has said that it is not ready.
    pub fn readiness(&self) -> Result<(), NotReady> {
        let readiness = lock(&self.0.readiness);
        match readiness.phase {
            Phase::Booting => Err(NotReady::Booting),
            Phase::Closing | Phase::Stopped => Err(NotReady::Closing),
            Phase::Running if readiness.is_draining => Err(NotReady::Draining),
            Phase::Running if readiness.reasons.is_empty() => Ok(()),
            Phase::Running => Err(NotReady::Services(readiness.reasons.values().cloned().collect())),
        }
    }

    pub(crate) fn show_draining(&self) {
        lock(&self.0.readiness).is_draining = true;
    }

    pub(crate) fn show_phase(&self, phase: Phase) {
        lock(&self.0.readiness).phase = phase;
    }
}

impl<S: 'static> Cx<'_, S> {
    /// Says that the server should not be sent players, until this service calls [`ready`](Self::ready).
    ///
    /// It refuses nobody by itself. A later reason replaces the earlier one. The inspector's `/readyz` shows the reason
    /// without asking for a token, so keep secrets out of it.
    pub fn not_ready(&self, reason: impl Into<String>) {
        let entry = (self.seat.name, reason.into());
        lock(&self.monitor().0.readiness).reasons.insert(self.seat.index, entry);
    }

    /// Takes back this service's [`not_ready`](Self::not_ready). Other services' reasons stay.
    pub fn ready(&self) {
        lock(&self.monitor().0.readiness).reasons.remove(&self.seat.index);
    }
}
