//! Ticks, timers and jobs. Game time is passed in; only the stopwatch that budgets a tick reads a clock.

mod edges;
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

pub(crate) use edges::Edge;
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
    /// The stopwatch at the start of this tick or batch of input.
    real_time: Nanos,
    last_tick: Tick,
    /// Whether a handler was ever added to the Input or Output phase. A tick skips both until then.
    has_edges: bool,
    timers: timers::Timers,
    jobs: jobs::Jobs,
    grid: pace::Grid,
    pub(crate) load: load::Load,
}

impl Schedule {
    pub(crate) fn new(config: &Config, services: usize, clock: Option<VirtualClock>) -> Self {
        Self {
            now: 0,
            real_time: 0,
            has_edges: false,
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

    pub(crate) fn real_time(&self) -> Duration {
        Duration::from_nanos(self.real_time)
    }

    pub(crate) fn stopwatch(&self) -> Duration {
        Duration::from_nanos(self.load.read())
    }

    /// Begins a tick or a batch of input.
    #[inline]
    pub(crate) fn read_real_time(&mut self) -> Nanos {
        self.real_time = self.load.lap();
        self.real_time
    }
}

/// Drops the timers and jobs that never ran.
pub(crate) fn discard_waiting(turn: &mut Turn<'_>) {
    timers::discard_all(turn);
    jobs::discard_all(turn);
}
