//! Ticks, timers and jobs. Game time is passed in; only the stopwatch and the wall clock read a clock.

mod calendar;
mod edges;
mod jobs;
mod load;
mod pace;
mod pools;
mod slab;
mod stopwatch;
mod tick;
mod timers;
mod utc;
mod wall_clock;
mod wheel;

use std::time::Duration;

pub use calendar::Occurrence;
pub(crate) use edges::Edge;
pub(crate) use jobs::run_critical_jobs;
pub use jobs::{Progress, Urgency};
pub(crate) use load::service_times;
pub use load::{Overload, Recovered};
pub use pace::TimeDropped;
pub(crate) use pace::{drop_time, serve_input};
pub use pools::Timer;
pub use stopwatch::VirtualClock;
pub use tick::Tick;
pub(crate) use tick::{run_tick, run_tick_in_place};
pub use timers::Beat;
pub(crate) use timers::cancel_bound_timers;
pub use utc::{TimeOfDay, UtcDate, UtcTime, Weekday};

use crate::config::Config;
use crate::host::Turn;

/// Time as a count of nanoseconds, which is quicker than a `Duration` and lasts 584 years.
type Nanos = u64;

#[inline]
fn nanos(time: Duration) -> Nanos {
    time.as_secs().saturating_mul(1_000_000_000).saturating_add(time.subsec_nanos().into())
}

/// What a test kernel has in place of the machine's clocks.
pub(crate) struct VirtualTime {
    pub(crate) clock: VirtualClock,
    /// The date of the boot.
    pub(crate) start: UtcTime,
}

pub(crate) struct Schedule {
    now: Nanos,
    /// The stopwatch at the start of this tick or batch of input.
    real_time: Nanos,
    wall_clock: wall_clock::WallClock,
    last_tick: Tick,
    /// Whether a handler was ever added to the Input or Output phase. A tick skips both until then.
    has_edges: bool,
    timers: timers::Timers,
    jobs: jobs::Jobs,
    grid: pace::Grid,
    pub(crate) load: load::Load,
}

impl Schedule {
    pub(crate) fn new(config: &Config, services: usize, virtual_time: Option<VirtualTime>) -> Self {
        let start = virtual_time.as_ref().map(|time| time.start);
        let clock = virtual_time.map(|time| time.clock);
        Self {
            now: 0,
            real_time: 0,
            wall_clock: wall_clock::WallClock::new(start),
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

    pub(crate) fn stopwatch(&self) -> Nanos {
        self.load.read()
    }

    /// Begins a tick or a batch of input.
    #[inline]
    pub(crate) fn read_real_time(&mut self) -> Nanos {
        self.real_time = self.load.lap();
        if self.real_time >= self.wall_clock.next_check {
            self.check_wall_clock();
        }
        self.real_time
    }
}

/// Drops the timers and jobs that never ran.
pub(crate) fn discard_waiting(turn: &mut Turn<'_>) {
    timers::discard_all(turn);
    jobs::discard_all(turn);
}
