//! Learns how many bytes one trip may move without holding up the next.

use std::time::Duration;

/// How long a trip should spend on its bytes.
const SLICE: Duration = Duration::from_millis(150);
const MIN_BUDGET: usize = 64 << 10;
/// A trip with fewer bytes than this measures the distance to the database.
const SMALL: usize = 16 << 10;

pub(crate) struct Throughput {
    budget: usize,
    max_budget: usize,
    latency: Duration,
}

impl Throughput {
    pub(crate) fn new(max_budget: usize) -> Self {
        Self { budget: max_budget / 8, max_budget, latency: Duration::ZERO }
    }

    pub(crate) fn budget(&self) -> usize {
        self.budget
    }

    /// About how long a small trip takes.
    pub(crate) fn latency(&self) -> Duration {
        self.latency
    }

    pub(crate) fn record(&mut self, bytes: usize, took: Duration) {
        if bytes < SMALL {
            // One slow trip is a hiccup, and must not hide a slow link from then on.
            let took = took.min(self.latency * 2 + SLICE);
            self.latency = (self.latency + took) / 2;
            return;
        }
        let transfer = took.saturating_sub(self.latency).max(Duration::from_millis(1));
        if bytes >= self.budget / 2 || transfer > SLICE {
            let fitting = bytes as f64 * SLICE.div_duration_f64(transfer);
            self.budget = (fitting as usize).clamp(MIN_BUDGET, self.max_budget);
        }
    }

    /// For a trip that got no answer, perhaps because it was too large.
    pub(crate) fn start_small(&mut self) {
        self.budget = MIN_BUDGET;
    }
}
