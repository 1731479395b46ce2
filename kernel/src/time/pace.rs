//! The fixed step: which ticks are due, which are dropped, and how long to sleep.

use std::time::Duration;

use serde::Serialize;

use super::tick::{Tickers, run_tick};
use super::{Nanos, edges, nanos};
use crate::config::Config;
use crate::host::{Bus, Phase};
use crate::replay::{StepKind, steps};
use crate::{Kernel, Topic};

const SECOND: u128 = 1_000_000_000;

/// The loop fell more than `max_catch_up` ticks behind, and skipped the oldest. Game time still moves on.
#[derive(Debug, Serialize, Topic)]
#[topic("Kernel.TimeDropped")]
#[non_exhaustive]
pub struct TimeDropped {
    /// How many ticks never ran.
    pub ticks: u64,
    /// How much time they stood for.
    pub time: Duration,
}

/// Tick times are worked out from their index, so rounding never adds up.
pub(super) struct Grid {
    rate: u128,
    pub(super) max_catch_up: u64,
    /// Every grid point up to this time has been run, dropped or slept through.
    passed: Nanos,
}

impl Grid {
    pub(super) fn new(config: &Config) -> Self {
        Self { rate: config.tick_rate.get().into(), max_catch_up: config.max_catch_up.get().into(), passed: 0 }
    }

    #[inline]
    pub(super) fn pass(&mut self, now: Nanos) {
        self.passed = self.passed.max(now);
    }

    fn time_of(&self, index: u64) -> Nanos {
        (u128::from(index) * SECOND).div_ceil(self.rate).try_into().unwrap_or(Nanos::MAX)
    }

    fn first_after(&self, time: Nanos) -> u64 {
        (u128::from(time) * self.rate / SECOND) as u64 + 1
    }
}

/// The next tick that has anything to do.
fn next_needed(bus: &mut Bus) -> Option<u64> {
    let has_tickers = bus.hub().extension::<Tickers>().is_some_and(|tickers| !tickers.is_empty());
    let has_handlers = has_tickers || edges::has_handlers(bus);
    let host = bus.host();
    let schedule = &host.schedule;
    let has_work = host.outside.wants_tick || !schedule.jobs.is_empty();
    let busy = has_handlers || has_work || schedule.load.is_overloaded() || host.drain.has_begun();
    let wanted = if busy {
        0
    } else {
        let deadlines = [schedule.timers.earliest(), schedule.next_calendar_check()];
        deadlines.into_iter().flatten().min()?.saturating_sub(1)
    };
    Some(schedule.grid.first_after(wanted.max(schedule.grid.passed)))
}

impl Kernel {
    /// Runs the fixed-step ticks that are due by `now`, and any work from other threads. `run` is a loop around this.
    ///
    /// Returns when to call it next, or `None` if nothing is scheduled.
    pub fn catch_up(&mut self, now: Duration) -> Option<Duration> {
        #[cfg(feature = "runtime")]
        self.exit_if_signal_is_unnoticed();
        let bus = &mut self.bus;
        let now = nanos(now);
        if bus.host().phase != Phase::Running {
            return None;
        }
        let grid = &bus.host().schedule.grid;
        let next = grid.first_after(grid.passed);
        let end = grid.first_after(now);
        let step = grid.time_of(1);
        let first = next_needed(bus).map_or(end, |needed| needed.min(end));
        let schedule = &mut bus.host_mut().schedule;
        schedule.load.rest(first.saturating_sub(next));

        let kept = first.max(end.saturating_sub(schedule.grid.max_catch_up));
        if kept > first {
            let time = Duration::from_nanos(schedule.grid.time_of(kept) - schedule.grid.time_of(first));
            drop_time(bus, kept - first, time);
        }
        for index in kept..end {
            run_tick(bus, bus.host().schedule.grid.time_of(index), Duration::from_nanos(step));
            if bus.host().outside.inbox.shutdown_requested() {
                break;
            }
        }
        bus.host_mut().schedule.grid.pass(now);
        if kept == end {
            serve_input(bus, now);
        }
        next_needed(bus).map(|index| Duration::from_nanos(bus.host().schedule.grid.time_of(index)))
    }
}

pub(crate) fn drop_time(bus: &mut Bus, ticks: u64, time: Duration) {
    steps::begin(bus, StepKind::Dropped { ticks, time });
    bus.publish(&TimeDropped { ticks, time });
    bus.host_mut().scopes.rooms.dropped_time += time;
    steps::end(bus);
}

/// Runs the work from other threads that does not wait for a tick.
pub(crate) fn serve_input(bus: &mut Bus, now: Nanos) {
    let schedule = &mut bus.host_mut().schedule;
    schedule.now = schedule.now.max(now);
    schedule.read_real_time();
    steps::begin(bus, StepKind::Input);
    crate::outside::serve_between_ticks(bus);
    bus.host_mut().schedule.load.pause();
    steps::end(bus);
}
