//! A token bucket that is told the time.

use std::time::Duration;

const BURST: Duration = Duration::from_secs(2);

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
    pub(super) fn take(&mut self, now: Duration) -> bool {
        self.refill(now, Duration::ZERO);
        if self.tokens < 1.0 {
            return false;
        }
        self.tokens -= 1.0;
        true
    }

    /// How long ago a token was last asked for.
    pub(super) fn idle_time(&self, now: Duration) -> Duration {
        now.saturating_sub(self.filled_at)
    }

    /// Adds the tokens that are due. This once, it may hold `extra` time's worth beyond a burst.
    #[inline]
    pub(super) fn refill(&mut self, now: Duration, extra: Duration) {
        // Frames that are read together share one time.
        if now <= self.filled_at {
            return;
        }
        let gained = (now - self.filled_at).as_secs_f64() * self.per_second;
        let capacity = self.tokens.max((BURST + extra).as_secs_f64() * self.per_second);
        self.tokens = (self.tokens + gained).min(capacity);
        self.filled_at = now;
    }
}
