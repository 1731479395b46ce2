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
    let timing = |(index, mut samples): (usize, Vec<f64>)| {
        let allocated = allocation_counter::measure(|| _ = workloads[index](batches[index])).count_total;
        let (p50, p99) = (percentile(&mut samples, 0.5), percentile(&mut samples, 0.99));
        Timing { name: runners[index].name, p50, p99, allocations: allocated as f64 / batches[index] as f64 }
    };
    samples.into_iter().enumerate().map(timing).collect()
}

fn batch_size(workload: &mut Workload, least: u64) -> u64 {
    let long_enough = |&batch: &u64| (0..3).map(|_| workload(batch)).min() >= Some(BATCH_TIME);
    (0..30).map(|power| least << power).find(long_enough).expect("an operation takes some time")
}

pub fn percentile(samples: &mut [f64], share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * share).round() as usize]
}
