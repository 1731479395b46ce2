use std::hint::black_box;

use bevy_ecs::prelude::*;

use super::{Totals, Work, run, totals};
use crate::Workload;

#[derive(Event)]
struct Fact<const DEPTH: usize>(u64);

fn relay<const FROM: usize, const TO: usize>(world: &mut World, totals: Totals) {
    world.add_observer(move |fact: On<Fact<FROM>>, mut commands: Commands| {
        totals[FROM].add(fact.0);
        commands.trigger(Fact::<TO>(fact.0));
    });
}

fn adders(world: &mut World, totals: Totals, count: usize) {
    for total in &totals[..count] {
        world.add_observer(move |fact: On<Fact<0>>| {
            total.add(fact.0);
        });
    }
}

pub fn of(work: Work) -> Workload {
    let mut world = World::new();
    let totals = totals();
    match work {
        Work::Publish(count) => {
            adders(&mut world, totals, count);
            run(world, totals, count, |world| world.trigger(Fact::<0>(black_box(1))))
        }
        Work::Nested => {
            relay::<3, 2>(&mut world, totals);
            relay::<2, 1>(&mut world, totals);
            relay::<1, 0>(&mut world, totals);
            adders(&mut world, totals, 1);
            run(world, totals, 4, |world| {
                world.trigger(Fact::<3>(black_box(1)));
                world.flush();
            })
        }
        Work::Guards => {
            for total in &totals[..3] {
                world.add_observer(move |mut request: On<Fact<0>>| {
                    total.add(1);
                    request.0 += u64::from(request.0 < 100);
                });
            }
            run(world, totals, 3, |world| {
                let mut request = Fact::<0>(black_box(1));
                world.trigger_ref(&mut request);
                assert_eq!(request.0, 4);
            })
        }
        Work::Post(count) => {
            adders(&mut world, totals, 1);
            run(world, totals, count as usize, move |world| {
                let mut commands = world.commands();
                for _ in 0..count {
                    commands.trigger(Fact::<0>(black_box(1)));
                }
                world.flush();
            })
        }
    }
}
