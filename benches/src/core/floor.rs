//! The floor: bare lists of boxed closures, with no routing, order, removal or isolation.

use std::hint::black_box;

use super::Work;
use crate::{Workload, repeat};

type Totals = [u64; 8];
type Handlers = Vec<Box<dyn Fn(&mut Totals, &u64)>>;
type Guard = Box<dyn Fn(&mut Totals, &mut u64) -> bool>;

fn publish(handlers: &Handlers, totals: &mut Totals, fact: &u64) {
    for handler in handlers {
        handler(totals, fact);
    }
}

fn adders(count: usize) -> Handlers {
    (0..count).map(|slot| Box::new(move |totals: &mut Totals, fact: &u64| totals[slot] += fact) as _).collect()
}

fn run<L: 'static>(list: L, each: u64, operation: impl Fn(&mut L, &mut Totals) + 'static) -> Workload {
    repeat((list, [0; 8]), each, move |(list, totals)| operation(list, totals), |(_, totals)| totals.iter().sum())
}

pub fn of(work: Work) -> Workload {
    match work {
        Work::Publish(count) => run(adders(count), count as u64, |list, totals| publish(list, totals, &black_box(1))),
        Work::Nested => {
            let mut outermost = adders(1);
            for slot in 1..4 {
                let inner = outermost;
                outermost = vec![Box::new(move |totals: &mut Totals, fact: &u64| {
                    totals[slot] += fact;
                    publish(&inner, totals, fact);
                })];
            }
            run(outermost, 4, |list, totals| publish(list, totals, &black_box(1)))
        }
        Work::Guards => {
            let guard = |slot: usize| -> Guard {
                Box::new(move |totals, request| {
                    totals[slot] += 1;
                    *request += 1;
                    *request < 100
                })
            };
            run(Vec::from([0, 1, 2].map(guard)), 3, |guards, totals| {
                let mut request = black_box(1);
                for guard in guards.iter() {
                    assert!(guard(totals, &mut request));
                }
                assert!(request == 4);
            })
        }
        Work::Post(count) => {
            run((adders(1), std::collections::VecDeque::new()), count, move |(list, queue), totals| {
                for _ in 0..count {
                    queue.push_back(black_box(1));
                }
                while let Some(fact) = queue.pop_front() {
                    publish(list, totals, &fact);
                }
            })
        }
    }
}
