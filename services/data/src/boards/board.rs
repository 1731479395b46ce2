//! What a board is: its name, how scores combine, and its periods.

use std::time::Duration;

use playkernel::UtcTime;

const DAY: Duration = Duration::from_hours(24);
const WEEK: Duration = Duration::from_hours(7 * 24);
/// 1970 began on a Thursday, which is this far into a week.
const FIRST_DAY_IN_WEEK: Duration = Duration::from_hours(3 * 24);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rule {
    Best,
    Latest,
    Total,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reset {
    Never,
    Daily,
    Weekly,
}

/// A leaderboard. Make each a constant, and give it to the [`Leaderboards`](crate::Leaderboards) service.
///
/// ```
/// use playkernel_data::Board;
///
/// const KILLS: Board = Board::total("kills").weekly();
/// const LAP_MILLIS: Board = Board::best("lap").lowest_first();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Board {
    name: &'static str,
    rule: Rule,
    reset: Reset,
    is_lowest_first: bool,
}

impl Board {
    /// A board that keeps each player's best score.
    pub const fn best(name: &'static str) -> Self {
        Self { name, rule: Rule::Best, reset: Reset::Never, is_lowest_first: false }
    }

    /// A board that keeps each player's latest score, such as a rating.
    pub const fn latest(name: &'static str) -> Self {
        Self { rule: Rule::Latest, ..Self::best(name) }
    }

    /// A board that adds up each player's scores.
    pub const fn total(name: &'static str) -> Self {
        Self { rule: Rule::Total, ..Self::best(name) }
    }

    /// Makes it begin afresh at each midnight, in UTC.
    pub const fn daily(self) -> Self {
        Self { reset: Reset::Daily, ..self }
    }

    /// Makes it begin afresh at the midnight between Sunday and Monday, in UTC.
    pub const fn weekly(self) -> Self {
        Self { reset: Reset::Weekly, ..self }
    }

    /// Makes a lower score the better one, as with a lap time.
    pub const fn lowest_first(self) -> Self {
        Self { is_lowest_first: true, ..self }
    }

    /// Its name, as stored.
    pub const fn name(self) -> &'static str {
        self.name
    }

    /// A number that sorts the best score first. Given that number, it gives the score back.
    pub(super) fn sort_key(self, score: i64) -> i64 {
        if self.is_lowest_first { score } else { !score }
    }

    /// A player's score after they have earned `points`, or `None` if that is too large to hold.
    pub(super) fn combine(self, old: i64, points: i64) -> Option<i64> {
        match self.rule {
            Rule::Best if self.sort_key(old) < self.sort_key(points) => Some(old),
            Rule::Best | Rule::Latest => Some(points),
            Rule::Total => old.checked_add(points),
        }
    }

    /// How long each period is, or zero if there is only one.
    pub(super) fn period(self) -> Duration {
        match self.reset {
            Reset::Never => Duration::ZERO,
            Reset::Daily => DAY,
            Reset::Weekly => WEEK,
        }
    }

    /// When the period that holds `time` began.
    pub(super) fn start_of(self, time: UtcTime) -> UtcTime {
        let shifted = (time + FIRST_DAY_IN_WEEK).unix_millis();
        match shifted.checked_rem(self.period().as_millis() as u64) {
            Some(into_period) => time - Duration::from_millis(into_period),
            None => UtcTime::default(),
        }
    }

    /// Its name with the length of its periods, so that a daily board and a weekly one may share a name.
    pub(super) fn key(self) -> String {
        match self.reset {
            Reset::Never => self.name.to_owned(),
            Reset::Daily => format!("{}@day", self.name),
            Reset::Weekly => format!("{}@week", self.name),
        }
    }

    /// The names that the present period would have, if the board with this name were daily, and if it were weekly.
    pub(crate) fn present_lists(name: &str, now: UtcTime) -> [String; 2] {
        let nameless = Self::best("");
        [nameless.daily(), nameless.weekly()].map(|board| format!("{name}{}", board.list(board.start_of(now))))
    }

    /// The name of the list of the period that begins at `start`. A board's lists sort by date.
    pub(super) fn list(self, start: UtcTime) -> String {
        match self.reset {
            Reset::Never => self.key(),
            Reset::Daily | Reset::Weekly => format!("{}-{}", self.key(), start.date()),
        }
    }
}
