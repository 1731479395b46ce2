//! Whether the server should be sent players, and if not, why.

use std::collections::BTreeMap;

use super::{Monitor, lock};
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
    /// These services have called [`not_ready`](crate::ext::Infrastructure::not_ready), each with its reason.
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

    pub(crate) fn set_not_ready(&self, service: u32, name: &'static str, reason: String) {
        lock(&self.0.readiness).reasons.insert(service, (name, reason));
    }

    pub(crate) fn set_ready(&self, service: u32) {
        lock(&self.0.readiness).reasons.remove(&service);
    }
}
