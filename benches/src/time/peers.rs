//! tokio's local tasks, calloop's idle callbacks and tokio-util's `DelayQueue`.

use std::cell::Cell;
use std::hint::black_box;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use fastrand::Rng;
use tokio::runtime::{Builder, Runtime};
use tokio::task::LocalSet;
use tokio::time::Instant;
use tokio_util::time::{DelayQueue, delay_queue::Key};

use super::{Ending, LIVE_TIMERS, STEP, delay, in_ticks, scaled, until_fired};
use crate::{Race, Workload, timed};

pub(super) fn join(races: Vec<Race>) -> Vec<Race> {
    let mut races = races.into_iter();
    let jobs = races.next().map(|race| {
        race.against("tokio spawn_local", spawn_local).against("calloop idle, with no accounts", calloop_idle)
    });
    let queues = [|| whole_life(Ending::Cancel), || whole_life(Ending::Fire), cancelled_timers, fired_timers];
    jobs.into_iter().chain(races.zip(queues).map(|(race, queue)| race.against("DelayQueue", queue))).collect()
}

fn spawn_local() -> Workload {
    let runtime = Builder::new_current_thread().build().unwrap();
    let mut tasks = LocalSet::new();
    let total: &Cell<u64> = Box::leak(Box::default());
    Box::new(move |count| {
        let time = timed(|| {
            for jobs in in_ticks(count) {
                for _ in 0..jobs {
                    let one = black_box(1);
                    tasks.spawn_local(async move { total.set(total.get() + one) });
                }
                runtime.block_on(&mut tasks);
            }
        });
        assert_eq!(total.take(), count);
        time
    })
}

fn calloop_idle() -> Workload {
    let mut event_loop = calloop::EventLoop::<u64>::try_new().unwrap();
    Box::new(move |count| {
        let handle = event_loop.handle();
        let mut total = 0;
        let time = timed(|| {
            for jobs in in_ticks(count) {
                for _ in 0..jobs {
                    let one = black_box(1);
                    handle.insert_idle(move |total| *total += one);
                }
                event_loop.dispatch(Duration::ZERO, &mut total).unwrap();
            }
        });
        assert_eq!(total, count);
        time
    })
}

/// The clock is paused, and each deadline is worked out ahead, so the queue pays for no clock read in `insert`.
fn full_queue(random: &mut Rng) -> (Runtime, DelayQueue<u64>, Vec<Key>) {
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let entered = runtime.enter();
    let mut queue = DelayQueue::with_capacity(LIVE_TIMERS);
    let keys = (0..LIVE_TIMERS).map(|_| queue.insert(1, delay(random))).collect();
    drop(entered);
    (runtime, queue, keys)
}

fn cancelled_timers() -> Workload {
    let mut random = Rng::with_seed(1);
    let (runtime, mut queue, mut live) = full_queue(&mut random);
    Box::new(move |count| {
        let _entered = runtime.enter();
        let now = Instant::now();
        timed(|| {
            for _ in 0..count {
                let key = &mut live[random.usize(..LIVE_TIMERS)];
                assert_eq!(queue.remove(key).into_inner(), 1);
                *key = queue.insert_at(black_box(1), now + delay(&mut random));
            }
        })
    })
}

/// Moves the clock on by a tick, which is left out of the time, and fires what is due.
fn tick(runtime: &Runtime, queue: &mut DelayQueue<u64>) -> (Duration, u64) {
    runtime.block_on(tokio::time::advance(STEP));
    let _entered = runtime.enter();
    let mut fired = 0;
    let time = timed(|| {
        while let Poll::Ready(Some(expired)) = queue.poll_expired(&mut Context::from_waker(Waker::noop())) {
            fired += expired.into_inner();
        }
    });
    (time, fired)
}

fn fired_timers() -> Workload {
    let mut random = Rng::with_seed(1);
    let (runtime, mut queue, _) = full_queue(&mut random);
    until_fired(move || {
        let (firing, fired) = tick(&runtime, &mut queue);
        let _entered = runtime.enter();
        let now = Instant::now();
        let setting = timed(|| {
            for _ in 0..fired {
                queue.insert_at(black_box(1), now + delay(&mut random));
            }
        });
        (firing + setting, fired)
    })
}

fn whole_life(ending: Ending) -> Workload {
    let mut random = Rng::with_seed(1);
    let (runtime, mut queue, mut live) = full_queue(&mut random);
    for key in &live {
        runtime.block_on(async { queue.remove(key) });
    }
    scaled(move || {
        live.clear();
        let entered = runtime.enter();
        let now = Instant::now();
        let mut time = timed(|| {
            for _ in 0..LIVE_TIMERS {
                live.push(queue.insert_at(black_box(1), now + delay(&mut random)));
            }
        });
        random.shuffle(&mut live);
        if let Ending::Cancel = ending {
            time += timed(|| {
                for key in &live {
                    assert!(queue.remove(key).into_inner() == 1);
                }
            });
        }
        drop(entered);
        while !queue.is_empty() {
            time += tick(&runtime, &mut queue).0;
        }
        time
    })
}
