//! Times the runners of a race in alternating rounds, so that a noisy machine treats them alike.

use std::time::{Duration, Instant};

use crate::{Runner, Workload};

/// Long enough that reading the clock does not count.
const BATCH_TIME: Duration = Duration::from_micros(50);
const ROUNDS: usize = 40;
const ROUND_TIME: Duration = Duration::from_micros(1500);

/// Nanoseconds and allocations for one operation. The percentiles are over batches.
pub struct Timing {
    pub name: &'static str,
    pub p50: f64,
    pub p99: f64,
    pub allocations: f64,
}

pub fn measure(runners: &[&Runner], least: u64) -> Vec<Timing> {
    let mut workloads: Vec<_> = runners.iter().map(|runner| (runner.prepare)()).collect();
    let mut samples = vec![Vec::new(); runners.len()];
    let batches: Vec<_> = workloads.iter_mut().map(|workload| batch_size(workload, least)).collect();
    // Counting would slow the rivals that allocate.
    allocation_counter::opt_out(|| {
        for _ in 0..ROUNDS {
            for ((workload, samples), &batch) in workloads.iter_mut().zip(&mut samples).zip(&batches) {
                let round = Instant::now();
                loop {
                    samples.push(workload(batch).as_secs_f64() * 1e9 / batch as f64);
                    if round.elapsed() > ROUND_TIME {
                        break;
                    }
                }
            }
        }
    });
    let mut timings = Vec::new();
    for (index, samples) in samples.iter_mut().enumerate() {
        let batch = batches[index];
        let allocated = allocation_counter::measure(|| {
            workloads[index](batch);
        });
        timings.push(Timing {
            name: runners[index].name,
            p50: percentile(samples, 0.5),
            p99: percentile(samples, 0.99),
            allocations: allocated.count_total as f64 / batch as f64,
        });
    }
    timings
}

/// Doubles the batch until the quickest of three runs is long enough to time.
fn batch_size(workload: &mut Workload, least: u64) -> u64 {
    for power in 0..30 {
        let batch = least << power;
        let quickest = workload(batch).min(workload(batch)).min(workload(batch));
        if quickest >= BATCH_TIME {
            return batch;
        }
    }
    panic!("an operation takes some time");
}

/// Sorts the samples, and gives the one that `share` of the others are below.
pub fn percentile(samples: &mut [f64], share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * share).round() as usize]
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    percentile(&mut Vec::from_iter(samples), 0.5)
}
