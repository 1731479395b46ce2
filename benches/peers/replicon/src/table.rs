//! The server's entities of one type.

use bevy::prelude::*;
use bevy_replicon::prelude::*;
use bevy_replicon::shared::server_entity_map::ServerEntityMap;

use crate::components::Record;
use crate::script::Changes;

/// By the script's ids.
#[derive(Default)]
pub struct Table(Vec<Entity>);

impl Table {
    pub fn entity(&self, id: u32) -> Entity {
        self.0[id as usize]
    }

    pub fn change<R: Record>(&mut self, world: &mut World, changes: &Changes<R>) {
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

    pub fn is_mirrored<R: Record>(&self, expected: &[(u32, R)], client: &World) -> bool {
        let copies = client.resource::<ServerEntityMap>().to_client();
        expected
            .iter()
            .all(|(id, record)| copies.get(&self.entity(*id)).is_some_and(|&copy| record.is_on(client.entity(copy))))
    }
}
