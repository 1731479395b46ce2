//! The server's entities, in a table for each type.

use bevy::prelude::*;
use bevy_replicon::prelude::*;
use bevy_replicon::shared::server_entity_map::ServerEntityMap;

use crate::components::Record;
use crate::script::{Changes, Snapshot, Tick};

#[derive(Default)]
pub struct Tables {
    walkers: Table,
    points: Table,
    fighters: Table,
    standings: Table,
    shots: Table,
    coins: Table,
    rounds: Table,
}

impl Tables {
    pub fn walker(&self, id: u32) -> Entity {
        self.walkers.entity(id)
    }

    pub fn change(&mut self, world: &mut World, tick: &Tick) {
        self.walkers.change(world, &tick.walkers);
        self.points.change(world, &tick.points);
        self.fighters.change(world, &tick.fighters);
        self.standings.change(world, &tick.standings);
        self.shots.change(world, &tick.shots);
        self.coins.change(world, &tick.coins);
        self.rounds.change(world, &tick.rounds);
    }

    pub fn is_mirrored(&self, expected: &Snapshot, client: &mut World) -> bool {
        let count = expected.walkers.len()
            + expected.points.len()
            + expected.fighters.len()
            + expected.standings.len()
            + expected.shots.len()
            + expected.coins.len()
            + expected.rounds.len();
        client.query::<&Remote>().iter(client).len() == count
            && self.walkers.is_mirrored(&expected.walkers, client)
            && self.points.is_mirrored(&expected.points, client)
            && self.fighters.is_mirrored(&expected.fighters, client)
            && self.standings.is_mirrored(&expected.standings, client)
            && self.shots.is_mirrored(&expected.shots, client)
            && self.coins.is_mirrored(&expected.coins, client)
            && self.rounds.is_mirrored(&expected.rounds, client)
    }
}

/// By the script's ids.
#[derive(Default)]
struct Table(Vec<Entity>);

impl Table {
    fn entity(&self, id: u32) -> Entity {
        self.0[id as usize]
    }

    fn change<R: Record>(&mut self, world: &mut World, changes: &Changes<R>) {
        for (id, record) in &changes.added {
            let index = *id as usize;
            self.0.resize(self.0.len().max(index + 1), Entity::PLACEHOLDER);
            self.0[index] = world.spawn((Replicated, record.components())).id();
        }
        if !changes.changed.is_empty() {
            R::write(world, &self.0, &changes.changed);
        }
        for &id in &changes.removed {
            world.despawn(self.entity(id));
        }
    }

    fn is_mirrored<R: Record>(&self, expected: &[(u32, R)], client: &World) -> bool {
        let copies = client.resource::<ServerEntityMap>().to_client();
        expected
            .iter()
            .all(|(id, record)| copies.get(&self.entity(*id)).is_some_and(|&copy| record.is_on(client.entity(copy))))
    }
}
