//! The date, kept as an offset from a steady clock, so that a tick need not ask the system for it.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use web_time::SystemTime;

use super::{Nanos, Schedule, UtcTime};
use crate::{Cx, Io, Kernel};

const NANOS_PER_MILLI: i128 = 1_000_000;
/// How often the system's date is read.
pub(super) const CHECK_INTERVAL: Nanos = 1_000_000_000;
/// A smaller difference is only the time between two readings. Following it would make the date jitter backwards.
const TOLERANCE: Duration = Duration::from_millis(50);

pub(super) struct WallClock {
    /// The date at which the steady clock read zero, in nanoseconds since 1970.
    offset: i128,
    /// When to read the system's date next, in real time.
    pub(super) next_check: Nanos,
    /// In a test, the date follows game time, and the system is never asked.
    pub(super) is_virtual: bool,
    /// A copy of the date, kept only once infrastructure has asked for one.
    shared: Option<Rc<Cell<UtcTime>>>,
}

impl WallClock {
    /// A test's clock if `start` is given, and otherwise the system's.
    pub(super) fn new(start: Option<UtcTime>) -> Self {
        let is_virtual = start.is_some();
        let next_check = if is_virtual { Nanos::MAX } else { CHECK_INTERVAL };
        Self { offset: unix_nanos(start.unwrap_or_else(system_time)), next_check, is_virtual, shared: None }
    }
}

fn unix_nanos(time: UtcTime) -> i128 {
    i128::from(time.unix_millis()) * NANOS_PER_MILLI
}

fn system_time() -> UtcTime {
    UtcTime::default() + SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

impl Schedule {
    pub(crate) fn utc(&self) -> UtcTime {
        let nanos = self.wall_clock.offset + i128::from(self.steady_time());
        UtcTime::from_unix_millis((nanos / NANOS_PER_MILLI).try_into().unwrap_or(u64::MAX))
    }

    /// Steps the date, forwards or backwards.
    pub(crate) fn set_utc(&mut self, time: UtcTime) {
        let is_backwards = time < self.utc();
        self.wall_clock.offset = unix_nanos(time) - i128::from(self.steady_time());
        if is_backwards {
            self.timers.calendar.went_back_to(time);
        }
        self.update_shared_date();
    }

    pub(crate) fn shared_date(&mut self) -> Rc<Cell<UtcTime>> {
        let shared = self.wall_clock.shared.get_or_insert_default().clone();
        self.update_shared_date();
        shared
    }

    #[inline]
    pub(crate) fn update_shared_date(&self) {
        if let Some(shared) = &self.wall_clock.shared {
            shared.set(self.utc());
        }
    }

    /// The number of the latest tick, and the date in nanoseconds since 1970.
    #[inline]
    pub(crate) fn stamp(&self) -> (u64, u64) {
        (self.last_tick.number, (self.wall_clock.offset as u64).wrapping_add(self.steady_time()))
    }

    /// What a recording keeps of each step: game time, real time, and the date at which the steady clock read zero.
    pub(crate) fn times(&self) -> (Nanos, Nanos, i64) {
        (self.now, self.real_time, self.wall_clock.offset as i64)
    }

    /// Takes the times of a recorded step.
    pub(crate) fn set_times(&mut self, now: Nanos, real_time: Nanos, epoch: i64) {
        self.now = now;
        self.real_time = real_time;
        let unstepped = self.utc();
        self.wall_clock.offset = epoch.into();
        if self.utc() < unstepped {
            self.timers.calendar.went_back_to(self.utc());
        }
    }

    pub(crate) fn date_follows_game_time(&self) -> bool {
        self.wall_clock.is_virtual
    }

    /// From now on the date comes only from [`set_times`](Self::set_times).
    pub(crate) fn leave_the_systems_clock(&mut self, follows_game_time: bool) {
        self.wall_clock.is_virtual = follows_game_time;
        self.wall_clock.next_check = Nanos::MAX;
    }

    #[cold]
    pub(super) fn check_wall_clock(&mut self) {
        if self.wall_clock.is_virtual {
            return;
        }
        self.wall_clock.next_check = self.real_time.saturating_add(CHECK_INTERVAL);
        let ours = self.utc();
        let system = system_time();
        if system.since(ours) > TOLERANCE || ours.since(system) > TOLERANCE {
            self.set_utc(system);
        }
    }

    fn steady_time(&self) -> Nanos {
        if self.wall_clock.is_virtual { self.now } else { self.real_time }
    }
}

impl<S: 'static> Cx<'_, S> {
    /// The date and time in UTC. It stands still within a tick, and follows the system's clock, even backwards.
    pub fn utc_now(&self) -> UtcTime {
        self.turn.host_ref().schedule.utc()
    }
}

impl Io<'_> {
    /// The date and time in UTC. It stands still within a tick, and follows the system's clock, even backwards.
    pub fn utc_now(&self) -> UtcTime {
        self.out.schedule.utc()
    }
}

impl Kernel {
    /// The date and time in UTC, as of the latest tick or batch of input.
    pub fn utc_now(&self) -> UtcTime {
        self.bus.host().schedule.utc()
    }
}
