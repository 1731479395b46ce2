//! One thread sends and another receives: through the handle, and through bare channels.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use playkernel::Config;

use crate::core::ours::{Hit, adders, boot, total};
use crate::measure::median;
use crate::{Figure, timed};

const MESSAGES: u64 = 2_000_000;

pub fn throughput() -> Figure {
    let mut rounds = Vec::new();
    for _ in 0..9 {
        rounds.push([handle(), swapped_list(), std_channel()]);
    }
    let [ours, list, std] = [0, 1, 2].map(|runner| median(rounds.iter().map(|round| round[runner])));
    let measured =
        format!("{ours:.1} M a second; the bare locked list under it {list:.1}, std's sync_channel {std:.1}");
    Figure { measured, met: ours >= list / 2.0 }
}

/// Millions a second. `send` says whether there was room, and `receive` gives the sum so far.
fn pump(send: impl Fn() -> bool + Send, mut receive: impl FnMut() -> u64) -> f64 {
    let time = timed(|| {
        thread::scope(|threads| {
            threads.spawn(move || {
                for _ in 0..MESSAGES {
                    while !send() {
                        thread::yield_now();
                    }
                }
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
    let list = Arc::new(Mutex::new(Vec::new()));
    let capacity = Config::default().handle_capacity;
    let mut spare = Vec::new();
    let mut sum = 0;
    let send = || {
        let mut list = list.lock().unwrap();
        if list.len() >= capacity {
            return false;
        }
        list.push(1_u64);
        true
    };
    pump(send, || {
        std::mem::swap(&mut *list.lock().unwrap(), &mut spare);
        sum += spare.drain(..).sum::<u64>();
        sum
    })
}

fn std_channel() -> f64 {
    let (sender, receiver) = mpsc::sync_channel(Config::default().handle_capacity);
    let mut sum = 0;
    pump(
        move || sender.try_send(1_u64).is_ok(),
        || {
            sum += receiver.try_iter().sum::<u64>();
            sum
        },
    )
}
