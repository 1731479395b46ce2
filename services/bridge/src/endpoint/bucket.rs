//! A token bucket that is told the time.

use std::time::Duration;

/// How much a client that is not behind may send at once.
pub(super) const BURST: Duration = Duration::from_secs(2);

/// When a frame came, and how long it may have been held up on its way.
#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub(super) now: Duration,
    pub(super) lag: Duration,
}

pub(super) struct Bucket {
    per_second: f64,
    tokens: f64,
    filled_at: Duration,
}

impl Bucket {
    /// A full bucket, which holds two seconds' worth.
    pub(super) fn new(per_second: u32, now: Duration) -> Self {
        let per_second = f64::from(per_second);
        Self { per_second, tokens: BURST.as_secs_f64() * per_second, filled_at: now }
    }

    /// Takes a token, if there is one.
    #[inline]
    pub(super) fn take(&mut self, timing: Timing) -> bool {
        self.refill(timing);
        if self.tokens < 1.0 {
            return false;
        }
        self.tokens -= 1.0;
        true
    }

    /// Tokens never come faster than the rate. A lag only lets them pile up, for the frames that piled up too.
    #[inline]
    fn refill(&mut self, Timing { now, lag }: Timing) {
        // Frames that are read together share one time.
        if now <= self.filled_at {
            return;
        }
        let gained = (now - self.filled_at).as_secs_f64() * self.per_second;
        let capacity = BURST.saturating_add(lag).as_secs_f64() * self.per_second;
        self.tokens = (self.tokens + gained).min(capacity);
        self.filled_at = now;
    }
}
