use std::hint::black_box;

use evenio::prelude::*;

use super::{Counter, Totals, Work, run, totals};
use crate::Workload;

#[derive(GlobalEvent)]
struct Fact<const DEPTH: usize>(u64);

/// evenio keeps one handler of each type, so each slot needs a closure type of its own.
fn adder<const SLOT: usize>(world: &mut World, total: &'static Counter) {
    world.add_handler(move |fact: Receiver<Fact<0>>| {
        total.add(fact.event.0);
    });
}

fn guard<const SLOT: usize>(world: &mut World, totals: Totals) {
    world.add_handler(move |mut request: ReceiverMut<Fact<0>>| {
        totals[SLOT].add(1);
        request.event.0 += 1;
        if request.event.0 >= 100 {
            EventMut::take(request.event);
        }
    });
}

fn relay<const FROM: usize, const TO: usize>(world: &mut World, totals: Totals) {
    world.add_handler(move |fact: Receiver<Fact<FROM>>, mut sender: Sender<Fact<TO>>| {
        totals[FROM].add(fact.event.0);
        sender.send(Fact::<TO>(fact.event.0));
    });
}

pub fn of(work: Work) -> Workload {
    let mut world = World::new();
    let totals = totals();
    match work {
        Work::Publish(count) => {
            let adders =
                [adder::<0>, adder::<1>, adder::<2>, adder::<3>, adder::<4>, adder::<5>, adder::<6>, adder::<7>];
            for (add, total) in adders.iter().zip(totals).take(count) {
                add(&mut world, total);
            }
            run(world, totals, count, |world| world.send(Fact::<0>(black_box(1))))
        }
        Work::Nested => {
            relay::<3, 2>(&mut world, totals);
            relay::<2, 1>(&mut world, totals);
            relay::<1, 0>(&mut world, totals);
            adder::<0>(&mut world, &totals[0]);
            run(world, totals, 4, |world| world.send(Fact::<3>(black_box(1))))
        }
        Work::Guards => {
            guard::<0>(&mut world, totals);
            guard::<1>(&mut world, totals);
            guard::<2>(&mut world, totals);
            run(world, totals, 3, |world| world.send(Fact::<0>(black_box(1))))
        }
        Work::Post(_) => unreachable!("evenio is not in that race"),
    }
}
