//! An entity's recent numbers. A client draws from this and the server rewinds from it, so both see the same past.

use std::collections::VecDeque;
use std::time::Duration;

use crate::field::turn_towards;
use crate::wire::layout::Slot;

/// How far back it goes. No client draws further behind, and the server rewinds no further.
pub(crate) const SPAN: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    times: VecDeque<Duration>,
    /// A row for each time.
    numbers: VecDeque<i32>,
}

impl History {
    /// Records that the entity came to `numbers` at `time`. It began to move `interval` before that, so with no
    /// interval it jumps.
    pub(crate) fn record(&mut self, time: Duration, interval: Duration, numbers: &[i32]) {
        let start = time.saturating_sub(interval);
        // A frame that is a little late is no pause.
        if self.times.back().is_some_and(|&last| last + interval / 2 < start) {
            self.times.push_back(start);
            for _ in numbers {
                self.numbers.push_back(self.numbers[self.numbers.len() - numbers.len()]);
            }
        }
        self.times.push_back(time);
        self.numbers.extend(numbers);
        while self.times.get(1).is_some_and(|&second| second + SPAN <= time) || self.times.len() > MAX_SAMPLES {
            self.times.pop_front();
            self.numbers.drain(..numbers.len());
        }
    }

    /// The memory that its samples take.
    pub(crate) fn weight(&self) -> usize {
        self.times.len() * size_of::<Duration>() + self.numbers.len() * size_of::<i32>()
    }

    /// Whether the entity had been seen by `time`.
    pub(crate) fn reaches(&self, time: Duration) -> bool {
        self.times.front().is_some_and(|&first| first <= time)
    }

    /// Sets each number to what it was at `time`. Floats are interpolated, and angles turn the short way.
    pub(crate) fn sample(&self, time: Duration, slots: &[Slot], numbers: &mut [i32]) {
        let Some(last) = self.times.len().checked_sub(1) else { return };
        let after = self.times.partition_point(|&sample| sample <= time);
        let before = after.saturating_sub(1);
        let after = after.min(last);
        let mut fraction = 0.0;
        if after > before {
            fraction = (time - self.times[before]).div_duration_f64(self.times[after] - self.times[before]);
        }
        for (index, (slot, number)) in slots.iter().zip(numbers).enumerate() {
            let from = self.numbers[before * slots.len() + index];
            let to = self.numbers[after * slots.len() + index];
            *number = blend(*slot, from, to, fraction);
        }
    }
}

/// More than a second holds at any tick rate.
const MAX_SAMPLES: usize = 2048;

pub(crate) fn blend(slot: Slot, from: i32, to: i32, fraction: f64) -> i32 {
    let (from, to) = match slot {
        Slot::Plain => return from,
        Slot::Stepped(_) => (from, to),
        Slot::Angle(steps) => {
            let from = from.rem_euclid(steps);
            (from, turn_towards(from, to, steps))
        }
    };
    (f64::from(from) + (f64::from(to) - f64::from(from)) * fraction).round() as i32
}
