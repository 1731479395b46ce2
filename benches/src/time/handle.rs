//! One thread sends and another receives: through the handle, and through bare channels.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use playkernel::Config;

use crate::core::ours::{Hit, adders, boot, total};
use crate::measure::percentile;
use crate::{Figure, timed};

const MESSAGES: u64 = 2_000_000;

pub fn throughput() -> Figure {
    let rounds: Vec<_> = (0..9).map(|_| [handle(), swapped_list(), std_channel()]).collect();
    let [ours, list, std] =
        [0, 1, 2].map(|at| percentile(&mut Vec::from_iter(rounds.iter().map(|round| round[at])), 0.5));
    let measured =
        format!("{ours:.1} M a second; the bare locked list under it {list:.1}, std's sync_channel {std:.1}");
    Figure { measured, met: ours >= list / 2.0 }
}

/// Millions a second. `send` says whether there was room, and `receive` gives the sum so far.
fn pump(send: impl Fn() -> bool + Send, mut receive: impl FnMut() -> u64) -> f64 {
    let time = timed(|| {
        thread::scope(|threads| {
            threads.spawn(move || {
                (0..MESSAGES).for_each(|_| {
                    while !send() {
                        thread::yield_now()
                    }
                })
            });
            while receive() < MESSAGES {
                thread::yield_now();
            }
        });
    });
    MESSAGES as f64 / time.as_secs_f64() / 1e6
}

fn handle() -> f64 {
    let (mut kernel, ()) = boot(|cx| adders(cx, 1));
    let handle = kernel.handle();
    pump(
        move || handle.publish(Hit(1)).is_ok(),
        || {
            kernel.tick(Duration::ZERO);
            total(&mut kernel)
        },
    )
}

fn swapped_list() -> f64 {
    let (list, capacity) = (Arc::new(Mutex::new(Vec::new())), Config::default().handle_capacity);
    let (mut spare, mut sum) = (Vec::new(), 0);
    let send = || {
        let mut list = list.lock().unwrap();
        (list.len() < capacity).then(|| list.push(1_u64)).is_some()
    };
    pump(send, || {
        std::mem::swap(&mut *list.lock().unwrap(), &mut spare);
        sum += spare.drain(..).sum::<u64>();
        sum
    })
}

fn std_channel() -> f64 {
    let ((sender, receiver), mut sum) = (mpsc::sync_channel(Config::default().handle_capacity), 0);
    pump(
        move || sender.try_send(1_u64).is_ok(),
        || {
            sum += receiver.try_iter().sum::<u64>();
            sum
        },
    )
}
