//! The `sizes` group: each feature through each interface, at a small size, a usual one, and ten times that.

mod clients;
mod cluster;
mod kernel;
mod profiles;
mod records;
mod routes;
mod server;

use std::time::Duration;

use crate::{Figure, Group};

/// How much dearer an item may be at ten times the usual size. Caches alone account for about this.
const MOST_GROWTH: f64 = 4.0;

/// Makes a trial of a function that does its work at one size, and gives the time and how many items that was.
macro_rules! sweeps {
    ($($name:literal $sizes:tt $work:expr;)*) => {
        vec![$($crate::Trial { name: $name, target: "within 4× at ten times the size", run: || $crate::sizes::sweep($sizes, $work) }),*]
    };
}
use sweeps;

type Timed = (Duration, usize);

/// The quickest of three at each size.
fn sweep(sizes: [usize; 3], work: impl Fn(usize) -> Timed) -> Figure {
    let mut costs = [f64::MAX; 3];
    allocation_counter::opt_out(|| {
        for _ in 0..3 {
            for (cost, size) in costs.iter_mut().zip(sizes) {
                let (time, items) = work(size);
                *cost = cost.min(time.as_secs_f64() / items as f64);
            }
        }
    });
    let shown = costs.iter().zip(sizes).map(|(&cost, size)| format!("{:.1?} at {size}", Duration::from_secs_f64(cost)));
    Figure { measured: shown.collect::<Vec<_>>().join(", "), met: costs[2] <= MOST_GROWTH * costs[1] }
}

pub fn group() -> Group {
    let trials = [
        kernel::trials(),
        profiles::trials(),
        records::trials(),
        clients::trials(),
        routes::trials(),
        cluster::trials(),
    ]
    .into_iter()
    .flatten();
    Group { name: "sizes", races: Vec::new(), trials: trials.collect() }
}
