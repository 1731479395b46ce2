//! Whether the kernel is alive and takes players. Other threads read it, so a stuck tick cannot hide it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use playkernel::{Monitor, NotReady};

pub(crate) struct Health {
    monitor: Monitor,
    began: Instant,
    /// Milliseconds from `began` to the latest beat, or 0 before the first.
    beat: AtomicU64,
    stuck_after: Duration,
}

impl Health {
    pub(crate) fn new(monitor: Monitor, stuck_after: Duration) -> Self {
        Self { monitor, began: Instant::now(), beat: AtomicU64::new(0), stuck_after }
    }

    pub(crate) fn beat(&self) {
        self.beat.store(self.began.elapsed().as_millis().max(1) as u64, Ordering::Relaxed);
    }

    pub(crate) fn live(&self) -> Result<(), &'static str> {
        let beat = Duration::from_millis(self.beat.load(Ordering::Relaxed));
        // The boot and the shutdown have deadlines of their own, and do not tick.
        if beat.is_zero() || self.monitor.readiness() == Err(NotReady::Closing) {
            return Ok(());
        }
        if self.began.elapsed().saturating_sub(beat) > self.stuck_after {
            return Err("stuck");
        }
        Ok(())
    }

    pub(crate) fn ready(&self) -> Result<(), String> {
        self.live()?;
        self.monitor.readiness().map_err(|reason| reason.to_string())
    }
}
