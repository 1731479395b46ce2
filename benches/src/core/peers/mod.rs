//! The Rust peers. Their handlers capture their state, which is quicker for them than a resource or a query.

mod bevy;
mod evenio;
mod signals2;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Work;
use crate::{Race, Workload, repeat};

pub(super) fn join(race: Race, work: Work) -> Race {
    let race = race.against("bevy_ecs", move || bevy::of(work));
    match work {
        // The others have no queue that a caller can fill.
        Work::Post(_) => race,
        _ => race.against("evenio", move || evenio::of(work)).against("signals2", move || signals2::of(work)),
    }
}

/// Atomic only because the peers ask for `Sync`. It is changed with a plain load and store.
#[derive(Default)]
struct Counter(AtomicU64);

impl Counter {
    #[inline]
    fn add(&self, amount: u64) -> u64 {
        let sum = self.0.load(Relaxed) + amount;
        self.0.store(sum, Relaxed);
        sum
    }
}

type Totals = &'static [Counter; 8];

fn totals() -> Totals {
    Box::leak(Box::default())
}

fn run<E: 'static>(engine: E, totals: Totals, each: usize, operation: impl Fn(&mut E) + 'static) -> Workload {
    repeat(engine, each as u64, operation, move |_| totals.iter().map(|total| total.add(0)).sum())
}
