//! Adds up a replay's ticks, and repeats it. `peers/replicon` includes this file too.

use std::time::{Duration, Instant};

use serde::Serialize;

const LEAST_TIME: Duration = Duration::from_secs(2);

/// The mean of a round's ticks.
#[derive(Clone, Copy, Serialize)]
pub struct Measurement {
    /// To all viewers together.
    bytes: f64,
    micros: f64,
    viewers: usize,
}

pub struct Tally {
    viewers: usize,
    warm_up: usize,
    ticks: usize,
    bytes: usize,
    time: Duration,
}

impl Tally {
    pub fn new(viewers: usize, warm_up: usize) -> Self {
        Self { viewers, warm_up, ticks: 0, bytes: 0, time: Duration::ZERO }
    }

    pub fn add(&mut self, bytes: usize, time: Duration) {
        self.ticks += 1;
        if self.ticks > self.warm_up {
            self.bytes += bytes;
            self.time += time;
        }
    }

    pub fn mean(&self) -> Measurement {
        let ticks = (self.ticks - self.warm_up) as f64;
        let micros = self.time.as_secs_f64() * 1e6 / ticks;
        Measurement { bytes: self.bytes as f64 / ticks, micros, viewers: self.viewers }
    }
}

/// Plays rounds for two seconds, and prints the one with the median time.
pub fn print_median<E>(mut round: impl FnMut() -> Result<Measurement, E>) -> Result<(), E> {
    let start = Instant::now();
    let mut rounds = vec![round()?];
    while start.elapsed() < LEAST_TIME {
        rounds.push(round()?);
    }
    rounds.sort_by(|a, b| a.micros.total_cmp(&b.micros));
    println!("{}", serde_json::json!(rounds[(rounds.len() - 1) / 2]));
    Ok(())
}
