//! Dates and times in UTC, from 1970 on. As in Unix time, every day has 86,400 seconds.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(super) const MILLIS_PER_DAY: u64 = 86_400_000;
const MILLIS_PER_MINUTE: u64 = 60_000;
const DAYS_PER_400_YEARS: u32 = 146_097;

/// A moment in UTC, to the millisecond. It serializes as milliseconds since 1970, which JavaScript's `Date` takes.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct UtcTime(u64);

impl UtcTime {
    /// The moment that is this many milliseconds after the start of 1970.
    pub const fn from_unix_millis(millis: u64) -> Self {
        Self(millis)
    }

    /// Milliseconds since the start of 1970.
    pub const fn unix_millis(self) -> u64 {
        self.0
    }

    /// The day that this moment falls on.
    pub fn date(self) -> UtcDate {
        UtcDate((self.0 / MILLIS_PER_DAY).try_into().unwrap_or(u32::MAX))
    }

    /// How long after `earlier` it is, or zero if it is not after it.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

impl Add<Duration> for UtcTime {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis(duration)))
    }
}

impl Sub<Duration> for UtcTime {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(millis(duration)))
    }
}

/// Prints as `2030-01-31T04:00:00.000Z`.
impl fmt::Display for UtcTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0 % MILLIS_PER_DAY / 1000;
        let hour = seconds / 3600;
        let minute = seconds / 60 % 60;
        write!(f, "{}T{hour:02}:{minute:02}:{:02}.{:03}Z", self.date(), seconds % 60, self.0 % 1000)
    }
}

impl fmt::Debug for UtcTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A day in UTC. It serializes as the number of days since 1 January 1970, which is also its default.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct UtcDate(u32);

impl UtcDate {
    /// The date with this year, month and day, or `None` if there is none or it is before 1970.
    pub fn new(year: u16, month: u8, day: u8) -> Option<Self> {
        let year = u32::from(year);
        if year < 1970 || !(1..=12).contains(&month) || !(1..=days_in_month(year, month)).contains(&day.into()) {
            return None;
        }
        let in_earlier_years: u32 = (1970..year).map(days_in_year).sum();
        let in_earlier_months: u32 = (1..month).map(|month| days_in_month(year, month)).sum();
        Some(Self(in_earlier_years + in_earlier_months + u32::from(day) - 1))
    }

    /// The moment at which this day reaches `time`.
    pub fn at(self, time: TimeOfDay) -> UtcTime {
        UtcTime(u64::from(self.0) * MILLIS_PER_DAY + time.millis())
    }

    /// How many days after `earlier` it is: 1 for yesterday, and less than 0 for a later date.
    pub fn days_since(self, earlier: Self) -> i64 {
        i64::from(self.0) - i64::from(earlier.0)
    }

    /// The day of the week that this date falls on.
    pub fn weekday(self) -> Weekday {
        use Weekday::*;
        // 1970 began on a Thursday.
        [Thursday, Friday, Saturday, Sunday, Monday, Tuesday, Wednesday][self.0 as usize % 7]
    }

    /// This date's year, its month from 1 to 12, and its day from 1 to 31.
    pub fn year_month_day(self) -> (u32, u8, u8) {
        let mut year = 1970 + 400 * (self.0 / DAYS_PER_400_YEARS);
        let mut days = self.0 % DAYS_PER_400_YEARS;
        while days >= days_in_year(year) {
            days -= days_in_year(year);
            year += 1;
        }
        let mut month = 1;
        while days >= days_in_month(year, month) {
            days -= days_in_month(year, month);
            month += 1;
        }
        (year, month, days as u8 + 1)
    }
}

fn days_in_year(year: u32) -> u32 {
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    if is_leap { 366 } else { 365 }
}

fn days_in_month(year: u32, month: u8) -> u32 {
    match month {
        2 if days_in_year(year) == 366 => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// Prints as `2030-01-31`.
impl fmt::Display for UtcDate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, month, day) = self.year_month_day();
        write!(f, "{year}-{month:02}-{day:02}")
    }
}

impl fmt::Debug for UtcDate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A day of the week.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Weekday {
    Monday,
    Tuesday,
    Wednesday,
    Thursday,
    Friday,
    Saturday,
    Sunday,
}

/// An hour and a minute in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimeOfDay {
    hour: u8,
    minute: u8,
}

impl TimeOfDay {
    /// The start of the day.
    pub const MIDNIGHT: Self = Self::new(0, 0);

    /// The time `hour:minute`, on a 24-hour clock.
    ///
    /// # Panics
    ///
    /// The hour is above 23, or the minute above 59. In a constant, that is a compile error.
    #[track_caller]
    pub const fn new(hour: u8, minute: u8) -> Self {
        assert!(hour < 24 && minute < 60, "a time of day is from 0:00 to 23:59");
        Self { hour, minute }
    }

    fn millis(self) -> u64 {
        (u64::from(self.hour) * 60 + u64::from(self.minute)) * MILLIS_PER_MINUTE
    }
}
