use std::hint::black_box;

use signals2::combiner::Combiner;
use signals2::{Connect1, Emit1, Signal};

use super::{Counter, Totals, Work, run, totals};
use crate::Workload;

/// Stops at the first refusal.
#[derive(Default)]
struct AllAllow;

impl Combiner<bool> for AllAllow {
    type Output = bool;

    fn combine(&self, mut verdicts: impl Iterator<Item = bool>) -> bool {
        verdicts.all(|allowed| allowed)
    }
}

fn adders(totals: Totals, count: usize) -> Signal<(u64,)> {
    let signal = Signal::new();
    for total in &totals[..count] {
        signal.connect(move |amount| {
            total.add(amount);
        });
    }
    signal
}

pub fn of(work: Work) -> Workload {
    let totals = totals();
    match work {
        Work::Publish(count) => run(adders(totals, count), totals, count, |signal| _ = signal.emit(black_box(1))),
        Work::Nested => {
            let mut outermost = adders(totals, 1);
            for total in &totals[1..4] {
                let inner = outermost;
                outermost = Signal::new();
                outermost.connect(move |amount| {
                    total.add(amount);
                    inner.emit(amount);
                });
            }
            run(outermost, totals, 4, |signal| _ = signal.emit(black_box(1)))
        }
        Work::Guards => {
            let signal: Signal<(&'static Counter,), bool, AllAllow> = Signal::new();
            for total in &totals[..3] {
                signal.connect(move |request: &Counter| total.add(1) > 0 && request.add(1) > 0);
            }
            let request = &super::totals()[0];
            run(signal, totals, 3, move |signal| assert!(signal.emit(request)))
        }
        Work::Post(_) => unreachable!("signals2 is not in that race"),
    }
}
