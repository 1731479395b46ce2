//! Daily and weekly timers. They wait for a date, and not for a length of time, so a clock that steps moves them.

use std::collections::BTreeMap;
use std::time::Duration;

use super::pools::{Again, Work};
use super::timers::{Repeating, run_repeating};
use super::utc::MILLIS_PER_DAY;
use super::wall_clock::CHECK_INTERVAL;
use super::{Nanos, Schedule, TimeOfDay, Timer, UtcDate, UtcTime, Weekday, nanos};
use crate::host::{Bus, Turn};
use crate::service::as_service;
use crate::{Cx, Io, Outcome};

/// One run of a daily or weekly timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occurrence {
    /// When it was due. The tick that runs it may be later.
    pub due: UtcTime,
    /// How many runs before this one were skipped, because the clock jumped or the machine slept.
    pub skipped: u64,
}

/// The moments that are `phase` plus a whole number of periods after 1970, all in milliseconds.
#[derive(Clone, Copy)]
struct Recurrence {
    period: u64,
    phase: u64,
}

impl Recurrence {
    fn daily(time: TimeOfDay) -> Self {
        Self { period: MILLIS_PER_DAY, phase: UtcDate::default().at(time).unix_millis() }
    }

    fn weekly(day: Weekday, time: TimeOfDay) -> Self {
        let days_into_1970 = (7 + day as u64 - UtcDate::default().weekday() as u64) % 7;
        Self { period: 7 * MILLIS_PER_DAY, phase: days_into_1970 * MILLIS_PER_DAY + Self::daily(time).phase }
    }

    fn first_after(self, time: UtcTime) -> UtcTime {
        let into_period = (time.unix_millis() % self.period + self.period - self.phase) % self.period;
        time + Duration::from_millis(self.period - into_period)
    }
}

struct Entry {
    timer: Timer,
    recurrence: Recurrence,
}

/// The keys of the daily and weekly timers, by when each is due and then by age. Their closures are in the pools.
#[derive(Default)]
pub(super) struct Calendar {
    /// Cancelling leaves the entry here, to be passed over or swept.
    entries: BTreeMap<(UtcTime, u64), Entry>,
    last_age: u64,
}

impl Calendar {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// After a step back of up to a day, nothing runs twice. A longer one shows that the old date was wrong, and
    /// waiting for it to come again could take years.
    pub(super) fn went_back_to(&mut self, now: UtcTime) {
        for ((due, age), entry) in std::mem::take(&mut self.entries) {
            let longest_wait = Duration::from_millis(entry.recurrence.period + MILLIS_PER_DAY);
            let due = if due.since(now) > longest_wait { entry.recurrence.first_after(now) } else { due };
            self.entries.insert((due, age), entry);
        }
    }
}

impl Schedule {
    pub(crate) fn next_calendar_date(&self) -> Option<UtcTime> {
        self.timers.calendar.entries.first_key_value().map(|(&(due, _), _)| due)
    }

    /// The game time at which to look at the calendar again.
    pub(super) fn next_calendar_check(&self) -> Option<Nanos> {
        let mut wait = nanos(self.next_calendar_date()?.since(self.utc()));
        if !self.wall_clock.is_virtual {
            // The system's clock may step while the kernel sleeps.
            wait = wait.min(CHECK_INTERVAL);
        }
        Some(self.now.saturating_add(wait))
    }

    fn add_to_calendar(&mut self, timer: Timer, recurrence: Recurrence) {
        let due = recurrence.first_after(self.utc());
        let pools = &self.timers.pools;
        let calendar = &mut self.timers.calendar;
        if pools.is_outnumbered_by(calendar.entries.len()) {
            calendar.entries.retain(|_, entry| pools.holds(entry.timer));
        }
        calendar.last_age += 1;
        calendar.entries.insert((due, calendar.last_age), Entry { timer, recurrence });
    }
}

impl<S: 'static> Cx<'_, S> {
    /// Calls a method each day, in the first tick at or after `time` in UTC.
    ///
    /// If the clock jumps over several days, it runs once, and [`Occurrence::skipped`] counts the rest. Days on which
    /// the server was not running are not made up.
    ///
    /// ```
    /// use std::time::Duration;
    /// use playkernel::TimeOfDay;
    /// use playkernel::prelude::*;
    ///
    /// struct Shop {
    ///     restocks: u32,
    /// }
    /// impl Service for Shop {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.on_daily(TimeOfDay::new(4, 0), |shop, _, _| shop.restocks += 1);
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut game = TestKernel::of(Shop { restocks: 0 })?;
    /// game.fast_forward(Duration::from_hours(30 * 24));
    /// assert_eq!(game.service::<Shop>().unwrap().restocks, 30);
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    pub fn on_daily<R: Outcome>(
        &mut self,
        time: TimeOfDay,
        method: impl FnMut(&mut S, &mut Io<'_>, &Occurrence) -> R + 'static,
    ) -> Timer {
        self.set_calendar_timer(Recurrence::daily(time), method)
    }

    /// Calls a method each week, in the first tick at or after `time` on `day`, in UTC.
    ///
    /// If the clock jumps over several weeks, it runs once, and [`Occurrence::skipped`] counts the rest. Weeks in which
    /// the server was not running then are not made up.
    #[track_caller]
    pub fn on_weekly<R: Outcome>(
        &mut self,
        day: Weekday,
        time: TimeOfDay,
        method: impl FnMut(&mut S, &mut Io<'_>, &Occurrence) -> R + 'static,
    ) -> Timer {
        self.set_calendar_timer(Recurrence::weekly(day, time), method)
    }

    #[track_caller]
    fn set_calendar_timer<R: Outcome>(
        &mut self,
        recurrence: Recurrence,
        mut method: impl FnMut(&mut S, &mut Io<'_>, &Occurrence) -> R + 'static,
    ) -> Timer {
        self.refuse_priority("a timer");
        let call = move |turn: &mut Turn<'_>, occurrence: &Occurrence| {
            as_service(turn, |cx: &mut Cx<'_, S>| {
                let (state, mut io) = cx.split_for_handler();
                method(state, &mut io, occurrence).into_result()
            });
        };
        let work = recurring(Repeating::new(call, recurrence.period, self.is_once()));
        let bindings = self.bindings;
        let mut out = self.io().out;
        let Some(timer) = out.store(bindings, work) else { return Timer::default() };
        out.schedule.add_to_calendar(timer, recurrence);
        timer
    }
}

fn recurring<F: FnMut(&mut Turn<'_>, &Occurrence) + 'static>(closure: Repeating<F>) -> Work<Repeating<F>> {
    let run = |bus: &mut Bus, timer: Timer, first_due: u64| {
        let schedule = &mut bus.host_mut().schedule;
        let period = schedule.timers.pools.get_mut::<Repeating<F>>(timer)?.period;
        let skipped = (schedule.utc().unix_millis() - first_due) / period;
        let due = first_due + skipped * period;
        let occurrence = Occurrence { due: UtcTime::from_unix_millis(due), skipped };
        if !run_repeating::<F, _>(bus, timer, &occurrence) {
            return None;
        }
        due.checked_add(period).map(Again::At)
    };
    Work { closure, run }
}

/// Runs the daily and weekly timers that are due, earliest first and then oldest first.
#[inline(never)]
pub(super) fn run_due(bus: &mut Bus) {
    let now = bus.host().schedule.utc();
    while let Some(first) = bus.host_mut().schedule.timers.calendar.entries.first_entry()
        && first.key().0 <= now
    {
        let ((due, age), entry) = first.remove_entry();
        let run = bus.host().schedule.timers.pools.runner(entry.timer);
        if let Some(Again::At(next)) = run(bus, entry.timer, due.unix_millis()) {
            let next = UtcTime::from_unix_millis(next);
            bus.host_mut().schedule.timers.calendar.entries.insert((next, age), entry);
        }
    }
}
