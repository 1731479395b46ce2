//! Which server to try next, when, and for how long.

use std::time::Duration;

use playkernel::Dice;

const SHORTEST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(3);
/// The time for a socket to open, or for a hello to be answered. It doubles after each timeout, up to the longest.
const SHORTEST_ATTEMPT: Duration = Duration::from_secs(5);
const LONGEST_ATTEMPT: Duration = Duration::from_secs(20);
/// The server that has the session, or that the client was sent to, is tried this often before any other.
const FAVOURED_ATTEMPTS: u32 = 4;

pub(super) struct Retries {
    addresses: Vec<String>,
    /// Which of `addresses` is tried when none is favoured.
    turn: usize,
    favoured: Option<String>,
    /// Failures since the last welcome, or since the client was sent elsewhere.
    failures: u32,
    failing_since: Duration,
    attempt_time: Duration,
    pub(super) patience: Duration,
    dice: Dice,
}

impl Retries {
    pub(super) fn new(addresses: Vec<String>, patience: Duration, seed: u64) -> Self {
        Self {
            addresses,
            turn: 0,
            favoured: None,
            failures: 0,
            failing_since: Duration::ZERO,
            attempt_time: SHORTEST_ATTEMPT,
            patience,
            dice: Dice::new(seed),
        }
    }

    pub(super) fn address(&self) -> &str {
        self.favoured.as_ref().unwrap_or(&self.addresses[self.turn])
    }

    pub(super) fn attempt_time(&self) -> Duration {
        self.attempt_time
    }

    pub(super) fn gives_up_at(&self) -> Duration {
        self.failing_since.saturating_add(self.patience)
    }

    /// Whether some address has not yet failed.
    pub(super) fn has_untried(&self) -> bool {
        (self.failures as usize) < self.addresses.len()
    }

    pub(super) fn favour(&mut self, address: String) {
        self.favoured = Some(address);
    }

    /// Begins a new run of attempts, with `address` first.
    pub(super) fn restart(&mut self, address: String, now: Duration) {
        self.favour(address);
        self.failures = 0;
        self.failing_since = now;
        self.attempt_time = SHORTEST_ATTEMPT;
    }

    pub(super) fn record_timeout(&mut self) {
        self.attempt_time = LONGEST_ATTEMPT.min(self.attempt_time * 2);
    }

    /// The present address could not be reached. `home` is the server that has the session, if one has.
    pub(super) fn record_unreachable(&mut self, home: Option<&str>) {
        if self.favoured.is_some() && self.failures + 1 < FAVOURED_ATTEMPTS {
            self.failures += 1;
            return;
        }
        let was_home = home == Some(self.address());
        self.move_on();
        // The fault may be the link's, so the session's own server gets every other attempt.
        if !was_home && let Some(home) = home {
            self.favour(home.to_owned());
        }
    }

    /// The present address will not take the player just now.
    pub(super) fn move_on(&mut self) {
        self.failures += 1;
        let failed = self.favoured.take();
        if failed.is_none_or(|failed| failed == self.addresses[self.turn]) {
            self.turn = (self.turn + 1) % self.addresses.len();
        }
    }

    /// Delays are spread out, so that a server's clients do not all come back at once.
    pub(super) fn delay(&mut self, now: Duration) -> Duration {
        let middle = LONGEST_DELAY.min(SHORTEST_DELAY + (now - self.failing_since) / 2);
        middle.mul_f64(self.dice.range(0.5..1.5))
    }
}
