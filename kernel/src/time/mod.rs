//! Ticks, timers and jobs. Game time is passed in; only the stopwatch that budgets a tick reads a clock.

mod jobs;
mod load;
mod pace;
mod shelves;
mod slab;
mod stopwatch;
mod tick;
mod timers;
mod wheel;

use std::time::Duration;

pub(crate) use jobs::run_critical_jobs;
pub use jobs::{Progress, Urgency};
pub use load::{Overload, Recovered};
pub use pace::TimeDropped;
pub use shelves::Timer;
pub use stopwatch::VirtualClock;
pub use tick::Tick;
pub use timers::Beat;
pub(crate) use timers::cancel_bound_timers;

use crate::config::Config;
use crate::host::Turn;

/// Time as a count of nanoseconds, which is quicker than a `Duration` and lasts 584 years.
type Nanos = u64;

#[inline]
fn nanos(time: Duration) -> Nanos {
    time.as_secs().saturating_mul(1_000_000_000).saturating_add(time.subsec_nanos().into())
}

pub(crate) struct Schedule {
    now: Nanos,
    last_tick: Tick,
    timers: timers::Timers,
    jobs: jobs::Jobs,
    grid: pace::Grid,
    pub(crate) load: load::Load,
}

impl Schedule {
    pub(crate) fn new(config: &Config, services: usize, clock: Option<VirtualClock>) -> Self {
        Self {
            now: 0,
            last_tick: Tick { number: 0, now: Duration::ZERO, delta: Duration::ZERO },
            timers: timers::Timers::new(config.max_timers),
            jobs: jobs::Jobs::new(config.max_jobs),
            grid: pace::Grid::new(config),
            load: load::Load::new(config, services, stopwatch::Stopwatch::new(clock)),
        }
    }

    pub(crate) fn now(&self) -> Duration {
        Duration::from_nanos(self.now)
    }
}

/// Drops the timers and jobs that never ran.
pub(crate) fn discard_waiting(turn: &mut Turn<'_>) {
    timers::discard_all(turn);
    jobs::discard_all(turn);
}
