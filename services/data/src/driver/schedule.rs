//! When each of the driver's chores is due. All times are on the driver's clock.

use std::time::Duration;

use playkernel::Connection;

use crate::round::Throughput;

/// The most that one trip reads, and the most that one writes, on a quick link.
const MAX_READ_BYTES: usize = 4 << 20;
const MAX_WRITE_BYTES: usize = 8 << 20;
/// A longer gap between ticks is a pause of the host, and counts against neither the database nor a player.
const LONGEST_STEP: Duration = Duration::from_secs(1);
/// How soon a step that has failed is tried again.
pub(super) const RETRY: Duration = Duration::from_millis(250);

/// The time from which something is due.
#[derive(Clone, Copy, Default)]
pub(super) struct Due(Duration);

impl Due {
    pub(super) fn has_come(self, now: Duration) -> bool {
        now >= self.0
    }

    /// Returns whether it has come and, if so, sets it again.
    pub(super) fn take(&mut self, now: Duration, interval: Duration) -> bool {
        if !self.has_come(now) {
            return false;
        }
        self.wait(now, interval);
        true
    }

    pub(super) fn wait(&mut self, now: Duration, interval: Duration) {
        self.0 = now.saturating_add(interval);
    }

    pub(super) fn hurry(&mut self) {
        self.0 = Duration::ZERO;
    }

    /// Makes it due at `time`, unless it is due sooner.
    pub(super) fn bring_forward(&mut self, time: Duration) {
        self.0 = self.0.min(time);
    }

    pub(super) fn time(self) -> Duration {
        self.0
    }
}

pub(super) struct Schedule {
    now: Duration,
    last_real_time: Option<Duration>,
    /// When the last outage ended.
    pub(super) up_since: Duration,
    /// The round under way, and when it began.
    pub(super) running: Option<Connection>,
    pub(super) began: Duration,
    pub(super) was_last_round_a_save: bool,
    pub(super) is_halted: bool,
    /// Whether a turn is queued that will run transactions, or begin a round.
    pub(super) is_turn_queued: bool,
    pub(super) reads: Throughput,
    pub(super) writes: Throughput,

    /// These two only hold rounds back after a failure.
    pub(super) save: Due,
    pub(super) fetch: Due,
    pub(super) batch: Due,
    pub(super) held_back_batch: Due,
    pub(super) renewal: Due,
    pub(super) request_check: Due,
    pub(super) mail_check: Due,
    pub(super) neighbour_check: Due,
    pub(super) sweep: Due,
    pub(super) deadline_check: Due,
    /// After the database has been away every lease looks expired, so live servers get until this to renew theirs.
    pub(super) trust_in_expiry: Due,

    /// Whether to send a batch even if it is empty, to learn that saves work.
    pub(super) needs_proof: bool,
    /// While they are, they wait for a round that is due anyway.
    pub(super) are_releases_failing: bool,
    /// Whether the lease may have lapsed, and profiles have been taken unheard.
    pub(super) needs_audit: bool,
}

impl Schedule {
    pub(super) fn new() -> Self {
        Self {
            now: Duration::ZERO,
            last_real_time: None,
            up_since: Duration::ZERO,
            running: None,
            began: Duration::ZERO,
            was_last_round_a_save: false,
            is_halted: false,
            is_turn_queued: false,
            reads: Throughput::new(MAX_READ_BYTES),
            writes: Throughput::new(MAX_WRITE_BYTES),
            save: Due::default(),
            fetch: Due::default(),
            batch: Due::default(),
            held_back_batch: Due::default(),
            renewal: Due::default(),
            request_check: Due::default(),
            mail_check: Due::default(),
            neighbour_check: Due::default(),
            sweep: Due::default(),
            deadline_check: Due::default(),
            trust_in_expiry: Due::default(),
            needs_proof: false,
            are_releases_failing: false,
            needs_audit: false,
        }
    }

    /// How long ago the boot or the last outage was.
    pub(super) fn uptime(&self) -> Duration {
        self.now.saturating_sub(self.up_since)
    }

    /// Moves the driver's clock, and gives its time.
    pub(super) fn advance(&mut self, real_time: Duration) -> Duration {
        let step = real_time.saturating_sub(self.last_real_time.replace(real_time).unwrap_or(real_time));
        if step > LONGEST_STEP {
            self.renewal.hurry();
        }
        self.now += step.min(LONGEST_STEP);
        self.now
    }
}
