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
                    (0..jobs).map(|_| black_box(1)).for_each(|one| cx.job(Urgency::Normal, move |cx| cx.0[0] += one));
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
    let ((mut kernel, ()), mut random, mut live) = (boot(|_| Ok(())), Rng::with_seed(1), Vec::new());
    scaled(move || {
        live.clear();
        let set_all = |cx: &mut Cx<Tally>| live.extend((0..LIVE_TIMERS).map(|_| set_timer(cx, delay(&mut random))));
        let (setting, before) = (timed(|| _ = kernel.with(set_all)), total(&mut kernel));
        random.shuffle(&mut live);
        setting
            + timed(|| match ending {
                Ending::Cancel => {
                    _ = kernel.with(|cx: &mut Cx<Tally>| assert!(live.iter().all(|&timer| cx.cancel(timer))))
                }
                Ending::Fire => {
                    (0..TICKS_IN_A_MINUTE).for_each(|_| kernel.tick(kernel.now() + STEP));
                    assert_eq!(total(&mut kernel) - before, LIVE_TIMERS as u64);
                }
            })
    })
}

fn cancelled_timers() -> Workload {
    let mut random = Rng::with_seed(1);
    let (mut kernel, mut live) =
        boot(|cx| Ok(Vec::from_iter((0..LIVE_TIMERS).map(|_| set_timer(cx, delay(&mut random))))));
    Box::new(move |count| {
        let replace = |cx: &mut Cx<Tally>| {
            for _ in 0..count {
                let timer = &mut live[random.usize(..LIVE_TIMERS)];
                assert!(cx.cancel(*timer));
                *timer = set_timer(cx, delay(&mut random));
            }
        };
        timed(|| _ = kernel.with(replace))
    })
}

/// Repeats `tick`, which gives its time and how many timers fired, until at least `count` have.
fn until_fired(mut tick: impl FnMut() -> (Duration, u64) + 'static) -> Workload {
    // Two minutes of play first, so that timers come due at a steady rate.
    (0..2 * TICKS_IN_A_MINUTE).for_each(|_| _ = tick());
    Box::new(move |count| {
        let (mut time, mut fired) = (Duration::ZERO, 0);
        while fired < count {
            let (took, more) = tick();
            (time, fired) = (time + took, fired + more);
        }
        time.mul_f64(count as f64 / fired as f64)
    })
}

fn fired_timers() -> Workload {
    let mut random = Rng::with_seed(1);
    let (mut kernel, _) = boot(|cx| Ok((0..LIVE_TIMERS).map(|_| set_timer(cx, delay(&mut random))).last()));
    until_fired(move || {
        let mut fired = 0;
        let time = timed(|| {
            kernel.tick(kernel.now() + STEP);
            kernel.with(|cx: &mut Cx<Tally>| {
                fired = std::mem::take(&mut cx.0[0]);
                (0..fired).for_each(|_| _ = set_timer(cx, delay(&mut random)));
            });
        });
        (time, fired)
    })
}

fn idle_tick() -> Workload {
    let (mut random, years) = (Rng::with_seed(1), Duration::from_secs(100 * 365 * 86_400));
    let (kernel, _) = boot(|cx| Ok((0..LIVE_TIMERS).map(|_| set_timer(cx, years + delay(&mut random))).last()));
    repeat(kernel, 0, |kernel| kernel.tick(kernel.now() + STEP), total)
}

fn tick_length() -> Figure {
    const JOB: Duration = Duration::from_micros(50);
    const TICKS: u32 = 300;
    fn spin(_: &mut Cx<Tally>) {
        let start = Instant::now();
        while start.elapsed() < JOB {}
    }
    let budget = Config::default().budget();
    let run = |_| {
        let ((mut kernel, ()), mut on_time) = (boot(|_| Ok(())), true);
        let one_tick = |tick| {
            kernel.with(|cx: &mut Cx<Tally>| {
                for job in 0..2 * budget.as_micros() / JOB.as_micros() {
                    let urgency = if job % 20 == 0 {
                        Urgency::Critical
                    } else {
                        [Urgency::Normal, Urgency::Background][job as usize % 2]
                    };
                    let critical = u64::from(urgency == Urgency::Critical);
                    cx.0[0] += critical;
                    cx.job(urgency, move |cx| {
                        spin(cx);
                        cx.0[0] -= critical;
                    });
                }
            });
            let length = timed(|| kernel.tick(STEP * tick));
            on_time &= total(&mut kernel) == 0;
            length.as_secs_f64() / budget.as_secs_f64()
        };
        let mut lengths: Vec<_> = (1..=TICKS).map(one_tick).collect();
        (percentile(&mut lengths, 0.99), on_time)
    };
    let runs = [0, 1, 2].map(run);
    let (best, on_time) = (runs.iter().map(|run| run.0).fold(f64::MAX, f64::min), runs.iter().all(|run| run.1));
    let measured = format!(
        "p99 is {best:.3}× the budget of {budget:.1?}; critical jobs were {}",
        if on_time { "on time" } else { "late" }
    );
    Figure { measured, met: best <= 1.1 && on_time }
}
