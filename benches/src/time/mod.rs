//! The `time` group: jobs, timers, ticks and the handle.

mod handle;
#[cfg(feature = "peers")]
mod peers;

use std::hint::black_box;
use std::num::NonZeroU16;
use std::time::{Duration, Instant};

use fastrand::Rng;
use playkernel::Config;
use playkernel::prelude::*;

use crate::core::ours::{Tally, boot, total};
use crate::measure::percentile;
use crate::{Figure, Group, Race, Target, Trial, Workload, repeat, timed};

const LIVE_TIMERS: usize = 100_000;
const JOBS_PER_TICK: u64 = 1024;
const TICKS_IN_A_MINUTE: u32 = 3750;
const STEP: Duration = Duration::from_millis(16);

pub fn group() -> Group {
    let quarter = Target::Times(0.25, "DelayQueue");
    let life =
        |name, ending| Race { least: LIVE_TIMERS as u64, ..Race::new(name, quarter, move || whole_life(ending)) };
    let races = vec![
        Race::new("queue and run a job", Target::Times(1.0 / 3.0, "tokio spawn_local"), jobs),
        life("a timer's life: set 100,000, cancel them", Ending::Cancel),
        life("a timer's life: set 100,000, fire them", Ending::Fire),
        Race::new("replace a random timer among 100,000", quarter, cancelled_timers),
        Race::new("replace each timer that fires among 100,000", quarter, fired_timers),
    ];
    #[cfg(feature = "peers")]
    let races = peers::join(races);
    let idle = Race::new("an idle tick with 100,000 timers", Target::Times(4.0, "a clock read"), idle_tick)
        .against("a clock read", || repeat((), 0, |_| _ = black_box(Instant::now()), |_| 0));
    let trials = vec![
        Trial {
            name: "tick length at twice the work that fits",
            target: "p99 within 1.1× the budget",
            run: tick_length,
        },
        Trial { name: "publish through the handle", target: "half the bare channel", run: handle::throughput },
    ];
    Group { name: "time", races: races.into_iter().chain([idle]).collect(), trials }
}

fn delay(random: &mut Rng) -> Duration {
    Duration::from_millis(random.u64(1..60_000))
}

/// Splits `count` jobs into ticks.
fn in_ticks(count: u64) -> impl Iterator<Item = u64> {
    (0..count).step_by(JOBS_PER_TICK as usize).map(move |done| JOBS_PER_TICK.min(count - done))
}

fn jobs() -> Workload {
    // A long budget, so that a stalled machine cannot leave jobs for the next batch.
    let config = Config { tick_rate: NonZeroU16::MIN, ..Config::default() };
    let mut kernel = Kernel::builder().section(config).service(Tally::default()).boot().unwrap();
    Box::new(move |count| {
        let before = total(&mut kernel);
        let time = timed(|| {
            for jobs in in_ticks(count) {
                kernel.with(|cx: &mut Cx<Tally>| {
                    for _ in 0..jobs {
                        let one = black_box(1);
                        cx.job(Urgency::Normal, move |cx| cx.0[0] += one);
                    }
                });
                kernel.tick(Duration::ZERO);
            }
        });
        assert_eq!(total(&mut kernel) - before, count);
        time
    })
}

fn set_timer(cx: &mut Cx<Tally>, delay: Duration) -> Timer {
    let one = black_box(1);
    cx.after(delay, move |cx| cx.0[0] += one)
}

/// A kernel with 100,000 timers at random times, each `offset` later.
fn boot_with_timers(random: &mut Rng, offset: Duration) -> (Kernel, Vec<Timer>) {
    boot(|cx| {
        let mut live = Vec::new();
        for _ in 0..LIVE_TIMERS {
            live.push(set_timer(cx, offset + delay(random)));
        }
        Ok(live)
    })
}

#[derive(Clone, Copy)]
enum Ending {
    /// In random order.
    Cancel,
    /// Over a minute of ticks.
    Fire,
}

/// Each call is all 100,000 timers, so that sweeps and cascades are counted. The time is scaled to the count.
fn scaled(mut all: impl FnMut() -> Duration + 'static) -> Workload {
    Box::new(move |count| all().mul_f64(count as f64 / LIVE_TIMERS as f64))
}

fn whole_life(ending: Ending) -> Workload {
    let (mut kernel, ()) = boot(|_| Ok(()));
    let mut random = Rng::with_seed(1);
    let mut live = Vec::new();
    scaled(move || {
        live.clear();
        let setting = timed(|| {
            kernel.with(|cx: &mut Cx<Tally>| {
                for _ in 0..LIVE_TIMERS {
                    live.push(set_timer(cx, delay(&mut random)));
                }
            });
        });
        let before = total(&mut kernel);
        random.shuffle(&mut live);
        let ending = timed(|| match ending {
            Ending::Cancel => {
                kernel.with(|cx: &mut Cx<Tally>| {
                    for &timer in &live {
                        assert!(cx.cancel(timer));
                    }
                });
            }
            Ending::Fire => {
                for _ in 0..TICKS_IN_A_MINUTE {
                    kernel.tick(kernel.now() + STEP);
                }
                assert_eq!(total(&mut kernel) - before, LIVE_TIMERS as u64);
            }
        });
        setting + ending
    })
}

fn cancelled_timers() -> Workload {
    let mut random = Rng::with_seed(1);
    let (mut kernel, mut live) = boot_with_timers(&mut random, Duration::ZERO);
    Box::new(move |count| {
        let replace = |cx: &mut Cx<Tally>| {
            for _ in 0..count {
                let timer = &mut live[random.usize(..LIVE_TIMERS)];
                assert!(cx.cancel(*timer));
                *timer = set_timer(cx, delay(&mut random));
            }
        };
        timed(|| {
            kernel.with(replace);
        })
    })
}

/// Repeats `tick`, which gives its time and how many timers fired, until at least `count` have.
fn until_fired(mut tick: impl FnMut() -> (Duration, u64) + 'static) -> Workload {
    // Two minutes of play first, so that timers come due at a steady rate.
    for _ in 0..2 * TICKS_IN_A_MINUTE {
        tick();
    }
    Box::new(move |count| {
        let mut time = Duration::ZERO;
        let mut fired = 0;
        while fired < count {
            let (took, more) = tick();
            time += took;
            fired += more;
        }
        time.mul_f64(count as f64 / fired as f64)
    })
}

fn fired_timers() -> Workload {
    let mut random = Rng::with_seed(1);
    let (mut kernel, _) = boot_with_timers(&mut random, Duration::ZERO);
    until_fired(move || {
        let mut fired = 0;
        let time = timed(|| {
            kernel.tick(kernel.now() + STEP);
            kernel.with(|cx: &mut Cx<Tally>| {
                fired = std::mem::take(&mut cx.0[0]);
                for _ in 0..fired {
                    set_timer(cx, delay(&mut random));
                }
            });
        });
        (time, fired)
    })
}

fn idle_tick() -> Workload {
    let century = Duration::from_secs(100 * 365 * 86_400);
    let (kernel, _) = boot_with_timers(&mut Rng::with_seed(1), century);
    repeat(kernel, 0, |kernel| kernel.tick(kernel.now() + STEP), total)
}

/// Queues jobs that take twice the budget. The tally counts the critical ones that have yet to run.
fn overload(cx: &mut Cx<Tally>, budget: Duration) {
    const JOB: Duration = Duration::from_micros(50);
    for job in 0..2 * budget.as_micros() / JOB.as_micros() {
        let urgency = if job % 20 == 0 {
            Urgency::Critical
        } else if job % 2 == 0 {
            Urgency::Normal
        } else {
            Urgency::Background
        };
        let critical = u64::from(urgency == Urgency::Critical);
        cx.0[0] += critical;
        cx.job(urgency, move |cx| {
            let start = Instant::now();
            while start.elapsed() < JOB {}
            cx.0[0] -= critical;
        });
    }
}

/// The best of three runs.
fn tick_length() -> Figure {
    const TICKS: u32 = 300;
    let budget = Config::default().budget();
    let mut best = f64::MAX;
    let mut on_time = true;
    for _ in 0..3 {
        let (mut kernel, ()) = boot(|_| Ok(()));
        let mut lengths = Vec::new();
        for tick in 1..=TICKS {
            kernel.with(|cx| overload(cx, budget));
            let length = timed(|| kernel.tick(STEP * tick));
            on_time &= total(&mut kernel) == 0;
            lengths.push(length.as_secs_f64() / budget.as_secs_f64());
        }
        best = best.min(percentile(&mut lengths, 0.99));
    }
    let critical = if on_time { "on time" } else { "late" };
    let measured = format!("p99 is {best:.3}× the budget of {budget:.1?}; critical jobs were {critical}");
    Figure { measured, met: best <= 1.1 && on_time }
}
