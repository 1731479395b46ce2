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
    let (runtime, mut tasks) = (Builder::new_current_thread().build().unwrap(), LocalSet::new());
    let total: &Cell<u64> = Box::leak(Box::default());
    Box::new(move |count| {
        let time = timed(|| {
            for jobs in in_ticks(count) {
                (0..jobs)
                    .map(|_| black_box(1))
                    .for_each(|one| _ = tasks.spawn_local(async move { total.set(total.get() + one) }));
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
        let (handle, mut total) = (event_loop.handle(), 0);
        let time = timed(|| {
            for jobs in in_ticks(count) {
                (0..jobs).map(|_| black_box(1)).for_each(|one| _ = handle.insert_idle(move |total| *total += one));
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
        let (_entered, now) = (runtime.enter(), Instant::now());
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
    let (_entered, mut fired) = (runtime.enter(), 0);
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
        let (_entered, now) = (runtime.enter(), Instant::now());
        (firing + timed(|| (0..fired).for_each(|_| _ = queue.insert_at(black_box(1), now + delay(&mut random)))), fired)
    })
}

fn whole_life(ending: Ending) -> Workload {
    let mut random = Rng::with_seed(1);
    let (runtime, mut queue, mut live) = full_queue(&mut random);
    live.iter().for_each(|key| _ = runtime.block_on(async { queue.remove(key) }));
    scaled(move || {
        live.clear();
        let (entered, now) = (runtime.enter(), Instant::now());
        let mut time =
            timed(|| live.extend((0..LIVE_TIMERS).map(|_| queue.insert_at(black_box(1), now + delay(&mut random)))));
        random.shuffle(&mut live);
        if let Ending::Cancel = ending {
            time += timed(|| assert!(live.iter().all(|key| queue.remove(key).into_inner() == 1)));
        }
        drop(entered);
        while !queue.is_empty() {
            time += tick(&runtime, &mut queue).0;
        }
        time
    })
}
