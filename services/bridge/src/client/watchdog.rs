//! Judges an open socket by what has been heard on it, and by what the server has confirmed.

use std::time::Duration;

use crate::protocol::Welcome;

/// A link that takes longer than this to answer counts as stalled.
const LONGEST_ROUND_TRIP: Duration = Duration::from_millis(750);
/// A socket is given up once a ping or a confirmation is this late, at first.
const TIME_TO_RECOVER: Duration = Duration::from_secs(4);
/// That time doubles with each socket that is given up, this many times, so that a large frame can cross a slow link.
const MAX_DOUBLINGS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Health {
    Well,
    Stalled,
    Dead,
}

#[derive(Default)]
pub(super) struct Watchdog {
    pulse: Duration,
    /// An older server does not know the message.
    takes_alive: bool,
    opened_at: Duration,
    heard_at: Duration,
    /// When the oldest unconfirmed intent began to wait at the front.
    waiting_since: Option<Duration>,
    next_alive: Duration,
    doublings: u32,
}

impl Watchdog {
    pub(super) fn start(&mut self, welcome: &Welcome, now: Duration) {
        let seconds = welcome.pulse.unwrap_or(welcome.heartbeat);
        let pulse = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        self.pulse = pulse.clamp(Duration::from_millis(10), Duration::from_hours(24));
        self.takes_alive = welcome.pulse.is_some();
        self.opened_at = now;
        self.waiting_since = None;
        self.record_frame(now);
        self.record_ping(now);
    }

    #[inline]
    pub(super) fn record_frame(&mut self, now: Duration) {
        self.heard_at = now;
    }

    pub(super) fn record_intent(&mut self, now: Duration) {
        self.waiting_since.get_or_insert(now);
    }

    /// The server has confirmed some intents.
    pub(super) fn record_progress(&mut self, are_more_waiting: bool, now: Duration) {
        self.waiting_since = are_more_waiting.then_some(now);
    }

    pub(super) fn record_ping(&mut self, now: Duration) {
        self.next_alive = now + self.pulse * 5 / 4;
        // A socket that is well after so long shows that the link is sound again.
        if now - self.opened_at > self.pulse + TIME_TO_RECOVER && now < self.stalls_at() {
            self.doublings = 0;
        }
    }

    pub(super) fn check(&mut self, now: Duration) -> Health {
        if now >= self.dies_at() {
            self.doublings = MAX_DOUBLINGS.min(self.doublings + 1);
            Health::Dead
        } else if now >= self.stalls_at() {
            Health::Stalled
        } else {
            Health::Well
        }
    }

    /// Whether to tell the server now that the client is there, since no ping has come to answer.
    pub(super) fn take_alive_turn(&mut self, now: Duration) -> bool {
        if now < self.next_alive {
            return false;
        }
        self.next_alive = now + self.pulse;
        self.takes_alive
    }

    /// When [`check`](Self::check) may next say something new.
    pub(super) fn next_timeout(&self, is_stalled: bool) -> Duration {
        let change = if is_stalled { self.dies_at() } else { self.stalls_at() };
        change.min(self.next_alive)
    }

    fn stalls_at(&self) -> Duration {
        // A ping comes within a pulse, and confirms each intent that has had time to arrive.
        self.troubled_since() + self.pulse + LONGEST_ROUND_TRIP
    }

    fn dies_at(&self) -> Duration {
        self.troubled_since() + (self.pulse + TIME_TO_RECOVER) * (1 << self.doublings)
    }

    fn troubled_since(&self) -> Duration {
        self.waiting_since.map_or(self.heard_at, |since| since.min(self.heard_at))
    }
}
