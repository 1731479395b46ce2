//! Estimates the server's clock, and chooses how far behind it to draw.

use std::collections::VecDeque;
use std::time::Duration;

/// How many frames' delays are weighed.
const WINDOW: usize = 64;
/// The drawing waits for this share of frames.
const ON_TIME: f64 = 0.95;
/// It never waits more seconds than this for jitter, so one stall does not leave it far behind.
const LONGEST_JITTER: f64 = 0.5;
/// A frame that is this many seconds later than the last has met a stall, which counts once and is not jitter.
const STALL: f64 = 0.15;
/// To reach a new delay, it runs this much faster or slower.
const SLEW: f64 = 0.1;
/// Clocks drift and servers pause, so where frames are rare, only the last few tell the time.
const FRESH: Duration = Duration::from_secs(30);
const MIN_FRESH_FRAMES: usize = 3;

/// An offset is the local time less the server's, in seconds.
#[derive(Default)]
pub(super) struct Clock {
    /// Each with the time at which its frame came.
    offsets: VecDeque<(Duration, f64)>,
    last_offset: f64,
    /// Whether the frames that a stall held up are still coming.
    is_catching_up: bool,
    least_offset: f64,
    wanted_offset: f64,
    /// The offset that it draws with, and the local time at which it last did.
    drawing: Option<(f64, f64)>,
    shown: Duration,
}

impl Clock {
    /// A frame of the server's `time` has come at `now`.
    pub(super) fn record(&mut self, time: Duration, interval: Duration, now: Duration) {
        let offset = now.as_secs_f64() - time.as_secs_f64();
        let lateness = offset - std::mem::replace(&mut self.last_offset, offset);
        if self.is_catching_up && lateness < -interval.as_secs_f64() / 2.0 {
            return;
        }
        self.is_catching_up = lateness > STALL && !self.offsets.is_empty();
        self.offsets.push_back((now, offset));
        while self.offsets.len() > WINDOW || (self.offsets.len() > MIN_FRESH_FRAMES && self.offsets[0].0 + FRESH < now)
        {
            self.offsets.pop_front();
        }
        let mut sorted: Vec<f64> = self.offsets.iter().map(|&(_, offset)| offset).collect();
        sorted.sort_by(f64::total_cmp);
        self.least_offset = sorted[0];
        let jitter = sorted[(sorted.len() as f64 * ON_TIME) as usize] - self.least_offset;
        // One interval more, so that the next frame has come by the time that it is needed.
        self.wanted_offset = self.least_offset + jitter.min(LONGEST_JITTER) + interval.as_secs_f64();
    }

    /// Gives the server's time to draw at `now`. It never goes back.
    pub(super) fn advance(&mut self, now: Duration) -> Duration {
        if self.offsets.is_empty() {
            return Duration::ZERO;
        }
        let now = now.as_secs_f64();
        let mut offset = self.wanted_offset;
        if let Some((last_offset, last_now)) = self.drawing
            && (offset - last_offset).abs() <= 2.0 * LONGEST_JITTER
        {
            let most = (now - last_now).max(0.0) * SLEW;
            offset = offset.clamp(last_offset - most, last_offset + most);
        }
        self.drawing = Some((offset, now));
        self.shown = self.shown.max(Duration::try_from_secs_f64(now - offset).unwrap_or_default());
        self.shown
    }

    pub(super) fn shown(&self) -> Duration {
        self.shown
    }

    pub(super) fn server_time(&self, now: Duration) -> Duration {
        Duration::try_from_secs_f64(now.as_secs_f64() - self.least_offset).unwrap_or_default()
    }
}
