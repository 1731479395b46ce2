//! The last two minutes of ticks, a second at a time.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::Serialize;

use super::stats::Stats;

const SECONDS: usize = 120;

#[derive(Clone, Default, Serialize)]
pub(crate) struct Second {
    ticks: u64,
    longest_nanos: u64,
    /// The time in each service's own code.
    nanos: BTreeMap<&'static str, u64>,
}

#[derive(Default)]
pub(crate) struct Timeline {
    pub(crate) seconds: VecDeque<Second>,
    present: Second,
}

impl Timeline {
    pub(super) fn ticked(&mut self, length: Duration) {
        self.present.ticks += 1;
        self.present.longest_nanos = self.present.longest_nanos.max(length.as_nanos() as u64);
    }

    pub(crate) fn close_second(&mut self, stats: &mut Stats) {
        let mut second = std::mem::take(&mut self.present);
        for handler in &mut stats.handlers {
            *second.nanos.entry(handler.site.service).or_default() += handler.nanos - handler.charted;
            handler.charted = handler.nanos;
        }
        for (service, &nanos) in &second.nanos {
            stats.metrics.service_seconds.with_label_values(&[service]).inc_by(nanos as f64 / 1e9);
        }
        if self.seconds.len() == SECONDS {
            self.seconds.pop_front();
        }
        self.seconds.push_back(second);
    }
}
