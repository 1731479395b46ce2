//! The last two minutes of ticks, a second at a time.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use playkernel::ext::Totals;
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
    /// How much of each service's time it has had.
    charted: Vec<(&'static str, Duration)>,
}

impl Timeline {
    pub(super) fn ticked(&mut self, length: Duration) {
        self.present.ticks += 1;
        self.present.longest_nanos = self.present.longest_nanos.max(length.as_nanos() as u64);
    }

    /// So that a slow boot does not pass for slow play.
    pub(crate) fn begin(&mut self, totals: &Totals) {
        self.charted.clone_from(&totals.service_times);
    }

    /// With `is_watched`, each handler has been timed. Otherwise there is only the kernel's time for each turn.
    pub(crate) fn close_second(&mut self, stats: &mut Stats, totals: &Totals, is_watched: bool) {
        let mut second = std::mem::take(&mut self.present);
        for (&(service, total), (_, charted)) in totals.service_times.iter().zip(&mut self.charted) {
            let time = total - std::mem::replace(charted, total);
            stats.metrics.service_seconds.with_label_values(&[service]).inc_by(time.as_secs_f64());
            if !is_watched {
                *second.nanos.entry(service).or_default() += time.as_nanos() as u64;
            }
        }
        for handler in &mut stats.handlers {
            let nanos = handler.nanos - std::mem::replace(&mut handler.charted, handler.nanos);
            if is_watched {
                *second.nanos.entry(handler.site.service).or_default() += nanos;
            }
        }
        if self.seconds.len() == SECONDS {
            self.seconds.pop_front();
        }
        self.seconds.push_back(second);
    }
}
