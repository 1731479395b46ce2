//! Whether the kernel is alive and takes players. Other threads read it, so a stuck tick cannot hide it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

pub(crate) struct Health {
    began: Instant,
    /// Milliseconds from `began` to the latest beat, or 0 during the boot.
    beat: AtomicU64,
    stuck_after: Duration,
    pub(crate) is_draining: AtomicBool,
    pub(crate) is_closing: AtomicBool,
}

impl Health {
    pub(crate) fn new(stuck_after: Duration) -> Self {
        let (beat, is_draining, is_closing) = Default::default();
        Self { began: Instant::now(), beat, stuck_after, is_draining, is_closing }
    }

    pub(crate) fn beat(&self) {
        self.beat.store(self.began.elapsed().as_millis().max(1) as u64, Ordering::Relaxed);
    }

    /// The boot and the shutdown have deadlines of their own, and do not tick.
    pub(crate) fn live(&self) -> Result<(), &'static str> {
        let beat = Duration::from_millis(self.beat.load(Ordering::Relaxed));
        let is_playing = !beat.is_zero() && !self.is_closing.load(Ordering::Relaxed);
        if is_playing && self.began.elapsed().saturating_sub(beat) > self.stuck_after { Err("stuck") } else { Ok(()) }
    }

    pub(crate) fn ready(&self) -> Result<(), &'static str> {
        self.live()?;
        let reasons = [
            (self.is_closing.load(Ordering::Relaxed), "closing"),
            (self.is_draining.load(Ordering::Relaxed), "draining"),
            (self.beat.load(Ordering::Relaxed) == 0, "booting"),
        ];
        reasons.into_iter().find(|reason| reason.0).map_or(Ok(()), |reason| Err(reason.1))
    }
}
